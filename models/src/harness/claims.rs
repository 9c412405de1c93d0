//! What must hold in every state, and the hard cases that put it to the test.

use super::client::node;
use super::model::{RecipeModel, State, StateOf};
use super::plot::User;
use super::{Cluster, Plot};
use crate::check::{Claim, leap};
use crate::{Probe, Property};

impl<P: Plot, C: Cluster> RecipeModel<P, C> {
    pub(super) fn properties() -> impl Iterator<Item = Property> {
        let always = &[Property::EphemeralCleanup, Property::Progress];
        let of_replicas: &[Property] =
            if C::SERVERS > 1 { &[Property::Agreement, Property::Durability] } else { &[] };
        [P::PROMISES, P::BREAKS, always, of_replicas].into_iter().flatten().copied()
    }

    pub(super) fn claim(&self, property: Property) -> Claim<Self> {
        let claim =
            Claim::always(property.name(), move |model: &Self, state| model.objection(state, property));
        if P::BREAKS.contains(&property) {
            return claim.expected_to_break();
        }
        let claim = self.probes().filter(|probe| probe.property() == property).fold(claim, |claim, probe| {
            claim.witness(probe.name(), move |model, _| model.referee.has_reached(probe))
        });
        let sharers = P::sharers(self.limits.clients);
        match property {
            Property::Progress if P::has_guards() => claim.witness("waiter-behind-holder", |model, state| {
                model.count(state, User::Waiting) > 0 && model.count(state, User::Holding) > 0
            }),
            Property::MutualExclusion if sharers > 1 => claim
                .witness("most-holders-at-once", move |model, state| {
                    model.count(state, User::Holding) == sharers
                }),
            Property::MutualExclusion | Property::Fencing | Property::Fifo | Property::UniqueIds => claim,
            _ => claim.witness("came-to-rest", |_, state| state.is_at_rest),
        }
    }

    /// The probes that these limits can reach.
    fn probes(&self) -> impl Iterator<Item = Probe> {
        let [always, with_faults] = P::PROBES;
        let of_expiries = [Probe::WriteAfterSessionEnd, Probe::ExpiryRemovedNode];
        let is_within_reach = |probe: &Probe| {
            self.limits.has_every_move || !matches!(probe, Probe::GrantAfterLoss | Probe::LeftTheQueue)
        };
        let of_faults = with_faults.iter().copied().chain(of_expiries).filter(is_within_reach);
        always
            .iter()
            .copied()
            .chain(of_faults.filter(|_| self.limits.faults > 0))
            .chain(self.cluster.probes())
    }

    fn count(&self, state: &StateOf<P, C>, user: User) -> usize {
        (0..self.limits.clients).filter(|client| self.client(state, *client).user == user).count()
    }

    fn objection(&self, state: &StateOf<P, C>, property: Property) -> Option<String> {
        let mut violations = state.violations.iter().map(|violation| &self.referee.violations[*violation]);
        let found = violations.find(|violation| violation.property == property).map(|it| it.message.clone());
        found.or_else(|| match property {
            Property::Progress => self.starvation(state),
            Property::EphemeralCleanup if state.is_at_rest && !P::STAYS => {
                Some(format!("every client is done, but {} is left", self.nodes(state).first()?))
            }
            _ => None,
        })
    }

    fn nodes(&self, state: &StateOf<P, C>) -> Vec<&str> {
        self.referee.checkers[state.checkers].facts.ephemerals.keys().map(|path| &**path).collect()
    }

    fn starvation(&self, state: &StateOf<P, C>) -> Option<String> {
        let step = |state: &StateOf<P, C>| leap(self, state, self.fair_action(state, |_| true)?, |_| {});
        // Symmetry would cut the fair run short.
        let start = State { fresh: 0, ..state.clone() };
        let stuck = self.fair_runs.reach(&start, |state| state.is_at_rest, step).err()?;
        let waiting: Vec<String> = self.undone(&stuck).map(|client| node(client).to_string()).collect();
        Some(match &waiting[..] {
            [] => "with no further fault, the clients and servers never come to rest".into(),
            _ => format!(
                "with no further fault, {} would wait for ever, with the nodes {:?}",
                waiting.join(" and "),
                self.nodes(&stuck)
            ),
        })
    }
}
