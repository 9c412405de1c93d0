//! The model at small bounds, and its one reduction.

use super::{ElectionModel, MODEL};
use crate::check::reachable::reachable;
use crate::check::{Model, Options};

#[test]
fn one_round_with_one_fault_elects_a_fit_leader() {
    let outcome =
        MODEL.check(MODEL.bounds_with(&[("ballots", 1)]).unwrap(), &Options::default(), &mut |_| {});
    assert!(outcome.exhausted && outcome.passed(), "{outcome}");
}

#[test]
fn memoised_steps_reach_the_same_states() {
    let bounds = MODEL.bounds_with(&[("ballots", 1), ("faults", 0)]).unwrap();
    let [memoised, plain] =
        [true, false].map(|memoises| reachable(&ElectionModel::new(&bounds, memoises), Model::describe));
    assert!(plain.0 > 1000, "only {} states", plain.0);
    assert_eq!(memoised, plain);
}
