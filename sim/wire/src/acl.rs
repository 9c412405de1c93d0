//! Who may do what to a node.

use std::ops::BitOr;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use crate::jute::record;

/// A set of permission bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Permissions(pub i32);

impl Permissions {
    /// Read a node's data and list its children.
    pub const READ: Self = Self(1);
    /// Set a node's data.
    pub const WRITE: Self = Self(2);
    /// Create children.
    pub const CREATE: Self = Self(4);
    /// Delete children.
    pub const DELETE: Self = Self(8);
    /// Set the ACL.
    pub const ADMIN: Self = Self(16);
    /// All five.
    pub const ALL: Self = Self(31);

    /// Whether the two sets share a bit.
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Permissions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A principal under one authentication scheme.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// `world`, `auth`, `digest` or `ip`.
    pub scheme: Arc<str>,
    /// The name within the scheme.
    pub id: Arc<str>,
}

impl Identity {
    /// The principal `scheme:id`.
    pub fn new(scheme: &str, id: &str) -> Self {
        Self { scheme: scheme.into(), id: id.into() }
    }
}

/// One grant of permissions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Acl {
    /// What is allowed.
    pub permissions: Permissions,
    /// To whom.
    pub identity: Identity,
}

/// A node's grants. Cloning shares them.
pub type AclList = Arc<[Acl]>;

impl Acl {
    /// Grants `permissions` to `scheme:id`.
    pub fn new(permissions: Permissions, scheme: &str, id: &str) -> Self {
        Self { permissions, identity: Identity::new(scheme, id) }
    }

    /// The list that lets anyone do anything.
    pub fn open() -> AclList {
        static OPEN: LazyLock<AclList> =
            LazyLock::new(|| [Acl::new(Permissions::ALL, "world", "anyone")].into());
        OPEN.clone()
    }
}

record!(Permissions { 0 });
record!(Identity { scheme, id });
record!(Acl { permissions, identity });
