//! The model of any plot on any cluster.

use std::array;

use zksim_history::{NodeId, Record, ServerEvent, WorldEvent};
use zksim_server::{ServiceTimer, ToClient};
use zksim_wire::{Reply, Response, SessionId};

use super::client::{Client, Clients, Move};
use super::cluster::{Input, Sent, server_id};
use super::referee::{Checkers, Referee};
use super::{Cluster, Limits, MOST_CLIENTS, Plot};
use crate::check::{Claim, FairRuns, Id, Model, Step};
use crate::{JudgeConfig, Probe, Violation};

/// More than any fair run takes at the largest bounds.
const LONGEST_FAIR_RUN: u32 = 5_000;
/// As many as most states offer.
const MOST_ACTIONS: usize = 16;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct State<R, ClusterState> {
    pub clients: [Id<Client<R>>; MOST_CLIENTS],
    pub cluster: ClusterState,
    pub checkers: Id<Checkers>,
    /// What the step that led here broke.
    pub violations: Vec<Id<Violation>>,
    pub faults_left: u8,
    /// A bit for each client that has yet to get a node, if symmetry is being used.
    pub fresh: u8,
    /// The run is another's with the clients renamed, so it need not go on.
    pub is_mirrored: bool,
    pub is_at_rest: bool,
    /// The client that may be heard although the cluster is busy, with work that this client gave it.
    pub focus: Option<u8>,
}

// Deriving it would demand the same of `R`.
impl<R, ClusterState: Clone> Clone for State<R, ClusterState> {
    fn clone(&self) -> Self {
        Self { cluster: self.cluster.clone(), violations: self.violations.clone(), ..*self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action<ClusterAction> {
    Cluster(ClusterAction),
    Client(usize, Move),
    /// The oldest message from a client reaches a server.
    Arrive {
        client: usize,
        server: usize,
    },
    /// A leader ends a session that a client has left.
    Expire {
        client: usize,
        server: usize,
        session: SessionId,
    },
    Reap {
        server: usize,
    },
    /// All is done, so the checkers look for what was left behind.
    Rest,
}

pub(super) type StateOf<P, C> = State<<P as Plot>::Recipe, <C as Cluster>::State>;
/// The records of a step, if anybody wants them.
pub(super) type Log<'a> = Option<&'a mut Vec<Record>>;

pub(super) struct RecipeModel<P: Plot, C> {
    pub limits: Limits,
    pub cluster: C,
    pub clients: Clients<P>,
    pub referee: Referee,
    pub fair_runs: FairRuns,
}

impl<P: Plot, C: Cluster> RecipeModel<P, C> {
    pub fn new(cluster: C, limits: Limits) -> Self {
        let judged = Self::properties().collect();
        Self {
            limits,
            cluster,
            clients: Clients::new(limits, C::SERVERS > 1),
            referee: Referee::new(
                JudgeConfig { judged, servers: C::SERVERS, ..JudgeConfig::default() },
                limits.reductions.memoise,
            ),
            fair_runs: FairRuns::new(LONGEST_FAIR_RUN),
        }
    }

    pub fn client(&self, state: &StateOf<P, C>, client: usize) -> &Client<P::Recipe> {
        &self.clients.states[state.clients[client]]
    }

    fn has_a_twin_ahead(fresh: u8, client: usize) -> bool {
        let is_fresh = |client: usize| fresh >> client & 1 == 1;
        is_fresh(client) && (0..client).any(|other| is_fresh(other) && P::are_alike(other, client))
    }

    pub fn undone(&self, state: &StateOf<P, C>) -> impl Iterator<Item = usize> {
        (0..self.limits.clients).filter(|client| !self.clients.is_done(self.client(state, *client)))
    }

    pub fn take(&self, state: &mut StateOf<P, C>, action: Action<C::Action>, log: &mut Log<'_>) {
        let traffic = self.cluster.traffic();
        let mut cluster = state.cluster.clone();
        match action {
            Action::Cluster(action) => {
                self.cluster.act(&mut cluster, action, |sent| self.spread(state, sent, log))
            }
            Action::Client(client, chosen) => {
                state.faults_left -= u8::from(chosen.is_fault());
                self.make(state, client, chosen, log);
            }
            Action::Arrive { client, server } => {
                let before = &self.clients.states[state.clients[client]];
                let (input, left) = (before.up[0], usize::from(before.server));
                let is_expiry = matches!(traffic.inputs[input], Input::Timer(_));
                state.focus = (C::SERVERS == 1 || is_expiry).then_some(client as u8);
                self.make(state, client, Move::Taken(server as u8), log);
                if left != server && matches!(traffic.inputs[input], Input::Hello(..)) {
                    let hangup = traffic.inputs.intern(Input::Hangup(client));
                    self.cluster.give(&mut cluster, left, hangup, |sent| self.spread(state, sent, log));
                }
                self.cluster.give(&mut cluster, server, input, |sent| self.spread(state, sent, log));
            }
            Action::Expire { client, server, session } => {
                state.focus = Some(client as u8);
                // A leader that crashes can take its proposal with it.
                if C::SERVERS == 1 {
                    self.make(state, client, Move::Forget(session), log);
                }
                let input = traffic.inputs.intern(Input::Timer(ServiceTimer::Expiry(session)));
                self.cluster.give(&mut cluster, server, input, |sent| self.spread(state, sent, log));
            }
            Action::Reap { server } => {
                let input = traffic.inputs.intern(Input::Timer(ServiceTimer::Reap));
                self.cluster.give(&mut cluster, server, input, |sent| self.spread(state, sent, log));
            }
            Action::Rest => {
                self.judge(
                    state,
                    traffic.record(NodeId::World, [WorldEvent::AtRest.into()].into_iter()),
                    log,
                );
                for server in 0..C::SERVERS {
                    let held = self
                        .cluster
                        .service(&cluster, server)
                        .map(|it| ServerEvent::WatchesHeld(it.watches()).into());
                    self.judge(
                        state,
                        traffic.record(NodeId::Server(server_id(server)), held.into_iter()),
                        log,
                    );
                }
                state.is_at_rest = true;
            }
        }
        state.focus.take_if(|_| !self.cluster.is_busy(&cluster));
        state.cluster = cluster;
    }

    fn make(&self, state: &mut StateOf<P, C>, client: usize, chosen: Move, log: &mut Log<'_>) {
        let moved = self.clients.make(state.clients[client], chosen, self.cluster.traffic());
        state.clients[client] = moved.client;
        self.judge(state, moved.records, log);
    }

    fn spread(&self, state: &mut StateOf<P, C>, sent: &Sent, log: &mut Log<'_>) {
        let traffic = self.cluster.traffic();
        self.judge(state, sent.records, log);
        for &(client, message) in &sent.to_clients {
            if let ToClient::Reply(Reply { result: Ok(response), .. }) = &traffic.messages[message] {
                match response {
                    Response::Notification(_) => self.referee.reach(Probe::WatchFired),
                    Response::Created { stat: Some(stat), .. } if stat.ephemeral_owner != SessionId::NONE => {
                        state.is_mirrored |= Self::has_a_twin_ahead(state.fresh, client);
                        state.fresh &= !(1 << client);
                    }
                    _ => {}
                }
            }
            state.clients[client] = self
                .clients
                .make(state.clients[client], Move::Sent(sent.server as u8, message), traffic)
                .client;
        }
    }

    fn judge(&self, state: &mut StateOf<P, C>, records: Option<Id<Vec<Record>>>, log: &mut Log<'_>) {
        let Some(records) = records else { return };
        let (checkers, violations) = self.referee.rule(state.checkers, records, self.cluster.traffic());
        state.checkers = *checkers;
        state.violations.extend(violations);
        if let Some(log) = log {
            log.extend_from_slice(&self.cluster.traffic().records[records]);
        }
    }

    pub fn fair_action(
        &self,
        state: &StateOf<P, C>,
        is_wanted: impl Fn(&Action<C::Action>) -> bool,
    ) -> Option<Action<C::Action>> {
        let mut actions = Vec::with_capacity(MOST_ACTIONS);
        self.offer(state, &mut actions);
        actions.into_iter().find(|action| Self::is_fair(*action) && is_wanted(action))
    }

    /// Every client has a session, on a server of its own if there are enough, and has just asked.
    fn set_up(&self, log: &mut Log<'_>) -> StateOf<P, C> {
        let mut greetings = Vec::new();
        let mut state = State {
            clients: array::from_fn(|index| self.clients.start(index, self.cluster.traffic())),
            cluster: self.cluster.start(&mut |sent| greetings.push(sent.records)),
            checkers: self.referee.start(),
            violations: Vec::new(),
            faults_left: 0,
            fresh: 0,
            is_mirrored: false,
            is_at_rest: false,
            focus: None,
        };
        greetings.into_iter().for_each(|records| self.judge(&mut state, records, log));

        // Names hold session ids. In this order they sort neither with the queue nor against it.
        for client in [1, 0].into_iter().chain(2..self.limits.clients) {
            self.settle(&mut state, log);
            self.take(
                &mut state,
                Action::Arrive { client, server: C::SERVERS - 1 - client % C::SERVERS },
                log,
            );
            self.settle(&mut state, log);
            self.make(&mut state, client, Move::Receive, log);
        }
        (0..self.limits.clients).for_each(|client| self.make(&mut state, client, Move::Acquire, log));
        self.cluster.arm(&mut state.cluster);
        // Clients on different servers are not alike.
        let is_symmetric = self.limits.reductions.symmetry && C::SERVERS == 1;
        State {
            faults_left: self.limits.faults,
            fresh: if is_symmetric { (1 << self.limits.clients) - 1 } else { 0 },
            ..state
        }
    }

    /// Lets the cluster do all that it has to do.
    fn settle(&self, state: &mut StateOf<P, C>, log: &mut Log<'_>) {
        loop {
            let mut first = None;
            self.cluster.actions(&state.cluster, |action| _ = first.get_or_insert(action));
            let Some(action) = first else { return };
            self.take(state, Action::Cluster(action), log);
        }
    }
}

impl<P: Plot, C: Cluster> Model for RecipeModel<P, C> {
    type State = StateOf<P, C>;
    type Action = Action<C::Action>;

    fn start(&self) -> Self::State {
        self.set_up(&mut None)
    }

    fn actions(&self, state: &Self::State, actions: &mut Vec<Self::Action>) {
        self.offer(state, actions);
    }

    fn next(&self, state: &Self::State, action: &Self::Action) -> Option<Self::State> {
        let mut state = State { cluster: state.cluster.clone(), violations: Vec::new(), ..*state };
        self.take(&mut state, *action, &mut None);
        (!state.is_mirrored).then_some(state)
    }

    fn forced(&self, state: &Self::State) -> Option<Self::Action> {
        let mut actions = Vec::with_capacity(MOST_ACTIONS);
        if self.limits.reductions.merge && state.violations.is_empty() {
            self.offer(state, &mut actions);
        }
        // A state whose only action is optional may be stuck, which `progress` must see.
        actions.pop().filter(|action| actions.is_empty() && Self::is_fair(*action))
    }

    fn prologue(&self) -> Vec<Record> {
        let mut records = Vec::new();
        self.set_up(&mut Some(&mut records));
        records
    }

    fn claims(&self) -> Vec<Claim<Self>> {
        Self::properties().map(|property| self.claim(property)).collect()
    }

    fn assumptions(&self) -> Vec<&'static str> {
        let lease = P::has_guards().then_some("a client's lease runs out before its session expires");
        [C::ASSUMPTION].into_iter().chain(lease).collect()
    }

    fn narrate(&self, state: &Self::State, action: &Self::Action) -> Step {
        self.tell(state, *action)
    }

    fn describe(&self, state: &Self::State) -> String {
        let facts = &self.referee.checkers[state.checkers].facts;
        let clients = (0..self.limits.clients).map(|client| self.describe_client(state, client));
        let nodes = facts.ephemerals.iter().map(|(path, node)| format!("{path} of session {}", node.owner));
        let summary = format!("committed through {}; {} faults left", facts.committed, state.faults_left);
        clients.chain(nodes).chain([summary]).collect::<Vec<_>>().join("\n")
    }

    fn weight(&self, action: &Self::Action) -> u32 {
        match action {
            _ if !Self::is_fault(*action) => 200,
            Action::Cluster(_) => 2,
            _ => 1,
        }
    }
}
