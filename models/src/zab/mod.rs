//! The `zab` model: three shipped Zab machines, from an established first epoch.
//!
//! Any message may be delayed for ever, and a crash may fall between or within any two disk steps.
//! In place of an election, the environment nominates a server whose vote beats one other's.
//!
//! A server that has given up its role behaves like one that is merely slow, until it takes a new one.
//! So links break and timers fire only as part of a nomination, and at one end only: the other end
//! goes on believing in the link, and still receives what was on its way.

mod claims;
mod node;
mod observer;
#[cfg(test)]
mod tests;
mod turn;
mod words;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zksim_history::{NodeId, Record, Time};
use zksim_zab::{Config, Message};

use self::node::{Input, Node};
use self::observer::Observer;
use self::turn::Turn;
use crate::check::wires::{DIRECTIONS, Links, SERVERS, Wires, index, server};
use crate::check::{Bound, Bounds, Claim, Id, Interner, Memo, Model, ModelInfo, Step};

pub(crate) const MODEL: ModelInfo = ModelInfo {
    name: "zab",
    about: "Three servers through crashes, broken links and changes of leader",
    bounds: &[
        Bound { name: "proposals", about: "entries proposed", default: 2, range: 1..=8 },
        Bound { name: "crashes", about: "losses of power", default: 1, range: 0..=8 },
        Bound { name: "elections", about: "leaders nominated after the first", default: 2, range: 1..=8 },
        Bound {
            name: "rejoins",
            about: "returns to the same leader without a crash",
            default: 0,
            range: 0..=8,
        },
        Bound { name: "diff-entries", about: "delivered entries kept for diffs", default: 0, range: 0..=8 },
    ],
    build: |bounds| Box::new(ZabModel::new(bounds, Reductions::ALL)),
};

/// What keeps the search small. The tests turn each off, and compare.
#[derive(Clone, Copy)]
struct Reductions {
    memoises: bool,
    /// Roles end and links close only as part of a nomination.
    gives_up_late: bool,
}

impl Reductions {
    const ALL: Self = Self { memoises: true, gives_up_late: true };
}

/// How many more of each the environment may cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Budget {
    proposals: u8,
    crashes: u8,
    elections: u8,
    rejoins: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    nodes: [Id<Node>; 3],
    links: Links<Message>,
    observer: Id<Observer>,
    left: Budget,
    /// For each server, a bit for each that has joined it since its nomination and not crashed since.
    joined: [u8; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Deliver { from: usize, to: usize },
    FinishDiskStep(usize),
    Propose(usize),
    Crash { at: usize, outcome: u8 },
    Elect { leader: usize, voter: usize },
    Join { follower: usize, leader: usize },
    GiveUp(usize),
    LoseLink { at: usize, peer: usize },
}

/// One input's result at one server.
struct Transition {
    node: Id<Node>,
    sends: Vec<(usize, Id<Message>)>,
    closes: Vec<usize>,
    records: Option<Id<Vec<Record>>>,
}

type Stimulus = (Id<Node>, Input);
type Observation = (Id<Observer>, Id<Vec<Record>>);

struct ZabModel {
    budget: Budget,
    reductions: Reductions,
    configs: [Config; 3],
    nodes: Interner<Node>,
    wires: Wires<Message>,
    records: Interner<Vec<Record>>,
    observers: Interner<Observer>,
    transitions: Memo<Stimulus, Transition>,
    observations: Memo<Observation, Id<Observer>>,
    crash_outcomes: Memo<Id<Node>, u8>,
    /// A bit for each [`Probe`](crate::Probe) that some step has reached.
    probes: AtomicU64,
}

impl ZabModel {
    fn new(bounds: &Bounds, reductions: Reductions) -> Self {
        let [proposals, crashes, elections, rejoins] =
            ["proposals", "crashes", "elections", "rejoins"].map(|name| bounds[name] as u8);
        let config = |at| Config {
            elects: false,
            diff_entries: bounds["diff-entries"] as usize,
            ..Config::new(server(at), SERVERS.map(server))
        };
        Self {
            budget: Budget { proposals, crashes, elections, rejoins },
            reductions,
            configs: SERVERS.map(config),
            nodes: Interner::default(),
            wires: Wires::new(reductions.memoises),
            records: Interner::default(),
            observers: Interner::default(),
            transitions: Memo::new(reductions.memoises),
            observations: Memo::new(reductions.memoises),
            crash_outcomes: Memo::new(reductions.memoises),
            probes: AtomicU64::new(0),
        }
    }

    fn node(&self, state: &State, at: usize) -> &Node {
        &self.nodes[state.nodes[at]]
    }

    fn transition(&self, at: usize, node: Id<Node>, input: Input) -> &Transition {
        self.transitions.get((node, input), || {
            let mut node = self.nodes[node].clone();
            let output = node.take(input, &self.wires.messages, &self.configs[at]);
            let (time, place) = (Time::ZERO, NodeId::Server(server(at)));
            let records: Vec<_> = output
                .events
                .into_iter()
                .map(|event| Record { time, local_time: time, node: place, event })
                .collect();
            let send = |(peer, message)| (index(peer), self.wires.messages.intern(message));
            Transition {
                node: self.nodes.intern(node),
                sends: output.sends.into_iter().map(send).collect(),
                closes: output.closes.into_iter().map(index).collect(),
                records: (!records.is_empty()).then(|| self.records.intern(records)),
            }
        })
    }

    fn observe(&self, observer: Id<Observer>, records: Id<Vec<Record>>) -> Id<Observer> {
        *self.observations.get((observer, records), || {
            let mut observer = self.observers[observer].clone();
            self.probes.fetch_or(observer.observe(&self.records[records]), Relaxed);
            self.observers.intern(observer)
        })
    }

    /// Deliveries and disk steps: what happens without the environment's say.
    fn ordinary_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let carries = |&(from, to): &(usize, usize)| self.wires.peek(state.links[from][to]).is_some();
        actions.extend(DIRECTIONS.into_iter().filter(carries).map(|(from, to)| Action::Deliver { from, to }));
        let is_busy = |&at: &usize| self.node(state, at).running.is_some();
        actions.extend(SERVERS.into_iter().filter(is_busy).map(Action::FinishDiskStep));
    }
}

impl Model for ZabModel {
    type State = State;
    type Action = Action;

    /// The third server leads epoch 1, and both others follow it.
    fn start(&self) -> State {
        let state = State {
            nodes: SERVERS.map(|at| self.nodes.intern(Node::new(&self.configs[at]))),
            links: [[self.wires.closed; 3]; 3],
            observer: self.observers.intern(Observer::default()),
            left: self.budget,
            joined: [0; 3],
        };
        let mut turn = Turn { model: self, state, records: None };
        turn.input(2, Input::Nominate(server(2)));
        turn.follow(0, 2);
        turn.follow(1, 2);
        let mut actions = Vec::new();
        loop {
            self.ordinary_actions(&turn.state, &mut actions);
            let Some(action) = actions.drain(..).next() else { return turn.state };
            turn.act(action);
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        self.ordinary_actions(state, actions);
        let nodes = SERVERS.map(|at| self.node(state, at));
        for (at, node) in nodes.into_iter().enumerate() {
            if state.left.proposals > 0 && node.zab.next_zxid().is_some() {
                actions.push(Action::Propose(at));
            }
            if state.left.crashes > 0 {
                let outcomes =
                    *self.crash_outcomes.get(state.nodes[at], || node.crash_outcomes().len() as u8);
                actions.extend((0..outcomes).map(|outcome| Action::Crash { at, outcome }));
            }
        }
        for (leader, other) in DIRECTIONS.into_iter().filter(|&(_, other)| nodes[other].running.is_none()) {
            if state.left.elections > 0 && nodes[leader].running.is_none() {
                actions.push(Action::Elect { leader, voter: other });
            }
            if nodes[leader].zab.nominee() == Some(server(leader)) {
                actions.push(Action::Join { follower: other, leader });
            }
        }
        if !self.reductions.gives_up_late {
            actions.extend(SERVERS.map(Action::GiveUp));
            actions.extend(DIRECTIONS.map(|(at, peer)| Action::LoseLink { at, peer }));
        }
    }

    fn next(&self, state: &State, action: &Action) -> Option<State> {
        let mut turn = Turn { model: self, state: state.clone(), records: None };
        turn.act(*action).map(|()| turn.state)
    }

    fn claims(&self) -> Vec<Claim<Self>> {
        claims::within(self.budget, self.configs[0].diff_entries)
    }

    fn assumptions(&self) -> Vec<&'static str> {
        vec!["a new leader's vote beats that of at least one other server"]
    }

    fn narrate(&self, state: &State, action: &Action) -> Step {
        let mut turn = Turn { model: self, state: state.clone(), records: Some(Vec::new()) };
        turn.act(*action);
        words::step(self, state, *action, turn.records.unwrap_or_default())
    }

    fn describe(&self, state: &State) -> String {
        words::state(self, state)
    }

    fn weight(&self, action: &Action) -> u32 {
        match action {
            Action::Deliver { .. } | Action::FinishDiskStep(_) => 40,
            Action::Propose(_) => 10,
            _ => 1,
        }
    }
}
