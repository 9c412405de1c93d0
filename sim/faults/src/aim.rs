//! Picking out one request, or the reply to it, from a client's connection.

use std::collections::VecDeque;

use bytes::Bytes;
use zksim_wire::{Path, Request, Xid};

use crate::named;

named! {
    /// A family of requests.
    Operation {
        /// The handshake that opens or resumes a session.
        Connect = "connect",
        /// A create of any kind.
        Create = "create",
        /// A delete.
        Delete = "delete",
        /// An exists.
        Exists = "exists",
        /// A getData.
        GetData = "get-data",
        /// A setData.
        SetData = "set-data",
        /// A listing, with or without a Stat.
        GetChildren = "get-children",
        /// A multi.
        Multi = "multi",
        /// A sync.
        Sync = "sync",
        /// The restoring of watches after a reconnection.
        SetWatches = "set-watches",
        /// A ping.
        Ping = "ping",
        /// The closing of a session.
        Close = "close",
        /// Any request not named above.
        Other = "other",
    }
}

/// What a frame asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Asked {
    /// The family of the request.
    pub operation: Operation,
    /// Its path, if it has one.
    pub path: Option<Path>,
}

impl From<&Request> for Asked {
    fn from(request: &Request) -> Self {
        let operation = match request {
            Request::Create(_) => Operation::Create,
            Request::Delete { .. } => Operation::Delete,
            Request::Exists { .. } => Operation::Exists,
            Request::GetData { .. } => Operation::GetData,
            Request::SetData { .. } => Operation::SetData,
            Request::GetChildren { .. } => Operation::GetChildren,
            Request::Multi(_) => Operation::Multi,
            Request::Sync { .. } => Operation::Sync,
            Request::SetWatches(_) => Operation::SetWatches,
            Request::Ping => Operation::Ping,
            Request::CloseSession => Operation::Close,
            _ => Operation::Other,
        };
        Self { operation, path: request.path().cloned() }
    }
}

/// The requests that a fault is aimed at.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aim {
    /// Their family. Without one, any but pings and handshakes.
    pub operation: Option<Operation>,
    /// What their path starts with.
    pub path: Option<String>,
}

impl Aim {
    /// Whether the request is one of them.
    pub fn matches(&self, asked: &Asked) -> bool {
        let operation_matches = match self.operation {
            Some(operation) => operation == asked.operation,
            None => !matches!(asked.operation, Operation::Ping | Operation::Connect),
        };
        let starts_with = |start: &str| asked.path.as_ref().is_some_and(|path| path.starts_with(start));
        operation_matches && self.path.as_deref().is_none_or(starts_with)
    }
}

/// Follows one client connection from its first frame, to tell what each frame is about.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    greeted: bool,
    welcomed: bool,
    unanswered: VecDeque<(Xid, Asked)>,
}

const HANDSHAKE: Asked = Asked { operation: Operation::Connect, path: None };

impl Conversation {
    /// What the client's next frame asks. `body` is the frame without its length.
    pub fn request(&mut self, body: Bytes) -> Option<Asked> {
        if !std::mem::replace(&mut self.greeted, true) {
            return Some(HANDSHAKE);
        }
        let (xid, request) = Request::decode(body).ok()?;
        let asked = Asked::from(&request);
        self.unanswered.push_back((xid, asked.clone()));
        Some(asked)
    }

    /// What the server's next frame answers. A watch event answers nothing.
    pub fn reply(&mut self, body: &[u8]) -> Option<Asked> {
        if !std::mem::replace(&mut self.welcomed, true) {
            return Some(HANDSHAKE);
        }
        let xid = Xid::from_be_bytes(*body.first_chunk()?);
        let place = self.unanswered.iter().position(|(asked, _)| *asked == xid)?;
        self.unanswered.remove(place).map(|(_, asked)| asked)
    }
}

/// Refuses a path to aim at if it could never match, or never for one of the `operations`.
pub fn check_path(path: &str, operations: impl IntoIterator<Item = Operation>) -> Result<(), String> {
    use Operation::{Close, Connect, Multi, Ping, SetWatches};
    if !path.starts_with('/') {
        return Err(format!("`path` must start with '/', and `{path}` does not"));
    }
    match operations.into_iter().find(|it| matches!(it, Connect | Multi | SetWatches | Ping | Close)) {
        Some(pathless) => Err(format!("a `{pathless}` has no path of its own: leave `path` out")),
        None => Ok(()),
    }
}
