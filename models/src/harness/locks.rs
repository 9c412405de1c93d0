//! The models of the two mutexes.

use std::time::Duration;

use zksim_client::Config;
use zksim_history::{AttemptId, Time};
use zksim_recipes::machine::{Attempt, LockPlan, Patience};

use super::ensemble::Ensemble;
use super::{Limits, Plot, RecipeModel, clients, faults, on_one_server, rounds};
use crate::Property;
use crate::check::{Bound, ModelInfo};

pub(crate) const MUTEX: ModelInfo = ModelInfo {
    name: "mutex",
    about: "the fair mutex, client, request handling and store, over one log",
    bounds: &[clients(3), rounds(1), faults(2)],
    build: on_one_server::<Fair>,
};

pub(crate) const NAIVE: ModelInfo = ModelInfo {
    name: "naive",
    about: "the lock of one node that all waiters race for, which excludes but is not fair",
    bounds: &[clients(3), rounds(1), faults(1)],
    build: on_one_server::<Naive>,
};

pub(crate) const ENSEMBLE: ModelInfo = ModelInfo {
    name: "ensemble",
    about: "the whole stack: the fair mutex on three servers, with leader crashes and expiries",
    bounds: &[
        clients(2),
        rounds(1),
        Bound { name: "expiries", about: "sessions that expire", default: 1, range: 0..=8 },
        Bound { name: "crashes", about: "servers that lose power", default: 1, range: 0..=8 },
        Bound { name: "stalls", about: "times that a link or a disk is slow", default: 0, range: 0..=100 },
    ],
    build: |bounds| {
        let limits = Limits { has_every_fault: false, ..Limits::of(bounds, "expiries") };
        let cluster = Ensemble::new(bounds["crashes"] as u8, bounds["stalls"] as u8, limits.reductions);
        Box::new(RecipeModel::<Fair, _>::new(cluster, limits))
    },
};

/// An attempt at `/lock`. The model decides whether its deadline comes.
pub(super) fn attempt(id: AttemptId, plan: impl FnOnce(&str, &Config) -> LockPlan) -> Attempt {
    let patience = Patience { until: Time::ZERO + Duration::from_secs(60), ..Patience::UNLIMITED };
    Attempt::new(id, plan("/lock", &Config::new("model")), patience)
}

pub(super) struct Fair;

impl Plot for Fair {
    type Recipe = Attempt;

    fn recipe(_: usize, id: AttemptId) -> Attempt {
        attempt(id, LockPlan::mutex)
    }
}

pub(super) struct Naive;

impl Plot for Naive {
    type Recipe = Attempt;

    const PROMISES: &[Property] = &[Property::MutualExclusion, Property::Fencing];
    const BREAKS: &[Property] = &[Property::Fifo];

    fn recipe(_: usize, id: AttemptId) -> Attempt {
        attempt(id, LockPlan::naive)
    }
}
