//! The model at small bounds, and each reduction against the model without it.

use super::{MODEL, Reductions, State, ZabModel};
use crate::check::reachable::reachable;
use crate::check::wires::SERVERS;
use crate::check::{Bounds, Model, Options};

fn one_election(crashes: u32) -> Bounds {
    MODEL.bounds_with(&[("proposals", 1), ("elections", 1), ("crashes", crashes)]).unwrap()
}

#[test]
fn one_crash_and_one_election_lose_nothing() {
    let outcome = MODEL.check(one_election(1), &Options::default(), &mut |_| {});
    assert!(outcome.exhausted && outcome.passed(), "{outcome}");
}

#[test]
fn threads_that_compare_hashes_visit_every_state_that_exact_comparison_does() {
    let (exact, _) = reachable(&ZabModel::new(&one_election(0), Reductions::ALL), |_, _| ());
    for threads in [1, 4] {
        let options = Options { threads: threads.try_into().unwrap(), ..Options::default() };
        assert_eq!(MODEL.check(one_election(0), &options, &mut |_| {}).unique_states, exact as u64);
    }
}

#[test]
fn memoised_steps_reach_the_same_states() {
    let [memoised, plain] = [true, false].map(|memoises| {
        reachable(
            &ZabModel::new(&one_election(0), Reductions { memoises, ..Reductions::ALL }),
            Model::describe,
        )
    });
    assert!(plain.0 > 1000, "only {} states", plain.0);
    assert_eq!(memoised, plain);
}

#[test]
fn giving_up_late_hides_nothing_that_a_claim_can_see() {
    let judged = |model: &ZabModel, state: &State| {
        let observer = &model.observers[state.observer];
        let disks = SERVERS.map(|at| model.node(state, at).durable.clone());
        (disks, observer.facts.clone(), observer.establishments.clone())
    };
    let [late, early] = [true, false].map(|gives_up_late| {
        reachable(&ZabModel::new(&one_election(0), Reductions { gives_up_late, ..Reductions::ALL }), judged)
    });
    assert!(late.0 < early.0, "{} states against {}", late.0, early.0);
    assert_eq!(early.1.difference(&late.1).next(), None);
}
