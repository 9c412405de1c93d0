//! Each model at small bounds, and each reduction against the model without it.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use zksim_history::{Change, Ending, Event, NodeId, RecipeEvent, Record, ServerEvent};
use zksim_recipes::machine::{Attempt, LockPlan};

use super::ensemble::{Budget, Ensemble};
use super::locks::{AtRoot, Fair, Naive, attempt};
use super::plot::Part;
use super::*;
use crate::check::{Counterexample, Model, ModelInfo, Options, Outcome, Verdict, check, leap};

const UNREDUCED: Reductions = Reductions {
    memoise: true,
    symmetry: false,
    renumber: false,
    eager: false,
    focus: false,
    private: false,
    merge: false,
    retire: false,
};

fn verified(model: &ModelInfo, changes: &[(&str, u32)]) -> Outcome {
    let outcome = model.check(model.bounds_with(changes).unwrap(), &Options::default(), &mut |_| {});
    assert!(outcome.exhausted && outcome.passed(), "{outcome}");
    outcome
}

fn two_clients(faults: u8, reductions: Reductions) -> Limits {
    Limits { clients: 2, rounds: 1, faults, has_every_move: true, reductions }
}

#[test]
fn the_mutex_keeps_its_promises_between_two_clients_through_any_fault() {
    let outcome = verified(&locks::MUTEX, &[("clients", 2), ("faults", 1)]);
    assert!(outcome.witnesses["ephemeral-cleanup"]["expiry-removed-node"]);
}

#[test]
fn the_naive_lock_excludes_but_lets_a_latecomer_overtake() {
    let outcome = verified(&locks::NAIVE, &[("faults", 0)]);
    assert_eq!(outcome.properties["fifo"], Verdict::BrokenAsExpected);
    let counterexample = &outcome.counterexamples[0];
    assert!(counterexample.shortest && counterexample.objection.contains("overtook"), "{outcome}");
    let is_request = |it: &&Record| matches!(it.event, Event::Recipe(RecipeEvent::Requested { .. }));
    assert_eq!(counterexample.records.iter().filter(is_request).count(), 3, "the history starts too late");
}

#[test]
fn every_other_recipe_keeps_its_promises_between_two_clients() {
    use locks::{LEADER_LATCH, ONE_PERMIT, READ_WRITE_LOCK, SEMAPHORE};
    for model in [READ_WRITE_LOCK, SEMAPHORE, ONE_PERMIT, LEADER_LATCH, ids::SEQUENTIAL_IDS] {
        verified(&model, &[("clients", 2), ("rounds", 1), ("faults", 0)]);
    }
    for model in [registry::REGISTRY, ids::SNOWFLAKE_IDS] {
        verified(&model, &[("clients", 2), ("rounds", 1), ("faults", 1)]);
    }
}

#[test]
fn the_whole_stack_keeps_its_promises_when_an_expiry_races_a_create() {
    let outcome = verified(&locks::ENSEMBLE, &[("crashes", 0), ("expiries", 1)]);
    assert!(outcome.witnesses["ephemeral-cleanup"]["write-after-session-end"]);
}

#[test]
fn two_kinds_of_lock_on_one_path_are_caught_holding_together() {
    struct Mismatched;
    impl Plot for Mismatched {
        type Recipe = Attempt;

        const PROMISES: &[Property] = &[Property::MutualExclusion];

        fn recipe(part: Part) -> Attempt {
            match part.client {
                0 => attempt(part, LockPlan::mutex),
                _ => attempt(part, |path, config| LockPlan::semaphore(path, 1, config)),
            }
        }

        fn are_alike(_: usize, _: usize) -> bool {
            false
        }
    }
    let model = lone::<Mismatched>(two_clients(0, Reductions::ALL));
    let outcome = check("mismatched", Bounds::default(), model, &Options::default(), &mut |_| {});
    let overlaps =
        |it: &Counterexample| it.property == "mutual-exclusion" && it.objection.contains("same time");
    assert!(outcome.counterexamples.iter().any(overlaps), "{outcome}");
}

/// What a run did, whatever its clients are called.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Story {
    /// Each grant, and each end of a guard, with whether it is the first holder's.
    guards: Vec<(bool, Option<Ending>)>,
    /// Each creation and deletion, by the last character of the node's name.
    changes: Vec<(bool, u8)>,
}

impl Story {
    fn add(&mut self, record: &Record, first_holder: &mut Option<NodeId>) {
        let mut guard =
            |ending| self.guards.push((*first_holder.get_or_insert(record.node) == record.node, ending));
        match &record.event {
            Event::Recipe(RecipeEvent::Granted { .. }) => guard(None),
            Event::Recipe(RecipeEvent::Ended { ending, .. }) if *ending != Ending::Withdrawn => {
                guard(Some(*ending))
            }
            Event::Server(ServerEvent::Applied(applied)) => {
                self.changes.extend(applied.changes.iter().filter_map(|change| match change {
                    Change::Created { path, .. } => Some((true, path.bytes().last()?)),
                    Change::Deleted { path } => Some((false, path.bytes().last()?)),
                    _ => None,
                }));
            }
            _ => {}
        }
    }
}

/// The story of every run that comes to rest, with the faults that it left unused, and the steps taken.
fn stories<P: Plot, C: Cluster>(model: &RecipeModel<P, C>) -> (BTreeSet<(Story, u8)>, usize) {
    let mut unvisited = vec![(model.start(), Story::default(), None)];
    let (mut seen, mut stories, mut actions) = (FxHashSet::default(), BTreeSet::new(), Vec::new());
    let mut steps = 0;
    while let Some((state, story, first_holder)) = unvisited.pop() {
        model.actions(&state, &mut actions);
        if actions.is_empty() {
            stories.insert((story.clone(), state.faults_left));
        }
        for action in actions.drain(..) {
            let (mut replayed, mut records) = (state.clone(), Vec::new());
            let replay = |step: &_| model.take(&mut replayed, *step, &mut Some(&mut records));
            let Some(next) = leap(model, &state, action, replay) else { continue };
            steps += 1;
            let (mut story, mut first_holder) = (story.clone(), first_holder);
            records.iter().for_each(|record| story.add(record, &mut first_holder));
            if seen.insert((next.clone(), story.clone(), first_holder)) {
                unvisited.push((next, story, first_holder));
            }
        }
    }
    (stories, steps)
}

fn assert_stories_survive<P: Plot>(faults: u8, choices: &[Reductions]) {
    let explore = |reductions| stories(&lone::<P>(two_clients(faults, reductions)));
    let (all_stories, all_steps) = explore(UNREDUCED);
    assert!(all_stories.len() > 1, "{all_stories:?}");
    for &reductions in choices {
        let (stories, steps) = explore(reductions);
        assert_eq!(stories.symmetric_difference(&all_stories).next(), None, "{reductions:?}");
        assert!(steps < all_steps, "{reductions:?} left {steps} of {all_steps} steps");
    }
}

#[test]
fn each_reduction_alone_keeps_every_story_of_the_mutex() {
    let each = [
        Reductions { symmetry: true, ..UNREDUCED },
        Reductions { renumber: true, ..UNREDUCED },
        Reductions { eager: true, ..UNREDUCED },
        Reductions { focus: true, ..UNREDUCED },
        Reductions { private: true, ..UNREDUCED },
        Reductions { merge: true, ..UNREDUCED },
        Reductions { retire: true, ..UNREDUCED },
        Reductions::ALL,
    ];
    assert_stories_survive::<Fair>(0, &each);
}

#[test]
fn the_reductions_keep_every_story_of_the_mutex_through_any_fault() {
    assert_stories_survive::<AtRoot>(1, &[Reductions::ALL]);
}

#[test]
fn the_reductions_keep_every_story_of_the_naive_lock_through_any_fault() {
    assert_stories_survive::<Naive>(1, &[Reductions::ALL]);
}

#[test]
fn remembered_steps_reach_the_same_states_as_computed_ones() {
    let explore = |memoise| {
        let reductions = Reductions { memoise, ..Reductions::ALL };
        let limits = Limits { has_every_move: false, ..two_clients(0, reductions) };
        let ensemble = RecipeModel::<AtRoot, _>::new(Ensemble::new(Budget::default(), reductions), limits);
        (stories(&lone::<Fair>(Limits { faults: 1, ..limits })), stories(&ensemble))
    };
    assert_eq!(explore(true), explore(false));
}
