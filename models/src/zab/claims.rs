//! What must hold in every state, and the hard cases that put it to the test.

use std::sync::atomic::Ordering::Relaxed;

use zksim_history::Role;
use zksim_wire::Zxid;

use super::observer::Observer;
use super::{Budget, State, ZabModel};
use crate::check::Claim;
use crate::check::wires::SERVERS;
use crate::{Probe, Property};

pub(super) fn within(budget: Budget, diff_entries: usize) -> Vec<Claim<ZabModel>> {
    let one_leader = Claim::always("one-leader-per-epoch", |model, state| {
        let (epoch, _) = observer(model, state).establishments.iter().find(|(_, count)| **count > 1)?;
        Some(format!("epoch {epoch} has been established twice"))
    })
    .witness("two servers lead at once", |model, state| leading_epochs(model, state).count() > 1);

    let mut agreement = Claim::always(Property::Agreement.name(), |model, state| {
        observer(model, state).objection(Property::Agreement)
    })
    .witness("a follower is truncated", |model, _| has_reached(model, Probe::FollowerTruncated));
    if usize::from(budget.proposals) > diff_entries {
        agreement = agreement
            .witness("a follower restores a snapshot", |model, _| has_reached(model, Probe::StateRestored));
    }

    let mut durability = Claim::always(Property::Durability.name(), |model, state| {
        observer(model, state).objection(Property::Durability).or_else(|| lost_commit(model, state))
    })
    .witness("a later leader inherits a commit", inherits_commit);
    if budget.crashes > 0 {
        durability = durability.witness("it does so with every crash spent", |model, state| {
            state.left.crashes == 0 && inherits_commit(model, state)
        });
    }
    vec![one_leader, agreement, durability]
}

fn observer<'a>(model: &'a ZabModel, state: &State) -> &'a Observer {
    &model.observers[state.observer]
}

fn has_reached(model: &ZabModel, probe: Probe) -> bool {
    model.probes.load(Relaxed) & probe.bit() != 0
}

fn leading_epochs(model: &ZabModel, state: &State) -> impl Iterator<Item = u32> {
    SERVERS.into_iter().filter_map(|at| match model.node(state, at).zab.role() {
        Role::Leading { epoch } => Some(epoch),
        Role::Looking | Role::Following { .. } => None,
    })
}

fn inherits_commit(model: &ZabModel, state: &State) -> bool {
    let committed = observer(model, state).facts.committed;
    committed > Zxid::ZERO && leading_epochs(model, state).any(|epoch| epoch > committed.epoch())
}

/// A model has no clients to miss a write, but it can look at the disks. Logs that hold the latest
/// commit hold the earlier ones too, or else `agreement` breaks.
fn lost_commit(model: &ZabModel, state: &State) -> Option<String> {
    let committed = observer(model, state).facts.committed;
    let copies = SERVERS.into_iter().filter(|&at| model.node(state, at).has_on_disk(committed)).count();
    (copies < 2).then(|| format!("{committed} has committed, but is on only {copies} of the 3 disks"))
}
