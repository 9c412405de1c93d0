//! The [`Host`] that one life of a simulated process runs on.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::MutexGuard;
use rand::Rng;
use zksim_history::{Event, Time};
use zksim_host::{BoxFuture, Disk, Host, Network};

use crate::alarm::Alarm;
use crate::network::SimNetwork;
use crate::process::Life;
use crate::state::{Shared, State};
use crate::task::Supervised;

#[derive(Clone)]
pub(crate) struct SimHost {
    pub shared: Arc<Shared>,
    pub life: Arc<Life>,
}

impl SimHost {
    pub fn lock_if_alive(&self) -> Option<MutexGuard<'_, State>> {
        self.life.is_alive().then(|| self.shared.state.lock())
    }
}

impl Shared {
    /// Waits for a moment of true time.
    pub async fn sleep_until(&self, time: Time) {
        let mut alarm = Alarm::default();
        poll_fn(|context| {
            let timers = &mut self.state.lock().timers;
            let now = timers.now();
            if time <= now {
                return Poll::Ready(());
            }
            alarm.attend(now, context.waker());
            alarm.ring_by(time, timers);
            Poll::Pending
        })
        .await;
    }
}

impl Host for SimHost {
    fn now(&self) -> Time {
        let state = self.shared.state.lock();
        state.processes[self.life.process].clock.reading(state.timers.now())
    }

    fn wall_millis(&self) -> i64 {
        let state = self.shared.state.lock();
        state.processes[self.life.process].clock.wall_millis(state.timers.now())
    }

    fn random(&self) -> u64 {
        self.shared.state.lock().processes[self.life.process].random.next_u64()
    }

    fn sleep_until(&self, deadline: Time) -> BoxFuture<()> {
        let shared = self.shared.clone();
        let time = shared.state.lock().processes[self.life.process].clock.moment_of(deadline);
        Box::pin(async move { shared.sleep_until(time).await })
    }

    fn spawn(&self, task: BoxFuture<()>) {
        if self.life.is_alive() {
            self.life.node.spawn(Supervised::new(self.clone(), task));
        }
    }

    fn network(&self) -> Box<dyn Network> {
        Box::new(SimNetwork::new(self.clone()))
    }

    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }

    fn is_observed(&self) -> bool {
        true
    }

    fn observe(&self, event: Event) {
        if let Some(mut state) = self.lock_if_alive() {
            state.record(Some(self.life.process), event);
        }
    }
}
