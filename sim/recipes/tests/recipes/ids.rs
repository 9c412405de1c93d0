//! Sequential and snowflake ids.

use std::collections::BTreeSet;

use zksim_client::{Config, Reporting};
use zksim_history::{AttemptId, RecipeEvent};
use zksim_recipes::Error;
use zksim_recipes::machine::{Draw, Minter, Reserver};

use crate::bench::*;

/// A second after the ids' epoch.
const WALL: i64 = 1_577_836_801_000;

fn generator(machines: u16) -> Reserver {
    Reserver::new(AttemptId(5), "/ids", machines, &Config::new(""))
}

fn ask(bench: &mut Bench<Reserver>, client: usize, wall_millis: i64) {
    bench.update(client, |reserver, context| {
        reserver.reserve(reserver.status().unwrap(), wall_millis, context)
    });
}

fn reserve(bench: &mut Bench<Reserver>, client: usize, wall_millis: i64) -> Minter {
    ask(bench, client, wall_millis);
    bench.run();
    Minter::new(bench.recipe(client).unwrap().status().unwrap().unwrap())
}

#[test]
fn a_draw_gives_one_new_id_under_a_new_parent_whatever_befalls_it() {
    let (mut bench, mut latest) = (Bench::new(0), 0);
    for (mishap, served) in MISHAPS.into_iter().flat_map(|mishap| (0..4).map(move |served| (mishap, served)))
    {
        let client = bench.seat(Draw::new(AttemptId(0), "/ids", &Config::new("")));
        (0..served).for_each(|_| _ = bench.serve(client));
        let session = bench.suffer(client, mishap);
        if mishap == Mishap::GivingUp {
            bench.expire(session);
        }
        bench.run();
        let [RecipeEvent::Issued { id, .. }] = bench.seats[client].events[..] else { panic!("not one id") };
        assert!(id > std::mem::replace(&mut latest, id));
        bench.assert_gone(client, "drawn");
        bench.delete("/ids");
    }
}

#[test]
fn a_snowflake_id_is_time_then_machine_then_sequence() {
    let mut bench = Bench::new(0);
    bench.seat(generator(1024));
    let mut minter = reserve(&mut bench, 0, WALL);
    let ids = [WALL, WALL, WALL + 1].map(|wall| minter.mint(wall).unwrap());
    assert_eq!(ids, [1000 << 22 | 5 << 12, 1000 << 22 | 5 << 12 | 1, 1001 << 22 | 5 << 12]);
}

#[test]
fn ids_grow_through_a_full_millisecond_and_a_clock_that_steps_back() {
    let mut bench = Bench::new(0);
    bench.seat(generator(1));
    let mut minter = reserve(&mut bench, 0, WALL);
    let mut ids: Vec<_> = (0..10_000).map(|step| minter.mint(WALL + 500 - step).unwrap()).collect();
    assert_eq!(minter.mint(WALL + 2000), None);
    ids.extend(reserve(&mut bench, 0, 0).mint(0));
    assert!(ids.is_sorted_by(|one, next| one < next));
}

#[test]
fn a_generator_that_has_unknowingly_lost_its_machine_id_repeats_nothing() {
    let mut bench = Bench::new(0);
    let (old, new) = (bench.seat(generator(1)), bench.seat(generator(1)));
    let mut ids = BTreeSet::from([reserve(&mut bench, old, WALL).mint(WALL).unwrap()]);
    bench.delete("/ids/machine-0");
    for client in [new, old, new, old] {
        assert!(ids.insert(reserve(&mut bench, client, WALL).mint(WALL).unwrap()));
    }
}

#[test]
fn a_reservation_comes_and_the_machine_id_is_freed_whatever_befalls_any_request() {
    for (mishap, served) in MISHAPS.into_iter().flat_map(|mishap| (0..7).map(move |served| (mishap, served)))
    {
        let mut bench = Bench::new(0);
        bench.seat(generator(2));
        ask(&mut bench, 0, WALL);
        (0..served).for_each(|_| _ = bench.serve(0));
        bench.suffer(0, mishap);
        bench.run();
        assert!(matches!(bench.recipe(0).unwrap().status(), Ok(Some(_))), "{mishap:?} after {served}");
        bench.stop(0);
        bench.run();
        bench.assert_gone(0, "stopped");
    }
}

#[test]
fn running_out_of_machine_ids_or_of_time_is_an_error() {
    let mut bench = Bench::new(0);
    let (first, second) = (bench.seat(generator(1)), bench.seat(generator(1)));
    reserve(&mut bench, first, WALL);
    ask(&mut bench, second, WALL);
    bench.run();
    assert!(bench.recipe(second).is_none() && bench.seats[second].events.is_empty());
    ask(&mut bench, first, i64::MAX);
    assert_eq!(bench.recipe(first).unwrap().status(), Err(Error::TimeExhausted("/ids/clock-0".into())));
}
