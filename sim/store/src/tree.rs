//! The nodes, with the indexes and the digest that follow from them.

use std::ops::Bound;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use zksim_wire::{AclList, ErrorCode, Path, SessionId, path};

use crate::node::Node;

/// In the order of their paths, so a parent comes before its children.
pub(crate) type Nodes = OrdMap<Path, Arc<Node>>;

/// A persistent map from paths to nodes. It keeps itself consistent, and leaves the rules to its caller.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tree {
    nodes: Nodes,
    ephemerals: OrdSet<(SessionId, Path)>,
    summary: Summary,
}

/// What any change to a node can move.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Summary {
    digest: u64,
    bytes: usize,
    /// By [`Node::reapable_after`].
    reapable: OrdSet<(i64, Path)>,
}

impl Summary {
    fn add(&mut self, path: &Path, node: &Node) {
        self.digest = self.digest.wrapping_add(node.digest());
        self.bytes += path.len() + node.data_length();
        if let Some(time) = node.reapable_after() {
            self.reapable.insert((time, path.clone()));
        }
    }

    fn subtract(&mut self, path: &Path, node: &Node) {
        self.digest = self.digest.wrapping_sub(node.digest());
        self.bytes -= path.len() + node.data_length();
        if let Some(time) = node.reapable_after() {
            self.reapable.remove(&(time, path.clone()));
        }
    }
}

/// A node as a change left it, with its path.
pub(crate) type Changed<'a> = (&'a Path, &'a Node);

impl Tree {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn digest(&self) -> u64 {
        self.summary.digest
    }

    pub fn bytes(&self) -> usize {
        self.summary.bytes
    }

    pub fn get(&self, path: &str) -> Result<&Node, ErrorCode> {
        // ZooKeeper files the root under the empty path as well.
        let path = if path.is_empty() { "/" } else { path };
        self.nodes.get(path).map(|node| &**node).ok_or(ErrorCode::NoNode)
    }

    pub fn nodes(&self) -> &Nodes {
        &self.nodes
    }

    pub fn count_descendants(&self, path: &str) -> usize {
        if path == "/" {
            return self.len() - 1;
        }
        // Everything that starts with `path/` sorts before `path0`.
        let (first, end) = (format!("{path}/"), format!("{path}0"));
        self.nodes.range::<_, str>((Bound::Included(&*first), Bound::Excluded(&*end))).count()
    }

    pub fn ephemeral_count(&self) -> usize {
        self.ephemerals.len()
    }

    pub fn ephemerals(&self, session: SessionId) -> impl Iterator<Item = &Path> {
        let from_first = self.ephemerals.range((session, Path::default())..);
        from_first.take_while(move |(owner, _)| *owner == session).map(|(_, path)| path)
    }

    pub fn reapable(&self, wall_millis: i64) -> impl Iterator<Item = &Path> {
        self.summary.reapable.iter().take_while(move |(after, _)| *after < wall_millis).map(|(_, path)| path)
    }

    /// Changes a node that exists.
    pub fn update(&mut self, path: &str, change: impl FnOnce(&mut Node)) -> Changed<'_> {
        let (path, node) = self.nodes.get_key_value_mut(path).unwrap_or_else(|| panic!("{path} is missing"));
        let node = Arc::make_mut(node);
        self.summary.subtract(path, node);
        change(node);
        self.summary.add(path, node);
        (path, node)
    }

    /// Adds a node that is absent. Its parent has yet to list it.
    pub fn insert_unlisted(&mut self, path: Path, mut node: Node) {
        node.acl = self.shared_acl(&path, node.acl);
        node.hash_content(&path);
        self.summary.add(&path, &node);
        if let Some(owner) = node.owner() {
            self.ephemerals.insert((owner, path.clone()));
        }
        assert!(self.nodes.insert(path.clone(), Arc::new(node)).is_none(), "{path} exists already");
    }

    /// Adds a node that is absent, under a parent that exists. Returns the parent after `touch_parent`.
    pub fn insert(&mut self, path: &Path, node: Node, touch_parent: impl FnOnce(&mut Node)) -> Changed<'_> {
        self.insert_unlisted(path.clone(), node);
        let (parent, name) = path::split(path).expect("a stored path is absolute");
        self.update(parent, |parent| {
            // The root is its own parent, but not its own child.
            if !name.is_empty() {
                parent.add_child(name);
            }
            touch_parent(parent);
        })
    }

    /// Removes a childless node. Returns it, and its parent after `touch_parent`.
    pub fn remove(&mut self, path: &Path, touch_parent: impl FnOnce(&mut Node)) -> (Arc<Node>, Changed<'_>) {
        let node = self.nodes.remove(path).unwrap_or_else(|| panic!("{path} is missing"));
        assert!(!node.has_children(), "{path} has children");
        self.summary.subtract(path, &node);
        if let Some(owner) = node.owner() {
            self.ephemerals.remove(&(owner, path.clone()));
        }
        let (parent, name) = path::split(path).expect("a stored path is absolute");
        let parent = self.update(parent, |parent| {
            parent.remove_child(name);
            touch_parent(parent);
        });
        (node, parent)
    }

    /// Neighbours mostly have one ACL, and a copy for each would outweigh small data.
    fn shared_acl(&self, path: &str, acl: AclList) -> AclList {
        let open = zksim_wire::Acl::open();
        if acl == open {
            return open;
        }
        let neighbours = self.nodes.get_prev(path).into_iter().chain(self.nodes.get_next(path));
        neighbours.map(|(_, node)| &node.acl).find(|other| **other == acl).cloned().unwrap_or(acl)
    }
}
