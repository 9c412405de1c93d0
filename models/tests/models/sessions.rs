//! `ephemeral-cleanup`, `reaping`, `session-safety` and `loss-notice`.

use std::time::Duration;

use zksim_history::{Change, Ending, NodeId, Role, ServerEvent, WorldEvent};
use zksim_models::{Probe, Property};
use zksim_store::Operation;
use zksim_wire::{Acl, Create, CreateForm, CreateMode, Request};

use crate::stage::*;

fn dead_owner() -> Stage {
    let mut stage = Stage::new(1);
    stage.ask(1, create("/mine", CreateMode::Ephemeral));
    stage.emit(client(1), WorldEvent::Stopped);
    stage.wait(TIMEOUT);
    stage
}

fn reap(path: &str) -> impl FnOnce(&mut Stage) {
    let path = path.into();
    |stage| stage.commit(Operation::Reap { path })
}

/// A reaper that removes the node whatever it is.
fn reap_regardless(path: &'static str) -> impl FnOnce(&mut Stage) {
    move |stage| {
        reap(path)(stage);
        stage.latest_applied().changes = vec![Change::Deleted { path: path.into() }];
    }
}

#[test]
fn a_dead_clients_session_and_nodes_must_go() {
    let mut stage = dead_owner();
    assert!(!stage.judge().is_settled());
    stage.fork(|stage| stage.outwait(|bounds| bounds.cleanup)).breaks(Property::EphemeralCleanup, "outlived");
    stage.expire(1, false);
    stage.holds(&[Probe::ExpiryRemovedNode, Probe::SessionTimedOut]);
    assert!(stage.judge().is_settled());
    stage.latest_applied().changes.retain(|change| !matches!(change, Change::Deleted { .. }));
    stage.breaks(Property::EphemeralCleanup, "kept /mine");
}

#[test]
fn a_create_ordered_after_the_sessions_end_must_fail() {
    let mut stage = Stage::new(1);
    let late = stage.send_write(1, &create("/mine", CreateMode::Ephemeral));
    stage.expire(1, true);
    assert!(stage.apply(&late).is_err());
    stage.holds(&[Probe::WriteAfterSessionEnd]);
    stage.latest_applied().changes.push(Change::Created { path: "/mine".into(), owner: session(1) });
    stage.breaks(Property::EphemeralCleanup, "which had ended");
}

#[test]
fn a_live_session_must_not_keep_a_queue_node_that_it_gave_up() {
    let mut stage = Stage::new(1);
    stage.enqueue(1);
    let rest = |stage: &mut Stage| stage.emit(NodeId::World, WorldEvent::AtRest);
    stage.fork(rest).holds(&[]);
    stage.end(1, Ending::Withdrawn);
    assert!(!stage.judge().is_settled());
    stage.fork(rest).breaks(Property::EphemeralCleanup, "is done with /lock/1");
    stage.ask(1, delete("/lock/1"));
    stage.fork(rest).holds(&[]);
}

#[test]
fn a_container_goes_once_emptied_and_not_before() {
    let mut stage = Stage::new(1);
    let outwait = |stage: &mut Stage| stage.outwait(|bounds| bounds.reaping);
    stage.ask(1, create("/box", CreateMode::Container));
    stage.fork(outwait).holds(&[]);
    stage.fork(reap_regardless("/box")).breaks(Property::Reaping, "never had a child");
    stage.ask(1, create("/box/thing", CreateMode::Persistent));
    stage.fork(reap_regardless("/box/thing")).breaks(Property::Reaping, "neither");
    stage.ask(1, delete("/box/thing"));
    assert!(!stage.judge().is_settled());
    stage.fork(outwait).breaks(Property::Reaping, "/box was due");
    stage.fork(outwait).fork(reap("/box")).breaks(Property::Reaping, "/box was due");
    stage.fork(reap("/box")).fork(outwait).holds(&[Probe::ContainerReaped]);
}

#[test]
fn a_ttl_node_goes_once_lapsed_and_not_before() {
    let mut stage = Stage::new(1);
    let node = Create::new("/brief".into(), None, Acl::open(), CreateMode::Ttl);
    stage.ask(1, Request::Create(Create { form: CreateForm::Ttl(500), ..node }));
    stage.wait(Duration::from_millis(501));
    stage.fork(reap("/brief")).holds(&[Probe::TtlReaped]);
    stage.fork(|stage| stage.outwait(|bounds| bounds.reaping)).breaks(Property::Reaping, "/brief was due");
    stage.ask(1, set("/brief"));
    stage.fork(reap_regardless("/brief")).breaks(Property::Reaping, "written 0 ms ago");
}

#[test]
fn contact_and_a_new_leader_each_restart_the_timeout() {
    let stage = dead_owner();
    let expire_after = |event: ServerEvent, wait: Duration| {
        stage.fork(|stage| {
            stage.emit(LEADER, event);
            stage.wait(wait);
            stage.expire(1, false);
        })
    };
    let (contact, elected) =
        (ServerEvent::Contact { session: session(1) }, ServerEvent::Became(Role::Leading { epoch: 1 }));
    expire_after(contact.clone(), TIMEOUT).holds(&[Probe::SessionTimedOut]);
    expire_after(elected.clone(), TIMEOUT).holds(&[Probe::InheritedSessionTimedOut]);
    expire_after(contact, TIMEOUT / 2).breaks(Property::SessionSafety, "after 2s of silence");
    expire_after(elected, TIMEOUT / 2).breaks(Property::SessionSafety, "after 2s of silence");
    expire_after(ServerEvent::Became(Role::Looking), TIMEOUT)
        .breaks(Property::SessionSafety, "without leading");
}

#[test]
fn a_connected_session_expires_only_in_a_fault() {
    let mut stage = Stage::new(1);
    stage.wait(TIMEOUT);
    let expire = |stage: &mut Stage| stage.expire(1, false);
    stage.fork(expire).breaks(Property::SessionSafety, "free of faults");
    stage.fork(Stage::fault).fork(expire).holds(&[]);
}

#[test]
fn a_client_that_hears_nothing_must_give_its_session_up_unless_paused() {
    let mut stage = Stage::new(1);
    stage.fault();
    let outwait = |stage: &mut Stage| stage.outwait(|bounds| bounds.notice);
    stage.fork(|stage| stage.suspend(1)).fork(outwait).breaks(Property::LossNotice, "heard nothing");
    stage.emit(client(1), WorldEvent::CutOff);
    stage.fork(outwait).breaks(Property::LossNotice, "heard nothing");
    stage.fork(|stage| stage.lose(1)).fork(outwait).holds(&[Probe::LossNoticedAlone]);
    stage.emit(client(1), WorldEvent::Paused);
    outwait(&mut stage);
    stage.emit(client(1), WorldEvent::Resumed);
    stage.holds(&[]);
}

#[test]
fn a_client_must_learn_that_its_session_ended() {
    let mut stage = Stage::new(1);
    stage.expire(1, true);
    let outwait = |stage: &mut Stage| stage.outwait(|bounds| bounds.recovery + bounds.notice);
    stage.fork(outwait).breaks(Property::LossNotice, "did not report it");
    stage.fork(|stage| stage.lose(1)).fork(outwait).holds(&[Probe::EndNoticed]);
}

#[test]
fn a_holder_must_be_told_that_its_guard_lapsed() {
    let mut stage = Stage::new(1);
    let token = stage.enqueue(1);
    stage.grant(1, token);
    stage.outwait(|bounds| bounds.notice + Duration::from_secs(1));
    stage.breaks(Property::LossNotice, "guard of /lock lapsed");
}
