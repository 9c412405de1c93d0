//! One machine's clocks.

use zksim_history::Time;

const MILLION: u128 = 1_000_000;
/// 2025-01-01, so that wall times look real.
const WALL_START_MILLIS: i64 = 1_735_689_600_000;

/// A monotonic clock with its own zero and rate, and a wall clock that can be stepped.
pub(crate) struct Clock {
    /// What it showed when the run began. These differ, so that comparing two clocks is caught.
    origin: Time,
    pub drift_ppm: i32,
    pub wall_step_millis: i64,
}

impl Clock {
    pub fn new(origin: Time) -> Self {
        Self { origin, drift_ppm: 0, wall_step_millis: 0 }
    }

    fn rate(&self) -> u128 {
        MILLION.saturating_add_signed(self.drift_ppm.into())
    }

    /// What it shows at true time `time`.
    pub fn reading(&self, time: Time) -> Time {
        let run =
            if self.drift_ppm == 0 { time.0 } else { (u128::from(time.0) * self.rate() / MILLION) as u64 };
        Time(self.origin.0 + run)
    }

    /// The first true time at which it shows `reading` or later.
    pub fn moment_of(&self, reading: Time) -> Time {
        let run = reading.0.saturating_sub(self.origin.0);
        match (reading, self.drift_ppm) {
            (Time::NEVER, _) => Time::NEVER,
            (_, 0) => Time(run),
            _ => u64::try_from((u128::from(run) * MILLION).div_ceil(self.rate())).map_or(Time::NEVER, Time),
        }
    }

    pub fn wall_millis(&self, time: Time) -> i64 {
        WALL_START_MILLIS + (self.reading(time) - self.origin).as_millis() as i64 + self.wall_step_millis
    }
}
