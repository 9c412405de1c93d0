//! What servers say to each other.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use zksim_wire::Zxid;

use crate::{Entry, Notification};

/// A batch of entries ends with the entry that takes it to this size. No encoded message is larger
/// than this plus the largest payload or chunk, and a few bytes.
pub const BATCH_BYTES: usize = 1 << 20;

/// A message between two servers. One that is out of place costs its sender the link.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message {
    /// The sender's part in the election.
    Vote(Notification),
    /// Shows that an otherwise idle link works.
    KeepAlive,

    /// Asks to follow (ZooKeeper's `FOLLOWERINFO`).
    Join {
        /// The highest epoch that the sender has accepted.
        accepted_epoch: u32,
    },
    /// The leader's epoch (`LEADERINFO`).
    NewEpoch(u32),
    /// The follower has durably accepted the epoch (`ACKEPOCH`).
    EpochAccepted {
        /// It had not accepted this epoch before, so it cannot have promised it to a rival too.
        first_time: bool,
        /// Its current epoch.
        current_epoch: u32,
        /// Where its log ends.
        last_zxid: Zxid,
    },

    /// The follower keeps its log through this zxid: all of it (`DIFF`), or less (`TRUNC`).
    KeepThrough(Zxid),
    /// The follower starts over from the state as of this zxid (`SNAP`).
    Snapshot(Zxid),
    /// The next part of that state.
    Chunk(Bytes),
    /// Makes room for another chunk.
    ChunkReceived,
    /// The follower has been sent the leader's whole history (`NEWLEADER`).
    NewLeader,
    /// A majority is in step, and the follower may serve (`UPTODATE`).
    UpToDate {
        /// Everything through this has committed.
        committed: Zxid,
    },

    /// The next entries of the leader's log.
    Entries(Vec<Entry>),
    /// The follower has synced its log through this zxid. The first one answers `NewLeader`.
    Ack(Zxid),
    /// Everything through this zxid has committed.
    Commit(Zxid),
    /// The leader is alive.
    Ping,
    /// So is the follower, whose owner adds this.
    Pong(Bytes),
    /// From a follower's owner to the leader's.
    ToLeader(Bytes),
    /// From the leader's owner to a follower's.
    ToFollower(Bytes),
}
