//! An ensemble on a clock that moves a millisecond at a time. Safety is asserted at every step.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use zksim_history::{CatchUp, Role, ServerEvent, ServerId, Time};
use zksim_wire::Zxid;
use zksim_zab::{Config, Durable, Effect, Effects, Entry, Zab};

use crate::node::Node;

pub const TICK: u64 = 20;
pub const SYNC_LIMIT: u64 = 5 * TICK;

pub fn config(id: u8, size: u8) -> Config {
    Config {
        tick: Duration::from_millis(TICK),
        election_wait: Duration::from_millis(4),
        ..Config::new(ServerId(id), (1..=size).map(ServerId))
    }
}

/// One direction of a connection. `None` in the queue is the close.
#[derive(Default)]
struct Wire {
    queue: VecDeque<Option<Vec<u8>>>,
    sender_open: bool,
    receiver_open: bool,
}

pub struct Cluster {
    pub nodes: BTreeMap<u8, Node>,
    pub now: Time,
    pub random: ChaCha8Rng,
    /// The chance that a message or a disk step makes progress in a millisecond.
    pub pace: f64,
    /// Directions in which nothing moves.
    pub cuts: BTreeSet<(u8, u8)>,
    pub committed: Vec<Entry>,
    wires: BTreeMap<(u8, u8), Wire>,
    leaders: BTreeMap<u32, u8>,
    proposals: u32,
}

impl Cluster {
    pub fn new(size: u8, seed: u64, adjust: impl Fn(&mut Config)) -> Self {
        let node = |id| {
            let mut config = config(id, size);
            adjust(&mut config);
            (id, Node::new(config, Durable::default()))
        };
        let pairs = (1..=size).flat_map(|from| (1..=size).map(move |to| (from, to)));
        Self {
            nodes: (1..=size).map(node).collect(),
            now: Time::ZERO,
            random: ChaCha8Rng::seed_from_u64(seed),
            pace: 1.0,
            cuts: BTreeSet::new(),
            committed: Vec::new(),
            wires: pairs.filter(|(from, to)| from != to).map(|pair| (pair, Wire::default())).collect(),
            leaders: BTreeMap::new(),
            proposals: 0,
        }
    }

    /// An ensemble that the highest id leads.
    pub fn established(size: u8, adjust: impl Fn(&mut Config)) -> Self {
        let mut cluster = Self::new(size, 0, adjust);
        assert_eq!(cluster.settle(), size);
        cluster
    }

    pub fn node(&mut self, id: u8) -> &mut Node {
        self.nodes.get_mut(&id).unwrap()
    }

    pub fn input(&mut self, id: u8, input: impl FnOnce(&mut Zab, &mut Effects)) {
        let now = self.now;
        let effects = self.node(id).input(now, input);
        self.route(id, effects);
    }

    /// Proposes up to `count` distinct payloads in one batch.
    pub fn propose(&mut self, id: u8, count: u32) {
        let numbers = self.proposals..self.proposals + count;
        self.proposals = numbers.end;
        self.input(id, |zab, effects| {
            for number in numbers {
                if let Some(next) = zab.next_zxid() {
                    assert_eq!(zab.propose(number.to_string().into(), effects), next);
                }
            }
        });
    }

    /// Loses power, which tells no peer.
    pub fn crash(&mut self, id: u8) {
        let choice = if self.pace < 1.0 { self.random.random_range(0..60) } else { 0 };
        self.node(id).crash(choice);
        for (&(from, to), wire) in &mut self.wires {
            wire.sender_open &= from != id;
            wire.receiver_open &= to != id;
        }
    }

    pub fn restart(&mut self, id: u8) {
        let now = self.now;
        if self.node(id).zab.is_none() {
            self.node(id).start(now);
        }
    }

    pub fn isolate(&mut self, id: u8) {
        self.cuts.extend(self.wires.keys().filter(|(from, to)| *from == id || *to == id));
    }

    /// Ends the link at `id`'s end. The peer learns of it in turn.
    pub fn reset(&mut self, id: u8, peer: u8) {
        let now = self.now;
        self.close(id, peer);
        self.input(id, |zab, effects| zab.handle_link_down(ServerId(peer), now, effects));
    }

    pub fn run(&mut self, millis: u64) {
        (0..millis).for_each(|_| self.step());
    }

    /// Runs until every server that is up and not cut off is level with one leader, and returns it.
    pub fn settle(&mut self) -> u8 {
        for _ in 0..50 * TICK {
            self.step();
            if let Some(leader) = self.agreed_leader() {
                return leader;
            }
        }
        panic!("not level: {:?}", self.nodes.values().map(|node| node.role).collect::<Vec<_>>());
    }

    /// How `follower` was last caught up by `leader`.
    pub fn catch_up(&self, leader: u8, follower: u8) -> Option<CatchUp> {
        self.nodes[&leader].seen.iter().rev().find_map(|effect| match effect {
            Effect::Report(ServerEvent::CatchingUp { follower: id, by }) if id.0 == follower => Some(*by),
            _ => None,
        })
    }

    pub fn committed_zxids(&self) -> Vec<Zxid> {
        self.committed.iter().map(|entry| entry.zxid).collect()
    }

    fn agreed_leader(&self) -> Option<u8> {
        let (&epoch, &leader) = self.leaders.last_key_value()?;
        let takes_part = |id: u8, node: &Node| {
            let is_isolated = self.nodes.keys().all(|&peer| peer == id || self.cuts.contains(&(id, peer)));
            node.zab.is_some() && (self.cuts.is_empty() || !is_isolated)
        };
        let is_level = |node: &Node| {
            [Role::Leading { epoch }, Role::Following { leader: ServerId(leader), epoch }]
                .contains(&node.role)
                && node.running.is_none()
                && node.applied.len() == self.committed.len()
                && node.applied.last().map_or(Zxid::ZERO, |entry| entry.zxid) == node.durable.last_zxid()
        };
        let all_level = self.nodes.iter().all(|(&id, node)| !takes_part(id, node) || is_level(node));
        (all_level && takes_part(leader, &self.nodes[&leader])).then_some(leader)
    }

    fn step(&mut self) {
        self.now = self.now + Duration::from_millis(1);
        let now = self.now;
        for (from, to) in self.wires.keys().copied().collect::<Vec<_>>() {
            if !self.cuts.contains(&(from, to)) {
                self.dial(from, to);
                self.carry(from, to);
            }
        }
        for id in 1..=self.nodes.len() as u8 {
            if self.nodes[&id].running.is_some() && !self.nodes[&id].disk_stalled && self.goes() {
                let effects = self.node(id).finish_disk_step(now);
                self.route(id, effects);
            }
            self.input(id, |zab, effects| zab.handle_deadline(now, effects));
        }
    }

    fn goes(&mut self) -> bool {
        self.random.random_bool(self.pace)
    }

    fn wire(&mut self, from: u8, to: u8) -> &mut Wire {
        self.wires.get_mut(&(from, to)).unwrap()
    }

    fn dial(&mut self, from: u8, to: u8) {
        let can_connect =
            [from, to].iter().all(|id| self.nodes[id].zab.is_some()) && !self.cuts.contains(&(to, from));
        if from < to || self.wire(from, to).sender_open || !can_connect || !self.goes() {
            return;
        }
        let (now, ends) = (self.now, [(from, to), (to, from)]);
        for (id, peer) in ends {
            *self.wire(id, peer) = Wire { queue: VecDeque::new(), sender_open: true, receiver_open: true };
        }
        for (id, peer) in ends {
            self.input(id, |zab, effects| zab.handle_link_up(ServerId(peer), now, effects));
        }
    }

    fn carry(&mut self, from: u8, to: u8) {
        let now = self.now;
        while !self.wire(from, to).queue.is_empty() && self.goes() {
            let wire = self.wire(from, to);
            match (wire.queue.pop_front().unwrap(), wire.receiver_open) {
                (Some(bytes), true) => self.input(to, |zab, effects| {
                    zab.handle_message(ServerId(from), postcard::from_bytes(&bytes).unwrap(), now, effects);
                }),
                (None, true) => self.reset(to, from),
                (_, false) => {}
            }
        }
    }

    fn close(&mut self, id: u8, peer: u8) {
        self.wire(peer, id).receiver_open = false;
        let wire = self.wire(id, peer);
        wire.queue.extend(std::mem::take(&mut wire.sender_open).then_some(None));
    }

    fn route(&mut self, id: u8, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Send(peer, message) => {
                    let wire = self.wire(id, peer.0);
                    wire.queue.extend(wire.sender_open.then(|| Some(postcard::to_stdvec(&message).unwrap())));
                }
                Effect::Disconnect(peer) => self.close(id, peer.0),
                Effect::Deliver(entry) => self.check_delivery(id, entry),
                Effect::Became(Role::Leading { epoch }) => {
                    assert_eq!(self.leaders.insert(epoch, id), None, "epoch {epoch} was led twice");
                }
                _ => {}
            }
        }
    }

    fn check_delivery(&mut self, id: u8, entry: Entry) {
        let place = self.nodes[&id].applied.iter().rposition(|applied| *applied == entry).unwrap();
        if place == self.committed.len() {
            let copies = self.nodes.values().filter(|node| node.has_synced(&entry)).count();
            assert!(copies > self.nodes.len() / 2, "{entry:?} committed with {copies} synced copies");
            self.committed.push(entry.clone());
        }
        assert_eq!(self.committed.get(place), Some(&entry), "server {id} diverged");
    }
}
