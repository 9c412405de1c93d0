//! What survives a crash.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use zksim_wire::Zxid;

use crate::DiskOp;

/// Zxids are signed, so a higher epoch would sort before the first.
pub(crate) const LAST_EPOCH: u32 = i32::MAX as u32;

/// One place in the log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entry {
    /// Its place. Zxids grow along the log, with gaps between epochs.
    pub zxid: Zxid,
    /// What was proposed.
    pub payload: Bytes,
}

impl Entry {
    /// Roughly what it costs to keep or send, so that empty payloads count towards limits too.
    pub(crate) fn size(&self) -> usize {
        self.payload.len() + 40
    }
}

/// ZooKeeper's `acceptedEpoch` and `currentEpoch`. Both are 0 on a new server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Epochs {
    /// The server has promised to follow no leader of a lower epoch.
    pub accepted: u32,
    /// The last epoch whose leader's history the server took over in full.
    pub current: u32,
}

/// What a server finds on its disk. All of it must be synced before Zab is given it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Durable {
    /// The stored epochs. No zxid is of an epoch above the accepted one.
    pub epochs: Epochs,
    /// The last zxid in the snapshot that the owner starts from, or zero.
    pub snapshot: Zxid,
    /// The log after the snapshot. It may not have committed: apply none of it until it is delivered.
    pub entries: Vec<Entry>,
}

impl Durable {
    /// Where the history ends.
    pub fn last_zxid(&self) -> Zxid {
        self.entries.last().map_or(self.snapshot, |entry| entry.zxid)
    }

    /// What a step leaves on disk once it is durable.
    pub fn apply(&mut self, op: &DiskOp) {
        match op {
            DiskOp::Append(entries) => self.entries.extend_from_slice(entries),
            DiskOp::Sync => {}
            DiskOp::Truncate(last_kept) => self.entries.retain(|entry| entry.zxid <= *last_kept),
            DiskOp::InstallSnapshot(snapshot) => (self.snapshot, self.entries) = (snapshot.zxid, Vec::new()),
            DiskOp::StoreAcceptedEpoch(epoch) => self.epochs.accepted = *epoch,
            DiskOp::StoreCurrentEpoch(epoch) => self.epochs.current = *epoch,
        }
    }

    /// Everything that a crash during a step can leave on disk, from nothing done to all of it.
    pub fn after_crash_during(&self, op: &DiskOp) -> Vec<Self> {
        let mut finished = self.clone();
        finished.apply(op);
        let keeping =
            |whole: &Self, count| Self { entries: whole.entries[..count].to_vec(), ..whole.clone() };
        let (before, after) = (self.entries.len(), finished.entries.len());
        match op {
            DiskOp::Append(_) => (before..=after).map(|count| keeping(&finished, count)).collect(),
            DiskOp::Truncate(_) => (after..=before).rev().map(|count| keeping(self, count)).collect(),
            _ => vec![self.clone(), finished],
        }
    }
}

/// A leader's committed state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Snapshot {
    /// The last entry in it.
    pub zxid: Zxid,
    /// The chunks exactly as the leader's owner cut them, in order.
    pub chunks: Vec<Bytes>,
}
