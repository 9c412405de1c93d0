//! What a client can ask.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{AclList, AddWatchMode, CreateMode, Data, OpCode, Path, WatcherType, Zxid};

/// One request. `watch` asks for a one-shot watch, and `version` is the one the node must have.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum Request {
    /// Create a node.
    Create(Create),
    /// Delete a childless node.
    Delete { path: Path, version: i32 },
    /// Read a node's Stat. The only read that leaves its watch on a missing node.
    Exists { path: Path, watch: bool },
    /// Read a node's data and Stat.
    GetData { path: Path, watch: bool },
    /// Replace a node's data.
    SetData { path: Path, data: Data, version: i32 },
    /// Read a node's ACL and Stat.
    GetAcl { path: Path },
    /// Replace a node's ACL. The version is the ACL's own.
    SetAcl { path: Path, acl: AclList, version: i32 },
    /// List a node's children, and perhaps read its Stat.
    GetChildren { path: Path, watch: bool, with_stat: bool },
    /// Wait until this server has applied what the leader had committed.
    Sync { path: Path },
    /// Keep the session alive.
    Ping,
    /// Fail unless the node has this version.
    Check { path: Path, version: i32 },
    /// Creates, deletes, sets and checks that happen together or not at all.
    Multi(Vec<Request>),
    /// Reads of data and children, from one state, that fail one by one.
    MultiRead(Vec<Request>),
    /// Change the ensemble. Its body is not kept, since the answer is always no.
    Reconfig,
    /// Ask whether the connection has such a watch.
    CheckWatches { path: Path, watcher: WatcherType },
    /// Remove the connection's watches of that type.
    RemoveWatches { path: Path, watcher: WatcherType },
    /// Add credentials to the connection.
    Auth { scheme: Arc<str>, credentials: Data },
    /// Restore watches on a new connection.
    SetWatches(Box<SetWatches>),
    /// A step of SASL.
    Sasl { token: Data },
    /// List the session's ephemeral nodes whose paths start with `prefix`.
    GetEphemerals { prefix: Path },
    /// Count a node's descendants.
    GetAllChildrenNumber { path: Path },
    /// Set a watch that outlasts its events.
    AddWatch { path: Path, mode: AddWatchMode },
    /// List the connection's identities.
    WhoAmI,
    /// End the session.
    CloseSession,
}

/// A request to create a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Create {
    /// Which of the four opcodes carries it.
    pub form: CreateForm,
    /// The path, or its start for a sequential node.
    pub path: Path,
    /// The data.
    pub data: Data,
    /// The ACL.
    pub acl: AclList,
    /// The number of a [`CreateMode`], if the client is well behaved.
    pub flags: i32,
}

/// The opcodes that create a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CreateForm {
    /// Answered with the path alone.
    Plain,
    /// Answered with the path and Stat.
    WithStat,
    /// For containers.
    Container,
    /// For TTL nodes, with the time to live in milliseconds.
    Ttl(i64),
}

impl Create {
    /// A create that is answered with a Stat. For a TTL mode, set [`CreateForm::Ttl`] as well.
    pub fn new(path: Path, data: Data, acl: AclList, mode: CreateMode) -> Self {
        let form = if mode == CreateMode::Container { CreateForm::Container } else { CreateForm::WithStat };
        Self { form, path, data, acl, flags: mode.code() }
    }

    /// The mode that the flags name, if any.
    pub fn mode(&self) -> Option<CreateMode> {
        CreateMode::from_code(self.flags)
    }
}

/// The watches that a client had on its last connection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SetWatches {
    /// The newest state the client has seen. Later changes fire at once.
    pub since: Zxid,
    /// One-shot watches on nodes that existed.
    pub data: Vec<Path>,
    /// One-shot watches on nodes that did not.
    pub exist: Vec<Path>,
    /// One-shot watches on child lists.
    pub children: Vec<Path>,
    /// Persistent watches.
    pub persistent: Vec<Path>,
    /// Persistent recursive watches.
    pub recursive: Vec<Path>,
}

impl Request {
    /// The opcode that carries it.
    pub fn op_code(&self) -> OpCode {
        match self {
            Self::Create(create) => match create.form {
                CreateForm::Plain => OpCode::Create,
                CreateForm::WithStat => OpCode::Create2,
                CreateForm::Container => OpCode::CreateContainer,
                CreateForm::Ttl(_) => OpCode::CreateTtl,
            },
            Self::Delete { .. } => OpCode::Delete,
            Self::Exists { .. } => OpCode::Exists,
            Self::GetData { .. } => OpCode::GetData,
            Self::SetData { .. } => OpCode::SetData,
            Self::GetAcl { .. } => OpCode::GetAcl,
            Self::SetAcl { .. } => OpCode::SetAcl,
            Self::GetChildren { with_stat: false, .. } => OpCode::GetChildren,
            Self::GetChildren { with_stat: true, .. } => OpCode::GetChildren2,
            Self::Sync { .. } => OpCode::Sync,
            Self::Ping => OpCode::Ping,
            Self::Check { .. } => OpCode::Check,
            Self::Multi(_) => OpCode::Multi,
            Self::MultiRead(_) => OpCode::MultiRead,
            Self::Reconfig => OpCode::Reconfig,
            Self::CheckWatches { .. } => OpCode::CheckWatches,
            Self::RemoveWatches { .. } => OpCode::RemoveWatches,
            Self::Auth { .. } => OpCode::Auth,
            Self::SetWatches(watches) if watches.persistent.is_empty() && watches.recursive.is_empty() => {
                OpCode::SetWatches
            }
            Self::SetWatches(_) => OpCode::SetWatches2,
            Self::Sasl { .. } => OpCode::Sasl,
            Self::GetEphemerals { .. } => OpCode::GetEphemerals,
            Self::GetAllChildrenNumber { .. } => OpCode::GetAllChildrenNumber,
            Self::AddWatch { .. } => OpCode::AddWatch,
            Self::WhoAmI => OpCode::WhoAmI,
            Self::CloseSession => OpCode::CloseSession,
        }
    }

    /// The one node that it is about, if it is about one.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Create(Create { path, .. })
            | Self::Delete { path, .. }
            | Self::Exists { path, .. }
            | Self::GetData { path, .. }
            | Self::SetData { path, .. }
            | Self::GetAcl { path }
            | Self::SetAcl { path, .. }
            | Self::GetChildren { path, .. }
            | Self::Sync { path }
            | Self::Check { path, .. }
            | Self::CheckWatches { path, .. }
            | Self::RemoveWatches { path, .. }
            | Self::GetEphemerals { prefix: path }
            | Self::GetAllChildrenNumber { path }
            | Self::AddWatch { path, .. } => Some(path),
            _ => None,
        }
    }

    /// Whether the leader orders it and gives it a zxid, even if it fails.
    pub fn is_write(&self) -> bool {
        self.op_code().is_write()
    }
}
