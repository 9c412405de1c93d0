//! The state of the links between processes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use zksim_history::NodeId;

use crate::{Direction, Kind};

/// A lasting fault of the links between two sets of processes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkRule {
    /// What it does. Kinds that are not about links do nothing.
    pub kind: Kind,
    /// One end.
    pub targets: BTreeSet<NodeId>,
    /// The other.
    pub peers: BTreeSet<NodeId>,
    /// Which way, seen from the targets.
    pub direction: Direction,
    /// The size of a delay.
    pub by: Duration,
}

impl LinkRule {
    /// Whether it touches what `from` sends to `to`.
    pub fn covers(&self, from: NodeId, to: NodeId) -> bool {
        let runs = |target, peer| self.targets.contains(&target) && self.peers.contains(&peer);
        (self.direction != Direction::Incoming && runs(from, to))
            || (self.direction != Direction::Outgoing && runs(to, from))
    }
}

/// Whether any link runs between the two sides. No process has one to itself, nor a client to a client.
pub fn are_linked(targets: &BTreeSet<NodeId>, peers: &BTreeSet<NodeId>) -> bool {
    let has_link_from = |side: &BTreeSet<NodeId>, other: &BTreeSet<NodeId>| {
        let mut servers = side.iter().filter(|node| matches!(node, NodeId::Server(_)));
        servers.any(|server| other.iter().any(|node| node != server))
    };
    has_link_from(targets, peers) || has_link_from(peers, targets)
}

/// How things stand for bytes going one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Passage {
    /// Nothing gets through. Bytes and closes wait until it opens.
    pub cut: bool,
    /// The sender's socket takes no more bytes.
    pub choked: bool,
    /// A new connection hangs.
    pub hangs_connects: bool,
    /// A new connection is refused.
    pub refuses_connects: bool,
    /// Bytes arrive in pieces.
    pub splits: bool,
    /// Added to the latency.
    pub delay: Duration,
}

/// The link faults in force, each under the number of its fault.
#[derive(Clone, Debug, Default)]
pub struct Links {
    rules: BTreeMap<usize, LinkRule>,
}

impl Links {
    /// Puts a rule in force.
    pub fn impose(&mut self, fault: usize, rule: LinkRule) {
        self.rules.insert(fault, rule);
    }

    /// Lifts a fault's rule, if it has one.
    pub fn lift(&mut self, fault: usize) -> Option<LinkRule> {
        self.rules.remove(&fault)
    }

    /// How things stand for what `from` sends to `to`.
    #[inline]
    pub fn passage(&self, from: NodeId, to: NodeId) -> Passage {
        let mut passage = Passage::default();
        for rule in self.rules.values().filter(|rule| rule.covers(from, to)) {
            match rule.kind {
                Kind::Partition | Kind::Isolate | Kind::Bridge => passage.cut = true,
                Kind::FullSendBuffer => passage.choked = true,
                Kind::HangingConnect => passage.hangs_connects = true,
                Kind::MoveSession => passage.refuses_connects = true,
                Kind::SplitReads => passage.splits = true,
                Kind::Delay => passage.delay += rule.by,
                _ => {}
            }
        }
        passage
    }
}
