//! The servers of a scenario.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use zksim_faults::{Between, OneOrMore, Stream};
use zksim_history::ServerId;
use zksim_server::ServerConfig;

const CLIENT_PORT: u16 = 2181;
const QUORUM_PORT: u16 = 2888;

/// The `[cluster]` table. A key that is left out has the server's own default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cluster {
    /// 1, 3 or 5. The seed picks one of a list.
    pub servers: OneOrMore<u8>,
    /// `tickTime`. Session timeouts are held between 2 and 20 ticks.
    pub tick: Between<Duration>,
    /// `initLimit`, in ticks.
    pub init_limit: Between<u32>,
    /// `syncLimit`, in ticks.
    pub sync_limit: Between<u32>,
    /// The time between passes of the reaper of containers and TTL nodes.
    pub reap_interval: Between<Duration>,
    /// A snapshot is due after this many transactions.
    pub snapshot_count: Option<Between<u32>>,
    /// Roughly how much of a snapshot is written or sent at a time.
    pub snapshot_chunk_bytes: Option<Between<u32>>,
    /// How many snapshots stay on disk.
    pub snapshots_kept: Option<Between<u32>>,
    /// The size at which a log file is followed by a new one.
    pub log_file_bytes: Option<Between<u32>>,
    /// A follower that is more transactions behind than this gets a snapshot.
    pub diff_entries: Option<Between<u32>>,
    /// The first epoch runs out of zxids after this many transactions.
    pub zxids_until_rollover: Option<Between<u32>>,
    /// Each parent's sequence number turns negative after this many children.
    pub sequences_until_wrap: Option<Between<u32>>,
}

impl Default for Cluster {
    fn default() -> Self {
        let server = ServerConfig::default();
        Self {
            servers: 3.into(),
            tick: server.tick.into(),
            init_limit: server.init_limit.into(),
            sync_limit: server.sync_limit.into(),
            reap_interval: server.reap_interval.into(),
            snapshot_count: None,
            snapshot_chunk_bytes: None,
            snapshots_kept: None,
            log_file_bytes: None,
            diff_entries: None,
            zxids_until_rollover: None,
            sequences_until_wrap: None,
        }
    }
}

impl Cluster {
    pub(crate) fn fixed(&self, random: &mut Stream) -> Self {
        let servers = self.servers.draw(random);
        let (tick, reap_interval) = (self.tick.draw(random), self.reap_interval.draw(random));
        let (init_limit, sync_limit) = (self.init_limit.draw(random), self.sync_limit.draw(random));
        let mut fix = |range: Option<Between<u32>>| range.map(|range| range.draw(random).into());
        Self {
            servers: servers.into(),
            // ZooKeeper counts ticks and timeouts in whole milliseconds.
            tick: Duration::from_millis(tick.as_millis() as u64).into(),
            init_limit: init_limit.into(),
            sync_limit: sync_limit.into(),
            reap_interval: reap_interval.into(),
            snapshot_count: fix(self.snapshot_count),
            snapshot_chunk_bytes: fix(self.snapshot_chunk_bytes),
            snapshots_kept: fix(self.snapshots_kept),
            log_file_bytes: fix(self.log_file_bytes),
            diff_entries: fix(self.diff_entries),
            zxids_until_rollover: fix(self.zxids_until_rollover),
            sequences_until_wrap: fix(self.sequences_until_wrap),
        }
    }

    /// How many servers there are, at most.
    pub fn most_servers(&self) -> u8 {
        self.servers.0.iter().copied().max().unwrap_or(0)
    }

    fn addresses(&self, port: u16) -> impl Iterator<Item = (ServerId, String)> {
        (1..=self.most_servers()).map(ServerId).map(move |id| (id, format!("{id}:{port}")))
    }

    pub(crate) fn connect_string(&self) -> String {
        self.addresses(CLIENT_PORT).map(|(_, address)| address).collect::<Vec<_>>().join(",")
    }

    /// The settings of one server of a fixed cluster.
    pub(crate) fn server_config(&self, id: ServerId) -> ServerConfig {
        let usual = ServerConfig::default();
        let exact = |value: Option<Between<u32>>| value.map(|value| value.high);
        let size = |value, usual| exact(value).map_or(usual, |value| value as usize);
        ServerConfig {
            id,
            peers: self.addresses(QUORUM_PORT).filter(|_| self.most_servers() > 1).collect(),
            client_address: format!("{id}:{CLIENT_PORT}"),
            tick: self.tick.high,
            init_limit: self.init_limit.high,
            sync_limit: self.sync_limit.high,
            reap_interval: self.reap_interval.high,
            snapshot_count: exact(self.snapshot_count).map_or(usual.snapshot_count, u64::from),
            snapshot_chunk_bytes: size(self.snapshot_chunk_bytes, usual.snapshot_chunk_bytes),
            snapshots_kept: exact(self.snapshots_kept).map(|kept| kept as usize).or(usual.snapshots_kept),
            log_file_bytes: exact(self.log_file_bytes).map_or(usual.log_file_bytes, u64::from),
            diff_entries: size(self.diff_entries, usual.diff_entries),
            first_zxid_counter: exact(self.zxids_until_rollover)
                .map_or(usual.first_zxid_counter, |left| u32::MAX - (left - 1)),
            first_sequence: exact(self.sequences_until_wrap)
                .map_or(usual.first_sequence, |left| i32::MAX.wrapping_sub_unsigned(left - 1)),
            ..usual
        }
    }
}
