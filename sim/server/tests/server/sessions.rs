//! How sessions open, move and end, and what the leader reaps.

use zksim_history::Role;
use zksim_server::ServiceTimer;
use zksim_wire::CreateMode::{Container, Ephemeral, Persistent};
use zksim_wire::{ConnectRequest, Password, Request, SessionId, Zxid};

use crate::script::{LEADER, Script, create, get, new_session, resume, set};

#[test]
fn a_timeout_is_clamped_and_not_rounded() {
    let mut script = Script::new();
    for (asked, granted) in [(-5, 4000), (1, 4000), (12_345, 12_345), (60_000, 40_000)] {
        let link = script.connect(2, &new_session(asked));
        script.settle();
        assert_eq!(script.greeting(link).timeout_millis, granted);
    }
}

#[test]
fn session_ids_differ_across_servers_and_leaders_whatever_the_wall_clock_does() {
    let mut script = Script::new();
    let mut ids = Vec::new();
    for wall_millis in [5000, 5000, 0] {
        script.turn.wall_millis = wall_millis;
        ids.extend([1, 2, 3].map(|server| script.open(server).1.session));
        script.elect();
    }
    assert!(ids.is_sorted_by(|earlier, later| earlier < later), "{ids:?}");
}

#[test]
fn a_server_that_is_behind_the_client_or_not_serving_hangs_up_without_a_word() {
    let mut script = Script::new();
    let (served, _) = script.open(2);
    let ahead = script.connect(2, &ConnectRequest { last_zxid_seen: Zxid::new(1, 2), ..new_session(4000) });
    assert_eq!(script.heard(ahead), "closed");

    script.on(2, |service, turn| service.take_role(Role::Looking, turn));
    let late = script.connect(2, &new_session(4000));
    assert_eq!([script.heard(served), script.heard(late)], ["closed", "closed"]);
}

#[test]
fn a_wrong_password_or_an_unknown_session_reads_as_expired() {
    let mut script = Script::new();
    let (older, session) = script.open(2);
    let wrong = script.connect(2, &ConnectRequest { password: Password([9; 16]), ..resume(&session) });
    let unknown = script.connect(2, &ConnectRequest { session: SessionId(77), ..resume(&session) });
    script.settle();
    assert_eq!(script.heard(older), "closed");
    assert_eq!([script.heard(wrong), script.heard(unknown)], ["expired, closed", "expired, closed"]);
}

#[test]
fn a_wrong_password_does_not_ride_on_the_answer_to_a_right_one() {
    let mut script = Script::new();
    let (_, session) = script.open(LEADER);
    script.connect(2, &resume(&session));
    let wrong = script.connect(2, &ConnectRequest { password: Password([9; 16]), ..resume(&session) });
    script.settle();
    assert_eq!(script.heard(wrong), "expired, closed");
}

#[test]
fn a_silent_session_ends_at_the_first_tick_after_its_timeout_and_its_nodes_go_on_commit() {
    let mut script = Script::new();
    let (link, session) = script.open(LEADER);
    script.wait(500);
    script.write(link, create("/lock", Ephemeral));
    assert_eq!(script.wait(5499), 0);
    assert_eq!(script.wait(1), 1);
    assert_eq!(script.version("/lock"), Some(0));

    let late = script.connect(3, &resume(&session));
    script.settle();
    assert_eq!(script.version("/lock"), None);
    assert_eq!([script.heard(link), script.heard(late)], ["closed", "expired, closed"]);
}

#[test]
fn resuming_with_a_shorter_timeout_brings_no_deadline_forward() {
    let mut script = Script::new();
    let first = script.connect(LEADER, &new_session(20_000));
    script.settle();
    let session = script.greeting(first);
    let second = script.connect(2, &ConnectRequest { timeout_millis: 4000, ..resume(&session) });
    script.settle();
    assert_eq!(script.greeting(second).timeout_millis, 4000);
    assert_eq!(script.wait(21_999), 0);
    assert_eq!(script.wait(1), 1);
}

#[test]
fn the_wall_clock_ends_no_session() {
    let mut script = Script::new();
    script.open(LEADER);
    script.turn.wall_millis += 3_600_000;
    assert_eq!(script.wait(1), 0);
}

#[test]
fn contact_at_a_follower_counts_only_once_it_is_reported() {
    let mut script = Script::new();
    let ((reported, _), (unreported, _)) = (script.open(2), script.open(3));
    script.wait(5000);
    script.send(reported, 1, get("/", false));
    script.write(unreported, set("/"));
    script.ping(2);
    assert_eq!(script.wait(1000), 1);
    script.settle();
    assert_eq!([script.heard(reported), script.heard(unreported)], ["#1 version 0", "closed"]);

    // One report is good for one renewal.
    script.ping(2);
    assert_eq!(script.wait(3999), 0);
    assert_eq!(script.wait(1), 1);
}

#[test]
fn a_new_leader_gives_every_session_a_full_timeout() {
    let mut script = Script::new();
    script.open(2);
    script.wait(5000);
    script.elect();
    assert_eq!(script.wait(4999), 0);
    assert_eq!(script.wait(1), 1);
}

#[test]
fn a_create_that_follows_the_proposed_end_of_its_session_leaves_no_node() {
    let mut script = Script::new();
    let (link, granted) = script.open(2);
    assert!(script.on(LEADER, |service, turn| service.force_expiry(granted.session, turn)));
    assert!(!script.on(LEADER, |service, turn| service.force_expiry(granted.session, turn)));
    script.send(link, 1, create("/lock", Ephemeral));
    script.settle();
    assert_eq!((script.version("/lock"), script.heard(link).as_str()), (None, "closed"));
}

#[test]
fn closing_a_session_fires_its_own_watches_then_replies_then_hangs_up() {
    let mut script = Script::new();
    let (link, _) = script.open(2);
    script.write(link, create("/lock", Ephemeral));
    for (xid, request) in (1..).zip([get("/lock", true), Request::CloseSession, get("/", false)]) {
        script.send(link, xid, request);
    }
    script.settle();
    assert_eq!(script.heard(link), "#1 version 0, Deleted /lock, #2 ok, closed");
    assert_eq!(script.wait(10_000), 0);
}

#[test]
fn a_write_delayed_at_a_server_that_the_session_has_left_is_refused() {
    let mut script = Script::new();
    let (stale, session) = script.open(2);
    script.write(stale, create("/a", Persistent));
    script.send(stale, 1, set("/a"));

    let current = script.connect(LEADER, &resume(&session));
    script.send(current, 1, set("/a"));
    script.settle();
    assert_eq!([script.heard(stale), script.heard(current)], ["closed", "greeted, #1 ok"]);
    assert_eq!(script.version("/a"), Some(1));
}

#[test]
fn the_leader_answers_no_read_for_a_session_that_has_left_it() {
    let mut script = Script::new();
    let (stale, session) = script.open(LEADER);
    script.connect(2, &resume(&session));
    script.settle();
    script.send(stale, 1, get("/", false));
    assert_eq!(script.heard(stale), "closed");
}

#[test]
fn a_lost_write_is_awaited_on_the_same_server_but_can_be_missed_on_another() {
    let mut script = Script::new();
    let (first, session) = script.open(2);
    script.send(first, 1, create("/lock", Ephemeral));
    script.forward(2);

    let elsewhere = script.connect(LEADER, &resume(&session));
    script.send(elsewhere, 1, get("/lock", false));
    assert_eq!(script.heard(elsewhere), "greeted, #1 NoNode");

    let back = script.connect(2, &resume(&session));
    script.forward(2);
    assert_eq!(script.heard(back), "");
    script.commit();
    assert_eq!(script.heard(back), "greeted");
}

#[test]
fn an_emptied_container_is_proposed_once_and_spared_if_it_is_used_again() {
    let mut script = Script::new();
    let (link, _) = script.open(LEADER);
    let reap = |script: &mut Script| {
        script.on(LEADER, |service, turn| service.handle_timer(ServiceTimer::Reap, turn))
    };
    script.write(link, create("/locks", Container));
    script.write(link, create("/locks/a", Persistent));
    script.write(link, Request::Delete { path: "/locks/a".into(), version: -1 });

    script.send(link, 1, create("/locks/b", Ephemeral));
    reap(&mut script);
    reap(&mut script);
    assert_eq!(script.wait(0), 2);
    script.settle();
    assert_eq!(script.version("/locks"), Some(0));

    script.write(link, Request::CloseSession);
    assert_eq!(script.wait(59_999), 0);
    script.wait(1);
    script.settle();
    assert_eq!(script.version("/locks"), None);
}
