//! The whole replicated state.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use bytes::Bytes;
use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zksim_wire::{Acl, Password, Path, Permissions, SessionId, Stat, Zxid};

use crate::node::{Lifetime, Node};
use crate::tree::Tree;

const CONFIG: &str = "/zookeeper/config";
/// The nodes that a new tree has, and that nobody can delete.
pub(crate) const BUILT_IN: [&str; 4] = ["/", "/zookeeper", CONFIG, "/zookeeper/quota"];

/// What every replica knows of a session. Only the leader knows its deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Session {
    /// The timeout granted when it was opened.
    pub timeout: Duration,
    /// The secret that resumes it.
    pub password: Password,
}

impl Session {
    fn digest(&self, id: SessionId) -> u64 {
        let fields = [self.password.0, self.timeout.as_nanos().to_le_bytes()];
        xxh3_64_with_seed(fields.as_flattened(), id.0 as u64)
    }
}

/// One replica's tree and sessions. Cloning and hashing take constant time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    pub(crate) zxid: Zxid,
    pub(crate) first_sequence: i32,
    session_digest: u64,
    pub(crate) sessions: OrdMap<SessionId, Session>,
    pub(crate) tree: Tree,
}

impl Store {
    /// The state before any transaction. Each new parent numbers its children from `first_sequence`, which
    /// is 0 in ZooKeeper and must be the same on all replicas.
    pub fn new(first_sequence: i32) -> Self {
        let mut store = Self::without_nodes(Zxid::ZERO, first_sequence);
        for path in BUILT_IN {
            let mut node = Node::new(Some(Bytes::new()), Acl::open(), Lifetime::Persistent, Zxid::ZERO, 0);
            if path == CONFIG {
                node.acl = [Acl::new(Permissions::READ, "world", "anyone")].into();
                node.aversion = -1;
            }
            store.tree.insert(&path.into(), node, |_parent| {});
        }
        store
    }

    pub(crate) fn without_nodes(zxid: Zxid, first_sequence: i32) -> Self {
        Self { zxid, first_sequence, session_digest: 0, sessions: OrdMap::new(), tree: Tree::default() }
    }

    /// The last transaction applied.
    pub fn zxid(&self) -> Zxid {
        self.zxid
    }

    /// A digest of every node and session, the same on any machine and however the state was reached.
    pub fn digest(&self) -> u64 {
        self.tree.digest().wrapping_add(self.session_digest)
    }

    /// A session that has not ended.
    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.get(&id)
    }

    /// The sessions that have not ended, by id.
    pub fn sessions(&self) -> impl ExactSizeIterator<Item = (SessionId, &Session)> {
        self.sessions.iter().map(|(&id, session)| (id, session))
    }

    /// A node's Stat, if it exists.
    pub fn stat(&self, path: &str) -> Option<Stat> {
        self.tree.get(path).ok().map(Node::stat)
    }

    /// The emptied containers, and the childless TTL nodes that have lapsed by `wall_millis`.
    pub fn reapable(&self, wall_millis: i64) -> impl Iterator<Item = &Path> {
        self.tree.reapable(wall_millis)
    }

    /// How many nodes there are, built-in ones included.
    pub fn node_count(&self) -> usize {
        self.tree.len()
    }

    /// How many nodes are ephemeral.
    pub fn ephemeral_count(&self) -> usize {
        self.tree.ephemeral_count()
    }

    /// The size of all paths and data.
    pub fn data_size(&self) -> usize {
        self.tree.bytes()
    }

    /// Returns false, and changes nothing, if the id is taken.
    pub(crate) fn add_session(&mut self, id: SessionId, session: Session) -> bool {
        if self.sessions.contains_key(&id) {
            return false;
        }
        self.session_digest = self.session_digest.wrapping_add(session.digest(id));
        self.sessions.insert(id, session);
        true
    }

    /// Returns whether there was such a session.
    pub(crate) fn remove_session(&mut self, id: SessionId) -> bool {
        let Some(session) = self.sessions.remove(&id) else { return false };
        self.session_digest = self.session_digest.wrapping_sub(session.digest(id));
        true
    }
}

impl Default for Store {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Hash for Store {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.zxid, self.digest()).hash(state);
    }
}
