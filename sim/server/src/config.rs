//! A server's settings.

mod display;
mod keys;
mod member;
#[cfg(test)]
mod tests;
mod zoo_cfg;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use zksim_history::ServerId;

pub use self::zoo_cfg::ConfigError;

/// The four-letter words that the server knows.
const FOUR_LETTER_WORDS: [&str; 7] = ["conf", "envi", "isro", "mntr", "ruok", "srvr", "stat"];

/// One server's settings. The default is a standalone server on 127.0.0.1:2181.
///
/// It displays as a `zoo.cfg`, without the settings that have no key there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServerConfig {
    /// `myid`.
    pub id: ServerId,
    /// `server.N`: the quorum address of every server, this one included. Empty if it stands alone.
    pub peers: BTreeMap<ServerId, String>,
    /// `clientPortAddress` and `clientPort`, as `host:port`.
    pub client_address: String,
    /// `dataDir`: the folder for snapshots and epochs.
    pub data_dir: PathBuf,
    /// `dataLogDir`: the folder for the log, if it is another.
    pub log_dir: Option<PathBuf>,
    /// `tickTime`.
    pub tick: Duration,
    /// `initLimit`: ticks allowed from an election until serving.
    pub init_limit: u32,
    /// `syncLimit`: ticks for which a peer may be silent.
    pub sync_limit: u32,
    /// How long a majority's vote must stand, in case a better one is on its way. ZooKeeper waits 200 ms.
    pub election_wait: Duration,
    /// `minSessionTimeout`, or two ticks.
    pub min_session_timeout: Option<Duration>,
    /// `maxSessionTimeout`, or twenty ticks.
    pub max_session_timeout: Option<Duration>,
    /// `maxClientCnxns`: connections allowed from one address, or 0 for any number.
    pub max_client_connections: usize,
    /// `4lw.commands.whitelist`.
    pub four_letter_words: BTreeSet<String>,
    /// `znode.container.checkIntervalMs`: the time between passes of the reaper.
    pub reap_interval: Duration,
    /// `snapCount`: a snapshot is due after this many transactions.
    pub snapshot_count: u64,
    /// `snapSizeLimitInKb`: a snapshot is also due after this many bytes of transactions.
    pub snapshot_log_bytes: u64,
    /// Roughly how much of a snapshot is encoded, written or sent at a time.
    pub snapshot_chunk_bytes: usize,
    /// `autopurge.snapRetainCount`: how many snapshots stay, with the log after them. `None` keeps all.
    pub snapshots_kept: Option<usize>,
    /// A log file that has reached this size is followed by a new one. Recovery reads one at a time, whole.
    pub log_file_bytes: u64,
    /// `commitLogCount`: how many applied transactions stay in memory. A follower that is further behind
    /// gets a snapshot.
    pub diff_entries: usize,
    /// The same limit in bytes.
    pub diff_bytes: usize,
    /// The counter of the ensemble's very first zxid, at least 1. Set it high to reach the roll-over.
    pub first_zxid_counter: u32,
    /// The suffix of each new parent's first sequential child. Set it high to reach the wrap-around.
    pub first_sequence: i32,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            id: ServerId(1),
            peers: BTreeMap::new(),
            client_address: "127.0.0.1:2181".into(),
            data_dir: "zksim-data".into(),
            log_dir: None,
            tick: Duration::from_secs(2),
            init_limit: 10,
            sync_limit: 5,
            election_wait: Duration::from_millis(200),
            min_session_timeout: None,
            max_session_timeout: None,
            max_client_connections: 60,
            four_letter_words: FOUR_LETTER_WORDS.map(String::from).into(),
            reap_interval: Duration::from_secs(60),
            snapshot_count: 100_000,
            snapshot_log_bytes: 4 << 30,
            snapshot_chunk_bytes: 256 << 10,
            snapshots_kept: Some(3),
            log_file_bytes: 16 << 20,
            diff_entries: 10_000,
            diff_bytes: 32 << 20,
            first_zxid_counter: 1,
            first_sequence: 0,
        }
    }
}

impl ServerConfig {
    /// The shortest and the longest session timeout that the server grants.
    pub fn session_timeouts(&self) -> (Duration, Duration) {
        (
            self.min_session_timeout.unwrap_or(2 * self.tick),
            self.max_session_timeout.unwrap_or(20 * self.tick),
        )
    }

    /// The settings of this server's Zab.
    pub fn zab(&self) -> zksim_zab::Config {
        let voters = self.peers.keys().copied().chain(self.peers.is_empty().then_some(self.id));
        zksim_zab::Config {
            tick: self.tick,
            init_limit: self.init_limit,
            sync_limit: self.sync_limit,
            diff_entries: self.diff_entries,
            diff_bytes: self.diff_bytes,
            election_wait: self.election_wait,
            first_counter: self.first_zxid_counter,
            ..zksim_zab::Config::new(self.id, voters)
        }
    }

    /// Says why no server can run with these settings, if none can.
    pub(crate) fn check(&self) -> Result<(), String> {
        let too_small = [
            ("tick", "1 ms", self.tick < Duration::from_millis(1)),
            ("init_limit", "1", self.init_limit == 0),
            ("sync_limit", "1", self.sync_limit == 0),
            ("reap_interval", "1 ns", self.reap_interval.is_zero()),
            ("first_zxid_counter", "1", self.first_zxid_counter == 0),
        ];
        if let Some((name, least, _)) = too_small.into_iter().find(|&(.., is_too_small)| is_too_small) {
            return Err(format!("{name} must be at least {least}"));
        }
        if !self.peers.is_empty() && !self.peers.contains_key(&self.id) {
            return Err(format!("myid is {0}, but there is no server.{0}", self.id.0));
        }
        let mut addresses = BTreeSet::new();
        if let Some((id, address)) = self.peers.iter().find(|&(_, address)| !addresses.insert(address)) {
            return Err(format!("server.{} shares the address {address} with another server", id.0));
        }
        let (shortest, longest) = self.session_timeouts();
        if shortest > longest {
            let (shortest, longest) = (shortest.as_millis(), longest.as_millis());
            return Err(format!("minSessionTimeout ({shortest}) is above maxSessionTimeout ({longest})"));
        }
        Ok(())
    }
}
