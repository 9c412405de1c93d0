//! The shipped store against the reference tree.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use zksim_models::reference::{random_credentials, random_request};
use zksim_models::{Probe, Property};
use zksim_store::Operation;
use zksim_wire::{CreateMode, Request};

use crate::stage::*;

/// Three clients at a time, each step drawn from a seed of its own so that a failure shrinks.
fn play(root: &str, first_sequence: i32, steps: &[u64]) -> Stage {
    let mut stage = Stage::numbering_from(first_sequence, 3);
    stage.config.judged = [Property::Reaping, Property::Watches, Property::EphemeralCleanup].into();
    stage.ask(1, create(root, CreateMode::Persistent));
    let mut clients = [1, 2, 3];
    for step in steps {
        let rng = &mut ChaCha8Rng::seed_from_u64(*step);
        let (next, id) = (clients.iter().max().unwrap() + 1, &mut clients[rng.random_range(0..3)]);
        stage.wait(Duration::from_millis(20));
        match rng.random_range(0..100) {
            0..3 => {
                let credentials = Some(random_credentials(rng).into());
                stage.ask(*id, Request::Auth { scheme: "digest".into(), credentials });
            }
            3..8 => {
                let due: Vec<_> = stage.store.reapable(stage.wall_millis()).cloned().collect();
                due.into_iter().for_each(|path| stage.commit(Operation::Reap { path }));
            }
            8 => {
                stage.suspend(*id);
                stage.connect(*id);
            }
            9 => {
                if rng.random() {
                    stage.expire(*id, true)
                } else {
                    stage.ask(*id, Request::CloseSession)
                }
                stage.lose(*id);
                *id = next;
                stage.open(next);
            }
            _ => stage.ask(*id, random_request(rng, root)),
        }
    }
    stage
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_store_answers_and_notifies_as_the_reference_tree_does(
        root in prop::sample::select(&["/", "/app"][..]),
        first_sequence in prop::sample::select(&[0, i32::MAX - 1][..]),
        steps in prop::collection::vec(any::<u64>().no_shrink(), 0..400),
    ) {
        prop_assert_eq!(play(root, first_sequence, &steps).judgement().violations, []);
    }
}

#[test]
fn random_requests_reach_watches_and_both_kinds_of_reaping() {
    let steps: Vec<u64> = (0..2_000).collect();
    play("/app", 0, &steps).holds(&[Probe::WatchFired, Probe::ContainerReaped, Probe::TtlReaped]);
}

#[test]
fn judging_goes_on_after_the_distant_past_is_forgotten() {
    let mut stage = Stage::new(2);
    stage.ask(1, create("/quiet", CreateMode::Persistent));
    stage.ask(2, get("/quiet", true));
    let churn = [create("/busy", CreateMode::Ephemeral), delete("/busy")];
    (0..170).for_each(|_| stage.ask(1, Request::Multi(churn.iter().cycle().take(200).cloned().collect())));
    stage.ask(1, set("/quiet"));
    stage.ask(2, get("/", false));
    stage.holds(&[]);
    stage.latest_reply().result = Err(zksim_wire::ErrorCode::NoNode);
    stage.breaks(Property::LinearizableWrites, "gives Ok(Data");
}
