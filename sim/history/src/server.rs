//! What a replica did.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use zksim_wire::{ErrorCode, Path, SessionId, Xid, Zxid};

use crate::ServerId;

/// A server's part in the ensemble.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum Role {
    /// Serving nobody: electing or catching up.
    Looking,
    /// In step with a leader, and serving.
    Following { leader: ServerId, epoch: u32 },
    /// Established by a quorum, and serving. A standalone server leads too.
    Leading { epoch: u32 },
}

/// How a leader brings a follower level with itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum CatchUp {
    /// It sends the missing entries.
    Diff,
    /// The follower first drops entries that never committed.
    Truncate,
    /// It sends the whole state.
    Snapshot,
}

/// Why a transaction exists.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum Cause {
    /// A client asked for a new session.
    OpenSession { session: SessionId, timeout: Duration },
    /// A client's write, closeSession included, and the error in its reply header if it failed.
    Request { session: SessionId, xid: Xid, error: Option<ErrorCode> },
    /// The leader ended a session: by timeout, or `forced` from outside.
    Expiry { session: SessionId, forced: bool },
    /// The leader tried to remove a container or TTL node.
    Reap { path: Path },
}

/// One difference that a transaction made to a replica.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum Change {
    /// A node appeared. `owner` is [`SessionId::NONE`] unless it is ephemeral.
    Created { path: Path, owner: SessionId },
    /// A node went.
    Deleted { path: Path },
    /// A node's data was set.
    DataSet { path: Path },
    /// A node's ACL was set.
    AclSet { path: Path },
    /// A session ended.
    SessionEnded { session: SessionId },
}

/// A committed transaction, as one replica applied it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Applied {
    /// Its place in the order.
    pub zxid: Zxid,
    /// The leader's wall clock, which becomes ctime and mtime.
    pub wall_millis: i64,
    /// Why it exists.
    pub cause: Cause,
    /// What it did here, in order.
    pub changes: Vec<Change>,
    /// A digest of the replica's whole state afterwards.
    pub digest: u64,
}

/// A server's side of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum ServerEvent {
    /// Its state was replaced: at every start, and by a leader's snapshot. Applying goes on from `zxid`.
    Restored { zxid: Zxid, digest: u64 },
    /// It took up a role.
    Became(Role),
    /// As leader, it began to bring a follower level.
    CatchingUp { follower: ServerId, by: CatchUp },
    /// As leader, it gave a transaction a zxid.
    Proposed { zxid: Zxid },
    /// Its log is synced through `zxid`.
    Logged { zxid: Zxid },
    /// It durably promised a new leader's epoch or, if `current`, adopted it.
    EpochStored { epoch: u32, current: bool },
    /// It applied a transaction, before any reply or watch event that shows it.
    Applied(Applied),
    /// A snapshot through `zxid` is durable.
    Snapshotted { zxid: Zxid },
    /// As leader, it learnt that a session is alive, from the client or in a follower's report.
    Contact { session: SessionId },
    /// As leader, it proposed to end a session.
    Expiring { session: SessionId, forced: bool },
    /// Asked to, it listed the watches of its connections.
    WatchesHeld(Vec<(SessionId, Path)>),
    /// It stopped on an error that it cannot work past.
    Halted { reason: String },
}

impl fmt::Display for ServerEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Restored { zxid, .. } => write!(formatter, "restored its state as of {zxid}"),
            Self::Became(Role::Looking) => formatter.write_str("looks for a leader"),
            Self::Became(Role::Following { leader, epoch }) => {
                write!(formatter, "follows {leader} in epoch {epoch}")
            }
            Self::Became(Role::Leading { epoch }) => write!(formatter, "LEADS epoch {epoch}"),
            Self::CatchingUp { follower, by } => write!(formatter, "catches {follower} up by {by:?}"),
            Self::Proposed { zxid } => write!(formatter, "proposed {zxid}"),
            Self::Logged { zxid } => write!(formatter, "synced its log through {zxid}"),
            Self::EpochStored { epoch, current: false } => write!(formatter, "stored accepted epoch {epoch}"),
            Self::EpochStored { epoch, current: true } => write!(formatter, "stored current epoch {epoch}"),
            Self::Applied(applied) => applied.fmt(formatter),
            Self::Snapshotted { zxid } => write!(formatter, "saved a snapshot through {zxid}"),
            Self::Contact { session } => write!(formatter, "heard of session {session}"),
            Self::Expiring { session, forced: false } => write!(formatter, "expires session {session}"),
            Self::Expiring { session, forced: true } => {
                write!(formatter, "is made to expire session {session}")
            }
            Self::WatchesHeld(watches) => write!(formatter, "holds {} watches", watches.len()),
            Self::Halted { reason } => write!(formatter, "halted: {reason}"),
        }
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "applied {}: ", self.zxid)?;
        match &self.cause {
            Cause::OpenSession { session, .. } => write!(formatter, "open {session}")?,
            Cause::Request { session, xid, error: None } => write!(formatter, "#{xid} of {session}")?,
            Cause::Request { session, xid, error: Some(error) } => {
                write!(formatter, "#{xid} of {session}, {error}")?
            }
            Cause::Expiry { session, .. } => write!(formatter, "expiry of {session}")?,
            Cause::Reap { .. } => formatter.write_str("reaping")?,
        }
        self.changes.iter().try_for_each(|change| match change {
            Change::Created { path, .. } => write!(formatter, ", created {path}"),
            Change::Deleted { path } => write!(formatter, ", deleted {path}"),
            Change::DataSet { path } => write!(formatter, ", set {path}"),
            Change::AclSet { path } => write!(formatter, ", set the ACL of {path}"),
            Change::SessionEnded { .. } => formatter.write_str(", session ended"),
        })
    }
}
