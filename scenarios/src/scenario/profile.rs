//! Named costs of work, and a scenario's changes to them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use zksim_faults::named;
use zksim_world::Costs;

named! {
    /// A set of costs.
    Profile {
        /// One data centre, with solid-state disks.
        Lan = "lan",
        /// Machines 20 ms apart.
        Wan = "wan",
        /// One data centre, with disks that take 10 to 30 ms to sync.
        SlowDisk = "slow-disk",
    }
}

const LAN: Costs = Costs {
    latency: Duration::from_micros(100),
    jitter: Duration::from_micros(100),
    megabits_per_second: 10_000,
    sync: Duration::from_micros(200),
    sync_jitter: Duration::from_micros(400),
    request: Duration::from_micros(15),
    message: Duration::from_micros(3),
    client_message: Duration::from_micros(5),
    kilobyte: Duration::from_micros(2),
};

impl Profile {
    fn costs(self) -> Costs {
        let millis = Duration::from_millis;
        match self {
            Self::Lan => LAN,
            Self::Wan => Costs { latency: millis(20), jitter: millis(5), megabits_per_second: 1000, ..LAN },
            Self::SlowDisk => Costs { sync: millis(10), sync_jitter: millis(20), ..LAN },
        }
    }
}

macro_rules! overrides {
    ($($(#[$meta:meta])* $field:ident,)*) => {
        /// The `[costs]` table. Each key replaces the profile's value.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct CostOverrides {
            $($(#[$meta])* #[serde(with = "humantime_serde")] pub $field: Option<Duration>,)*
            /// Each machine's outgoing bandwidth.
            pub megabits_per_second: Option<u32>,
        }

        impl CostOverrides {
            pub(crate) fn over(&self, profile: Profile) -> Costs {
                let costs = profile.costs();
                Costs {
                    $($field: self.$field.unwrap_or(costs.$field),)*
                    megabits_per_second: self.megabits_per_second.unwrap_or(costs.megabits_per_second),
                }
            }

            pub(crate) fn durations(&self) -> impl Iterator<Item = (&'static str, Duration)> {
                [$((stringify!($field), self.$field)),*].into_iter().filter_map(|(key, value)| Some((key, value?)))
            }
        }
    };
}

overrides! {
    /// The least time that bytes take from one machine to another.
    latency,
    /// The most that is added to it at random.
    jitter,
    /// The least time that a sync takes.
    sync,
    /// The most that is added to it at random.
    sync_jitter,
    /// A server's CPU time for each frame from a client.
    request,
    /// A server's CPU time for every other frame that it sends or receives.
    message,
    /// A client's CPU time for each frame that it sends or receives.
    client_message,
    /// Any process's CPU time for each thousand bytes that it sends or receives.
    kilobyte,
}

impl CostOverrides {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
