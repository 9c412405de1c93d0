//! Seeded runs with faults, and with peers that talk nonsense.

use std::collections::BTreeSet;

use bytes::Bytes;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use zksim_history::{Role, ServerEvent, ServerId, Time};
use zksim_wire::Zxid;
use zksim_zab::{Durable, Effect, Entry, Message, Notification, Stance, Vote};

use crate::cluster::{Cluster, config};
use crate::handshake;
use crate::node::Node;

fn disturb(cluster: &mut Cluster) {
    let size = cluster.nodes.len() as u8;
    let [id, peer] = [(); 2].map(|()| cluster.random.random_range(1..=size));
    match cluster.random.random_range(0..20) {
        0 | 1 => cluster.crash(id),
        2 if id != peer => _ = cluster.cuts.insert((id, peer)),
        3 => cluster.isolate(id),
        4..=6 if id != peer => cluster.reset(id, peer),
        7..=9 => cluster.cuts.clear(),
        10 => cluster.node(id).disk_stalled = true,
        11 | 12 => cluster.node(id).save_snapshot(),
        _ => {
            cluster.restart(id);
            cluster.node(peer).disk_stalled = false;
        }
    }
}

#[test]
fn nothing_committed_is_lost_under_crashes_and_broken_links() {
    let mut catch_ups = BTreeSet::new();
    for seed in 0..90 {
        let size = [3, 5, 3, 1, 3][seed as usize % 5];
        let mut cluster =
            Cluster::new(size, seed, |config| config.diff_entries = [0, 3, 1000][seed as usize % 3]);
        cluster.pace = 0.6;
        for _ in 0..120 {
            disturb(&mut cluster);
            (1..=size).for_each(|id| cluster.propose(id, u32::from(id % 2) + 1));
            let pause = cluster.random.random_range(0..20);
            cluster.run(pause);
        }

        cluster.cuts.clear();
        for id in 1..=size {
            cluster.restart(id);
            cluster.node(id).disk_stalled = false;
        }
        // Long enough for every dead link to be noticed.
        cluster.run(400);
        let leader = cluster.settle();
        let before = cluster.committed.len();
        cluster.propose(leader, 1);
        cluster.settle();
        assert_eq!(cluster.committed.len(), before + 1, "seed {seed}");
        for node in cluster.nodes.values() {
            assert_eq!(node.applied, cluster.committed, "seed {seed}");
            catch_ups.extend(node.seen.iter().filter_map(|effect| match effect {
                Effect::Report(ServerEvent::CatchingUp { by, .. }) => Some(*by),
                _ => None,
            }));
        }
    }
    assert_eq!(catch_ups.len(), 3, "only {catch_ups:?} occurred");
}

/// Small values, so that some runs get through the handshake, and extreme ones.
fn nonsense(random: &mut ChaCha8Rng) -> Message {
    let mut number =
        || *[0, 1, 1, 1, 2, 2, 3, i32::MAX as u32 - 1, i32::MAX as u32, u32::MAX].choose(random).unwrap();
    let (epoch, zxid, flag) = (number(), Zxid::new(number(), number()), number() < 2);
    let entries = [zxid, Zxid::new(number(), number())].map(|zxid| Entry { zxid, payload: Bytes::new() });
    let vote = Vote { epoch, zxid, id: ServerId(number() as u8) };
    let stance = if flag { Stance::Looking(vote) } else { Stance::Settled(vote) };
    let messages = [
        Message::Vote(Notification { round: zxid.0 as u64, stance }),
        Message::Join { accepted_epoch: epoch },
        Message::NewEpoch(epoch),
        Message::EpochAccepted { first_time: flag, current_epoch: epoch, last_zxid: zxid },
        Message::KeepThrough(zxid),
        Message::Snapshot(zxid),
        Message::ChunkReceived,
        Message::NewLeader,
        Message::UpToDate { committed: zxid },
        Message::Entries(entries[usize::from(flag)..].to_vec()),
        Message::Entries(Vec::new()),
        Message::Ack(zxid),
        Message::Commit(zxid),
        Message::Ping,
        Message::Pong(Bytes::new()),
    ];
    messages.choose(random).unwrap().clone()
}

#[test]
fn nothing_that_a_peer_says_causes_a_panic() {
    let now = Time::ZERO;
    let mut served = BTreeSet::new();
    for seed in 0..120 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut node = match seed % 3 {
            0 => Node::new(config(1, 3), Durable::default()),
            leader => handshake::server(3, leader as u8),
        };
        for _ in 0..1500 {
            let (peer, message) = (ServerId(random.random_range(2..=3)), nonsense(&mut random));
            let before = node.zab.clone();
            let effects = node.input(now, |zab, effects| {
                if seed % 3 == 0 && zab.timers().count() < 3 {
                    zab.handle_link_up(peer, now, effects);
                }
                zab.handle_message(peer, message, now, effects);
            });
            // Taking back a refusal lets the run go deeper.
            if node.running.is_none() && effects.iter().any(|effect| matches!(effect, Effect::Disconnect(_)))
            {
                node.role = before.as_ref().unwrap().role();
                node.zab = before;
            }
            while node.running.is_some() {
                node.finish_disk_step(now);
            }
            if node.role != Role::Looking {
                served.insert(matches!(node.role, Role::Leading { .. }));
            }
        }
    }
    assert_eq!(served.len(), 2, "the nonsense did not reach both a leader and a follower");
}
