//! The nodes, with enough of their past to answer for a follower that lags.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;

use bytes::Bytes;
use zksim_history::Change;
use zksim_wire::{Acl, AclList, Data, ErrorCode, Path, Permissions, SessionId, Stat, Zxid, path};

/// How many changes back the past reaches, which keeps memory flat in a long run.
const REMEMBERED_CHANGES: usize = 1 << 15;

pub(super) const BUILT_IN: [&str; 4] = ["/", "/zookeeper", "/zookeeper/config", "/zookeeper/quota"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Ordinary,
    Container,
    Ttl { millis: i64 },
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub data: Data,
    pub acl: AclList,
    pub stat: Stat,
    pub next_sequence: i32,
    pub had_child: bool,
    /// The sum of [`name_hash`] over its children, so that a listing is checked without sorting it.
    pub child_sum: u64,
}

impl Node {
    pub(super) fn new(kind: Kind, data: Data, acl: AclList, stat: Stat, next_sequence: i32) -> Self {
        let data_length = data.as_ref().map_or(0, |data| data.len() as i32);
        let stat = Stat { data_length, ..stat };
        Self { kind, data, acl, stat, next_sequence, had_child: false, child_sum: 0 }
    }
}

pub(super) fn name_hash(name: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name)
}

/// A change, as a watcher would learn of it.
#[derive(Clone, Debug)]
pub(crate) struct Touch {
    pub zxid: Zxid,
    pub change: Change,
    /// Not everyone may read the node or its parent, so a server may keep the event to itself.
    pub is_private: bool,
}

/// The reference state.
#[derive(Clone, Debug)]
pub struct Tree {
    /// What each path has held, oldest first.
    pub(super) versions: BTreeMap<Path, VecDeque<(Zxid, Option<Node>)>>,
    /// The open sessions and their nodes.
    pub(super) sessions: BTreeMap<SessionId, BTreeSet<Path>>,
    pub(super) journal: VecDeque<Touch>,
    pub(super) first_sequence: i32,
    /// States before this one are forgotten.
    horizon: Zxid,
}

impl Tree {
    /// The tree of a new ensemble, whose nodes number their children from `first_sequence`.
    pub fn new(first_sequence: i32) -> Self {
        let built_in = |own: &str| {
            let mut node = Node::new(Kind::Ordinary, Some(Bytes::new()), Acl::open(), Stat::default(), 0);
            for (_, name) in BUILT_IN[1..].iter().filter_map(|it| path::split(it)).filter(|it| it.0 == own) {
                node.stat.num_children += 1;
                node.stat.cversion -= 1;
                node.child_sum = node.child_sum.wrapping_add(name_hash(name.as_bytes()));
            }
            if own == "/zookeeper/config" {
                node.acl = [Acl::new(Permissions::READ, "world", "anyone")].into();
                node.stat.aversion = -1;
            }
            (Path::from(own), [(Zxid::ZERO, Some(node))].into())
        };
        Self {
            versions: BUILT_IN.into_iter().map(built_in).collect(),
            sessions: BTreeMap::new(),
            journal: VecDeque::new(),
            first_sequence,
            horizon: Zxid::ZERO,
        }
    }

    /// The state just after `zxid`, unless it has been forgotten.
    pub fn at(&self, zxid: Zxid) -> Option<View<'_>> {
        (zxid >= self.horizon).then_some(View { tree: self, zxid })
    }

    /// The latest state.
    pub fn latest(&self) -> View<'_> {
        View { tree: self, zxid: Zxid(i64::MAX) }
    }

    /// Whether the session has opened and not ended.
    pub fn is_open(&self, session: SessionId) -> bool {
        self.sessions.contains_key(&session)
    }

    /// The remembered changes after `zxid`, oldest first.
    pub(crate) fn touches_after(&self, zxid: Zxid) -> impl Iterator<Item = &Touch> {
        self.journal.range(self.journal.partition_point(|touch| touch.zxid <= zxid)..)
    }

    pub(super) fn forget_the_oldest(&mut self) {
        while self.journal.len() > REMEMBERED_CHANGES {
            let Touch { zxid, change, .. } = self.journal.pop_front().expect("the journal is not empty");
            self.horizon = zxid;
            let Some(changed) = changed_path(&change) else { continue };
            for path in [changed, parent_of(changed)] {
                let Some(versions) = self.versions.get_mut(path) else { continue };
                while versions.get(1).is_some_and(|(since, _)| *since <= zxid) {
                    versions.pop_front();
                }
                if versions.len() == 1 && versions[0].1.is_none() {
                    self.versions.remove(path);
                }
            }
        }
    }
}

pub(crate) fn changed_path(change: &Change) -> Option<&str> {
    match change {
        Change::Created { path, .. }
        | Change::Deleted { path }
        | Change::DataSet { path }
        | Change::AclSet { path } => Some(path),
        Change::SessionEnded { .. } => None,
    }
}

pub(crate) fn parent_of(valid_path: &str) -> &str {
    path::split(valid_path).expect("a valid path has a slash").0
}

/// The reference state at one zxid.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    tree: &'a Tree,
    zxid: Zxid,
}

impl<'a> View<'a> {
    pub(crate) fn node(self, path: &str) -> Result<&'a Node, ErrorCode> {
        // ZooKeeper files the root under the empty path too.
        let versions = self.tree.versions.get(if path.is_empty() { "/" } else { path });
        versions.and_then(|versions| self.pick(versions)).ok_or(ErrorCode::NoNode)
    }

    /// Whether the node exists and not everyone may read it.
    pub(crate) fn is_private(self, path: &str) -> bool {
        let lets_anyone_read = |entry: &Acl| {
            &*entry.identity.scheme == "world" && entry.permissions.intersects(Permissions::READ)
        };
        self.node(path).is_ok_and(|node| !node.acl.iter().any(lets_anyone_read))
    }

    fn pick(self, versions: &'a VecDeque<(Zxid, Option<Node>)>) -> Option<&'a Node> {
        let newer = versions.partition_point(|(since, _)| *since <= self.zxid);
        versions[newer.checked_sub(1)?].1.as_ref()
    }

    /// The nodes whose paths start with `prefix`.
    pub(super) fn starting_with(self, prefix: String) -> impl Iterator<Item = (&'a Path, &'a Node)> {
        let from_prefix = self.tree.versions.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        from_prefix
            .take_while(move |(path, _)| path.starts_with(&prefix))
            .filter_map(move |(path, versions)| Some((path, self.pick(versions)?)))
    }

    /// The paths below `path`, relative to it.
    pub(super) fn descendants(self, path: &str) -> impl Iterator<Item = &'a str> {
        let prefix = path::join(path, "").to_string();
        let length = prefix.len();
        self.starting_with(prefix).map(move |(path, _)| &path[length..]).filter(|rest| !rest.is_empty())
    }
}
