//! `discovery` and `unique-ids`, and guards that downgrade.

use zksim_history::{Access, AttemptId, Ending, NodeId, RecipeEvent, WorldEvent};
use zksim_models::{Probe, Property, Status};
use zksim_wire::{CreateMode, Zxid};

use crate::stage::*;

const ATTEMPT: AttemptId = AttemptId(0);

fn see(stage: &mut Stage, nodes: &[&str]) {
    stage.emit(
        client(2),
        RecipeEvent::Saw { attempt: ATTEMPT, nodes: nodes.iter().map(|&node| node.into()).collect() },
    );
}

/// Client 1 provides a service that client 2 follows.
fn offered_and_followed() -> Stage {
    let mut stage = Stage::new(2);
    stage.emit(client(1), RecipeEvent::Offered { attempt: ATTEMPT, node: "/web/a".into() });
    stage.emit(client(1), RecipeEvent::Offered { attempt: AttemptId(1), node: "/mail/a".into() });
    stage.emit(client(2), RecipeEvent::Following { attempt: ATTEMPT, service: "/web".into() });
    stage
}

fn rest(stage: &mut Stage) {
    stage.emit(NodeId::World, WorldEvent::AtRest);
}

#[test]
fn a_consumer_that_tracks_its_own_service_keeps_discovery() {
    let mut stage = offered_and_followed();
    see(&mut stage, &["/web/a"]);
    stage.fork(rest).holds(&[Probe::ServiceFollowed]);
    stage.end(1, Ending::Withdrawn);
    see(&mut stage, &[]);
    stage.fork(rest).holds(&[Probe::ProviderDropped]);
}

#[test]
fn a_live_provider_that_stays_unseen_breaks_discovery() {
    let stage = offered_and_followed();
    stage.holds(&[]);
    stage
        .fork(|stage| stage.outwait(|bounds| bounds.settle))
        .breaks(Property::Discovery, "does not see /web/a");
}

#[test]
fn a_dead_provider_that_stays_listed_breaks_discovery() {
    let mut stage = offered_and_followed();
    see(&mut stage, &["/web/a"]);
    stage.emit(client(1), WorldEvent::Stopped);
    stage.fork(rest).breaks(Property::Discovery, "still sees /web/a");
}

#[test]
fn an_id_may_repeat_only_in_another_space() {
    let mut stage = Stage::new(0);
    stage.emit(client(1), RecipeEvent::Issued { space: "/a".into(), id: 7 });
    stage.emit(client(2), RecipeEvent::Issued { space: "/b".into(), id: 7 });
    stage.holds(&[Probe::IdIssued]);
    stage.emit(client(2), RecipeEvent::Issued { space: "/a".into(), id: 7 });
    stage.breaks(Property::UniqueIds, "issued id 7 of /a");
}

#[test]
fn a_machine_id_that_another_session_owns_breaks_unique_ids() {
    let mut stage = Stage::new(2);
    stage.ask(1, create("/machine-0", CreateMode::Ephemeral));
    stage.emit(client(1), RecipeEvent::Claimed { session: session(1), node: "/machine-0".into() });
    stage.holds(&[]);
    stage.emit(client(2), RecipeEvent::Claimed { session: session(2), node: "/machine-0".into() });
    stage.breaks(Property::UniqueIds, "does not own");
}

#[test]
fn a_run_without_the_recipes_does_not_read_as_their_proof() {
    let verdicts = Stage::new(1).judgement().verdicts;
    for property in Property::OF_GRANTS.iter().chain(&[Property::Discovery, Property::UniqueIds]) {
        assert_eq!(verdicts[property].status, Status::NotPromised, "{property}");
    }
    assert_eq!(verdicts[&Property::Progress].status, Status::Held);
}

#[test]
fn a_downgraded_guard_admits_readers_but_no_writer() {
    let mut stage = Stage::new(0);
    stage.request(1, Access::Exclusive);
    stage.grant(1, Zxid(1));
    stage.emit(client(1), RecipeEvent::Downgraded { attempt: ATTEMPT, node: "/lock/1".into() });
    let join = |access| {
        stage.fork(|stage| {
            stage.request(2, access);
            stage.grant(2, Zxid(2));
        })
    };
    join(Access::Shared).holds(&[]);
    join(Access::Exclusive).breaks(Property::MutualExclusion, "at the same time");
}
