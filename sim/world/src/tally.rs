//! What the world counts, and the hash of everything that happened in it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zksim_history::Time;

/// Frames and their bytes, as sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// How many frames.
    pub frames: u64,
    /// Their total size.
    pub bytes: u64,
}

/// The totals of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// A hash of every message, disk operation and event, each with its time.
    pub trace_hash: u64,
    /// How many records the history has.
    pub events: u64,
    /// From clients to servers.
    pub requests: Traffic,
    /// From servers to clients.
    pub replies: Traffic,
    /// Between servers.
    pub quorum: Traffic,
    /// How many syncs finished.
    pub syncs: u64,
    /// How long clients' frames waited for a server's CPU, added up.
    pub server_queueing: Duration,
    /// The longest such wait.
    pub longest_server_queueing: Duration,
}

/// The kinds of happening in the trace hash.
#[derive(Clone, Copy)]
pub(crate) enum Happening {
    Event,
    Send,
    Delivery,
    Disk,
}

impl Tally {
    pub(crate) fn hash(&mut self, happening: Happening, time: Time, place: usize, bytes: &[u8]) {
        // An odd multiplier and a rotation are both one-to-one, so no difference is lost on the way in.
        let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        let seed = mix(mix(self.trace_hash, time.0), (place as u64) << 2 | happening as u64);
        self.trace_hash = xxh3_64_with_seed(bytes, seed);
    }
}
