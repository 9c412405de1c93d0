//! The models of the locks, the semaphore and the latch.

use std::time::Duration;

use zksim_client::machine::Context;
use zksim_client::{Config, Reporting};
use zksim_history::Time;
use zksim_recipes::machine::{Attempt, LockPlan, Patience, Status};

use super::ensemble::{Budget, Ensemble};
use super::plot::{Part, Plot, Usage, User};
use super::{Limits, RecipeModel, clients, faults, on_one_server, rounds};
use crate::Property;
use crate::check::{Bound, ModelInfo};

pub(crate) const MUTEX: ModelInfo = ModelInfo {
    name: "mutex",
    about: "The fair mutex, with the client, request handling and the store, over one log",
    bounds: &[clients(3), rounds(1), faults(2)],
    build: on_one_server::<Fair>,
};

pub(crate) const NAIVE: ModelInfo = ModelInfo {
    name: "naive",
    about: "The lock of one node that all waiters race for, which excludes but is not fair",
    bounds: &[clients(3), rounds(1), faults(1)],
    build: on_one_server::<Naive>,
};

pub(crate) const READ_WRITE_LOCK: ModelInfo = ModelInfo {
    name: "read-write-lock",
    about: "Writers, who may downgrade, and readers",
    bounds: &[clients(3), rounds(1), faults(1)],
    build: on_one_server::<ReadWrite>,
};

pub(crate) const SEMAPHORE: ModelInfo = ModelInfo {
    name: "semaphore",
    about: "A semaphore with one permit fewer than there are clients",
    bounds: &[clients(3), rounds(1), faults(0)],
    build: on_one_server::<Semaphore>,
};

pub(crate) const ONE_PERMIT: ModelInfo = ModelInfo {
    name: "one-permit",
    about: "A semaphore with a single permit, which is small enough to take through a fault",
    bounds: &[clients(2), rounds(1), faults(1)],
    build: on_one_server::<OnePermit>,
};

pub(crate) const LEADER_LATCH: ModelInfo = ModelInfo {
    name: "leader-latch",
    about: "Candidates who lead, step down and stand again",
    bounds: &[clients(2), rounds(2), faults(1)],
    build: on_one_server::<Latch>,
};

pub(crate) const ENSEMBLE: ModelInfo = ModelInfo {
    name: "ensemble",
    about: "The whole stack: the fair mutex on three servers, with leader crashes and expiries",
    bounds: &[
        clients(2),
        rounds(1),
        Bound { name: "expiries", about: "expiries that race a create", default: 1, range: 0..=8 },
        Bound { name: "crashes", about: "leaders that lose power", default: 1, range: 0..=8 },
        Bound { name: "restarts", about: "restarts that a majority does not need", default: 0, range: 0..=8 },
        Bound { name: "stalls", about: "times that a link or a disk is slow", default: 0, range: 0..=100 },
    ],
    build: |bounds| {
        let limits = Limits { has_every_move: false, ..Limits::of(bounds, "expiries") };
        let [crashes, restarts, stalls] = ["crashes", "restarts", "stalls"].map(|name| bounds[name] as u8);
        let cluster = Ensemble::new(Budget { crashes, restarts, stalls }, limits.reductions);
        Box::new(RecipeModel::<AtRoot, _>::new(cluster, limits))
    },
};

impl Usage for Attempt {
    fn user(&self) -> User {
        match self.status() {
            Status::Waiting => User::Waiting,
            Status::Holding { .. } => User::Holding,
            Status::Over(_) => User::Idle,
        }
    }

    fn option(&self) -> Option<&'static str> {
        self.can_downgrade().then_some("downgrades")
    }

    fn take_option(&mut self, context: &mut Context<'_>) {
        self.downgrade(context);
    }
}

/// An attempt at `/lock`. The model decides whether its deadline comes.
pub(super) fn attempt(part: Part, plan: impl FnOnce(&str, &Config) -> LockPlan) -> Attempt {
    let patience = Patience { until: Time::ZERO + Duration::from_secs(60), ..Patience::UNLIMITED };
    Attempt::new(part.attempt, plan("/lock", &Config::new("model")), patience)
}

pub(super) struct Fair;

impl Plot for Fair {
    type Recipe = Attempt;

    fn recipe(part: Part) -> Attempt {
        attempt(part, LockPlan::mutex)
    }
}

/// The fair mutex with no container to create, which halves the writes that three servers must replicate.
pub(super) struct AtRoot;

impl Plot for AtRoot {
    type Recipe = Attempt;

    fn recipe(part: Part) -> Attempt {
        attempt(part, |_, config| LockPlan::mutex("/", config))
    }
}

pub(super) struct Naive;

impl Plot for Naive {
    type Recipe = Attempt;

    const PROMISES: &[Property] = &[Property::MutualExclusion, Property::Fencing, Property::Watches];
    const BREAKS: &[Property] = &[Property::Fifo];

    fn recipe(part: Part) -> Attempt {
        attempt(part, LockPlan::naive)
    }
}

/// Every second client reads.
struct ReadWrite;

impl Plot for ReadWrite {
    type Recipe = Attempt;

    fn recipe(part: Part) -> Attempt {
        attempt(part, [LockPlan::writer, LockPlan::reader][part.client % 2])
    }

    fn are_alike(one: usize, other: usize) -> bool {
        one % 2 == other % 2
    }

    /// The readers, and one writer that has downgraded.
    fn sharers(clients: usize) -> usize {
        clients / 2 + 1
    }
}

struct Semaphore;

impl Plot for Semaphore {
    type Recipe = Attempt;

    const PROMISES: &[Property] = &[Property::MutualExclusion, Property::Watches];

    fn recipe(part: Part) -> Attempt {
        attempt(part, |path, config| LockPlan::semaphore(path, part.rivals as u32, config))
    }

    fn sharers(clients: usize) -> usize {
        clients - 1
    }
}

struct OnePermit;

impl Plot for OnePermit {
    type Recipe = Attempt;

    const PROMISES: &[Property] = Semaphore::PROMISES;

    fn recipe(part: Part) -> Attempt {
        attempt(part, |path, config| LockPlan::semaphore(path, 1, config))
    }
}

struct Latch;

impl Plot for Latch {
    type Recipe = Attempt;

    fn recipe(part: Part) -> Attempt {
        attempt(part, LockPlan::latch)
    }
}
