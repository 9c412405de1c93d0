//! What a server can answer.

use serde::{Deserialize, Serialize};

use crate::{AclList, Children, Data, ErrorCode, Identity, Path, Stat, WatchEvent, Xid, Zxid};

/// Any frame from the server after the handshake.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reply {
    /// The xid of the request it answers.
    pub xid: Xid,
    /// A write's own zxid, or the state that a read saw.
    pub zxid: Zxid,
    /// The outcome. A multi that failed is `Ok`, with the errors inside.
    pub result: Result<Response, ErrorCode>,
}

impl Reply {
    /// The frame that carries a watch event.
    pub fn notification(event: WatchEvent) -> Self {
        Self { xid: crate::xid::NOTIFICATION, zxid: Zxid(-1), result: Ok(Response::Notification(event)) }
    }
}

/// The body of a reply that is not an error.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum Response {
    /// Nothing to say.
    Empty,
    /// A create. Only the plain form has no Stat.
    Created { path: Path, stat: Option<Stat> },
    /// Exists, setData or setACL.
    Stat(Stat),
    /// getData.
    Data { data: Data, stat: Stat },
    /// getACL.
    Acl { acl: AclList, stat: Stat },
    /// getChildren, with a Stat if one was asked for.
    Children { children: Children, stat: Option<Stat> },
    /// sync, which echoes its path.
    Synced(Path),
    /// multi or multiRead, a result for each part.
    Multi(Vec<OpResult>),
    /// getEphemerals.
    Ephemerals(Vec<Path>),
    /// getAllChildrenNumber.
    Count(i32),
    /// addWatch, whose body is a zero.
    WatchAdded,
    /// whoAmI.
    Identities(Vec<Identity>),
    /// A step of SASL.
    Sasl(Data),
    /// A watch event.
    Notification(WatchEvent),
}

/// The result of one part of a multi.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum OpResult {
    /// A create. Only container and TTL creates have a Stat.
    Created { path: Path, stat: Option<Stat> },
    /// A delete.
    Deleted,
    /// A setData.
    DataSet(Stat),
    /// A check.
    Checked,
    /// A getData.
    Data { data: Data, stat: Stat },
    /// A getChildren.
    Children(Children),
    /// It would have worked, but a later part failed.
    RolledBack,
    /// It failed, or with [`ErrorCode::RuntimeInconsistency`] an earlier part did.
    Failed(ErrorCode),
}
