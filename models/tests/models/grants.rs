//! `mutual-exclusion`, `fencing`, `fifo` and `progress`.

use std::time::Duration;

use zksim_history::{Access, Ending, NodeId, Role, ServerEvent, WorldEvent};
use zksim_models::{Probe, Property, Status, Verdict};
use zksim_wire::Zxid;

use crate::stage::*;

/// Client 1 holds the lock, and client 2 waits with the token returned.
fn held_and_wanted() -> (Stage, Zxid) {
    let mut stage = Stage::new(2);
    let (first, second) = (stage.enqueue(1), stage.enqueue(2));
    stage.grant(1, first);
    (stage, second)
}

/// Locks that report nothing but requests and grants, with rising tokens.
fn all_holding(accesses: &[Access]) -> Stage {
    let mut stage = Stage::new(0);
    for (id, access) in (1..).zip(accesses) {
        stage.request(id, *access);
        stage.grant(id, Zxid::new(id, 1));
    }
    stage
}

#[test]
fn a_hand_over_keeps_every_promise() {
    let (mut stage, token) = held_and_wanted();
    stage.end(1, Ending::Released);
    stage.grant(2, token);
    stage.holds(&[Probe::ContendedGrant, Probe::TokenSucceeded, Probe::ServedInTurn]);
}

#[test]
fn two_valid_guards_break_exclusion() {
    let (mut stage, token) = held_and_wanted();
    stage.grant(2, token);
    stage.extend(2);
    stage.breaks(Property::MutualExclusion, "client-2 holds /lock at the same time as client-1");
    let judgement = stage.judgement();
    assert_eq!(judgement.violations[0].nodes, [client(1), client(2)]);
    assert_eq!(judgement.verdicts[&Property::MutualExclusion].broken, 1);
}

#[test]
fn a_lapsed_guard_blocks_nobody_and_must_not_revive() {
    let (mut stage, token) = held_and_wanted();
    stage.wait(Duration::from_secs(1));
    stage.grant(2, token);
    stage.holds(&[Probe::GrantOverLapsedGuard]);
    stage.extend(1);
    stage.breaks(Property::MutualExclusion, "client-1 holds");
}

#[test]
fn a_guard_dies_with_its_process() {
    let (mut stage, token) = held_and_wanted();
    stage.emit(client(1), WorldEvent::Stopped);
    stage.grant(2, token);
    stage.holds(&[Probe::GrantAfterLoss]);
}

#[test]
fn only_force_or_an_outsiders_delete_excuses_a_guard() {
    let (mut stage, token) = held_and_wanted();
    stage.open(3);
    let overlap = |stage: Stage| stage.fork(|stage| stage.grant(2, token));
    for robbed in
        [stage.fork(|it| it.expire(1, true)), stage.fork(|it| it.ask(3, delete("/lock/1")))].map(overlap)
    {
        robbed.holds(&[Probe::GuardExcused]);
        assert_eq!(robbed.judgement().excused_guards, 1);
    }
    overlap(stage.fork(|it| it.expire(1, false))).breaks(Property::MutualExclusion, "");
    for contender in [1, 2] {
        overlap(stage.fork(|it| it.ask(contender, delete("/lock/1")))).breaks(Property::MutualExclusion, "");
    }
}

#[test]
fn a_release_that_deletes_the_next_holders_node_is_not_excused() {
    let mut stage = Stage::new(3);
    let tokens = [1, 2, 3].map(|id| stage.enqueue(id));
    stage.grant(1, tokens[0]);
    stage.end(1, Ending::Released);
    stage.grant(2, tokens[1]);
    stage.ask(1, delete("/lock/2"));
    stage.grant(3, tokens[2]);
    stage.breaks(Property::MutualExclusion, "client-3 holds /lock at the same time as client-2");
}

#[test]
fn a_guard_outside_any_attempt_does_not_go_unjudged() {
    Stage::new(0).fork(|stage| stage.grant(1, Zxid(1))).breaks(Property::MutualExclusion, "never asked for");
    let (mut stage, _) = held_and_wanted();
    stage.end(1, Ending::Lost);
    stage.extend(1);
    stage.breaks(Property::MutualExclusion, "already ended");
}

#[test]
fn an_excused_guard_still_fences() {
    let (mut stage, _) = held_and_wanted();
    stage.expire(1, true);
    stage.grant(2, Zxid(1));
    stage.breaks(Property::Fencing, "with token 0x1");
}

#[test]
fn a_robbed_waiter_may_hear_of_its_turn_late() {
    let mut stage = Stage::new(2);
    let (first, second) = (stage.enqueue(1), stage.enqueue(2));
    stage.expire(1, true);
    stage.grant(2, second);
    stage.grant(1, first);
    stage.holds(&[Probe::GuardExcused]);
}

#[test]
fn readers_share_and_permits_are_counted() {
    all_holding(&[Access::Shared; 3]).holds(&[]);
    all_holding(&[Access::Shared, Access::Exclusive]).breaks(Property::MutualExclusion, "");
    all_holding(&[Access::Exclusive, Access::Shared]).breaks(Property::MutualExclusion, "");
    all_holding(&[Access::Permit(2); 2]).holds(&[]);
    all_holding(&[Access::Permit(2); 3]).breaks(Property::MutualExclusion, "and client-2");
}

#[test]
fn the_strictest_holder_sets_the_limit_whoever_came_first() {
    use Access::{Exclusive, Permit, Shared};
    all_holding(&[Exclusive, Permit(2)]).breaks(Property::MutualExclusion, "");
    all_holding(&[Shared, Permit(2)]).breaks(Property::MutualExclusion, "");
    all_holding(&[Permit(2), Permit(3)]).holds(&[]);
    all_holding(&[Permit(2), Permit(3), Permit(3)]).breaks(Property::MutualExclusion, "");
}

#[test]
fn a_token_that_does_not_grow_breaks_fencing() {
    let mut stage = all_holding(&[Access::Exclusive]);
    stage.end(1, Ending::Released);
    stage.request(2, Access::Exclusive);
    stage.fork(|stage| stage.grant(2, Zxid::new(2, 1))).holds(&[Probe::TokenAcrossEpochs]);
    stage.fork(|stage| stage.grant(2, Zxid::new(1, 1))).breaks(Property::Fencing, "after client-1");
}

#[test]
fn overtaking_breaks_fifo_unless_the_overtaken_leaves_or_nothing_was_promised() {
    let mut stage = Stage::new(2);
    stage.enqueue(1);
    let second = stage.enqueue(2);
    stage.grant(2, second);
    stage.end(2, Ending::Released);
    stage.fork(|stage| stage.end(1, Ending::Withdrawn)).holds(&[Probe::LeftTheQueue]);

    stage.grant(1, Zxid::new(9, 9));
    stage.breaks(Property::Fifo, "overtook client-1");
    stage.config.promises.insert(LOCK.into(), [Property::MutualExclusion].into());
    stage.holds(&[]);
    let measured = Verdict { status: Status::NotPromised, broken: 0, unpromised: 1 };
    assert_eq!(stage.judgement().verdicts[&Property::Fifo], measured);
}

#[test]
fn the_bound_on_a_wait_counts_from_healing() {
    let mut stage = Stage::new(1);
    let token = stage.enqueue(1);
    stage.fault();
    stage.outwait(|bounds| bounds.progress * 2);
    stage.holds(&[]);
    stage.emit(NodeId::World, WorldEvent::Healed);
    stage.fork(|stage| stage.grant(1, token)).holds(&[Probe::ServedAfterHealing]);
    stage.outwait(|bounds| bounds.progress);
    stage.breaks(Property::Progress, "/lock has 1 waiter(s)");
    stage.fork(|stage| stage.grant(1, token)).breaks(Property::Progress, "/lock has 1 waiter(s)");
}

#[test]
fn an_acquire_may_fail_only_in_a_fault() {
    let mut stage = Stage::new(1);
    stage.request(1, Access::Exclusive);
    let fail = |stage: &mut Stage| stage.end(1, Ending::Failed);
    stage.fork(fail).breaks(Property::Progress, "healthy cluster");
    stage.fork(Stage::fault).fork(fail).holds(&[]);
}

#[test]
fn a_server_must_come_to_serve() {
    let mut stage = Stage::new(0);
    stage.emit(server(2), WorldEvent::Started);
    let halt = |stage: &mut Stage| stage.emit(server(2), ServerEvent::Halted { reason: "torn log".into() });
    stage.fork(halt).breaks(Property::Progress, "torn log");
    stage.fork(Stage::fault).fork(halt).holds(&[]);
    let outwait = |stage: &mut Stage| stage.outwait(|bounds| bounds.recovery);
    stage.fork(outwait).breaks(Property::Progress, "server-2 has served nobody");
    stage.emit(server(2), ServerEvent::Became(Role::Leading { epoch: 2 }));
    stage.fork(outwait).holds(&[]);
}

#[test]
fn a_property_is_read_by_its_name() {
    assert!(Property::ALL.iter().all(|property| property.to_string().parse() == Ok(*property)));
    let error = "fairness".parse::<Property>().unwrap_err().to_string();
    assert!(error.contains("`fairness`") && error.contains("fencing, fifo"), "{error}");
}
