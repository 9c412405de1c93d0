//! What the log holds, and what followers and their leader say about sessions.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use zksim_history::ServerId;
use zksim_host::ConnectionId;
use zksim_store::Transaction;
use zksim_wire::{Password, SessionId};

/// One entry of the log. Its serde form is part of the data folder's format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Proposal {
    /// The server whose client waits for the outcome, if a client asked.
    pub origin: Option<ServerId>,
    /// What every replica applies.
    pub transaction: Transaction,
}

/// What a server takes to the leader.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum Question {
    /// Start a session. Its commit is the answer.
    Open { timeout: Duration, password: Password },
    /// Order a client's write. Its commit is the answer.
    Write(Transaction),
    /// Let this server speak for a session from now on.
    Resume { connection: ConnectionId, session: SessionId, timeout: Duration, password: Password },
    /// Answer after all that has committed.
    Sync(ConnectionId),
    /// These sessions were heard from since the leader's last ping, on connections with these timeouts.
    Contact(Vec<(SessionId, Duration)>),
}

/// What the leader tells the server that asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum Answer {
    /// Whether the session was alive and the password right.
    Resumed { connection: ConnectionId, granted: bool },
    /// The connection's oldest sync is done.
    Synced(ConnectionId),
}
