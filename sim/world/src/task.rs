//! Runs a process's task only while the process does.

use std::future::pending;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use zksim_history::Time;
use zksim_host::BoxFuture;

use crate::host::SimHost;
use crate::{Breakdown, panics};

/// A task that is polled this often while hardly any time passes is waiting for nothing.
const SPIN_POLLS: u32 = 1 << 20;
/// madsim charges at most 100 ns a poll, which leaves room for a few tasks that spin together.
const SPIN_TIME: Duration = Duration::from_nanos(SPIN_POLLS as u64 * 500);

pub(crate) struct Supervised {
    host: SimHost,
    task: BoxFuture<()>,
    polls: u32,
    counted_from: Time,
}

impl Supervised {
    pub fn new(host: SimHost, task: BoxFuture<()>) -> Self {
        Self { host, task, polls: 0, counted_from: Time::ZERO }
    }

    fn count_poll(&mut self) {
        let SimHost { shared, life } = &self.host;
        shared.polls.store(shared.polls.load(Relaxed) + 1, Relaxed);
        self.polls = (self.polls + 1) % SPIN_POLLS;
        if self.polls == 0 {
            let mut state = shared.state.lock();
            let (now, node) = (state.timers.now(), state.processes[life.process].id);
            if now - std::mem::replace(&mut self.counted_from, now) < SPIN_TIME {
                state.break_down(Breakdown::Spinning(node));
            }
        }
    }
}

impl Future for Supervised {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let SimHost { shared, life } = &self.host;
        if !life.is_alive() {
            return Poll::Pending;
        }
        if life.is_paused() {
            shared.state.lock().processes[life.process].parked.push(context.waker().clone());
            return Poll::Pending;
        }
        self.count_poll();
        panics::catch(|| self.task.as_mut().poll(context)).unwrap_or_else(|message| {
            let SimHost { shared, life } = &self.host;
            let mut state = shared.state.lock();
            let node = state.processes[life.process].id;
            state.break_down(Breakdown::Panic { node, message });
            life.end();
            Poll::Pending
        })
    }
}

/// A process that really died would run no destructors, so their panics are no part of the run.
/// Left to madsim's executor, one would abort the whole program.
impl Drop for Supervised {
    fn drop(&mut self) {
        let task = std::mem::replace(&mut self.task, Box::pin(pending()));
        _ = panics::catch(|| drop(task));
    }
}
