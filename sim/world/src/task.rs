//! Runs a process's task only while the process does.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use zksim_history::Time;
use zksim_host::BoxFuture;

use crate::host::SimHost;
use crate::{Breakdown, panics};

/// A task that is polled this often while hardly any time passes is waiting for nothing.
const SPIN_POLLS: u32 = 1 << 20;
/// madsim charges at most 100 ns a poll, which leaves room for a few tasks that spin together.
const SPIN_TIME: Duration = Duration::from_nanos(SPIN_POLLS as u64 * 500);

pub(crate) async fn supervised(host: SimHost, mut task: BoxFuture<()>) {
    let (mut polls, mut counted_from) = (0, Time::ZERO);
    poll_fn(|context| {
        let SimHost { shared, life } = &host;
        if !life.is_alive() {
            return Poll::Pending;
        }
        if life.is_paused() {
            shared.state.lock().processes[life.process].parked.push(context.waker().clone());
            return Poll::Pending;
        }
        shared.polls.store(shared.polls.load(Relaxed) + 1, Relaxed);
        polls += 1;
        if polls % SPIN_POLLS == 0 {
            let mut state = shared.state.lock();
            let (now, node) = (state.timers.now(), state.processes[life.process].id);
            if now - std::mem::replace(&mut counted_from, now) < SPIN_TIME {
                state.break_down(Breakdown::Spinning(node));
            }
        }
        panics::catch(|| task.as_mut().poll(context)).unwrap_or_else(|message| {
            let mut state = shared.state.lock();
            let node = state.processes[life.process].id;
            state.break_down(Breakdown::Panic { node, message });
            life.end();
            Poll::Pending
        })
    })
    .await;
}
