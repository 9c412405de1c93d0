//! The order of replies and watch events on one connection.

use zksim_wire::CreateMode::Persistent;
use zksim_wire::{Acl, Create, Permissions, Request, SetWatches, Zxid};

use crate::script::{LEADER, Link, Script, create, get, resume, set};

/// Runs a test through the leader and through a follower, with the node `/a` in place.
fn through_each_role(test: impl Fn(&mut Script, Link)) {
    for server in [LEADER, 2] {
        let mut script = Script::new();
        let (link, _) = script.open(server);
        script.write(link, create("/a", Persistent));
        test(&mut script, link);
    }
}

fn auth(scheme: &str) -> Request {
    Request::Auth { scheme: scheme.into(), credentials: Some("user:secret".into()) }
}

#[test]
fn a_read_sees_the_writes_before_it_and_none_after() {
    through_each_role(|script, link| {
        for (xid, request) in (1..).zip([set("/a"), get("/a", false), set("/a"), get("/a", false)]) {
            script.send(link, xid, request);
        }
        script.forward(2);
        assert_eq!(script.heard(link), "");
        script.commit();
        assert_eq!(script.heard(link), "#1 ok, #2 version 1");
        script.commit();
        assert_eq!(script.heard(link), "#3 ok, #4 version 2");
    });
}

#[test]
fn a_read_does_not_wait_for_another_sessions_write() {
    through_each_role(|script, link| {
        let (other, _) = script.open(LEADER);
        script.send(other, 1, set("/a"));
        script.send(link, 1, get("/a", false));
        assert_eq!(script.heard(link), "#1 version 0");
    });
}

#[test]
fn a_watch_event_comes_once_and_before_the_reply_that_shows_the_change() {
    through_each_role(|script, link| {
        for (xid, request) in (1..).zip([get("/a", true), set("/a"), set("/a")]) {
            script.send(link, xid, request);
        }
        script.settle();
        assert_eq!(script.heard(link), "#1 version 0, DataChanged /a, #2 ok, #3 ok");
    });
}

#[test]
fn a_sync_keeps_its_place_among_writes_and_reads() {
    through_each_role(|script, link| {
        let sync = || Request::Sync { path: "/missing".into() };
        for (xid, request) in (1..).zip([set("/a"), sync(), get("/a", false), sync(), set("/a")]) {
            script.send(link, xid, request);
        }
        script.settle();
        assert_eq!(script.heard(link), "#1 ok, #2 ok, #3 version 1, #4 ok, #5 ok");
    });
}

#[test]
fn a_cut_off_follower_answers_pings_and_reads_but_no_sync() {
    let mut script = Script::new();
    let (link, _) = script.open(2);
    script.send(link, -2, Request::Ping);
    script.send(link, 1, get("/", false));
    script.send(link, 2, Request::Sync { path: "/".into() });
    script.send(link, -2, Request::Ping);
    assert_eq!(script.heard(link), "#-2 ok, #1 version 0");
    script.forward(2);
    assert_eq!(script.heard(link), "#2 ok, #-2 ok");
}

#[test]
fn credentials_are_answered_at_once_and_count_only_for_later_requests() {
    through_each_role(|script, link| {
        let (owner, _) = script.open(3);
        script.send(owner, -4, auth("digest"));
        let acl = [Acl::new(Permissions::ALL, "auth", "")].into();
        script.write(owner, Request::Create(Create::new("/private".into(), None, acl, Persistent)));

        script.send(link, 1, set("/private"));
        script.send(link, 2, get("/private", false));
        script.send(link, -4, auth("digest"));
        script.send(link, 3, get("/private", false));
        script.settle();
        assert_eq!(script.heard(link), "#-4 ok, #1 NoAuth, #2 NoAuth, #3 version 0");
    });
}

#[test]
fn an_unknown_scheme_costs_the_connection_but_not_the_session() {
    let mut script = Script::new();
    let (link, session) = script.open(LEADER);
    script.send(link, -4, auth("kerberos"));
    assert_eq!(script.heard(link), "#-4 AuthFailed, closed");
    let link = script.connect(LEADER, &resume(&session));
    assert_eq!(script.heard(link), "greeted");
}

#[test]
fn refusals_keep_their_place_and_leave_the_connection_open() {
    through_each_role(|script, link| {
        script.send(link, 1, Request::Reconfig);
        script.send_malformed(link, 2);
        script.send(link, 3, get("/a", false));
        script.settle();
        assert_eq!(script.heard(link), "#1 ReconfigDisabled, #2 MarshallingError, #3 version 0");
    });
}

#[test]
fn watches_go_with_the_connection_and_catch_up_when_restored() {
    let mut script = Script::new();
    let (first, session) = script.open(LEADER);
    script.write(first, create("/a", Persistent));
    script.send(first, 1, get("/a", true));
    let second = script.connect(LEADER, &resume(&session));
    assert_eq!(script.heard(first), "#1 version 0, closed");
    assert_eq!(script.on(LEADER, |service, _| service.watches()), []);

    script.write(second, set("/a"));
    let watches = SetWatches { since: Zxid::new(1, 2), data: vec!["/a".into()], ..SetWatches::default() };
    script.send(second, -8, Request::SetWatches(Box::new(watches)));
    assert_eq!(script.heard(second), "DataChanged /a, #-8 ok");
}
