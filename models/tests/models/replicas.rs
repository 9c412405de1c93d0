//! `agreement` and `durability`.

use zksim_history::{Applied, NodeId, Role, ServerEvent, ServerId, WorldEvent};
use zksim_models::{Probe, Property};
use zksim_wire::{CreateMode, Zxid};

use crate::stage::*;

const FOLLOWING: ServerEvent = ServerEvent::Became(Role::Following { leader: ServerId(1), epoch: 1 });

/// A leader, and the two transactions that it has applied. A client has seen the second.
fn leader_and_log() -> (Stage, [Applied; 2]) {
    let mut stage = Stage::new(1);
    let first = stage.latest_applied().clone();
    stage.ask(1, create("/node", CreateMode::Persistent));
    let second = stage.latest_applied().clone();
    (stage, [first, second])
}

fn second_server(stage: &Stage, events: impl IntoIterator<Item = ServerEvent>) -> Stage {
    stage.fork(|stage| events.into_iter().for_each(|event| stage.emit(server(2), event)))
}

#[test]
fn a_follower_must_apply_the_same_sequence_to_the_same_effect() {
    let (stage, [first, second]) = leader_and_log();
    let applying =
        |log: &[&Applied]| second_server(&stage, log.iter().map(|it| ServerEvent::Applied((*it).clone())));
    applying(&[&first, &second]).holds(&[]);
    applying(&[&second]).breaks(Property::Agreement, "where others applied 0x100000001");
    applying(&[&first, &second, &second])
        .breaks(Property::Agreement, "applied 0x100000002 after 0x100000002");
    applying(&[&Applied { digest: 7, ..first.clone() }]).breaks(Property::Agreement, "another state");
    applying(&[&first, &Applied { changes: Vec::new(), ..second }]).breaks(Property::Agreement, "differs");
}

#[test]
fn a_restored_state_must_be_one_that_was_committed() {
    let (stage, [Applied { zxid, digest, .. }, _]) = leader_and_log();
    let serving = |zxid, digest| second_server(&stage, [ServerEvent::Restored { zxid, digest }, FOLLOWING]);
    serving(zxid, digest).holds(&[Probe::StateRestored]);
    serving(zxid, digest + 1).breaks(Property::Agreement, "no replica had");
    serving(Zxid::new(1, 9), digest).breaks(Property::Agreement, "never committed");
}

#[test]
fn a_serving_follower_must_catch_up() {
    let mut stage = second_server(&leader_and_log().0, [FOLLOWING]);
    assert!(!stage.judge().is_settled());
    stage.outwait(|bounds| bounds.recovery);
    stage.emit(NodeId::World, WorldEvent::AtRest);
    stage.breaks(Property::Agreement, "server-2 serves, and never applied");
}

#[test]
fn an_epoch_belongs_to_one_leader() {
    let mut stage = Stage::new(0);
    second_server(&stage, [ServerEvent::Became(Role::Leading { epoch: 1 })])
        .breaks(Property::Agreement, "both led");
    stage.emit(LEADER, ServerEvent::Proposed { zxid: Zxid::new(1, u32::MAX) });
    stage.holds(&[]);
    stage.emit(LEADER, ServerEvent::Proposed { zxid: Zxid::new(2, 0) });
    stage.breaks(Property::Agreement, "without leading epoch 2");
}

#[test]
fn a_new_leader_must_have_all_that_clients_have_seen() {
    let (stage, log) = leader_and_log();
    let leading_from = |count| {
        let applied = log.iter().take(count).cloned().map(ServerEvent::Applied);
        second_server(&stage, applied.chain([ServerEvent::Became(Role::Leading { epoch: 2 })]))
    };
    leading_from(2).holds(&[Probe::AcknowledgedWritesInherited]);
    leading_from(1).breaks(Property::Durability, "clients have seen 0x100000002");
}

#[test]
fn a_commit_needs_a_majority_of_synced_copies() {
    let (mut stage, _) = leader_and_log();
    stage.config.servers = 3;
    stage.breaks(Property::Durability, "1 of 3 servers");
}

#[test]
fn a_current_epoch_vouches_for_all_that_committed_before_it() {
    let (stage, [first, second]) = leader_and_log();
    let adopting = |zxid| {
        second_server(
            &stage,
            [ServerEvent::Logged { zxid }, ServerEvent::EpochStored { epoch: 2, current: true }],
        )
    };
    adopting(second.zxid).holds(&[]);
    adopting(first.zxid).breaks(Property::Durability, "though 0x100000002 had committed");
}

#[test]
fn one_server_hands_out_the_history_of_an_epoch() {
    let winning = |epoch| {
        let catching_up = ServerEvent::CatchingUp { follower: ServerId(3), by: zksim_history::CatchUp::Diff };
        [ServerEvent::EpochStored { epoch, current: false }, catching_up]
    };
    let mut stage = Stage::new(0);
    winning(2).into_iter().for_each(|event| stage.emit(LEADER, event));
    second_server(&stage, winning(3)).holds(&[]);
    second_server(&stage, winning(2)).breaks(Property::Agreement, "both won a majority for epoch 2");
}
