//! Who wins, and how soon.

use zksim_history::{Role, ServerId};

use crate::cluster::{Cluster, SYNC_LIMIT, TICK};

#[test]
fn the_longest_log_beats_the_highest_id() {
    let mut cluster = Cluster::established(3, |_| {});
    cluster.crash(2);
    cluster.propose(3, 1);
    cluster.settle();
    cluster.crash(3);
    cluster.restart(2);
    assert_eq!(cluster.settle(), 1);
}

#[test]
fn a_later_epoch_beats_a_longer_log() {
    let mut cluster = Cluster::established(3, |_| {});
    cluster.isolate(3);
    cluster.propose(3, 5);
    assert_eq!(cluster.settle(), 2);
    cluster.crash(2);
    cluster.cuts.clear();
    assert_eq!(cluster.settle(), 1);
    assert_eq!(cluster.committed, []);
}

#[test]
fn a_latecomer_joins_without_deposing_the_leader() {
    let mut cluster = Cluster::new(5, 0, |_| {});
    cluster.crash(5);
    assert_eq!(cluster.settle(), 4);
    cluster.restart(5);
    cluster.settle();
    assert_eq!(cluster.nodes[&5].role, Role::Following { leader: ServerId(4), epoch: 1 });
}

#[test]
fn a_minority_elects_nobody() {
    let mut cluster = Cluster::new(5, 0, |_| {});
    (1..=3).for_each(|id| cluster.crash(id));
    cluster.run(10 * SYNC_LIMIT);
    assert!(cluster.nodes.values().all(|node| node.durable.epochs.accepted == 0));
}

#[test]
fn a_leader_whose_sockets_close_is_replaced_within_a_tick() {
    let mut cluster = Cluster::established(3, |_| {});
    cluster.crash(3);
    [1, 2].into_iter().for_each(|id| cluster.reset(id, 3));
    cluster.run(TICK);
    assert_eq!(cluster.nodes[&2].role, Role::Leading { epoch: 2 });
}

#[test]
fn the_votes_for_a_candidate_that_died_are_forgotten() {
    let mut cluster = Cluster::new(3, 0, |_| {});
    cluster.run(2);
    cluster.crash(3);
    assert_eq!(cluster.settle(), 2);
}

#[test]
fn a_server_that_cannot_reach_the_best_candidate_does_not_hold_up_the_rest() {
    let mut cluster = Cluster::new(3, 0, |_| {});
    cluster.cuts.extend([(1, 3), (3, 1)]);
    cluster.run(SYNC_LIMIT);
    assert_eq!(cluster.nodes[&2].role, Role::Following { leader: ServerId(3), epoch: 1 });
}
