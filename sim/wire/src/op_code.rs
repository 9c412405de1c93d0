//! The kinds of request.

use crate::jute::numbered;

numbered! {
    /// What a request asks, which also decides the shape of its reply.
    OpCode {
        /// Create, answered with the path.
        Create = 1,
        /// Delete a node.
        Delete = 2,
        /// Read a node's Stat.
        Exists = 3,
        /// Read a node's data.
        GetData = 4,
        /// Replace a node's data.
        SetData = 5,
        /// Read a node's ACL.
        GetAcl = 6,
        /// Replace a node's ACL.
        SetAcl = 7,
        /// List children.
        GetChildren = 8,
        /// Catch up with the leader.
        Sync = 9,
        /// Keep the session alive.
        Ping = 11,
        /// List children, with the parent's Stat.
        GetChildren2 = 12,
        /// Require a version.
        Check = 13,
        /// Several writes, all or none.
        Multi = 14,
        /// Create, answered with the path and Stat.
        Create2 = 15,
        /// Change the ensemble.
        Reconfig = 16,
        /// Ask whether a watch is set.
        CheckWatches = 17,
        /// Remove watches.
        RemoveWatches = 18,
        /// Create a container.
        CreateContainer = 19,
        /// Create a node with a time to live.
        CreateTtl = 21,
        /// Several reads of one state.
        MultiRead = 22,
        /// Add credentials to the connection.
        Auth = 100,
        /// Restore one-shot watches.
        SetWatches = 101,
        /// A step of SASL.
        Sasl = 102,
        /// List the session's nodes.
        GetEphemerals = 103,
        /// Count descendants.
        GetAllChildrenNumber = 104,
        /// Restore watches, persistent ones too.
        SetWatches2 = 105,
        /// Set a persistent watch.
        AddWatch = 106,
        /// List the connection's identities.
        WhoAmI = 107,
        /// End the session.
        CloseSession = -11,
    }
}

impl OpCode {
    /// Whether the leader orders such a request and gives it a zxid, even if it fails.
    #[inline]
    pub const fn is_write(self) -> bool {
        matches!(
            self,
            Self::Create
                | Self::Create2
                | Self::CreateContainer
                | Self::CreateTtl
                | Self::Delete
                | Self::SetData
                | Self::SetAcl
                | Self::Check
                | Self::Multi
                | Self::Reconfig
                | Self::CloseSession
        )
    }
}
