//! The model at small bounds, and its one reduction.

use super::claims::{fair_action, leader};
use super::{ElectionModel, MODEL};
use crate::check::reachable::reachable;
use crate::check::wires::{SERVERS, server};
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

#[test]
fn agreeing_on_a_server_that_is_down_is_no_progress() {
    let model = ElectionModel::new(&MODEL.bounds_with(&[]).unwrap(), true);
    let mut state = model.start();
    while let Some(action) = fair_action(&model, &state) {
        state = model.after(&state, action);
    }
    assert_eq!(leader(&model, &state), Some(server(0)));

    // The winner vanishes, and the others take no notice.
    state.nodes[0] = None;
    for peer in SERVERS {
        (state.links[0][peer], state.links[peer][0]) = (model.wires.closed, model.wires.closed);
    }
    assert_eq!(model.network_actions(&state).next(), None);
    assert_eq!(leader(&model, &state), None);
}
