//! The ensemble and its limits.

use std::time::Duration;

use zksim_history::ServerId;

/// One server's settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    /// This server.
    pub id: ServerId,
    /// Every server of the ensemble, this one included, each once.
    pub voters: Vec<ServerId>,
    /// ZooKeeper's `tickTime`. A leader pings twice a tick and counts its followers once.
    pub tick: Duration,
    /// ZooKeeper's `initLimit`: ticks allowed from an election until serving. Each chunk of a snapshot
    /// renews them, so that no state is too large to send.
    pub init_limit: u32,
    /// ZooKeeper's `syncLimit`: ticks for which a peer may be silent, or a proposal unacknowledged.
    pub sync_limit: u32,
    /// How long a majority's vote must stand, in case a better one is on its way.
    pub election_wait: Duration,
    /// Whether servers elect their leader. If not, they wait for [`Zab::nominate`](crate::Zab::nominate).
    pub elects: bool,
    /// How many delivered entries stay in memory. A follower that is further behind gets a snapshot.
    pub diff_entries: usize,
    /// The same limit in bytes.
    pub diff_bytes: usize,
    /// How many bytes of the log a follower, or the leader's own disk, may lag before it is dropped.
    pub backlog_bytes: usize,
    /// The counter of the ensemble's very first zxid, at least 1. Later epochs count from 1.
    pub first_counter: u32,
}

impl Config {
    /// The settings of ZooKeeper's sample `zoo.cfg`.
    pub fn new(id: ServerId, voters: impl IntoIterator<Item = ServerId>) -> Self {
        Self {
            id,
            voters: voters.into_iter().collect(),
            tick: Duration::from_secs(2),
            init_limit: 10,
            sync_limit: 5,
            election_wait: Duration::from_millis(200),
            elects: true,
            diff_entries: 10_000,
            diff_bytes: 32 << 20,
            backlog_bytes: 256 << 20,
            first_counter: 1,
        }
    }

    /// The size of the smallest majority.
    pub fn quorum(&self) -> usize {
        self.voters.len() / 2 + 1
    }

    pub(crate) fn is_standalone(&self) -> bool {
        self.voters.len() == 1
    }

    pub(crate) fn init_timeout(&self) -> Duration {
        self.tick.saturating_mul(self.init_limit)
    }

    pub(crate) fn sync_timeout(&self) -> Duration {
        self.tick.saturating_mul(self.sync_limit)
    }
}
