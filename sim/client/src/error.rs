//! Why a call failed.

use zksim_wire::path::PathError;
use zksim_wire::{ErrorCode, MAX_REQUEST_LEN, OpCode, Path};

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server refused.
    #[error("the server answered {0}")]
    Server(#[from] ErrorCode),
    /// One part of a transaction failed, so none happened.
    #[error("part {index} of the transaction failed with {code}")]
    Transaction {
        /// Which, from 0.
        index: usize,
        /// Why.
        code: ErrorCode,
    },
    /// The connection broke before the answer. A write may or may not have happened.
    #[error("the connection broke before the answer; a write may or may not have happened")]
    ConnectionLoss,
    /// No server was reached within the connection timeout, and nothing was changed.
    #[error("no server was reached within the connection timeout")]
    Unreachable,
    /// The session is gone with its nodes and watches. A write may or may not have happened.
    #[error("the session was lost")]
    SessionLost,
    /// The client was closed. A write may or may not have happened.
    #[error("the client is closed")]
    Closed,
    /// A persistent watcher may have missed events, by disconnection or by reading too slowly. It goes on.
    #[error("the watcher may have missed events")]
    EventsMissed,
    /// The watcher has nothing more to report.
    #[error("the watch has ended")]
    WatchEnded,
    /// The client has a watch of another mode on the path, which ZooKeeper would replace.
    #[error("one client cannot mix one-shot, persistent and recursive watches on one path")]
    WatchConflict,
    /// The path cannot name a node.
    #[error("bad path {path:?}: {cause}")]
    Path {
        /// The path as given.
        path: Path,
        /// What is wrong with it.
        cause: PathError,
    },
    /// The configuration cannot work.
    #[error("bad configuration: {0}")]
    Config(String),
    /// A server would answer the request by closing the connection.
    #[error("the request takes {0} bytes, and a server accepts {MAX_REQUEST_LEN}")]
    TooLarge(usize),
    /// The client has too many unanswered calls, and did not send this one.
    #[error("more than {0} calls are unanswered")]
    TooManyCalls(usize),
    /// Only the session may send this request.
    #[error("the session sends {0:?} itself")]
    Reserved(OpCode),
    /// A transaction or a multi-read holds a kind of request that it cannot.
    #[error("{0:?} cannot be a part of this request")]
    BadPart(OpCode),
}
