//! What Zab asks of its owner.

use std::collections::VecDeque;

use bytes::Bytes;
use zksim_history::{Role, ServerEvent, ServerId};
use zksim_wire::Zxid;

use crate::{Entry, Message, Snapshot};

/// Effects, to be performed from the front.
pub type Effects = VecDeque<Effect>;

/// Something for the owner to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// Send this on the link to the peer.
    Send(ServerId, Message),
    /// Close the link to the peer and drop what is unread on it. Zab already counts it as down.
    Disconnect(ServerId),
    /// Hand this to the disk.
    Disk(DiskOp),
    /// Apply this committed entry. Entries come once each and in order, from the snapshot on.
    ///
    /// A majority has synced it, though perhaps not yet this server, so a snapshot of applied state
    /// may be ahead of the log on disk.
    Deliver(Entry),
    /// Record [`ServerEvent::Became`], and start or stop serving.
    ///
    /// All that is known to have committed was delivered before, and a new leader has no entry
    /// outstanding. [`Role::Looking`] comes at the start and between any two other roles. It voids
    /// every forwarded message, and leaves the fate of undelivered proposals open.
    Became(Role),
    /// Record this event: `Proposed`, `Logged`, `EpochStored` or `CatchingUp`.
    Report(ServerEvent),
    /// A follower called [`Zab::send_to_leader`](crate::Zab::send_to_leader).
    FromFollower(ServerId, Bytes),
    /// The leader called [`Zab::send_to_follower`](crate::Zab::send_to_follower). All that it had
    /// delivered by then has been delivered here.
    FromLeader(Bytes),
    /// The leader pinged. Call [`Zab::answer_ping`](crate::Zab::answer_ping).
    Pinged,
    /// A follower answered a ping with this.
    PingAnswered(ServerId, Bytes),
    /// Forget this follower's open snapshot and the answers owed to it.
    FollowerLeft(ServerId),
    /// Set the applied state aside for this follower. It is as of this zxid, the last delivered.
    OpenSnapshot(ServerId, Zxid),
    /// Pass the next chunk of that state to
    /// [`Zab::handle_snapshot_chunk`](crate::Zab::handle_snapshot_chunk).
    ReadSnapshot(ServerId),
    /// Replace the applied state with the leader's. [`DiskOp::InstallSnapshot`] follows, so an owner
    /// that cannot decode it must stop without performing another effect.
    Restore(Snapshot),
}

/// One step on disk. A crash may fall between any two.
///
/// Each but `Append` must be durable before the owner answers it with
/// [`Zab::handle_disk_done`](crate::Zab::handle_disk_done), and Zab asks for nothing more until then.
/// A server whose disk fails must stop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DiskOp {
    /// Write these at the end of the log. It needs no answer, and a `Sync` follows at once.
    /// Until that is done, a crash may keep any prefix of them.
    Append(Vec<Entry>),
    /// Make the log durable.
    Sync,
    /// Drop the entries after this zxid, which is in the log or is the snapshot's.
    /// A crash may keep any prefix of them.
    Truncate(Zxid),
    /// Make this the snapshot to start from, atomically, and drop the whole log. The log ends before
    /// the snapshot's zxid and may hold entries that never committed.
    InstallSnapshot(Snapshot),
    /// Replace the accepted epoch, atomically.
    StoreAcceptedEpoch(u32),
    /// Replace the current epoch, atomically.
    StoreCurrentEpoch(u32),
}

/// Something that Zab does when a deadline comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Timer {
    /// A majority's vote has stood long enough: act on it.
    Settle,
    /// The favoured candidate is not winning: vote afresh.
    NewRound,
    /// Discovery and catch-up took `initLimit`: give up leading or following.
    Init,
    /// Half a tick has passed: ping followers and keep other links alive.
    Heartbeat,
    /// A tick has passed: step down unless a majority is in step.
    CountFollowers,
    /// This follower is late to catch up or to acknowledge: drop it.
    Lagging(ServerId),
    /// Nothing has come from this peer for too long: close the link.
    Silence(ServerId),
}
