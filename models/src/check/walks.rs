//! Random exploration, for bounds too large to exhaust.

use std::sync::atomic::Ordering::Relaxed;

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::intern::fingerprint;
use super::run::{Meter, Pass};
use super::search::{Reached, Subject};
use super::{Ending, Model};

/// A walk that goes round in circles ends after this many steps.
const LONGEST_WALK: usize = 2000;

/// Random walks from the start of a model. The same seed takes the same walks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Walks {
    /// How many.
    pub count: u64,
    /// What chooses their steps.
    pub seed: u64,
}

pub(super) fn take<M: Model>(subject: &Subject<M>, walks: Walks, mut meter: Meter<'_>) -> Pass<M::Action> {
    let broken_count = || subject.broken.iter().filter(|broken| broken.load(Relaxed)).count();
    let mut random = ChaCha8Rng::seed_from_u64(walks.seed);
    let mut seen = FxHashSet::default();
    let mut runs = Vec::new();
    let ending = (0..walks.count).find_map(|number| {
        let (mut reached, mut run) = (subject.start(), Vec::new());
        while run.len() < LONGEST_WALK {
            if seen.insert(fingerprint(&reached)) {
                let broken_before = broken_count();
                let holds = subject.judge(&reached);
                runs.extend((!holds || broken_count() > broken_before).then(|| run.clone()));
                if !holds {
                    return Some(Ending::Counterexample);
                }
            }
            let Some((action, next)) = step(subject, &reached, &mut random) else { break };
            run.push(action);
            reached = next;
        }
        (number % 64 == 0).then(|| meter.read(seen.len() as u64))?
    });
    Pass { ending: ending.unwrap_or(Ending::WalksTaken), unique_states: seen.len() as u64, runs }
}

fn step<M: Model>(
    subject: &Subject<M>,
    reached: &Reached<M>,
    random: &mut ChaCha8Rng,
) -> Option<(M::Action, Reached<M>)> {
    let mut actions = Vec::new();
    subject.actions(reached, &mut actions);
    loop {
        let action = actions.choose_weighted(random, |action| subject.model.weight(action)).ok()?.clone();
        match subject.leap(reached, action.clone(), |_| {}) {
            Some(next) => return Some((action, next)),
            None => actions.retain(|other| *other != action),
        }
    }
}
