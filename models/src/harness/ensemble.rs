//! Three whole servers, with their elections, links and disks.
//!
//! Every order of their messages would be too many, and is the `zab` model's business. Here links and
//! disks are prompt and take turns, except that a bounded number of times one stalls for any length of
//! time. A leader may lose power between any two steps.

use zksim_history::{Events, Role, WorldEvent};
use zksim_host::ConnectionId;
use zksim_server::{Replica, Service, Timer, ToClient, ToHost, Turn};
use zksim_store::Store;
use zksim_zab::{DiskOp, Durable, Message};

use super::cluster::{Cluster, Input, Sent, Traffic, server_config, server_id};
use super::{MOST_CLIENTS, Reductions};
use crate::Probe;
use crate::check::wires::{self, Links, Wires};
use crate::check::{Id, Interner, Memo};

const SERVERS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Server {
    /// Gone while it has no power.
    replica: Option<Replica>,
    durable: Durable,
    writing: Option<DiskOp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct State {
    servers: [Id<Server>; SERVERS],
    links: Links<Message>,
    /// A bit for each [`Channel`].
    stalled: u16,
    left: Budget,
}

/// How many of each the environment may cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Budget {
    pub crashes: u8,
    /// A restart that a majority needs is free.
    pub restarts: u8,
    pub stalls: u8,
}

/// A link from one server to another, or with both the same that server's disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Channel(usize, usize);

impl Channel {
    fn all() -> impl Iterator<Item = Self> {
        (0..SERVERS).rev().flat_map(|from| (0..SERVERS).rev().map(move |to| Self(from, to)))
    }

    fn bit(self) -> u16 {
        1 << (self.0 * SERVERS + self.1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Advance(Channel),
    Dial(usize, usize),
    /// A majority's vote has stood long enough.
    Settle(usize),
    Stall(Channel),
    Resume(Channel),
    /// With the choice among all that the step on its disk may leave behind.
    Crash(usize, usize),
    Restart(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stimulus {
    Input(Id<Input>),
    Message(usize, Id<Message>),
    LinkUp(usize),
    LinkDown(usize),
    DiskDone,
    Settle,
    Crash(usize),
    Start,
}

struct Stepped {
    server: Id<Server>,
    /// What it does with its links, in order: sends a message, or with none hangs up.
    to_peers: Vec<(usize, Option<Id<Message>>)>,
    sent: Sent,
}

pub(super) struct Ensemble {
    budget: Budget,
    traffic: Traffic,
    servers: Interner<Server>,
    wires: Wires<Message>,
    steps: Memo<(usize, Id<Server>, Stimulus), Stepped>,
}

impl Ensemble {
    pub fn new(budget: Budget, reductions: Reductions) -> Self {
        let (traffic, servers) = Default::default();
        let (wires, steps) = (Wires::new(reductions.memoise), Memo::new(reductions.memoise));
        Self { budget, traffic, servers, wires, steps }
    }

    fn replica(&self, state: &State, server: usize) -> Option<&Replica> {
        self.servers[state.servers[server]].replica.as_ref()
    }

    /// Whether `end` has its link to `peer` open. The peer learns otherwise after the last message.
    fn is_open(&self, state: &State, end: usize, peer: usize) -> bool {
        state.links[peer][end] != self.wires.closed
    }

    fn has_work(&self, state: &State, Channel(from, to): Channel) -> bool {
        if from == to {
            return self.servers[state.servers[from]].writing.is_some();
        }
        self.is_open(state, to, from)
            && (state.links[from][to] != self.wires.empty || !self.is_open(state, from, to))
    }

    fn step(&self, state: &mut State, server: usize, stimulus: Stimulus, sent: &mut impl FnMut(&Sent)) {
        let before = state.servers[server];
        let stepped = self.steps.get((server, before, stimulus), || self.compute(server, before, stimulus));
        state.servers[server] = stepped.server;
        for &(peer, message) in &stepped.to_peers {
            match message {
                None => state.links[peer][server] = self.wires.closed,
                Some(_) if !self.is_open(state, server, peer) => {}
                Some(message) => {
                    state.links[server][peer] = self.wires.send(state.links[server][peer], message)
                }
            }
        }
        sent(&stepped.sent);
    }

    fn compute(&self, index: usize, before: Id<Server>, stimulus: Stimulus) -> Stepped {
        let (mut server, mut turn) = (self.servers[before].clone(), Turn::new(Events::new(true)));
        self.stimulate(index, &mut server, stimulus, &mut turn);
        server.replica.iter_mut().for_each(|replica| replica.flush(&mut turn));
        let mut to_peers = Vec::new();
        for effect in turn.to_host.drain(..) {
            match effect {
                ToHost::Send(peer, message) => {
                    to_peers.push((wires::index(peer), Some(self.wires.messages.intern(message))))
                }
                ToHost::Disconnect(peer) => to_peers.push((wires::index(peer), None)),
                ToHost::Disk(DiskOp::Sync) => {}
                ToHost::Disk(operation) => server.writing = Some(operation),
                ToHost::Halt(reason) => panic!("{} halted: {reason}", server_id(index)),
            }
        }
        Stepped {
            server: self.servers.intern(server),
            to_peers,
            sent: self.traffic.collect(index, &mut turn),
        }
    }

    fn stimulate(&self, index: usize, server: &mut Server, stimulus: Stimulus, turn: &mut Turn) {
        let Some(replica) = &mut server.replica else {
            if stimulus == Stimulus::Start {
                let mut config = server_config(index);
                config.peers = (0..SERVERS).map(|peer| (server_id(peer), String::new())).collect();
                let durable = server.durable.clone();
                server.replica = Some(Replica::new(&config, config.zab(), Store::default(), durable, turn));
            }
            return;
        };
        match stimulus {
            Stimulus::Input(input) => {
                replica.with_service(turn, |service, turn| self.traffic.inputs[input].give_to(service, turn))
            }
            Stimulus::Message(from, message) => replica.with_zab(turn, |zab, now, effects| {
                zab.handle_message(server_id(from), self.wires.messages[message].clone(), now, effects);
            }),
            Stimulus::LinkUp(peer) => {
                replica.with_zab(turn, |zab, now, effects| zab.handle_link_up(server_id(peer), now, effects))
            }
            Stimulus::LinkDown(peer) => {
                replica
                    .with_zab(turn, |zab, now, effects| zab.handle_link_down(server_id(peer), now, effects));
            }
            Stimulus::DiskDone => {
                server.durable.apply(&server.writing.take().expect("the disk has a step"));
                replica.with_zab(turn, zksim_zab::Zab::handle_disk_done);
            }
            Stimulus::Settle => replica.handle_timer(Timer::Zab(zksim_zab::Timer::Settle), turn),
            Stimulus::Crash(choice) => {
                *server = Server {
                    durable: server.after_crash().swap_remove(choice),
                    replica: None,
                    writing: None,
                };
                turn.events.emit(|| WorldEvent::Stopped);
                turn.to_clients
                    .extend((0..MOST_CLIENTS as u64).map(|client| (ConnectionId(client), ToClient::Close)));
            }
            Stimulus::Start => unreachable!("{} runs already", server_id(index)),
        }
    }

    /// The step that comes next unless something stalls or crashes.
    fn prompt_action(&self, state: &State) -> Option<Action> {
        let is_ready =
            |channel: &Channel| state.stalled & channel.bit() == 0 && self.has_work(state, *channel);
        let is_down = |from, to| self.replica(state, from).is_some() && !self.is_open(state, from, to);
        let settles =
            |replica: &Replica| replica.zab().timers().any(|(timer, _)| timer == zksim_zab::Timer::Settle);
        let dial =
            || Channel::all().find(|&Channel(from, to)| from > to && is_down(from, to) && is_down(to, from));
        let settle = || (0..SERVERS).find(|server| self.replica(state, *server).is_some_and(settles));
        (Channel::all().find(is_ready).map(Action::Advance))
            .or_else(|| dial().map(|Channel(from, to)| Action::Dial(from, to)))
            .or_else(|| settle().map(Action::Settle))
    }
}

impl Server {
    fn after_crash(&self) -> Vec<Durable> {
        self.writing
            .as_ref()
            .map_or_else(|| vec![self.durable.clone()], |step| self.durable.after_crash_during(step))
    }
}

impl Cluster for Ensemble {
    type State = State;
    type Action = Action;

    const SERVERS: usize = SERVERS;
    const ASSUMPTION: &str = "links and disks take turns in a fixed order, so this is not every interleaving";

    fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    fn start(&self, mut sent: &mut dyn FnMut(&Sent)) -> State {
        let blank = self.servers.intern(Server { replica: None, durable: Durable::default(), writing: None });
        let links = [[self.wires.closed; SERVERS]; SERVERS];
        let mut state = State { servers: [blank; SERVERS], links, stalled: 0, left: Budget::default() };
        (0..SERVERS).for_each(|server| self.step(&mut state, server, Stimulus::Start, &mut sent));
        state
    }

    fn probes(&self) -> Vec<Probe> {
        let Budget { crashes, restarts, .. } = self.budget;
        let of_crashes = [Probe::AcknowledgedWritesInherited, Probe::TokenAcrossEpochs];
        let of_restarts = (restarts > 0).then_some(Probe::FollowerTruncated);
        of_crashes.into_iter().chain(of_restarts).filter(|_| crashes > 0).collect()
    }

    fn arm(&self, state: &mut State) {
        state.left = self.budget;
    }

    fn actions(&self, state: &State, mut offer: impl FnMut(Action)) {
        let prompt = self.prompt_action(state);
        match prompt {
            Some(action) => offer(action),
            None => {
                Channel::all()
                    .filter(|it| state.stalled & it.bit() != 0)
                    .for_each(|it| offer(Action::Resume(it)));
                let stopped = (0..SERVERS).filter(|it| self.replica(state, *it).is_none());
                if state.left.restarts > 0 || stopped.clone().count() > 1 {
                    stopped.for_each(|it| offer(Action::Restart(it)));
                }
            }
        }
        if let (Some(Action::Advance(channel)), 1..) = (prompt, state.left.stalls) {
            offer(Action::Stall(channel));
        }
        for server in (0..SERVERS).filter(|_| state.left.crashes > 0) {
            if self
                .replica(state, server)
                .is_some_and(|replica| replica.zab().nominee() == Some(server_id(server)))
            {
                let outcomes = self.servers[state.servers[server]].after_crash().len();
                (0..outcomes).for_each(|choice| offer(Action::Crash(server, choice)));
            }
        }
    }

    fn is_busy(&self, state: &State) -> bool {
        self.prompt_action(state).is_some()
    }

    fn is_fault(action: Action) -> bool {
        matches!(action, Action::Stall(_) | Action::Crash(..))
    }

    fn act(&self, state: &mut State, action: Action, mut sent: impl FnMut(&Sent)) {
        let sent = &mut sent;
        match action {
            Action::Advance(Channel(from, to)) if from == to => {
                self.step(state, to, Stimulus::DiskDone, sent)
            }
            Action::Advance(Channel(from, to)) => match self.wires.receive(&mut state.links[from][to]) {
                Some(message) => self.step(state, to, Stimulus::Message(from, message), sent),
                None => {
                    state.links[from][to] = self.wires.closed;
                    self.step(state, to, Stimulus::LinkDown(from), sent);
                }
            },
            Action::Dial(one, other) => {
                (state.links[one][other], state.links[other][one]) = (self.wires.empty, self.wires.empty);
                self.step(state, one, Stimulus::LinkUp(other), sent);
                self.step(state, other, Stimulus::LinkUp(one), sent);
            }
            Action::Settle(server) => self.step(state, server, Stimulus::Settle, sent),
            Action::Stall(channel) => {
                state.stalled |= channel.bit();
                state.left.stalls -= 1;
            }
            Action::Resume(channel) => state.stalled &= !channel.bit(),
            Action::Crash(server, choice) => {
                state.left.crashes -= 1;
                for peer in (0..SERVERS).filter(|peer| *peer != server) {
                    state.links[peer][server] = self.wires.closed;
                    while self.wires.receive(&mut state.links[server][peer]).is_some() {}
                }
                self.step(state, server, Stimulus::Crash(choice), sent);
            }
            Action::Restart(server) => {
                state.left.restarts = state.left.restarts.saturating_sub(1);
                self.step(state, server, Stimulus::Start, sent);
            }
        }
    }

    fn give(&self, state: &mut State, server: usize, input: Id<Input>, mut sent: impl FnMut(&Sent)) {
        self.step(state, server, Stimulus::Input(input), &mut sent);
    }

    fn service(&self, state: &State, server: usize) -> Option<&Service> {
        self.replica(state, server)
            .filter(|replica| replica.zab().role() != Role::Looking)
            .map(Replica::service)
    }

    fn tell(&self, state: &State, action: Action) -> String {
        let name = |Channel(from, to)| match from == to {
            true => format!("the disk of {}", server_id(from)),
            false => format!("the link from {} to {}", server_id(from), server_id(to)),
        };
        match action {
            Action::Advance(channel @ Channel(from, to)) if from == to => {
                format!("{} finishes a step", name(channel))
            }
            Action::Advance(channel @ Channel(from, to)) => match self.wires.peek(state.links[from][to]) {
                Some(message) => {
                    let whole = format!("{:?}", self.wires.messages[message]);
                    format!(
                        "{} delivers {}",
                        name(channel),
                        whole.split(['(', ' ']).next().unwrap_or_default()
                    )
                }
                None => format!("{} closes", name(channel)),
            },
            Action::Dial(one, other) => format!("{} dials {}", server_id(one), server_id(other)),
            Action::Settle(server) => format!("{} acts on the vote", server_id(server)),
            Action::Stall(channel) => format!("{} stalls", name(channel)),
            Action::Resume(channel) => format!("{} moves again", name(channel)),
            Action::Crash(server, choice) => {
                let kept = self.servers[state.servers[server]].after_crash()[choice].last_zxid();
                format!("{} loses power with its log through {kept}", server_id(server))
            }
            Action::Restart(server) => format!("{} starts again", server_id(server)),
        }
    }
}
