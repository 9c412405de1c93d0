//! True time, and waking a task at an exact moment of it.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use madsim::time::{Sleep, TimeHandle};
use zksim_history::Time;

/// madsim's clock and timers.
pub(crate) struct Timers {
    clock: TimeHandle,
    start: Instant,
    /// A new `Sleep` lasts at least 1 ms, but one that is reset does not, and each poll adds a timer.
    sleep: Sleep,
}

impl Timers {
    pub fn new() -> Self {
        let clock = TimeHandle::current();
        Self { start: clock.now_instant() - clock.elapsed(), sleep: clock.sleep(Duration::ZERO), clock }
    }

    pub fn now(&self) -> Time {
        Time::ZERO + self.clock.elapsed()
    }

    fn wake_at(&mut self, time: Time, waker: &Waker) {
        Pin::new(&mut self.sleep).reset(self.start + time.since_start());
        if Pin::new(&mut self.sleep).poll(&mut Context::from_waker(waker)).is_ready() {
            waker.wake_by_ref();
        }
    }
}

/// One waiting task and the timers set for it. madsim cannot cancel a timer, so none is set twice.
#[derive(Default)]
pub(crate) struct Alarm {
    waker: Option<Waker>,
    /// Latest first.
    set: Vec<Time>,
}

impl Alarm {
    /// Notes that the task is running, and forgets the timers that have rung.
    pub fn attend(&mut self, now: Time, waker: &Waker) {
        // `will_wake` also compares vtables, which an optimised build duplicates. A timer set twice
        // would cost a poll, and so shift time in one build and not in another.
        if self.waker.as_ref().is_none_or(|known| known.data() != waker.data()) {
            self.waker = Some(waker.clone());
            self.set.clear();
        }
        while self.set.pop_if(|time| *time <= now).is_some() {}
    }

    /// Makes sure that the task runs at `time` or before.
    pub fn ring_by(&mut self, time: Time, timers: &mut Timers) {
        if let Some(waker) = &self.waker
            && time < self.set.last().copied().unwrap_or(Time::NEVER)
        {
            self.set.push(time);
            timers.wake_at(time, waker);
        }
    }
}
