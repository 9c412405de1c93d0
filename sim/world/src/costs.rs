//! How much simulated time work takes.

use std::time::Duration;

use rand::RngExt;
use zksim_faults::Stream;

/// The cost model of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Costs {
    /// The least time that bytes take from one machine to another.
    pub latency: Duration,
    /// The most that is added to it at random.
    pub jitter: Duration,
    /// Each machine's outgoing bandwidth.
    pub megabits_per_second: u32,
    /// The least time that a sync takes.
    pub sync: Duration,
    /// The most that is added to it at random.
    pub sync_jitter: Duration,
    /// A server's CPU time for each frame from a client.
    pub request: Duration,
    /// A server's CPU time for every other frame that it sends or receives.
    pub message: Duration,
    /// A client's CPU time for each frame that it sends or receives.
    pub client_message: Duration,
    /// Any process's CPU time for each thousand bytes that it sends or receives.
    pub kilobyte: Duration,
}

impl Costs {
    pub(crate) fn draw_latency(&self, random: &mut Stream) -> Duration {
        self.latency + up_to(self.jitter, random)
    }

    pub(crate) fn draw_sync(&self, random: &mut Stream) -> Duration {
        self.sync + up_to(self.sync_jitter, random)
    }

    pub(crate) fn transmission(&self, bytes: usize) -> Duration {
        Duration::from_nanos(bytes as u64 * 8000 / u64::from(self.megabits_per_second))
    }

    pub(crate) fn cpu(&self, per_frame: Duration, frames: u32, bytes: usize) -> Duration {
        Duration::from_nanos(
            nanos(per_frame) * u64::from(frames) + nanos(self.kilobyte) * bytes as u64 / 1000,
        )
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

fn up_to(most: Duration, random: &mut Stream) -> Duration {
    Duration::from_nanos(random.random_range(0..=nanos(most)))
}
