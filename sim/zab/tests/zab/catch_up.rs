//! Servers that return, and how they are brought level.

use zksim_history::{CatchUp, ServerId};
use zksim_wire::Zxid;
use zksim_zab::{Effect, Message};

use crate::cluster::{Cluster, TICK};

/// Server 3 logs two entries alone, and the others commit `later` more without it.
fn return_of_a_deposed_leader(diff_entries: usize, later: u32) -> Cluster {
    let mut cluster = Cluster::established(3, |config| config.diff_entries = diff_entries);
    cluster.propose(3, 1);
    cluster.settle();
    cluster.isolate(3);
    cluster.propose(3, 2);
    assert_eq!(cluster.settle(), 2);
    cluster.propose(2, later);
    cluster.settle();
    cluster.cuts.clear();
    cluster.settle();
    cluster.propose(2, 1);
    cluster.settle();
    assert_eq!(cluster.nodes[&3].applied, cluster.committed);
    assert!(!cluster.committed_zxids().contains(&Zxid::new(1, 2)));
    cluster
}

#[test]
fn a_follower_that_is_a_little_behind_gets_a_diff() {
    for (missed, by) in [(0, CatchUp::Diff), (4, CatchUp::Diff), (5, CatchUp::Snapshot)] {
        let mut cluster = Cluster::established(3, |config| config.diff_entries = 4);
        cluster.crash(1);
        cluster.propose(3, missed);
        cluster.settle();
        cluster.restart(1);
        cluster.settle();
        assert_eq!(cluster.catch_up(3, 1), Some(by));
        assert_eq!(cluster.nodes[&1].applied.len(), missed as usize);
    }
}

#[test]
fn entries_that_never_committed_are_truncated() {
    for later in [0, 3] {
        assert_eq!(return_of_a_deposed_leader(100, later).catch_up(2, 3), Some(CatchUp::Truncate));
    }
}

#[test]
fn entries_that_never_committed_do_not_outlive_a_snapshot() {
    assert_eq!(return_of_a_deposed_leader(1, 3).catch_up(2, 3), Some(CatchUp::Snapshot));
}

#[test]
fn a_snapshot_goes_a_few_chunks_at_a_time_while_commits_go_on() {
    let mut cluster = Cluster::established(3, |config| config.diff_bytes = 0);
    cluster.crash(1);
    cluster.propose(3, 100);
    cluster.settle();
    cluster.restart(1);
    while cluster.catch_up(3, 1) != Some(CatchUp::Snapshot) {
        cluster.run(1);
    }
    cluster.cuts.insert((1, 3));
    cluster.propose(3, 10);
    cluster.run(TICK);
    let is_chunk = |effect: &&Effect| matches!(effect, Effect::Send(ServerId(1), Message::Chunk(_)));
    assert_eq!(cluster.nodes[&3].seen.iter().filter(is_chunk).count(), 4);
    assert_eq!(cluster.committed.len(), 110);
    cluster.cuts.clear();
    cluster.settle();
    assert_eq!(cluster.nodes[&1].applied, cluster.committed);
    assert_eq!(cluster.nodes[&3].seen.iter().filter(is_chunk).count(), 100);
}

#[test]
fn the_log_is_delivered_after_a_restart_only_once_there_is_a_leader() {
    let mut cluster = Cluster::established(3, |_| {});
    cluster.propose(3, 2);
    cluster.settle();
    (1..=3).for_each(|id| cluster.crash(id));
    cluster.restart(1);
    cluster.run(20 * TICK);
    assert_eq!(cluster.nodes[&1].applied, []);
    cluster.restart(2);
    cluster.settle();
    assert_eq!(cluster.nodes[&1].applied.len(), 2);
}

#[test]
fn a_snapshot_may_take_longer_than_the_init_limit() {
    let mut cluster = Cluster::established(3, |config| (config.diff_entries, config.init_limit) = (0, 1));
    cluster.crash(1);
    cluster.propose(3, 20 * TICK as u32);
    cluster.settle();
    cluster.crash(2);
    cluster.run(10 * TICK);
    cluster.restart(1);
    cluster.settle();
    assert_eq!(cluster.nodes[&1].applied, cluster.committed);
}
