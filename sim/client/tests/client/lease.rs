//! What does and does not prove that a session is alive. With a 12 s timeout, a lease lasts 11.4 s.

use zksim_client::machine::{Input, MAX_CLOCK_DRIFT, Timer, barrier};
use zksim_history::Time;
use zksim_wire::{ErrorCode, OpResult, Request, Response};

use crate::script::*;

fn sync() -> Request {
    Request::Sync { path: "/".into() }
}

fn need_lease(script: &mut Script) {
    script.with(0, |listener, _| listener.needs_lease = true);
}

#[test]
fn the_first_write_proves_the_handshake() {
    let mut script = Script::connected();
    script.now = at(100);
    script.ask(0, get("/a", false));
    script.ask(0, sync());
    assert_eq!(script.lease(), None);
    script.ask(0, write());
    assert_eq!(script.lease(), Some(at(11_400)));
}

#[test]
fn a_lease_on_a_slow_clock_ends_before_a_timeout_on_a_fast_one() {
    let mut script = Script::connected();
    script.ask(0, write());
    let length = script.lease().unwrap() - Time::ZERO;
    assert!(length.div_f64(1.0 - MAX_CLOCK_DRIFT) < TIMEOUT.div_f64(1.0 + MAX_CLOCK_DRIFT));
}

#[test]
fn a_follower_that_answers_only_pings_and_reads_extends_nothing() {
    let mut script = Script::connected();
    script.ask(0, write());
    for second in 1..=11 {
        script.serve_until(at(second * 1000));
        script.ask(0, get("/a", false));
        assert_eq!(script.lease(), Some(at(11_400)));
    }
}

#[test]
fn a_write_does_not_prove_itself_or_any_recent_contact() {
    let mut script = Script::connected();
    for millis in (0..4_000).step_by(500) {
        script.now = at(millis);
        script.ask(0, write());
        assert_eq!(script.lease(), Some(at(11_400)));
    }
}

#[test]
fn a_ripe_contact_needs_one_trip_to_the_leader_and_then_a_write() {
    let mut script = Script::connected();
    script.serve_until(at(8_000));
    // The follower may forward both of these before it has seen the leader's ping.
    script.send(0, write());
    script.send(0, write());
    script.grant(&write());
    script.grant(&write());
    assert_eq!(script.lease(), Some(at(11_400)));
    script.ask(0, write());
    assert_eq!(script.lease(), Some(at(4_000 + 11_400)));
}

#[test]
fn contact_with_one_server_is_not_proved_through_another() {
    let mut script = Script::connected();
    script.serve_until(at(8_000));
    script.ask(0, sync());
    script.disconnect();
    script.greet(SESSION);
    let resumed = script.now - Time::ZERO;
    assert_eq!(script.lease(), None);
    script.ask(0, write());
    assert_eq!(script.lease(), Some(at(11_400) + resumed));
}

#[test]
fn after_any_idle_time_a_lease_takes_two_requests_and_no_wait() {
    for millis in (60_000..64_000).step_by(250) {
        let mut script = Script::connected();
        script.serve_until(at(millis));
        need_lease(&mut script);
        assert_eq!(script.serve_until(at(millis)), [sync(), barrier()]);
        assert!(script.with(0, |_, context| context.ample_lease()).is_some());
    }
}

#[test]
fn a_holder_keeps_over_a_quarter_of_a_timeout_in_hand_with_three_writes_in_each() {
    let mut script = Script::connected();
    need_lease(&mut script);
    let mut writes = 0;
    for millis in (0..120_000).step_by(50) {
        writes += script.serve_until(at(millis)).iter().filter(|request| request.is_write()).count();
        assert!(script.lease().unwrap() - script.now > TIMEOUT / 4, "at {millis}");
    }
    assert!(writes <= 30, "{writes}");
}

#[test]
fn a_refused_renewal_proves_nothing_and_does_not_spin() {
    let mut script = Script::connected();
    need_lease(&mut script);
    assert_eq!(script.sent(), [barrier()]);
    script.reply(Err(ErrorCode::Unimplemented));
    assert_eq!((script.lease(), script.sent()), (None, vec![]));
}

#[test]
fn a_lapse_is_announced_and_voids_a_proof_that_is_no_newer() {
    let mut script = Script::connected();
    script.ask(0, write());
    script.send(0, write());
    script.heard(1);
    script.router.handle_timer(Timer::Lease, script.now, &mut script.output);
    script.grant(&write());
    assert_eq!((script.lease(), script.heard(1)), (None, vec![Input::LeaseChanged]));
}

#[test]
fn a_write_that_a_follower_may_have_refused_by_itself_proves_nothing() {
    let mut script = Script::connected();
    script.send(0, write());
    script.reply(Err(ErrorCode::NoAuth));
    assert_eq!(script.lease(), None);
    script.send(0, barrier());
    script.reply(Ok(Response::Multi(vec![OpResult::Failed(ErrorCode::NoAuth)])));
    assert_eq!(script.lease(), Some(at(11_400)));
}

#[test]
fn a_holder_whose_writes_are_all_refused_keeps_its_lease() {
    for error in [ErrorCode::QuotaExceeded, ErrorCode::NoAuth] {
        let mut script = Script::connected();
        need_lease(&mut script);
        for second in 1..60 {
            script.serve_until(at(second * 1000));
            script.send(1, write());
            script.reply(Err(error));
            assert!(script.lease().is_some(), "{error} at {second} s");
        }
    }
}

#[test]
fn a_lease_goes_by_the_shortest_timeout_that_any_server_granted() {
    let mut script = Script::connected();
    for timeout in [TIMEOUT / 3, TIMEOUT] {
        script.disconnect();
        script.greet_with(SESSION, timeout);
        script.ask(0, write());
        assert_eq!(script.lease(), Some(at(3_800) + script.now.since_start()));
    }
}
