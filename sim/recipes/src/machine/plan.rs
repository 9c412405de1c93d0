//! Where each kind of lock keeps its nodes. The layouts are Curator's.

use std::sync::Arc;

use zksim_client::{Config, check_request};
use zksim_history::Access;
use zksim_wire::{AclList, Create, CreateMode, Data, ErrorCode, Path, Request, Response, path};

use super::node::Naming;
use super::place::{Place, Rule};
use super::queue::{LATCH, LEASE, MUTEX, READER, WRITER};

const LONGEST_NAME: usize = 64;

/// What it takes to create a node: its contents, and the containers above it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodePlan {
    /// The path, or for a sequential node its parent's.
    pub path: Path,
    pub data: Data,
    pub acl: AclList,
    /// From the parent upwards, without the root.
    ancestors: Vec<(Path, AclList)>,
}

impl NodePlan {
    /// For the node at `path`.
    pub fn at(path: &str, config: &Config) -> Self {
        let ancestors = std::iter::successors(Some(path), |below| Some(path::split(below)?.0))
            .skip(1)
            .take_while(|ancestor| *ancestor != "/")
            .map(|ancestor| (ancestor.into(), (config.acl_provider)(ancestor)))
            .collect();
        Self {
            path: path.into(),
            data: config.default_data.clone(),
            acl: (config.acl_provider)(path),
            ancestors,
        }
    }

    /// For sequential children of `parent`.
    pub fn under(parent: &str, marker: &str, config: &Config) -> Self {
        Self { path: parent.into(), ..Self::at(&path::join(parent, marker), config) }
    }

    /// For the child `name`, given a plan for sequential children.
    pub fn named(&self, name: &str) -> Self {
        Self { path: path::join(&self.path, name), ..self.clone() }
    }

    /// Refuses a node that no server would accept, leaving room for the longest name of a child.
    pub fn check_size(&self) -> Result<(), zksim_client::Error> {
        let longest = path::join(&self.path, &" ".repeat(LONGEST_NAME));
        check_request(&Request::Create(self.create(longest, CreateMode::Ephemeral)))
    }

    pub fn create(&self, path: Path, mode: CreateMode) -> Create {
        Create::new(path, self.data.clone(), self.acl.clone(), mode)
    }

    /// Creates the highest of the `missing` ancestors, if any are.
    pub fn create_ancestor(&self, missing: usize) -> Option<Request> {
        let (path, acl) = self.ancestors[missing.checked_sub(1)?].clone();
        Some(Request::Create(Create::new(path, Some(bytes::Bytes::new()), acl, CreateMode::Container)))
    }

    /// How many ancestors are missing after a create. An empty one can go at any time, so this may rise again.
    pub fn still_missing(
        &self,
        missing: usize,
        result: Result<Response, ErrorCode>,
    ) -> Result<usize, ErrorCode> {
        match result {
            Ok(_) | Err(ErrorCode::NodeExists) => Ok(missing.saturating_sub(1)),
            Err(ErrorCode::NoNode) if missing < self.ancestors.len() => Ok(missing + 1),
            Err(error) => Err(error),
        }
    }
}

/// A kind of lock at a path on the server. The configuration gives its nodes' data and ACLs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LockPlan {
    pub(super) path: Path,
    pub(super) access: Access,
    /// A mutex to hold while waiting for the place.
    pub(super) gate: Option<Place>,
    pub(super) place: Place,
}

impl LockPlan {
    fn queue(path: &str, marker: &'static str, rule: Rule, config: &Config) -> Place {
        Place::new(Arc::new(NodePlan::under(path, marker, config)), Naming::Sequential(marker), rule)
    }

    fn exclusive(path: &str, place: Place) -> Self {
        Self { path: path.into(), access: Access::Exclusive, gate: None, place }
    }

    /// The fair mutex.
    pub fn mutex(path: &str, config: &Config) -> Self {
        Self::exclusive(path, Self::queue(path, MUTEX, Rule::First, config))
    }

    /// One node that every waiter watches and races for.
    pub fn naive(path: &str, config: &Config) -> Self {
        Self::exclusive(path, Place::new(Arc::new(NodePlan::at(path, config)), Naming::Signed, Rule::Race))
    }

    /// The write side of a read-write lock.
    pub fn writer(path: &str, config: &Config) -> Self {
        Self::exclusive(path, Self::queue(path, WRITER, Rule::First, config))
    }

    /// The read side of a read-write lock.
    pub fn reader(path: &str, config: &Config) -> Self {
        let place = Self::queue(path, READER, Rule::NoWriterAhead, config);
        Self { access: Access::Shared, ..Self::exclusive(path, place) }
    }

    /// One of a semaphore's permits.
    pub fn semaphore(path: &str, permits: u32, config: &Config) -> Self {
        Self {
            path: path.into(),
            access: Access::Permit(permits),
            gate: Some(Self::queue(&path::join(path, "locks"), MUTEX, Rule::First, config)),
            place: Self::queue(&path::join(path, "leases"), LEASE, Rule::Among(permits), config),
        }
    }

    /// A leader latch.
    pub fn latch(path: &str, config: &Config) -> Self {
        Self::exclusive(path, Self::queue(path, LATCH, Rule::First, config))
    }

    pub(super) fn places(&self) -> impl Iterator<Item = &Place> {
        self.gate.iter().chain([&self.place])
    }

    pub(super) fn places_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        self.gate.iter_mut().chain([&mut self.place])
    }

    /// What to add to the lock's path to get the parent of its holders' nodes, if they stand in a queue.
    pub(crate) fn queue_suffix(&self) -> Option<&str> {
        self.nodes().path.strip_prefix(&*self.path).filter(|_| self.is_queue())
    }

    /// The plan of the nodes that holders have.
    pub(crate) fn nodes(&self) -> &NodePlan {
        self.place.node.plan()
    }

    pub(super) fn is_queue(&self) -> bool {
        self.place.rule != Rule::Race
    }

    pub(crate) fn is_writer(&self) -> bool {
        self.place.node.naming == Naming::Sequential(WRITER)
    }
}
