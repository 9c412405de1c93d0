//! Discovery and catch-up, message by message, against one server.

use bytes::Bytes;
use zksim_history::{Role, ServerId, Time};
use zksim_wire::Zxid;
use zksim_zab::{Config, DiskOp, Durable, Effect, Entry, Epochs, Message};

use crate::cluster::config;
use crate::node::Node;

const NOW: Time = Time::ZERO;

fn entry(epoch: u32, counter: u32) -> Entry {
    Entry { zxid: Zxid::new(epoch, counter), payload: Bytes::new() }
}

/// Server 1, which logged one entry in epoch 1 and takes `leader` for the leader.
pub fn server(size: u8, leader: u8) -> Node {
    let durable = Durable {
        epochs: Epochs { accepted: 1, current: 1 },
        snapshot: Zxid::ZERO,
        entries: vec![entry(1, 1)],
    };
    let mut node = Node::new(Config { elects: false, ..config(1, size) }, durable);
    node.input(NOW, |zab, effects| {
        (2..=size).for_each(|peer| zab.handle_link_up(ServerId(peer), NOW, effects));
        zab.nominate(ServerId(leader), NOW, effects);
    });
    node
}

/// Its answers to a message, with the disk steps before them.
fn tell(node: &mut Node, from: u8, message: Message) -> Vec<Effect> {
    let mut effects =
        node.input(NOW, |zab, effects| zab.handle_message(ServerId(from), message, NOW, effects));
    while node.running.is_some() {
        let is_answer = |effect: &Effect| {
            matches!(effect, Effect::Send(_, Message::Ack(_) | Message::EpochAccepted { .. }))
        };
        assert!(!effects.iter().any(is_answer), "it answered with {:?} unfinished", node.running);
        effects.extend(node.finish_disk_step(NOW));
    }
    effects.retain(|effect| !matches!(effect, Effect::Report(_)));
    effects
}

fn accepted(first_time: bool, current_epoch: u32, last_zxid: Zxid) -> Message {
    Message::EpochAccepted { first_time, current_epoch, last_zxid }
}

#[test]
fn a_follower_syncs_the_history_then_stores_the_epoch_then_acknowledges() {
    let mut follower = server(3, 2);
    let promise = Effect::Send(ServerId(2), accepted(true, 1, Zxid::new(1, 1)));
    assert_eq!(
        tell(&mut follower, 2, Message::NewEpoch(3)),
        [Effect::Disk(DiskOp::StoreAcceptedEpoch(3)), promise]
    );
    tell(&mut follower, 2, Message::KeepThrough(Zxid::ZERO));
    tell(&mut follower, 2, Message::Entries(vec![entry(2, 1)]));
    let expected = [
        Effect::Disk(DiskOp::Truncate(Zxid::ZERO)),
        Effect::Disk(DiskOp::Append(vec![entry(2, 1)])),
        Effect::Disk(DiskOp::Sync),
        Effect::Disk(DiskOp::StoreCurrentEpoch(3)),
        Effect::Send(ServerId(2), Message::Ack(Zxid::new(2, 1))),
    ];
    assert_eq!(tell(&mut follower, 2, Message::NewLeader), expected);
    assert_eq!(follower.role, Role::Looking);
}

#[test]
fn a_follower_refuses_an_epoch_below_its_promise() {
    assert_eq!(tell(&mut server(3, 2), 2, Message::NewEpoch(0)), [Effect::Disconnect(ServerId(2))]);
}

#[test]
fn the_new_epoch_is_above_every_epoch_reported() {
    for (first, second) in [(1, 2), (2, 1), (2, 2), (0, 7)] {
        let mut leader = server(5, 1);
        assert_eq!(tell(&mut leader, 2, Message::Join { accepted_epoch: first }), []);
        tell(&mut leader, 3, Message::Join { accepted_epoch: second });
        assert_eq!(leader.durable.epochs.accepted, first.max(second) + 1);
    }
}

#[test]
fn a_repeated_promise_does_not_count_towards_discovery() {
    let mut leader = server(3, 1);
    for (peer, first_time, current) in [(2, false, 1), (3, true, 2)] {
        tell(&mut leader, peer, Message::Join { accepted_epoch: 1 });
        tell(&mut leader, peer, accepted(first_time, 1, Zxid::ZERO));
        assert_eq!(leader.durable.epochs.current, current);
    }
}

#[test]
fn a_leader_gives_way_to_a_follower_that_is_ahead() {
    for ahead in [accepted(true, 1, Zxid::new(1, 2)), accepted(true, 2, Zxid::ZERO)] {
        let mut leader = server(3, 1);
        tell(&mut leader, 2, Message::Join { accepted_epoch: 2 });
        assert!(tell(&mut leader, 2, ahead).contains(&Effect::Disconnect(ServerId(2))));
        assert_eq!(leader.zab.unwrap().nominee(), None);
    }
}

#[test]
fn a_leader_makes_way_for_an_epoch_that_every_server_can_follow() {
    let mut leader = server(3, 1);
    tell(&mut leader, 2, Message::Join { accepted_epoch: 1 });
    tell(&mut leader, 3, Message::Join { accepted_epoch: 9 });
    assert_eq!(leader.durable.epochs.accepted, 9);
    assert_eq!(leader.zab.unwrap().nominee(), None);
}
