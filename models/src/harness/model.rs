//! The model of any plot on any cluster.

use std::array;

use zksim_history::{NodeId, Record, ServerEvent, WorldEvent};
use zksim_server::{ServiceTimer, ToClient};
use zksim_wire::{Reply, Response, SessionId};

use super::client::{Client, Clients, Move, User, node};
use super::cluster::{Input, Sent, server_id};
use super::referee::{Checkers, Referee};
use super::{Cluster, Limits, MOST_CLIENTS, Plot};
use crate::check::{Claim, FairRuns, Id, Model, Step};
use crate::{JudgeConfig, Probe, Property, Violation};

/// More than any fair run takes at the largest bounds.
const LONGEST_FAIR_RUN: u32 = 5_000;
/// Ends a merged step, should it be going round in circles.
const MOST_MERGED: usize = 200;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct State<R, ClusterState> {
    pub clients: [Id<Client<R>>; MOST_CLIENTS],
    pub cluster: ClusterState,
    checkers: Id<Checkers>,
    /// What the step that led here broke.
    violations: Vec<Id<Violation>>,
    pub faults_left: u8,
    /// A bit for each client that has yet to get a node, if symmetry is being used.
    fresh: u8,
    /// The run is another's with the clients renamed, so it need not go on.
    pub is_mirrored: bool,
    is_at_rest: bool,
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
    /// A leader's timer fires.
    Timer {
        server: usize,
        timer: ServiceTimer,
    },
    /// All is done, so the checkers look for what was left behind.
    Rest,
}

pub(super) type StateOf<P, C> = State<<P as Plot>::Recipe, <C as Cluster>::State>;
/// The records of a step, if anybody wants them.
pub(super) type Log<'a> = Option<&'a mut Vec<Record>>;

pub(super) struct RecipeModel<P: Plot, C> {
    limits: Limits,
    pub cluster: C,
    pub clients: Clients<P>,
    referee: Referee,
    fair_runs: FairRuns,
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

    fn properties() -> impl Iterator<Item = Property> {
        let always = &[Property::EphemeralCleanup, Property::Watches, Property::Progress];
        let of_replicas: &[Property] =
            if C::SERVERS > 1 { &[Property::Agreement, Property::Durability] } else { &[] };
        [P::PROMISES, P::BREAKS, always, of_replicas].into_iter().flatten().copied()
    }

    /// Offers what can happen. The first that is neither a fault nor the reaper is the fair step.
    fn offer(&self, state: &StateOf<P, C>, actions: &mut Vec<Action<C::Action>>) {
        if state.is_at_rest {
            return;
        }
        let traffic = self.cluster.traffic();
        let clients = 0..self.limits.clients;
        let choices = |client: usize| self.clients.choices(state.clients[client], traffic);
        let moves = |client: usize| {
            let affordable =
                choices(client).moves.iter().take_while(|it| state.faults_left > 0 || !it.is_fault());
            affordable.map(move |chosen| Action::Client(client, *chosen))
        };
        if let Some(client) = clients.clone().find(|client| choices(*client).is_urgent) {
            return actions.extend(moves(client));
        }
        if self.cluster.actions(&state.cluster, |action| actions.push(Action::Cluster(action))) {
            return;
        }
        let services = (0..C::SERVERS)
            .filter_map(|server| Some((server, self.cluster.service(&state.cluster, server)?)));
        let leader = services.clone().find(|(_, service)| service.next_timer().is_some());
        for client in clients {
            let Client { up, server, .. } = &self.clients.states[state.clients[client]];
            let arrive = |server| Action::Arrive { client, server };
            match up.front().map(|input| &traffic.inputs[*input]) {
                Some(Input::Hello(..)) => actions.extend(services.clone().map(|(server, _)| arrive(server))),
                Some(Input::Timer(_)) => actions.extend(leader.map(|(server, _)| arrive(server))),
                Some(_) => actions.push(arrive(usize::from(*server))),
                None => {}
            }
            actions.extend(moves(client));
        }
        let Some((server, service)) = leader else { return };
        let abandoned = state.clients.iter().flat_map(|client| &self.clients.states[*client].abandoned);
        let expiries = abandoned.map(|session| ServiceTimer::Expiry(*session));
        let pending = expiries.filter(|expiry| service.timers().any(|(timer, _)| timer == *expiry));
        actions.extend(pending.map(|timer| Action::Timer { server, timer }));
        if !actions.iter().any(|action| Self::is_fair(*action)) && self.undone(state).next().is_none() {
            actions.push(Action::Rest);
        } else if service.store().reapable(0).next().is_some() {
            actions.push(Action::Timer { server, timer: ServiceTimer::Reap });
        }
    }

    fn has_a_twin_ahead(fresh: u8, client: usize) -> bool {
        let is_fresh = |client: usize| fresh >> client & 1 == 1;
        is_fresh(client) && (0..client).any(|other| is_fresh(other) && P::are_alike(other, client))
    }

    fn is_fair(action: Action<C::Action>) -> bool {
        !Self::is_fault(action) && !matches!(action, Action::Timer { timer: ServiceTimer::Reap, .. })
    }

    fn is_fault(action: Action<C::Action>) -> bool {
        match action {
            Action::Cluster(action) => C::is_fault(action),
            Action::Client(_, chosen) => chosen.is_fault(),
            _ => false,
        }
    }

    fn undone(&self, state: &StateOf<P, C>) -> impl Iterator<Item = usize> {
        (0..self.limits.clients)
            .filter(|client| !self.clients.is_done(&self.clients.states[state.clients[*client]]))
    }

    /// Takes an action, and then any that must follow. `each` takes one with [`Self::take`].
    pub fn advance(
        &self,
        state: &StateOf<P, C>,
        mut action: Action<C::Action>,
        mut each: impl FnMut(&mut StateOf<P, C>, Action<C::Action>),
    ) -> StateOf<P, C> {
        let (mut state, mut following) = (state.clone(), Vec::with_capacity(32));
        state.violations.clear();
        for _ in 0..MOST_MERGED {
            each(&mut state, action);
            if !self.limits.reductions.merge || state.is_mirrored || !state.violations.is_empty() {
                break;
            }
            following.clear();
            self.offer(&state, &mut following);
            let [only] = following[..] else { break };
            action = only;
        }
        state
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
                self.make(state, client, Move::Taken(server as u8), log);
                if left != server && matches!(traffic.inputs[input], Input::Hello(..)) {
                    let hangup = traffic.inputs.intern(Input::Hangup(client));
                    self.cluster.give(&mut cluster, left, hangup, |sent| self.spread(state, sent, log));
                }
                self.cluster.give(&mut cluster, server, input, |sent| self.spread(state, sent, log));
            }
            Action::Timer { server, timer } => {
                let input = traffic.inputs.intern(Input::Timer(timer));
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
        state.cluster = cluster;
    }

    fn make(&self, state: &mut StateOf<P, C>, client: usize, chosen: Move, log: &mut Log<'_>) {
        let moved = self.clients.make(state.clients[client], chosen, self.cluster.traffic());
        state.clients[client] = moved.client;
        self.judge(state, moved.records, log);
    }

    fn spread<Any>(&self, state: &mut State<P::Recipe, Any>, sent: &Sent, log: &mut Log<'_>) {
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

    fn judge<Any>(
        &self,
        state: &mut State<P::Recipe, Any>,
        records: Option<Id<Vec<Record>>>,
        log: &mut Log<'_>,
    ) {
        let Some(records) = records else { return };
        let (checkers, violations) = self.referee.rule(state.checkers, records, self.cluster.traffic());
        state.checkers = *checkers;
        state.violations.extend(violations);
        if let Some(log) = log {
            log.extend_from_slice(&self.cluster.traffic().records[records]);
        }
    }

    fn fair_action(
        &self,
        state: &StateOf<P, C>,
        is_wanted: impl Fn(&Action<C::Action>) -> bool,
    ) -> Option<Action<C::Action>> {
        let mut actions = Vec::with_capacity(32);
        self.offer(state, &mut actions);
        actions.into_iter().find(|action| Self::is_fair(*action) && is_wanted(action))
    }

    fn objection(&self, state: &StateOf<P, C>, property: Property) -> Option<String> {
        let mut violations = state.violations.iter().map(|violation| &self.referee.violations[*violation]);
        let found = violations.find(|violation| violation.property == property).map(|it| it.message.clone());
        found.or_else(|| (property == Property::Progress).then(|| self.starvation(state))?)
    }

    fn starvation(&self, state: &StateOf<P, C>) -> Option<String> {
        let step = |state: &StateOf<P, C>| self.next(state, &self.fair_action(state, |_| true)?);
        let stuck = self
            .fair_runs
            .reach(&State { fresh: 0, ..state.clone() }, |state| state.is_at_rest, step)
            .err()?;
        let waiting: Vec<String> = self.undone(&stuck).map(|client| node(client).to_string()).collect();
        let nodes: Vec<&str> =
            self.referee.checkers[stuck.checkers].facts.ephemerals.keys().map(|path| &**path).collect();
        Some(match &waiting[..] {
            [] => "with no further fault, the clients and servers never come to rest".into(),
            _ => format!(
                "with no further fault, {} would wait for ever, with the nodes {nodes:?}",
                waiting.join(" and ")
            ),
        })
    }

    /// The probes that these limits can reach.
    fn probes(&self) -> Vec<Probe> {
        let mut probes =
            vec![Probe::ContendedGrant, Probe::TokenSucceeded, Probe::ServedInTurn, Probe::WatchFired];
        if self.limits.faults > 0 {
            probes.extend([
                Probe::GrantAfterLoss,
                Probe::LeftTheQueue,
                Probe::ExpiryRemovedNode,
                Probe::WriteAfterSessionEnd,
            ]);
        }
        probes.extend(self.cluster.probes());
        probes
    }

    fn claim(&self, property: Property) -> Claim<Self> {
        let claim =
            Claim::always(property.name(), move |model: &Self, state| model.objection(state, property));
        let probes = self.probes().into_iter().filter(|probe| probe.property() == property);
        let claim = probes.fold(claim, |claim, probe| {
            claim.witness(probe.name(), move |model, _| model.referee.has_reached(probe))
        });
        let has = |model: &Self, state: &StateOf<P, C>, user| {
            state.clients.iter().any(|it| model.clients.states[*it].user == user)
        };
        match property {
            _ if P::BREAKS.contains(&property) => claim.expected_to_break(),
            Property::Progress => claim.witness("waiter-behind-holder", move |model, state| {
                has(model, state, User::Waiting) && has(model, state, User::Holding)
            }),
            Property::MutualExclusion | Property::Fencing | Property::Fifo => claim,
            _ => claim.witness("came-to-rest", |_, state| state.is_at_rest),
        }
    }
}

impl<P: Plot, C: Cluster> Model for RecipeModel<P, C> {
    type State = StateOf<P, C>;
    type Action = Action<C::Action>;

    /// Every client has a session, on a server of its own if there are enough, and has just asked.
    fn start(&self) -> Self::State {
        let clients = array::from_fn(|index| self.clients.start(index, self.cluster.traffic()));
        let checkers = self.referee.start();
        let mut early = State {
            clients,
            cluster: (),
            checkers,
            violations: Vec::new(),
            faults_left: 0,
            fresh: 0,
            is_mirrored: false,
            is_at_rest: false,
        };
        let cluster = self.cluster.start(&mut |sent| self.spread(&mut early, sent, &mut None));
        let State { clients, checkers, violations, .. } = early;
        let mut state = State {
            clients,
            cluster,
            checkers,
            violations,
            faults_left: 0,
            fresh: 0,
            is_mirrored: false,
            is_at_rest: false,
        };

        // Names hold session ids. In this order they sort neither with the queue nor against it.
        for opening in [1, 0].into_iter().chain(2..self.limits.clients) {
            let is_setting_up = |action: &Self::Action| match *action {
                Action::Client(_, chosen) => chosen == Move::Receive,
                Action::Arrive { client, server } => {
                    (client, server) == (opening, C::SERVERS - 1 - opening % C::SERVERS)
                }
                _ => true,
            };
            while let Some(action) = self.fair_action(&state, is_setting_up) {
                self.take(&mut state, action, &mut None);
            }
        }
        (0..self.limits.clients).for_each(|client| self.make(&mut state, client, Move::Acquire, &mut None));
        self.cluster.arm(&mut state.cluster);
        // Clients on different servers are not alike.
        let is_symmetric = self.limits.reductions.symmetry && C::SERVERS == 1;
        State {
            faults_left: self.limits.faults,
            fresh: if is_symmetric { (1 << self.limits.clients) - 1 } else { 0 },
            ..state
        }
    }

    fn actions(&self, state: &Self::State, actions: &mut Vec<Self::Action>) {
        self.offer(state, actions);
    }

    fn next(&self, state: &Self::State, action: &Self::Action) -> Option<Self::State> {
        Some(self.advance(state, *action, |state, action| self.take(state, action, &mut None)))
            .filter(|state| !state.is_mirrored)
    }

    fn claims(&self) -> Vec<Claim<Self>> {
        Self::properties().map(|property| self.claim(property)).collect()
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
