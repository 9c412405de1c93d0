//! What a recipe must say of itself to be model-checked.

use std::fmt::Debug;
use std::hash::Hash;

use zksim_client::machine::{Context, Recipe};
use zksim_history::AttemptId;

use crate::{Probe, Property};

/// Where the user of a recipe stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum User {
    /// It has nothing, and may start its next round.
    Idle,
    /// It has asked. To stop now counts as a fault.
    Waiting,
    /// It has what it asked for, and may let go at any moment.
    Holding,
}

/// A machine as its user sees it.
pub(super) trait Usage: Recipe + Clone + Eq + Hash + Debug + Send + Sync + 'static {
    fn user(&self) -> User;

    /// What a holder could do now besides letting go, in words.
    fn option(&self) -> Option<&'static str> {
        None
    }

    /// Does what [`Usage::option`] says.
    fn take_option(&mut self, _context: &mut Context<'_>) {}
}

/// One of the clients.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    /// From 0.
    pub client: usize,
    /// How many other clients there are.
    pub rivals: usize,
    pub attempt: AttemptId,
}

pub(super) const OF_A_QUEUE: &[Property] =
    &[Property::MutualExclusion, Property::Fencing, Property::Fifo, Property::Watches];

/// What the clients do. Once a round each starts a recipe, keeps it for any length of time, and stops it.
pub(super) trait Plot: Send + Sync + 'static {
    type Recipe: Usage;

    /// What it promises besides `ephemeral-cleanup` and `progress`.
    const PROMISES: &'static [Property] = OF_A_QUEUE;
    /// Those for which a counterexample is the expected result.
    const BREAKS: &'static [Property] = &[];
    /// The hard cases of its promises, without faults and with.
    const PROBES: [&'static [Probe]; 2] = [
        &[Probe::ContendedGrant, Probe::TokenSucceeded, Probe::ServedInTurn, Probe::WatchFired],
        &[Probe::GrantAfterLoss, Probe::LeftTheQueue],
    ];
    /// Whether a run may come to rest while recipes still run.
    const STAYS: bool = false;

    fn recipe(part: Part) -> Self::Recipe;

    /// Whether two clients run the same recipe, so that it cannot matter which goes first.
    fn are_alike(_one: usize, _other: usize) -> bool {
        true
    }

    /// How many of so many clients must be seen to hold at once.
    fn sharers(_clients: usize) -> usize {
        1
    }

    fn has_guards() -> bool {
        Self::PROMISES.contains(&Property::MutualExclusion)
    }
}
