//! What a run promises, and the time bounds that follow from its timeouts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use zksim_wire::Path;

use super::Property;

/// What the judge must know about a run. The default is ZooKeeper's usual settings on three servers.
#[derive(Clone, Debug, PartialEq)]
pub struct JudgeConfig {
    /// The properties to check. Leave out those whose events the history lacks.
    pub judged: BTreeSet<Property>,
    /// What each lock promises, of `mutual-exclusion`, `fencing`, `fifo` and `progress`. An entry covers
    /// the locks at and below its path, and the longest match counts. A lock with none promises all.
    pub promises: BTreeMap<Path, BTreeSet<Property>>,
    /// How many servers vote.
    pub servers: usize,
    /// The servers' `tickTime`.
    pub tick: Duration,
    /// The servers' `initLimit`, in ticks.
    pub init_limit: u32,
    /// The servers' `syncLimit`, in ticks.
    pub sync_limit: u32,
    /// The longest session timeout that any client negotiates.
    pub session_timeout: Duration,
    /// The longest that a client spends on one attempt to connect, plus its longest back-off.
    pub reconnect: Duration,
    /// The time between two passes of the reaper.
    pub reaper_interval: Duration,
    /// How far any clock's rate may be from true, as a fraction.
    pub drift: f64,
    /// The longest that a workload holds a lock. [`Duration::MAX`] if it may hold on for ever.
    pub longest_hold: Duration,
    /// The sequence number that a new node gives its first child.
    pub first_sequence: i32,
}

impl Default for JudgeConfig {
    fn default() -> Self {
        Self {
            judged: Property::ALL.iter().copied().collect(),
            promises: BTreeMap::new(),
            servers: 3,
            tick: Duration::from_secs(2),
            init_limit: 10,
            sync_limit: 5,
            session_timeout: Duration::from_secs(40),
            reconnect: Duration::from_secs(20),
            reaper_interval: Duration::from_secs(60),
            drift: 0.0,
            longest_hold: Duration::from_secs(1),
            first_sequence: 0,
        }
    }
}

/// How long things may take, in true time. Each counts from its cause or from healing, whichever is later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// Until every server serves and every client has reached one.
    pub recovery: Duration,
    /// Until a session that nobody uses has ended.
    pub cleanup: Duration,
    /// Until an emptied container or a lapsed TTL node has gone.
    pub reaping: Duration,
    /// Until a client that hears nothing gives its session up. This one runs during faults too.
    pub notice: Duration,
    /// Until the next grant of a lock that somebody waits for.
    pub progress: Duration,
    /// Until all that the finished workloads left behind is overdue, if it is still there.
    pub settle: Duration,
}

impl JudgeConfig {
    /// The time bounds.
    pub fn bounds(&self) -> Bounds {
        let on_a_slow_clock = |duration: Duration| duration.div_f64(1.0 - self.drift);
        // One attempt to form a quorum may be doomed when the faults heal, and the next gets its full time.
        let election = self.tick * (self.init_limit + self.sync_limit) * 2;
        let recovery = on_a_slow_clock(election + self.reconnect * self.servers as u32);
        // A follower reports contact a tick late at worst, and a deadline moves up to the next tick.
        let cleanup = recovery + on_a_slow_clock(self.session_timeout + self.tick * 2);
        let reaping = recovery + on_a_slow_clock(self.reaper_interval * 2);
        let notice = on_a_slow_clock(self.session_timeout * 2);
        let progress = (cleanup + notice).saturating_add(self.longest_hold);
        Bounds { recovery, cleanup, reaping, notice, progress, settle: cleanup + notice + reaping }
    }

    pub(crate) fn is_promised(&self, property: Property, lock: &str) -> bool {
        let entry = self.promises.iter().rfind(|(path, _)| is_within(lock, path));
        entry.is_none_or(|(_, promised)| promised.contains(&property))
    }
}

/// Whether `path` is `root` or lies below it.
pub(crate) fn is_within(path: &str, root: &str) -> bool {
    path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || root == "/")
}
