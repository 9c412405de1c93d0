//! The kinds of work that a group of clients can be given.

use zksim_faults::named;

named! {
    /// What a group of clients does in each round.
    Recipe {
        /// Acquire the fair mutex, hold it and release it.
        Fair = "fair",
        /// The same with the naive lock: one node that every waiter watches.
        Naive = "naive",
        /// The same with a lock that, like Curator's, believes that it holds while it is connected.
        Unleased = "unleased",
        /// Take the read side of a read-write lock, or the write side and perhaps downgrade.
        ReadWrite = "read-write",
        /// Take one of a semaphore's permits.
        Semaphore = "semaphore",
        /// Stand for election, lead, and step down.
        Latch = "latch",
        /// Register as a provider, stay for a while, and unregister. It ends registered.
        Provider = "provider",
        /// Follow the providers for a while. It ends following them.
        Consumer = "consumer",
        /// Draw an id from a sequential node.
        SequentialIds = "sequential-ids",
        /// Claim a machine id, make a few snowflake ids, and give it back.
        SnowflakeIds = "snowflake-ids",
        /// Send a few random requests of any kind, bad ones included, and keep some of their watches.
        Operations = "operations",
        /// The same without writes, so that only reads show that the session is alive.
        Reads = "reads",
        /// Run a test's own code, once.
        Custom = "custom",
    }
}

impl Recipe {
    /// Whether it is a lock with one holder at a time, which can guard a resource.
    pub(crate) fn is_exclusive(self) -> bool {
        matches!(self, Self::Fair | Self::Naive | Self::Unleased | Self::Latch)
    }

    /// Whether its clients wait for guards.
    pub fn is_lock(self) -> bool {
        self.is_exclusive() || self.can_time_out()
    }

    /// Whether it is a lock whose acquire can time out.
    pub(crate) fn can_time_out(self) -> bool {
        matches!(self, Self::Fair | Self::Naive | Self::ReadWrite | Self::Semaphore | Self::Latch)
    }

    /// Whether a round lasts for the group's `hold`.
    pub(crate) fn holds(self) -> bool {
        !matches!(self, Self::SequentialIds | Self::Operations | Self::Reads)
    }

    /// Whether its clients and the other's can work on one node.
    pub(crate) fn cooperates_with(self, other: Self) -> bool {
        let family = |recipe| match recipe {
            Self::Unleased | Self::ReadWrite | Self::Latch => Self::Fair,
            Self::Consumer => Self::Provider,
            _ => recipe,
        };
        match (self, other) {
            // A reader makes sure that its node exists, which would take a naive lock for good.
            (Self::Reads, read) | (read, Self::Reads) => read != Self::Naive,
            _ => family(self) == family(other),
        }
    }

    /// The node under which it works unless told otherwise.
    pub(crate) fn default_path(self) -> String {
        match self {
            Self::Provider | Self::Consumer => "/registry".to_owned(),
            Self::Reads => Self::Operations.default_path(),
            _ => format!("/{self}"),
        }
    }
}
