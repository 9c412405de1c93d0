//! The `election` model: three shipped election machines, each with a different history.
//!
//! Notifications may be delayed for ever, and timers fire at any moment. A link breaks at one end
//! first, and the other end notices when it will.

mod claims;
#[cfg(test)]
mod tests;
mod words;

use zksim_history::Time;
use zksim_wire::Zxid;
use zksim_zab::{Config, Effect, Effects, Election, Message, Notification, Vote};

use crate::check::wires::{DIRECTIONS, Links, SERVERS, Wires, index, server};
use crate::check::{Bound, Bounds, Claim, FairRuns, Id, Interner, Memo, Model, ModelInfo, Step};

pub(crate) const MODEL: ModelInfo = ModelInfo {
    name: "election",
    about: "Three servers elect a leader through crashes, broken links and early timers",
    bounds: &[
        Bound { name: "faults", about: "crashes and broken links", default: 1, range: 0..=8 },
        Bound { name: "ballots", about: "the highest round of voting", default: 2, range: 1..=8 },
    ],
    build: |bounds| Box::new(ElectionModel::new(bounds, true)),
};

/// The clock never moves. Timers fire when the environment says so.
const NOW: Time = Time::ZERO;
/// A run without faults must elect a leader within this many steps for each round and each fault,
/// since any of them can leave old votes on the wires that must be heard first.
const FAIR_STEPS: u32 = 50;

/// Best first. The first wins by its epoch against a longer log, and the second by its log against
/// a higher id, so the order is right only if all three parts of a vote weigh as they should.
const HISTORIES: [(u32, Zxid); 3] = [(2, Zxid::new(1, 1)), (1, Zxid::new(1, 3)), (1, Zxid::new(1, 2))];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    /// A server that is down has no machine.
    nodes: [Option<Id<Election>>; 3],
    links: Links<Notification>,
    faults_left: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Deliver {
        from: usize,
        to: usize,
    },
    /// A server learns that its peer has closed their link.
    Notice {
        at: usize,
        peer: usize,
    },
    Connect {
        at: usize,
        peer: usize,
    },
    FireTimer(usize),
    Restart(usize),
    Crash(usize),
    Break {
        at: usize,
        peer: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Input {
    Start,
    Receive(usize, Id<Notification>),
    LinkUp(usize),
    LinkDown(usize),
    Timer,
}

struct Transition {
    node: Id<Election>,
    sends: Vec<(usize, Id<Notification>)>,
}

struct ElectionModel {
    faults: u8,
    last_round: u64,
    nodes: Interner<Election>,
    wires: Wires<Notification>,
    transitions: Memo<(Id<Election>, Input), Transition>,
    fair_runs: FairRuns,
}

impl ElectionModel {
    fn new(bounds: &Bounds, memoises: bool) -> Self {
        Self {
            faults: bounds["faults"] as u8,
            last_round: bounds["ballots"].into(),
            nodes: Interner::default(),
            wires: Wires::new(memoises),
            transitions: Memo::new(memoises),
            fair_runs: FairRuns::new(FAIR_STEPS * (bounds["ballots"] + bounds["faults"])),
        }
    }

    fn node(&self, state: &State, at: usize) -> Option<&Election> {
        state.nodes[at].map(|node| &self.nodes[node])
    }

    fn transition(&self, at: usize, mut election: Election, input: Input) -> Transition {
        let (epoch, zxid) = HISTORIES[at];
        let candidacy = Vote { epoch, zxid, id: server(at) };
        let mut effects = Effects::new();
        match input {
            Input::Start => election.start(candidacy, NOW, &mut effects),
            Input::Receive(from, heard) => {
                election.handle_notification(server(from), self.wires.messages[heard], NOW, &mut effects);
            }
            Input::LinkUp(peer) => election.handle_link_up(server(peer), &mut effects),
            Input::LinkDown(peer) => election.handle_link_down(server(peer), NOW, &mut effects),
            Input::Timer => election.handle_timer(NOW, &mut effects),
        }
        // As Zab does, until it serves.
        if election.is_overturned() {
            election.start(candidacy, NOW, &mut effects);
        }
        let send = |effect| match effect {
            Effect::Send(peer, Message::Vote(notification)) => {
                (index(peer), self.wires.messages.intern(notification))
            }
            other => panic!("an election only sends votes, not {other:?}"),
        };
        Transition { node: self.nodes.intern(election), sends: effects.into_iter().map(send).collect() }
    }

    fn input(&self, state: &mut State, at: usize, input: Input) {
        let node = state.nodes[at].expect("only a running server has inputs");
        let transition =
            self.transitions.get((node, input), || self.transition(at, self.nodes[node].clone(), input));
        state.nodes[at] = Some(transition.node);
        for &(to, notification) in &transition.sends {
            state.links[at][to] = self.wires.send(state.links[at][to], notification);
        }
    }

    fn close(&self, state: &mut State, at: usize, peer: usize) {
        if std::mem::replace(&mut state.links[peer][at], self.wires.closed) != self.wires.closed {
            self.input(state, at, Input::LinkDown(peer));
        }
    }

    /// The state after an action, whether or not it is within the bounds.
    fn after(&self, state: &State, action: Action) -> State {
        let mut state = state.clone();
        match action {
            Action::Deliver { from, to } => {
                let heard = self.wires.receive(&mut state.links[from][to]).expect("a vote is on its way");
                self.input(&mut state, to, Input::Receive(from, heard));
            }
            Action::Notice { at, peer } => self.close(&mut state, at, peer),
            Action::Connect { at, peer } => {
                self.close(&mut state, at, peer);
                self.close(&mut state, peer, at);
                (state.links[at][peer], state.links[peer][at]) = (self.wires.empty, self.wires.empty);
                self.input(&mut state, at, Input::LinkUp(peer));
                self.input(&mut state, peer, Input::LinkUp(at));
            }
            Action::FireTimer(at) => self.input(&mut state, at, Input::Timer),
            Action::Restart(at) => {
                let config = Config::new(server(at), SERVERS.map(server));
                state.nodes[at] = Some(self.nodes.intern(Election::new(&config)));
                self.input(&mut state, at, Input::Start);
            }
            Action::Crash(at) => {
                state.faults_left -= 1;
                state.nodes[at] = None;
                state.links.iter_mut().for_each(|wires| wires[at] = self.wires.closed);
            }
            Action::Break { at, peer } => {
                state.faults_left -= 1;
                self.close(&mut state, at, peer);
            }
        }
        state
    }

    /// All that the network has yet to do: deliveries first, then closes, then new links.
    fn network_actions(&self, state: &State) -> impl Iterator<Item = Action> {
        let is_closed = |from: usize, to: usize| state.links[from][to] == self.wires.closed;
        let deliveries =
            DIRECTIONS.into_iter().filter(|&(from, to)| self.wires.peek(state.links[from][to]).is_some());
        let notices =
            DIRECTIONS.into_iter().filter(move |&(at, peer)| is_closed(at, peer) && !is_closed(peer, at));
        let connects = DIRECTIONS.into_iter().filter(move |&(at, peer)| {
            at > peer && is_closed(peer, at) && state.nodes[at].is_some() && state.nodes[peer].is_some()
        });
        (deliveries.map(|(from, to)| Action::Deliver { from, to }))
            .chain(notices.map(|(at, peer)| Action::Notice { at, peer }))
            .chain(connects.map(|(at, peer)| Action::Connect { at, peer }))
    }
}

impl Model for ElectionModel {
    type State = State;
    type Action = Action;

    /// All have just voted for themselves, and no vote has arrived.
    fn start(&self) -> State {
        let down = State { nodes: [None; 3], links: [[self.wires.closed; 3]; 3], faults_left: self.faults };
        let connects = [(1, 0), (2, 0), (2, 1)].map(|(at, peer)| Action::Connect { at, peer });
        SERVERS
            .map(Action::Restart)
            .into_iter()
            .chain(connects)
            .fold(down, |state, action| self.after(&state, action))
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        actions.extend(self.network_actions(state));
        for at in SERVERS {
            match self.node(state, at) {
                None => actions.push(Action::Restart(at)),
                Some(election) => {
                    actions.extend(election.timer().map(|_| Action::FireTimer(at)));
                    actions.extend((state.faults_left > 0).then_some(Action::Crash(at)));
                }
            }
        }
        if state.faults_left > 0 {
            let open =
                DIRECTIONS.into_iter().filter(|&(at, peer)| state.links[peer][at] != self.wires.closed);
            actions.extend(open.map(|(at, peer)| Action::Break { at, peer }));
        }
    }

    fn next(&self, state: &State, action: &Action) -> Option<State> {
        let next = self.after(state, *action);
        let is_within = |election: &Election| election.notification().round <= self.last_round;
        SERVERS.into_iter().all(|at| self.node(&next, at).is_none_or(is_within)).then_some(next)
    }

    fn claims(&self) -> Vec<Claim<Self>> {
        claims::all(self.faults > 0)
    }

    fn narrate(&self, state: &State, action: &Action) -> Step {
        Step { text: words::step(self, state, *action), records: Vec::new() }
    }

    fn describe(&self, state: &State) -> String {
        words::state(self, state).join("\n")
    }

    fn weight(&self, action: &Action) -> u32 {
        match action {
            Action::Crash(_) | Action::Break { .. } => 1,
            Action::FireTimer(_) => 10,
            _ => 30,
        }
    }
}
