//! An established epoch: commits, pings, limits and stepping down.

use bytes::Bytes;
use zksim_history::{Role, ServerId};
use zksim_wire::Zxid;
use zksim_zab::{BATCH_BYTES, DiskOp, Effect, Message};

use crate::cluster::{Cluster, SYNC_LIMIT, TICK};

fn count(cluster: &Cluster, id: u8, test: impl Fn(&Effect) -> bool) -> usize {
    cluster.nodes[&id].seen.iter().filter(|effect| test(effect)).count()
}

#[test]
fn every_server_delivers_every_proposal_in_order() {
    for size in [1, 3, 5] {
        let mut cluster = Cluster::established(size, |_| {});
        cluster.propose(size, 3);
        cluster.settle();
        assert_eq!(cluster.committed_zxids(), [1, 2, 3].map(|counter| Zxid::new(1, counter)));
    }
}

#[test]
fn the_leader_counts_only_after_its_own_sync() {
    for size in [1, 3] {
        let mut cluster = Cluster::established(size, |_| {});
        cluster.crash(1);
        cluster.restart(size);
        let leader = cluster.settle();
        cluster.node(leader).disk_stalled = true;
        cluster.propose(leader, 1);
        cluster.run(TICK);
        assert_eq!(cluster.committed, []);
        cluster.node(leader).disk_stalled = false;
        cluster.settle();
        assert_eq!(cluster.committed.len(), 1);
    }
}

#[test]
fn a_majority_of_followers_commits_without_the_leaders_disk() {
    let mut cluster = Cluster::established(3, |_| {});
    cluster.node(3).disk_stalled = true;
    cluster.propose(3, 1);
    cluster.run(5);
    assert_eq!(cluster.nodes[&3].applied.len(), 1);
}

#[test]
fn proposals_made_during_a_sync_share_the_next_one() {
    let mut cluster = Cluster::established(3, |_| {});
    (0..50).for_each(|_| cluster.propose(3, 1));
    cluster.settle();
    for id in 1..=3 {
        assert_eq!(count(&cluster, id, |effect| *effect == Effect::Disk(DiskOp::Sync)), 2);
    }
}

#[test]
fn a_large_batch_is_cut_into_bounded_messages() {
    let mut cluster = Cluster::established(3, |_| {});
    let payloads = (0..4).map(|byte| Bytes::from(vec![byte; BATCH_BYTES / 2]));
    cluster.input(3, |zab, effects| payloads.for_each(|payload| _ = zab.propose(payload, effects)));
    let is_pair = |effect: &Effect| matches!(effect, Effect::Send(ServerId(1), Message::Entries(batch)) if batch.len() == 2);
    assert_eq!(count(&cluster, 3, is_pair), 2);
}

#[test]
fn the_leader_pings_twice_a_tick_and_hears_the_answers() {
    let mut cluster = Cluster::established(3, |_| {});
    cluster.node(3).seen.clear();
    cluster.run(10 * TICK);
    let answer = Effect::PingAnswered(ServerId(1), Bytes::from_static(b"sessions"));
    assert_eq!(count(&cluster, 3, |effect| *effect == answer), 20);
    assert_eq!(count(&cluster, 1, |effect| matches!(effect, Effect::Disconnect(_))), 0);
}

#[test]
fn the_owners_messages_arrive_after_earlier_commits() {
    let mut cluster = Cluster::established(3, |_| {});
    let data = Bytes::from_static(b"sync");
    cluster.input(1, |zab, effects| zab.send_to_leader(data.clone(), effects));
    cluster.cuts.insert((3, 1));
    cluster.propose(3, 1);
    cluster.run(5);
    assert!(cluster.nodes[&3].seen.contains(&Effect::FromFollower(ServerId(1), data.clone())));
    cluster.input(3, |zab, effects| zab.send_to_follower(ServerId(1), data.clone(), effects));
    cluster.cuts.clear();
    cluster.run(5);
    let seen = cluster.nodes[&1].seen.iter();
    let order: Vec<_> =
        seen.filter(|effect| matches!(effect, Effect::Deliver(_) | Effect::FromLeader(_))).collect();
    assert_eq!(order, [&Effect::Deliver(cluster.committed[0].clone()), &Effect::FromLeader(data)]);
}

#[test]
fn a_cut_off_server_keeps_its_role_until_the_sync_limit() {
    for (id, latest) in [(1, SYNC_LIMIT), (3, SYNC_LIMIT + TICK)] {
        let mut cluster = Cluster::established(3, |_| {});
        cluster.run(TICK);
        cluster.isolate(id);
        let earliest = SYNC_LIMIT - TICK / 2 - 1;
        cluster.run(earliest);
        assert_ne!(cluster.nodes[&id].role, Role::Looking);
        cluster.run(latest - earliest);
        assert_eq!(cluster.nodes[&id].role, Role::Looking);
    }
}

#[test]
fn a_leader_whose_pings_are_lost_steps_down() {
    let mut cluster = Cluster::established(3, |_| {});
    cluster.cuts.extend([(3, 1), (3, 2)]);
    cluster.run(SYNC_LIMIT + TICK + 2);
    assert_eq!(cluster.nodes[&3].role, Role::Looking);
}

#[test]
fn a_follower_that_pongs_but_never_syncs_is_dropped() {
    let mut cluster = Cluster::established(3, |_| {});
    cluster.node(1).disk_stalled = true;
    cluster.propose(3, 1);
    cluster.run(SYNC_LIMIT - 1);
    assert_ne!(cluster.nodes[&1].role, Role::Looking);
    cluster.run(3);
    assert_eq!(cluster.nodes[&1].role, Role::Looking);
    assert_eq!(cluster.nodes[&3].zab.as_ref().unwrap().followers().collect::<Vec<_>>(), [ServerId(2)]);
}

#[test]
fn a_server_whose_backlog_passes_the_limit_is_dropped() {
    for slow in [1, 3] {
        let mut cluster = Cluster::established(3, |config| config.backlog_bytes = 500);
        cluster.node(slow).disk_stalled = true;
        for _ in 0..5 {
            assert_ne!(cluster.nodes[&2].role, Role::Looking);
            cluster.propose(3, 4);
            cluster.run(3);
        }
        assert_eq!(cluster.nodes[&slow].role, Role::Looking);
    }
}

#[test]
fn a_used_up_counter_starts_a_new_epoch() {
    for size in [1, 3] {
        let mut cluster = Cluster::established(size, |config| config.first_counter = u32::MAX - 1);
        cluster.propose(size, 5);
        let leader = cluster.settle();
        cluster.propose(leader, 1);
        cluster.settle();
        let expected = [Zxid::new(1, u32::MAX - 1), Zxid::new(1, u32::MAX), Zxid::new(2, 1)];
        assert_eq!(cluster.committed_zxids(), expected);
        assert_eq!(cluster.nodes[&leader].role, Role::Leading { epoch: 2 });
    }
}
