use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use zksim_history::{AttemptId, Ending, Event, NodeId, RecipeEvent};
use zksim_recipes::machine::{Attempt, LockPlan};

use super::ensemble::Ensemble;
use super::locks::{Fair, Naive, attempt};
use super::*;
use crate::check::{Model, ModelInfo, Options, Outcome, Verdict, check};

const NONE: Reductions = Reductions {
    memoise: false,
    symmetry: false,
    renumber: false,
    eager: false,
    merge: false,
    retire: false,
};

fn outcome(model: &ModelInfo, changes: &[(&str, u32)]) -> Outcome {
    model.check(model.bounds_with(changes).unwrap(), &Options::default(), &mut |_| {})
}

fn two_clients(faults: u8, has_every_fault: bool, reductions: Reductions) -> Limits {
    Limits { clients: 2, rounds: 1, faults, has_every_fault, reductions }
}

fn lone<P: Plot>(limits: Limits) -> RecipeModel<P, Lone> {
    RecipeModel::new(Lone::new(limits.reductions), limits)
}

/// The grants of a run, and the ends of their guards. Clients are numbered as they appear.
type Story = Vec<(usize, Option<Ending>)>;

/// The story of every run that comes to rest, with the faults that it left unused, and the states visited.
fn stories<P: Plot, C: Cluster>(model: &RecipeModel<P, C>) -> (BTreeSet<(Story, u8)>, usize) {
    let mut unvisited = vec![(model.start(), Vec::<(NodeId, Option<Ending>)>::new())];
    let (mut seen, mut stories) = (FxHashSet::default(), BTreeSet::new());
    while let Some((state, told)) = unvisited.pop() {
        let mut actions = Vec::new();
        model.actions(&state, &mut actions);
        if actions.is_empty() {
            let first_seen = |node| told.iter().position(|(other, _)| *other == node).unwrap();
            stories.insert((
                told.iter().map(|&(node, what)| (first_seen(node), what)).collect(),
                state.faults_left,
            ));
        }
        for action in actions {
            let (mut records, mut told) = (Vec::new(), told.clone());
            let next = model
                .advance(&state, action, |state, action| model.take(state, action, &mut Some(&mut records)));
            told.extend(records.iter().filter_map(|record| match record.event {
                Event::Recipe(RecipeEvent::Granted { .. }) => Some((record.node, None)),
                Event::Recipe(RecipeEvent::Ended { ending, .. }) if ending != Ending::Withdrawn => {
                    Some((record.node, Some(ending)))
                }
                _ => None,
            }));
            if !next.is_mirrored && seen.insert((next.clone(), told.clone())) {
                unvisited.push((next, told));
            }
        }
    }
    (stories, seen.len())
}

#[test]
fn the_mutex_keeps_its_promises_between_two_clients_through_an_expiry() {
    let model = lone::<Fair>(two_clients(1, false, Reductions::ALL));
    let outcome = check("mutex", Bounds::default(), model, &Options::default(), &mut |_| {});
    assert!(outcome.exhausted && outcome.passed(), "{outcome}");
    assert!(outcome.witnesses["ephemeral-cleanup"]["write-after-session-end"]);
}

#[test]
fn the_naive_lock_excludes_but_lets_a_latecomer_overtake() {
    let outcome = outcome(&NAIVE, &[("faults", 0)]);
    assert!(outcome.exhausted && outcome.passed(), "{outcome}");
    assert_eq!(outcome.properties["fifo"], Verdict::BrokenAsExpected);
    assert!(outcome.counterexamples[0].objection.contains("overtook"), "{outcome}");
}

#[test]
fn the_whole_stack_keeps_its_promises_through_an_expiry() {
    let outcome = outcome(&ENSEMBLE, &[("crashes", 0)]);
    assert!(outcome.exhausted && outcome.passed(), "{outcome}");
}

#[test]
fn two_kinds_of_lock_on_one_path_are_caught_holding_together() {
    struct Mismatched;
    impl Plot for Mismatched {
        type Recipe = Attempt;

        fn recipe(client: usize, id: AttemptId) -> Attempt {
            match client {
                0 => attempt(id, LockPlan::mutex),
                _ => attempt(id, |path, config| LockPlan::semaphore(path, 1, config)),
            }
        }

        fn are_alike(_: usize, _: usize) -> bool {
            false
        }
    }
    let model = lone::<Mismatched>(two_clients(0, true, Reductions::ALL));
    let outcome = check("mismatched", Bounds::default(), model, &Options::default(), &mut |_| {});
    assert!(outcome.failed(), "{outcome}");
}

fn assert_each_reduction_keeps_every_story<P: Plot>(faults: u8) {
    let explore = |reductions| stories(&lone::<P>(two_clients(faults, true, reductions)));
    let (all_stories, all_states) = explore(Reductions { memoise: true, ..NONE });
    let kept = Reductions { memoise: true, ..NONE };
    for reductions in [
        Reductions { symmetry: true, ..kept },
        Reductions { renumber: true, ..kept },
        Reductions { eager: true, ..kept },
        Reductions { merge: true, ..kept },
        Reductions { retire: true, ..kept },
        Reductions::ALL,
    ] {
        let (stories, states) = explore(reductions);
        assert_eq!(stories, all_stories, "{reductions:?}");
        assert!(states < all_states, "{reductions:?} left {states} of {all_states} states");
    }
}

#[test]
fn each_reduction_keeps_every_story_of_the_mutex() {
    assert_each_reduction_keeps_every_story::<Fair>(1);
}

#[test]
fn each_reduction_keeps_every_story_of_the_naive_lock() {
    assert_each_reduction_keeps_every_story::<Naive>(1);
}

#[test]
fn remembered_steps_reach_the_same_states_as_computed_ones() {
    let explore = |memoise| {
        let reductions = Reductions { memoise, ..Reductions::ALL };
        let ensemble =
            RecipeModel::<Fair, _>::new(Ensemble::new(0, 0, reductions), two_clients(0, false, reductions));
        (stories(&lone::<Fair>(two_clients(1, false, reductions))), stories(&ensemble))
    };
    assert_eq!(explore(true), explore(false));
}
