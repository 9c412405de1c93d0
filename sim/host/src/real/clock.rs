//! The monotonic clock, and waiting on it.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use zksim_history::Time;

use crate::BoxFuture;

// Leases rest on this clock, so it must count the time that the machine is suspended. `Instant` does
// not. Tokio's timers do not either, so a wait can end late, but no reading is ever behind.
#[cfg(any(target_os = "linux", target_os = "android"))]
const SOURCE: ClockId = ClockId::Boottime;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const SOURCE: ClockId = ClockId::Monotonic;

#[derive(Clone, Copy)]
pub(super) struct Clock {
    origin: Time,
}

fn read_source() -> Time {
    let reading = clock_gettime(SOURCE);
    Time::ZERO + Duration::new(reading.tv_sec as u64, reading.tv_nsec as u32)
}

impl Clock {
    pub(super) fn start() -> Self {
        Self { origin: read_source() }
    }

    pub(super) fn now(self) -> Time {
        Time::ZERO + (read_source() - self.origin)
    }

    pub(super) async fn sleep_until(self, deadline: Time) {
        while self.now() < deadline {
            tokio::time::sleep(deadline - self.now()).await;
        }
    }
}

/// One timer for a deadline that keeps moving.
pub(super) struct Alarm {
    clock: Clock,
    armed: Option<(Time, BoxFuture<()>)>,
}

impl Alarm {
    pub(super) fn new(clock: Clock) -> Self {
        Self { clock, armed: None }
    }

    pub(super) fn has_passed(&self, deadline: Time) -> bool {
        deadline != Time::NEVER && self.clock.now() >= deadline
    }

    /// Deadlines mostly move later, so an early timer is left to ring in vain and not set again each time.
    pub(super) fn poll(&mut self, context: &mut Context<'_>, deadline: Time) -> Poll<()> {
        if deadline == Time::NEVER {
            return Poll::Pending;
        }
        loop {
            match &mut self.armed {
                Some((rings, sleep)) if *rings <= deadline => {
                    ready!(sleep.as_mut().poll(context));
                    self.armed = None;
                    if self.has_passed(deadline) {
                        return Poll::Ready(());
                    }
                }
                _ => self.armed = Some((deadline, Box::pin(self.clock.sleep_until(deadline)))),
            }
        }
    }
}
