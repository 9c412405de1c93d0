//! One znode.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};
use zksim_wire::{AclList, Children, Data, SessionId, Stat, Zxid};

use crate::child_set::ChildSet;

/// What, besides a delete, ends a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Lifetime {
    Persistent,
    Ephemeral(SessionId),
    Container,
    Ttl { millis: i64 },
}

/// A node. Its serde form is part of the snapshot format, and leaves out what the tree can work out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub data: Data,
    pub acl: AclList,
    pub lifetime: Lifetime,
    pub czxid: Zxid,
    pub mzxid: Zxid,
    pub pzxid: Zxid,
    pub ctime: i64,
    pub mtime: i64,
    pub version: i32,
    pub aversion: i32,
    /// Numbers sequential children. Deletes do not move it.
    pub children_created: i32,
    #[serde(skip)]
    children: Option<Box<ChildSet>>,
    /// Covers the path, data and ACL, so that a change of children does not hash those again.
    #[serde(skip)]
    content_hash: u64,
}

impl Node {
    pub fn new(data: Data, acl: AclList, lifetime: Lifetime, zxid: Zxid, wall_millis: i64) -> Self {
        Self {
            data,
            acl,
            lifetime,
            czxid: zxid,
            mzxid: zxid,
            pzxid: zxid,
            ctime: wall_millis,
            mtime: wall_millis,
            version: 0,
            aversion: 0,
            children_created: 0,
            children: None,
            content_hash: 0,
        }
    }

    pub fn stat(&self) -> Stat {
        let num_children = self.children.as_ref().map_or(0, |children| children.len() as i32);
        Stat {
            czxid: self.czxid,
            mzxid: self.mzxid,
            ctime: self.ctime,
            mtime: self.mtime,
            version: self.version,
            cversion: self.children_created.wrapping_mul(2).wrapping_sub(num_children),
            aversion: self.aversion,
            ephemeral_owner: self.owner().unwrap_or(SessionId::NONE),
            data_length: self.data_length() as i32,
            num_children,
            pzxid: self.pzxid,
        }
    }

    pub fn data_length(&self) -> usize {
        self.data.as_ref().map_or(0, |data| data.len())
    }

    pub fn owner(&self) -> Option<SessionId> {
        match self.lifetime {
            Lifetime::Ephemeral(session) => Some(session),
            _ => None,
        }
    }

    pub fn has_children(&self) -> bool {
        self.children.is_some()
    }

    pub fn children(&self) -> Children {
        self.children.as_ref().map(|children| children.list()).unwrap_or_default()
    }

    pub fn set_children<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        self.children = Some(Box::new(ChildSet::of(names))).filter(|children| children.len() > 0);
    }

    pub fn add_child(&mut self, name: &str) {
        self.children.get_or_insert_default().insert(name);
    }

    pub fn remove_child(&mut self, name: &str) {
        self.children.as_mut().expect("a parent has children").remove(name);
        self.children.take_if(|children| children.len() == 0);
    }

    /// The wall-clock time after which the reaper may take it, if it stays as it is.
    pub fn reapable_after(&self) -> Option<i64> {
        match self.lifetime {
            _ if self.has_children() => None,
            Lifetime::Container if self.children_created != 0 => Some(i64::MIN),
            Lifetime::Ttl { millis } => Some(self.mtime.saturating_add(millis)),
            _ => None,
        }
    }

    /// To be called whenever the data or the ACL has changed.
    pub fn hash_content(&mut self, path: &str) {
        let mut hash = xxh3_64(path.as_bytes());
        if let Some(data) = &self.data {
            hash = xxh3_64_with_seed(data, hash);
        }
        for grant in self.acl.iter() {
            hash = xxh3_64_with_seed(grant.identity.scheme.as_bytes(), hash ^ grant.permissions.0 as u64);
            hash = xxh3_64_with_seed(grant.identity.id.as_bytes(), hash);
        }
        self.content_hash = hash;
    }

    /// Its term in the sum that is the tree's digest. Children have terms of their own.
    pub fn digest(&self) -> u64 {
        let (kind, detail) = match self.lifetime {
            Lifetime::Persistent => (0, 0),
            Lifetime::Ephemeral(session) => (1, session.0),
            Lifetime::Container => (2, 0),
            Lifetime::Ttl { millis } => (3, millis),
        };
        let [version, aversion, created] =
            [self.version, self.aversion, self.children_created].map(i64::from);
        let (czxid, mzxid, pzxid) = (self.czxid.0, self.mzxid.0, self.pzxid.0);
        let fields = [kind, detail, czxid, mzxid, pzxid, self.ctime, self.mtime, version, aversion, created];
        xxh3_64_with_seed(fields.map(i64::to_le_bytes).as_flattened(), self.content_hash)
    }
}
