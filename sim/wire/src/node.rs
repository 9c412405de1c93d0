//! What a node is made of.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::jute::{numbered, record};
use crate::{SessionId, Zxid};

/// A node's data. Null is not the same as empty, and is stored and returned as null.
pub type Data = Option<Bytes>;

/// The expected version that matches any.
pub const ANY_VERSION: i32 = -1;

numbered! {
    /// The kinds of node. The numbers are not a bit mask.
    CreateMode {
        /// Stays until deleted.
        Persistent = 0,
        /// Goes when its session ends.
        Ephemeral = 1,
        /// Persistent, with a counter added to its name.
        PersistentSequential = 2,
        /// Ephemeral, with a counter added to its name.
        EphemeralSequential = 3,
        /// Goes some time after its last child.
        Container = 4,
        /// Goes once childless and unchanged for its time to live.
        Ttl = 5,
        /// A TTL node, with a counter added to its name.
        TtlSequential = 6,
    }
}

impl CreateMode {
    /// Whether the node goes with its session.
    pub const fn is_ephemeral(self) -> bool {
        matches!(self, Self::Ephemeral | Self::EphemeralSequential)
    }

    /// Whether the server adds a counter to the name.
    pub const fn is_sequential(self) -> bool {
        matches!(self, Self::PersistentSequential | Self::EphemeralSequential | Self::TtlSequential)
    }

    /// Whether the node has a time to live.
    pub const fn has_ttl(self) -> bool {
        matches!(self, Self::Ttl | Self::TtlSequential)
    }
}

/// A node's metadata, under ZooKeeper's own field names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stat {
    /// The transaction that created it.
    pub czxid: Zxid,
    /// The transaction that last set its data.
    pub mzxid: Zxid,
    /// When it was created, in milliseconds since 1970 on the leader's wall clock.
    pub ctime: i64,
    /// When its data was last set.
    pub mtime: i64,
    /// How often its data has been set.
    pub version: i32,
    /// How many children have been created plus how many have been deleted.
    pub cversion: i32,
    /// How often its ACL has been set.
    pub aversion: i32,
    /// The owner of an ephemeral node, otherwise [`SessionId::NONE`].
    pub ephemeral_owner: SessionId,
    /// The size of its data.
    pub data_length: i32,
    /// How many children it has.
    pub num_children: i32,
    /// The transaction that last created or deleted a child.
    pub pzxid: Zxid,
}

record!(Stat {
    czxid,
    mzxid,
    ctime,
    mtime,
    version,
    cversion,
    aversion,
    ephemeral_owner,
    data_length,
    num_children,
    pzxid
});
