//! Setting, firing, restoring and removing watches.

use zksim_client::machine::{Input, WatchConflict};
use zksim_wire::WatchEventKind::{ChildrenChanged, Created, DataChanged, Deleted};
use zksim_wire::{
    AddWatchMode, ErrorCode, MAX_REQUEST_LEN, Request, SessionId, SetWatches, WatcherType, Zxid,
};

use crate::script::*;

fn removal(path: &str) -> Request {
    Request::RemoveWatches { path: path.into(), watcher: WatcherType::Data }
}

fn watching(requests: [Request; 2]) -> Script {
    let mut script = Script::connected();
    for (id, request) in (0..).zip(requests) {
        script.ask(id, request);
        script.heard(id);
    }
    script
}

#[test]
fn a_one_shot_watch_fires_once_for_each_watcher() {
    let mut script = watching([get("/a", true), get("/a", true)]);
    let event = script.notify(DataChanged, "/a");
    script.notify(Deleted, "/a");
    assert_eq!([script.heard(0), script.heard(1)], [[event.clone()], [event]]);
}

#[test]
fn persistent_watches_hear_what_their_modes_promise() {
    let add = |path: &str, mode| Request::AddWatch { path: path.into(), mode };
    let mut script = watching([add("/", AddWatchMode::Recursive), add("/a", AddWatchMode::Persistent)]);
    let below = script.notify(Created, "/a/b");
    let children = script.notify(ChildrenChanged, "/a");
    let own = script.notify(DataChanged, "/a");
    assert_eq!([script.heard(0), script.heard(1)], [[below, own.clone()], [children, own]]);
}

#[test]
fn credentials_and_watches_go_ahead_of_every_other_request() {
    let auth = Request::Auth { scheme: "digest".into(), credentials: Some("me:secret".into()) };
    let mut script = watching([get("/data", true), auth.clone()]);
    script.send(1, Request::Exists { path: "/missing".into(), watch: true });
    script.reply(Err(ErrorCode::NoNode));
    script.send(1, get("/gone", true));
    script.reply(Err(ErrorCode::NoNode));
    script.with(0, |listener, _| listener.greeting = Some(get("/data", false)));
    script.disconnect();
    script.greet(SESSION);
    let (data, exist) = (vec!["/data".into()], vec!["/missing".into()]);
    let restore =
        Request::SetWatches(Box::new(SetWatches { since: Zxid(1), data, exist, ..SetWatches::default() }));
    assert_eq!(script.sent(), [auth, restore, get("/data", false)]);
}

#[test]
fn many_watches_are_restored_in_requests_that_fit_and_from_one_state() {
    let mut script = Script::connected();
    (0..2000).for_each(|number| script.ask(0, get(&format!("/{number:01000}"), true)));
    for _ in 0..2 {
        script.disconnect();
        script.greet(SESSION);
        let batches = script.sent();
        let count = |batch: &Request| match batch {
            Request::SetWatches(watches) if watches.since == Zxid(1) => watches.data.len(),
            other => panic!("{:?}", other.op_code()),
        };
        assert_eq!(batches.iter().map(count).sum::<usize>(), 2000);
        assert!(batches.iter().all(|batch| count(batch) * 1005 < MAX_REQUEST_LEN));
        script.zxid = Zxid(50);
        script.grant(&batches[0]);
    }
}

#[test]
fn the_server_keeps_a_watch_until_its_last_watcher_goes() {
    let mut script = watching([get("/a", true), get("/a", true)]);
    script.stop(0);
    assert_eq!(script.sent(), []);
    script.stop(1);
    assert_eq!(script.sent(), [removal("/a")]);
}

#[test]
fn a_removal_does_not_take_a_watch_that_is_being_set() {
    for (result, removals) in
        [(Ok(zksim_wire::Response::Empty), vec![]), (Err(ErrorCode::NoAuth), vec![removal("/a")])]
    {
        let mut script = watching([get("/a", true), get("/b", false)]);
        script.send(1, get("/a", true));
        script.stop(0);
        assert_eq!(script.sent(), []);
        script.reply(result);
        assert_eq!(script.sent(), removals);
    }
}

#[test]
fn a_watch_dropped_while_suspended_is_not_restored() {
    let mut script = watching([get("/a", true), get("/b", false)]);
    script.disconnect();
    script.stop(0);
    script.greet(SESSION);
    assert_eq!(script.sent(), []);
}

#[test]
fn watchers_hear_of_a_lost_session_and_their_watches_end_with_it() {
    let mut script = watching([get("/a", true), get("/b", false)]);
    script.disconnect();
    script.greet(SessionId::NONE);
    script.greet(SessionId(8));
    assert!(script.heard(0).contains(&Input::SessionLost));
    assert_eq!(script.sent(), []);
}

#[test]
fn a_watch_that_would_replace_one_of_another_mode_is_refused_and_not_sent() {
    let mut script = Script::connected();
    let lasting = Request::AddWatch { path: "/a".into(), mode: AddWatchMode::Persistent };
    let one_shot = |script: &mut Script| script.with(1, |_, context| context.send(get("/a", true)));
    script.send(0, lasting.clone());
    assert_eq!(one_shot(&mut script), Err(WatchConflict));
    script.grant(&lasting);
    assert_eq!(one_shot(&mut script), Err(WatchConflict));
    assert_eq!((script.sent(), script.heard(1)), (vec![], vec![]));
    script.stop(0);
    assert_eq!(one_shot(&mut script), Ok(()));
}
