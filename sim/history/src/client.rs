//! What a session asked and saw.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use zksim_wire::{ErrorCode, Reply, Request, Response, SessionId, WatchEvent, Xid};

/// A client's side of the protocol, as on the wire: paths include any chroot. Pings are left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum ClientEvent {
    /// A server accepted the session on a new connection, which has no watches or credentials yet.
    Connected { session: SessionId, timeout: Duration },
    /// The connection is gone. Requests without a reply may or may not have happened.
    Suspended { session: SessionId },
    /// The client has given the session up: a server said that it ended, or none was heard for too long.
    Lost { session: SessionId },
    /// The client ended the session itself, or stopped waiting for that.
    Closed { session: SessionId },
    /// A request went out. Ordinary xids never repeat within a session.
    Invoked { session: SessionId, xid: Xid, request: Request },
    /// Its reply came.
    Replied { session: SessionId, reply: Reply },
    /// A watch event came.
    Notified { session: SessionId, event: WatchEvent },
}

impl fmt::Display for ClientEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connected { session, timeout } => {
                write!(formatter, "connected with session {session}, timeout {timeout:?}")
            }
            Self::Suspended { session } => {
                write!(formatter, "suspended: session {session} has no connection")
            }
            Self::Lost { session } => write!(formatter, "lost session {session}"),
            Self::Closed { session } => write!(formatter, "closed session {session}"),
            Self::Invoked { xid, request, .. } => {
                write!(formatter, "asks #{xid} {:?}", request.op_code())?;
                request.path().map_or(Ok(()), |path| write!(formatter, " {path}"))
            }
            Self::Replied { reply, .. } => {
                write!(formatter, "reply #{} at {}: ", reply.xid, reply.zxid)?;
                describe(&reply.result, formatter)
            }
            Self::Notified { event, .. } => write!(formatter, "woken: {:?} {}", event.kind, event.path),
        }
    }
}

fn describe(result: &Result<Response, ErrorCode>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    match result {
        Err(error) => write!(formatter, "{error}"),
        Ok(Response::Created { path, .. }) => write!(formatter, "created {path}"),
        Ok(Response::Children { children, .. }) => write!(formatter, "{} children", children.len()),
        Ok(Response::Data { stat, .. } | Response::Stat(stat)) => {
            write!(formatter, "version {}", stat.version)
        }
        Ok(_) => formatter.write_str("ok"),
    }
}
