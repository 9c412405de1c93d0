//! What can happen next, and which of those orders need exploring. `docs/model-checking.md` has the reasons.

use zksim_client::machine::barrier;
use zksim_server::{Service, ServiceTimer};
use zksim_wire::Request;

use super::client::{Client, Move};
use super::cluster::Input;
use super::model::{Action, RecipeModel, StateOf};
use super::{Cluster, Plot};

type Actions<C> = Vec<Action<<C as Cluster>::Action>>;

impl<P: Plot, C: Cluster> RecipeModel<P, C> {
    /// The first action that [`Self::is_fair`] is the step of the fair run.
    pub(super) fn offer(&self, state: &StateOf<P, C>, actions: &mut Actions<C>) {
        if state.is_at_rest {
            return;
        }
        let clients = 0..self.limits.clients;
        let is_urgent =
            |client: &usize| self.clients.is_urgent(state.clients[*client], self.cluster.traffic());
        if let Some(client) = clients.clone().find(is_urgent) {
            return self.offer_moves(state, client, actions);
        }

        self.cluster.actions(&state.cluster, |action| actions.push(Action::Cluster(action)));
        if self.cluster.is_busy(&state.cluster) {
            if let Some(client) = state.focus {
                self.offer_arrivals(state, client.into(), actions);
            }
        } else if let Some(client) = clients.clone().find(|client| self.sends_in_private(state, *client)) {
            self.offer_arrivals(state, client, actions);
            return self.offer_moves(state, client, actions);
        } else {
            for client in clients {
                self.offer_arrivals(state, client, actions);
                self.offer_moves(state, client, actions);
            }
            if !actions.iter().any(|action| Self::is_fair(*action)) && self.undone(state).next().is_none() {
                actions.push(Action::Rest);
            }
        }
        if let Some((server, service)) = self.leader(state)
            && service.store().reapable(0).next().is_some()
        {
            actions.push(Action::Reap { server });
        }
    }

    /// Whether a run without faults must take it sooner or later.
    pub(super) fn is_fair(action: Action<C::Action>) -> bool {
        match action {
            Action::Reap { .. } => false,
            Action::Client(_, Move::Release) => !P::STAYS,
            _ => !Self::is_fault(action),
        }
    }

    pub(super) fn is_fault(action: Action<C::Action>) -> bool {
        match action {
            Action::Cluster(action) => C::is_fault(action),
            Action::Client(_, chosen) => chosen.is_fault(),
            _ => false,
        }
    }

    fn services(&self, state: &StateOf<P, C>) -> impl Iterator<Item = (usize, &Service)> {
        (0..C::SERVERS).filter_map(|server| Some((server, self.cluster.service(&state.cluster, server)?)))
    }

    fn leader(&self, state: &StateOf<P, C>) -> Option<(usize, &Service)> {
        self.services(state).find(|(_, service)| C::SERVERS == 1 || service.next_timer().is_some())
    }

    fn offer_moves(&self, state: &StateOf<P, C>, client: usize, actions: &mut Actions<C>) {
        let offer = |chosen| actions.push(Action::Client(client, chosen));
        self.clients.moves(state.clients[client], state.faults_left > 0, self.cluster.traffic(), offer);
    }

    /// What can reach a server on a client's account: its oldest message, or the end of a session that it left.
    fn offer_arrivals(&self, state: &StateOf<P, C>, client: usize, actions: &mut Actions<C>) {
        let Client { up, server, abandoned, .. } = self.client(state, client);
        let arrive = |server| Action::Arrive { client, server };
        match up.front().map(|input| &self.cluster.traffic().inputs[*input]) {
            Some(Input::Hello(..)) => actions.extend(self.services(state).map(|(server, _)| arrive(server))),
            Some(Input::Timer(_)) => actions.extend(self.leader(state).map(|(server, _)| arrive(server))),
            Some(_) => actions.push(arrive(usize::from(*server))),
            None => {}
        }
        for &session in abandoned {
            let is_due = |(_, service): &(usize, &Service)| {
                service.timers().any(|(timer, _)| timer == ServiceTimer::Expiry(session))
            };
            let leader = self.leader(state).filter(is_due);
            actions.extend(leader.map(|(server, _)| Action::Expire { client, server, session }));
        }
    }

    /// Whether no other client can affect a client's oldest message, or be affected by it.
    fn sends_in_private(&self, state: &StateOf<P, C>, client: usize) -> bool {
        let client = self.client(state, client);
        let Some(input) = client.up.front().filter(|_| self.limits.reductions.private && C::SERVERS == 1)
        else {
            return false;
        };
        let Input::Request(_, request) = &self.cluster.traffic().inputs[*input] else {
            return matches!(self.cluster.traffic().inputs[*input], Input::Hello(..));
        };
        let (Some((_, service)), Some(session)) = (self.leader(state), client.session()) else {
            return false;
        };
        let owns =
            |path: &str| service.store().stat(path).is_some_and(|stat| stat.ephemeral_owner == session);
        let is_own_business = match request {
            Request::GetData { path, .. } | Request::RemoveWatches { path, .. } => owns(path),
            Request::Multi(_) => *request == barrier(),
            _ => false,
        };
        // Another client's write could put a watch event ahead of the reply.
        is_own_business && service.watches().iter().all(|(watcher, path)| *watcher != session || owns(path))
    }
}
