//! Every kind of lock.

use zksim_client::machine::Timer;
use zksim_client::{Config, Reporting};
use zksim_history::{AttemptId, Ending, RecipeEvent};
use zksim_recipes::machine::{Attempt, LockPlan, Patience, Status};
use zksim_wire::{Acl, Create, CreateMode, Permissions, Request, Zxid};

use crate::bench::*;

type Kind = fn(&str, &Config) -> LockPlan;

const MUTEX: Kind = LockPlan::mutex;
const READER: Kind = LockPlan::reader;
const WRITER: Kind = LockPlan::writer;
const EXCLUSIVE: [Kind; 5] =
    [MUTEX, LockPlan::naive, WRITER, LockPlan::latch, |path, config| LockPlan::semaphore(path, 1, config)];

fn attempt(kind: Kind, patience: Patience) -> Attempt {
    Attempt::new(AttemptId(5), kind("/app/lock", &Config::new("")), patience)
}

fn patient(kind: Kind) -> Attempt {
    attempt(kind, Patience::UNLIMITED)
}

fn queue(first_sequence: i32, kinds: &[Kind]) -> Bench<Attempt> {
    let mut bench = Bench::new(first_sequence);
    kinds.iter().for_each(|kind| _ = bench.join(patient(*kind)));
    bench
}

impl Bench<Attempt> {
    fn token(&self, client: usize) -> Option<Zxid> {
        if let Status::Holding { token, .. } = self.recipe(client)?.status() { Some(token) } else { None }
    }

    fn holders(&self) -> Vec<usize> {
        (0..self.seats.len()).filter(|client| self.token(*client).is_some()).collect()
    }

    /// Gives the holders afterwards.
    fn release(&mut self, client: usize) -> Vec<usize> {
        self.stop(client);
        self.run();
        self.holders()
    }

    fn ending(&self, client: usize) -> Option<Ending> {
        if let RecipeEvent::Ended { ending, .. } = self.seats[client].events.last()? {
            Some(*ending)
        } else {
            None
        }
    }

    fn wake_ups(&self) -> usize {
        self.seats.iter().map(|seat| seat.wake_ups).sum()
    }
}

#[test]
fn the_mutex_serves_in_order_with_one_wake_up_each_even_across_the_wrap() {
    for first_sequence in [0, i32::MAX - 2, -1_000_000_002, -3] {
        let mut bench = queue(first_sequence, &[MUTEX; 6]);
        for client in 0..5 {
            let token = bench.token(client);
            // A long hold watches its own node, which must not add a wake-up.
            bench.reach_deadline(client);
            bench.run();
            assert_eq!(
                (bench.release(client), bench.wake_ups()),
                (vec![client + 1], client + 1),
                "{first_sequence}"
            );
            assert!(bench.token(client + 1) > token);
        }
    }
}

#[test]
fn nodes_have_curators_names() {
    let prefix = "_c_00000000-0000-0005-0000-0000000003e7-";
    let semaphore: Kind = |path, config| LockPlan::semaphore(path, 2, config);
    for (kind, folder, marker) in [
        (MUTEX, "", "lock-"),
        (READER, "", "__READ__"),
        (WRITER, "", "__WRIT__"),
        (LockPlan::latch, "", "latch-"),
        (semaphore, "leases/", "lease-"),
    ] {
        assert_eq!(queue(0, &[kind]).nodes(0), [format!("/app/lock/{folder}{prefix}{marker}0000000000")]);
    }
}

#[test]
fn a_brief_uncontended_hold_takes_three_requests() {
    let mut bench = queue(0, &[MUTEX]);
    bench.release(0);
    let client = bench.seat(patient(MUTEX));
    assert!(bench.serve(client) && bench.serve(client));
    assert_eq!((bench.holders(), bench.seats[client].waiting.len()), (vec![client], 0));
    bench.stop(client);
    bench.serve(client);
    bench.assert_gone(client, "released");
}

#[test]
fn the_naive_lock_wakes_the_herd() {
    let mut bench = queue(0, &[LockPlan::naive as Kind; 5]);
    assert_eq!((bench.release(0).len(), bench.wake_ups()), (1, 4));
}

/// Calls `check` on a lock that client 0 holds or has left, with client 1 at each point of its acquire.
fn at_every_point(check: impl Fn(&mut Bench<Attempt>, Mishap, &str)) {
    for (number, kind) in EXCLUSIVE.into_iter().enumerate() {
        for (mishap, is_contended) in MISHAPS.into_iter().flat_map(|mishap| [(mishap, false), (mishap, true)])
        {
            for served in 0..8 {
                let mut bench = Bench::new(0);
                bench.seat(patient(kind));
                if is_contended {
                    bench.run();
                } else {
                    bench.stop(0);
                }
                bench.seat(patient(kind));
                (0..served).for_each(|_| _ = bench.serve(1));
                check(
                    &mut bench,
                    mishap,
                    &format!("kind {number}, {mishap:?} after {served}, {is_contended}"),
                );
            }
        }
    }
}

#[test]
fn a_waiter_gets_the_lock_with_one_node_whatever_befalls_any_request() {
    at_every_point(|bench, mishap, case| {
        let held = bench.token(1).is_some();
        let session = bench.suffer(1, mishap);
        bench.run();
        assert!(bench.holders().len() <= 1, "{case}");
        if mishap == Mishap::GivingUp {
            bench.expire(session);
        }
        if held && session != bench.session(1) {
            return assert_eq!(bench.ending(1), Some(Ending::Lost), "{case}");
        }
        assert_eq!((bench.release(0), bench.nodes(1).len()), (vec![1], 1), "{case}");
    });
}

#[test]
fn stopping_at_any_point_leaves_nothing_even_if_requests_are_then_lost() {
    at_every_point(|bench, mishap, case| {
        let holders = bench.holders().into_iter().filter(|holder| *holder == 0).collect::<Vec<_>>();
        bench.stop(1);
        bench.suffer(1, mishap);
        bench.serve(1);
        bench.suffer(1, Mishap::LostRequest);
        bench.run();
        bench.assert_gone(1, case);
        assert_eq!(bench.holders(), holders, "{case}");
    });
}

#[test]
fn a_naive_release_whose_reply_is_lost_spares_the_next_holder() {
    let mut bench = queue(0, &[LockPlan::naive as Kind; 2]);
    bench.stop(0);
    bench.suffer(0, Mishap::LostReply);
    bench.serve(1);
    bench.run();
    assert_eq!((bench.holders(), bench.nodes(1).len()), (vec![1], 1));
}

#[test]
fn a_predecessor_that_goes_before_it_is_watched_leaves_no_watch() {
    let mut bench = queue(0, &[MUTEX]);
    bench.seat(patient(MUTEX));
    assert!(bench.serve(1) && bench.serve(1));
    assert_eq!(bench.release(0), [1]);
    bench.release(1);
    bench.assert_gone(1, "released");
}

#[test]
fn a_parent_that_goes_mid_acquire_is_made_again() {
    let mut bench = Bench::new(0);
    bench.seat(patient(MUTEX));
    (0..4).for_each(|_| assert!(bench.serve(0)));
    bench.delete("/app/lock");
    bench.delete("/app");
    bench.run();
    assert_eq!(bench.holders(), [0]);
}

#[test]
fn a_waiter_whose_node_is_deleted_queues_again() {
    let mut bench = queue(0, &[MUTEX; 3]);
    let node = bench.nodes(1).remove(0);
    bench.delete(&node);
    assert_eq!((bench.release(0), bench.release(2)), (vec![2], vec![1]));
}

#[test]
fn a_holder_whose_node_is_deleted_finds_out() {
    for (kind, is_watching) in EXCLUSIVE.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let mut bench = queue(0, &[kind]);
        bench.reach_deadline(0);
        if is_watching {
            bench.run();
        }
        let node = bench.nodes(0).remove(0);
        bench.delete(&node);
        bench.run();
        assert_eq!(bench.ending(0), Some(Ending::Lost));
    }
}

#[test]
fn a_guard_outlasts_its_connection_but_not_its_lease() {
    let mut bench = queue(0, &[MUTEX; 2]);
    bench.suffer(0, Mishap::LostRequest);
    assert_eq!(bench.holders(), [0]);
    bench.fire(0, Timer::Lease);
    bench.run();
    assert_eq!((bench.ending(0), bench.holders()), (Some(Ending::Lost), vec![1]));
}

#[test]
fn nothing_is_granted_on_a_listing_without_a_lease() {
    let mut bench = queue(0, &[MUTEX; 2]);
    bench.fire(1, Timer::Lease);
    bench.stop(0);
    assert!(bench.serve(0) && bench.serve(1));
    assert_eq!(bench.holders(), [0; 0]);
    bench.run();
    assert_eq!(bench.holders(), [1]);
}

#[test]
fn a_try_or_a_timeout_withdraws_and_lets_the_next_waiter_up() {
    for kind in EXCLUSIVE {
        let mut bench = queue(0, &[kind; 3]);
        bench.reach_deadline(1);
        bench.join(attempt(kind, Patience { queues: false, ..Patience::UNLIMITED }));
        for client in [1, 3] {
            assert_eq!(bench.ending(client), Some(Ending::Withdrawn));
            bench.assert_gone(client, "withdrawn");
        }
        assert_eq!(bench.release(0), [2]);
    }
}

#[test]
fn a_refusal_fails_the_attempt() {
    let mut bench = Bench::new(0);
    let acl = [Acl::new(Permissions::READ, "world", "anyone")].into();
    bench.meddle(&Request::Create(Create::new("/app".into(), None, acl, CreateMode::Persistent))).unwrap();
    bench.join(patient(MUTEX));
    assert_eq!(bench.ending(0), Some(Ending::Failed));
    bench.assert_gone(0, "refused");
}

#[test]
fn readers_share_and_wait_only_for_earlier_writers() {
    let mut bench = Bench::new(0);
    bench.join(patient(READER));
    // The writer gets in line before the second reader has looked.
    for kind in [READER, WRITER, READER, READER] {
        let client = bench.seat(patient(kind));
        bench.serve(client);
    }
    bench.run();
    assert_eq!(bench.holders(), [0, 1]);
    assert_eq!((bench.release(1), bench.release(0), bench.release(2)), (vec![0], vec![2], vec![3, 4]));
}

#[test]
fn a_downgrade_admits_the_readers_behind_it_but_no_writer() {
    for mishap in [None, Some(Mishap::LostRequest), Some(Mishap::LostReply)] {
        for (kinds, holders) in [([WRITER, READER, WRITER], vec![0, 1]), ([WRITER, WRITER, READER], vec![0])]
        {
            let mut bench = queue(i32::MAX, &kinds);
            bench.update(0, Attempt::downgrade);
            mishap.map(|mishap| bench.suffer(0, mishap));
            bench.run();
            assert_eq!(bench.holders(), holders, "{mishap:?}");
            assert!(matches!(&bench.nodes(0)[..], [node] if node.ends_with("__READ__2147483647")));
            assert_eq!(bench.release(0), [1]);
            bench.assert_gone(0, "downgraded");
        }
    }
}

#[test]
fn a_semaphore_gives_any_returned_permit_to_its_longest_waiter() {
    let semaphore: Kind = |path, config| LockPlan::semaphore(path, 2, config);
    let mut bench = queue(0, &[semaphore; 4]);
    assert_eq!((bench.holders(), bench.release(1), bench.release(0)), (vec![0, 1], vec![0, 2], vec![2, 3]));
}
