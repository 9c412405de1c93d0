//! `linearizable-writes` and `watches`.

use zksim_history::{ClientEvent, Ending, Event, NodeId, Record, ServerEvent, WorldEvent};
use zksim_models::{Probe, Property};
use zksim_store::Operation;
use zksim_wire::{CreateMode, ErrorCode, Reply, Request, Response, SetWatches, Zxid};

use crate::stage::*;

const LINEARIZABLE: Property = Property::LinearizableWrites;

fn with_a_node() -> Stage {
    let mut stage = Stage::new(2);
    stage.ask(1, create("/node", CreateMode::Persistent));
    stage
}

fn is_event(record: &Record) -> bool {
    matches!(record.event, Event::Client(ClientEvent::Notified { .. }))
}

fn restore_since(since: Zxid) -> Request {
    Request::SetWatches(Box::new(SetWatches { since, data: vec!["/node".into()], ..SetWatches::default() }))
}

#[test]
fn a_wrong_answer_is_caught() {
    let mut stage = with_a_node();
    let refuse = |stage: &mut Stage| stage.latest_reply().result = Err(ErrorCode::NoNode);
    stage.fork(refuse).breaks(LINEARIZABLE, "gives Ok(Created");
    stage.ask(2, Request::GetChildren { path: "/".into(), watch: false, with_stat: false });
    stage.holds(&[]);
    stage.fork(refuse).breaks(LINEARIZABLE, "gives Ok(Children");
    let children = ["mode", "zookeeper"].into_iter().collect();
    stage.latest_reply().result = Ok(Response::Children { children, stat: None });
    stage.breaks(LINEARIZABLE, "gives Ok(Children");
}

#[test]
fn a_transaction_must_do_what_its_request_asked() {
    let mut stage = with_a_node();
    stage.ask(1, set("/node"));
    stage.latest_applied().changes.clear();
    stage.breaks(LINEARIZABLE, "the reference tree's changes are [DataSet");
}

#[test]
fn a_read_may_be_stale_but_not_go_back() {
    let mut stage = with_a_node();
    let earlier = stage.store.clone();
    stage.ask(1, set("/node"));
    stage.fork(|stage| stage.ask_laggard(2, &earlier, get("/node", false))).holds(&[Probe::StaleRead]);
    let sync = Request::Sync { path: "/".into() };
    stage.fork(|stage| stage.ask_laggard(2, &earlier, sync)).breaks(LINEARIZABLE, "is a sync");
    stage.suspend(1);
    stage.connect(1);
    stage.ask_laggard(1, &earlier, get("/node", false));
    stage.breaks(LINEARIZABLE, "after the session had seen");
}

#[test]
fn a_write_must_commit_before_its_reply() {
    let mut stage = with_a_node();
    let xid = stage.send(1, &delete("/node"));
    let reply = Reply { xid, zxid: Zxid::new(1, 9), result: Ok(Response::Empty) };
    stage.emit(client(1), ClientEvent::Replied { session: session(1), reply });
    stage.breaks(LINEARIZABLE, "has not committed");
}

#[test]
fn a_write_from_an_old_connection_must_not_follow_a_newer_one() {
    let mut stage = with_a_node();
    let xid = stage.latest_reply().xid + 1;
    let delayed = stage.send_write(1, &set("/node"));
    stage.suspend(1);
    stage.connect(1);
    let arrive = |stage: &mut Stage| assert!(stage.apply(&delayed).is_ok());
    stage.fork(arrive).holds(&[Probe::UnansweredWriteCommitted]);
    stage.fork(arrive).fork(arrive).breaks(LINEARIZABLE, "no such write");
    stage.ask(1, set("/node"));
    stage.fork(arrive).breaks(LINEARIZABLE, "a later write");
    stage.commit(Operation::Refused { session: session(1), xid, error: ErrorCode::SessionMoved });
    stage.holds(&[Probe::MovedWriteRefused]);
}

#[test]
fn a_watch_fires_once_and_before_the_change_shows() {
    let mut stage = with_a_node();
    stage.ask(2, get("/node", true));
    stage.ask(1, set("/node"));
    stage.ask(1, set("/node"));
    let event = stage.records.iter().find(|record| is_event(record)).unwrap().clone();
    let (read, repeat) =
        (|it: &mut Stage| it.ask(2, get("/node", false)), |it: &mut Stage| it.records.push(event));
    stage.fork(read).holds(&[Probe::WatchFired]);
    stage.fork(repeat).breaks(Property::Watches, "no watch of its was owed");

    stage.records.retain(|record| !is_event(record));
    assert!(!stage.judge().is_settled());
    stage.fork(read).breaks(Property::Watches, "before its watch reported DataChanged /node");
    stage.outwait(|bounds| bounds.recovery);
    stage.emit(NodeId::World, WorldEvent::AtRest);
    stage.breaks(Property::Watches, "never got DataChanged /node");
}

#[test]
fn a_restored_watch_reports_what_it_missed_before_any_read() {
    let mut stage = with_a_node();
    stage.ask(2, get("/node", true));
    let seen = stage.store.zxid();
    stage.suspend(2);
    stage.ask(1, set("/node"));
    stage.connect(2);
    let restore = |stage: &mut Stage| stage.ask(2, restore_since(seen));
    stage.fork(restore).holds(&[Probe::WatchFiredOnReconnect]);
    stage
        .fork(restore)
        .fork(|it| it.records.retain(|it| !is_event(it)))
        .breaks(Property::Watches, "before its watch");
    stage
        .fork(|it| it.ask(2, get("/node", false)))
        .fork(restore)
        .breaks(Property::Watches, "before its watch");
    stage.fork(|it| it.ask(2, restore_since(it.store.zxid()))).breaks(Property::Watches, "before its watch");
}

#[test]
fn a_finished_recipe_leaves_no_watch() {
    let mut stage = Stage::new(1);
    stage.enqueue(1);
    stage.end(1, Ending::Withdrawn);
    let holding = |path: &str| {
        stage.fork(|it| it.emit(LEADER, ServerEvent::WatchesHeld(vec![(session(1), path.into())])))
    };
    holding("/lockers").holds(&[]);
    holding("/lock/0").breaks(Property::Watches, "still holds its watch on /lock/0");
}
