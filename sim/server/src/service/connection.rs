//! What the machine keeps for one connection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use zksim_store::Identities;
use zksim_wire::{Password, Request, SessionId, Xid};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Connection {
    /// [`SessionId::NONE`] until a new session has committed.
    pub session: SessionId,
    pub password: Password,
    pub timeout: Duration,
    /// Whether its handshake has been answered.
    pub is_open: bool,
    pub identities: Arc<Identities>,
    /// The requests not yet answered, oldest first. The first always waits for the leader.
    pub queue: VecDeque<(Xid, Pending)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pending {
    /// Waits for its commit.
    Write,
    /// Waits for the leader's answer.
    Sync(Request),
    /// Waits only for its turn. Credentials that arrive meanwhile do not count for it.
    Read(Request, Arc<Identities>),
    /// Waits for its turn to be refused.
    Malformed,
}
