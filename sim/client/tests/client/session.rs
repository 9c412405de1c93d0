//! Connecting, reconnecting, losing a session and closing it.

use std::time::Duration;

use zksim_client::machine::{Effect, Input, SessionConfig, Timer};
use zksim_wire::{ErrorCode, Password, Request, SessionId, Zxid};

use crate::script::*;

#[test]
fn a_reconnection_resumes_the_session_from_the_newest_state_seen() {
    let mut script = Script::connected();
    script.zxid = Zxid(40);
    script.ask(0, get("/a", false));
    script.disconnect();
    let hello = script.greet(SESSION);
    assert_eq!((hello.session, hello.password, hello.last_zxid_seen), (SESSION, Password([9; 16]), Zxid(40)));
}

#[test]
fn unanswered_requests_fail_and_are_not_sent_again() {
    let mut script = Script::connected();
    script.send(0, write());
    script.disconnect();
    script.greet(SESSION);
    assert_eq!(
        script.heard(0),
        [Input::Suspended, Input::Reply(Err(ErrorCode::ConnectionLoss)), Input::Connected]
    );
    assert_eq!(script.sent(), []);
}

#[test]
fn pipelined_replies_reach_their_own_recipes() {
    let mut script = Script::connected();
    script.send(1, write());
    script.send(0, write());
    script.reply(Err(ErrorCode::NoNode));
    script.reply(Err(ErrorCode::NotEmpty));
    // The first write to be answered proves the lease, which every recipe hears of.
    assert_eq!(script.heard(1), [Input::LeaseChanged, Input::Reply(Err(ErrorCode::NoNode))]);
    assert_eq!(script.heard(0), [Input::LeaseChanged, Input::Reply(Err(ErrorCode::NotEmpty))]);
}

#[test]
fn servers_are_tried_in_turn_with_pauses_that_double_up_to_the_limit() {
    let (first_delay, max_delay) = (Duration::from_millis(10), Duration::from_millis(30));
    let mut script =
        Script::dialing(SessionConfig { first_delay, max_delay, ..SessionConfig::new(2, TIMEOUT) });
    let mut attempts = Vec::new();
    for _ in 0..8 {
        let [Effect::Connect { server }] = script.effects()[..] else { panic!("no attempt") };
        attempts.push((server, script.now.since_start().as_millis()));
        script.disconnect();
        script.fire_next();
    }
    assert_eq!(attempts, [(0, 0), (1, 10), (0, 20), (1, 40), (0, 60), (1, 90), (0, 120), (1, 150)]);
}

#[test]
fn an_idle_session_only_pings_three_times_a_timeout() {
    assert_eq!(Script::connected().serve_until(at(24_000)), vec![Request::Ping; 6]);
}

#[test]
fn silence_suspends_and_then_loses_the_session_however_many_attempts_are_made() {
    let mut script = Script::connected();
    let mut heard = Vec::new();
    while script.router.session().is_some() {
        script.fire_next();
        heard.extend(script.heard(0).into_iter().map(|input| (input, script.now)));
    }
    assert_eq!(heard, [(Input::Suspended, at(8_000)), (Input::SessionLost, at(16_000))]);
}

#[test]
fn an_expired_session_is_replaced_by_a_new_one() {
    let mut script = Script::connected();
    script.disconnect();
    script.greet(SessionId::NONE);
    assert_eq!(script.greet(SessionId(8)).session, SessionId::NONE);
    assert_eq!(script.heard(0), [Input::Suspended, Input::SessionLost, Input::Connected]);
    assert_eq!(script.router.session(), Some(SessionId(8)));
}

#[test]
fn a_reply_about_the_session_acts_on_the_session() {
    for (error, news) in
        [(ErrorCode::SessionExpired, Input::SessionLost), (ErrorCode::SessionMoved, Input::Suspended)]
    {
        let mut script = Script::connected();
        script.send(0, write());
        script.reply(Err(error));
        assert_eq!((script.effects(), script.heard(1)), (vec![Effect::Disconnect], vec![news]));
    }
}

#[test]
fn a_reply_to_nothing_drops_the_connection() {
    let mut script = Script::connected();
    script.reply(Err(ErrorCode::NoNode));
    assert_eq!(script.effects(), [Effect::Disconnect]);
}

#[test]
fn closing_while_suspended_reconnects_to_end_the_session() {
    let mut script = Script::connected();
    script.disconnect();
    script.router.close(script.now, &mut script.output);
    script.greet(SESSION);
    assert_eq!(script.sent(), [Request::CloseSession]);
    script.grant(&Request::CloseSession);
    assert!(script.router.is_closed());
}

#[test]
fn closing_gives_up_at_its_timeout() {
    let close_timeout = Duration::from_secs(1);
    let mut script = Script::dialing(SessionConfig { close_timeout, ..SessionConfig::new(1, TIMEOUT) });
    script.greet(SESSION);
    script.router.close(script.now, &mut script.output);
    script.fire_next();
    assert_eq!((script.router.is_closed(), script.now, script.router.next_timer()), (true, at(1_000), None));
}

#[test]
fn the_deadlines_follow_a_timeout_that_the_server_shortened() {
    let mut script = Script::dialing(SessionConfig::new(3, TIMEOUT));
    script.greet_with(SESSION, TIMEOUT / 4);
    let timers: Vec<_> = script.router.timers().collect();
    assert_eq!(timers, [(at(4_000), Timer::Expiry), (at(2_000), Timer::Silence), (at(1_000), Timer::Ping)]);
}
