//! What a recipe told its user.

use std::fmt;

use serde::Serialize;
use zksim_wire::{Path, SessionId, Zxid};

use crate::Time;

/// One call to acquire, register or follow. The number is unique within its process, until that restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct AttemptId(pub u64);

/// What an attempt asks for, which decides whom it conflicts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Access {
    /// Conflicts with every other holder.
    Exclusive,
    /// Conflicts with exclusive holders only.
    Shared,
    /// One of this many permits.
    Permit(u32),
}

/// How an attempt finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Ending {
    /// The holder let go.
    Released,
    /// The wait timed out or was cancelled.
    Withdrawn,
    /// The lease ran out, the session ended or the node was deleted.
    Lost,
    /// The server refused a request.
    Failed,
}

/// A recipe's side of a run. Re-entry is not an event.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum RecipeEvent {
    /// The user asked for the lock at `lock`.
    Requested { attempt: AttemptId, lock: Path, access: Access },
    /// The attempt knows its node, whose czxid is `token`. After a lost session it may queue again.
    Queued { attempt: AttemptId, session: SessionId, node: Path, token: Zxid },
    /// The user got a guard that is valid until `until`.
    Granted { attempt: AttemptId, token: Zxid, until: Time },
    /// The guard is now valid until `until`.
    Extended { attempt: AttemptId, until: Time },
    /// The exclusive guard is now a shared one, with the same token. Its node is replaced by `node`.
    Downgraded { attempt: AttemptId, node: Path },
    /// The attempt is over, and any guard is void. Its node may take a while to go.
    Ended { attempt: AttemptId, ending: Ending },
    /// A provider is to be listed as `node` until the attempt ends.
    Offered { attempt: AttemptId, node: Path },
    /// A consumer keeps a list of the providers under `service` until the attempt ends.
    Following { attempt: AttemptId, service: Path },
    /// The consumer's list is now these nodes, in order.
    Saw { attempt: AttemptId, nodes: Vec<Path> },
    /// A generator of ids takes the machine id that `node` stands for to be its session's.
    Claimed { session: SessionId, node: Path },
    /// The user got an id from the generator at `space`.
    Issued { space: Path, id: i64 },
}

impl RecipeEvent {
    /// The deadline that it carries. A process gives it on its own clock; the host makes it true time.
    pub fn deadline_mut(&mut self) -> Option<&mut Time> {
        match self {
            Self::Granted { until, .. } | Self::Extended { until, .. } => Some(until),
            _ => None,
        }
    }
}

impl fmt::Display for RecipeEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requested { lock, access, .. } => write!(formatter, "wants {lock} ({access:?})"),
            Self::Queued { node, token, .. } => write!(formatter, "queued as {node}, token {token}"),
            Self::Granted { token, until, .. } => write!(formatter, "HOLDS with token {token} until {until}"),
            Self::Extended { until, .. } => write!(formatter, "guard extended until {until}"),
            Self::Downgraded { node, .. } => write!(formatter, "downgraded to reading as {node}"),
            Self::Offered { node, .. } => write!(formatter, "offers {node}"),
            Self::Following { service, .. } => write!(formatter, "follows {service}"),
            Self::Saw { nodes, .. } => write!(formatter, "sees the providers [{}]", nodes.join(", ")),
            Self::Claimed { node, .. } => write!(formatter, "has the machine id {node}"),
            Self::Issued { space, id } => write!(formatter, "issued id {id} of {space}"),
            Self::Ended { ending, .. } => formatter.write_str(match ending {
                Ending::Released => "released",
                Ending::Withdrawn => "withdrew",
                Ending::Lost => "LOST its guard or its place",
                Ending::Failed => "failed to acquire",
            }),
        }
    }
}
