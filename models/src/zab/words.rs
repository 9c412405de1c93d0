//! Steps and states in plain words.

use zksim_history::{Event, Record, ServerEvent};
use zksim_zab::{DiskOp, Durable, Entry, Message};

use super::{Action, State, ZabModel};
use crate::check::Step;
use crate::check::wires::{SERVERS, server};

pub(super) fn step(model: &ZabModel, state: &State, action: Action, records: Vec<Record>) -> Step {
    let mut text = match action {
        Action::Deliver { from, to } => {
            let received = model.wires.peek(state.links[from][to]).expect("a message is on its way");
            format!("{} tells {}: {}", server(from), server(to), message(&model.wires.messages[received]))
        }
        Action::FinishDiskStep(at) => {
            let op = model.node(state, at).running.as_ref().expect("the disk has work");
            format!("{} finishes {}", server(at), disk_step(op))
        }
        Action::Propose(at) => format!("{} is given a write", server(at)),
        Action::Crash { at, outcome } => {
            let node = model.node(state, at);
            let during =
                node.running.as_ref().map(|op| format!(" while {}", disk_step(op))).unwrap_or_default();
            let left = disk(&node.crash_outcomes()[usize::from(outcome)]);
            format!("{} loses power{during}, and restarts with {left}", server(at))
        }
        Action::Elect { leader, voter } => {
            format!("{} and {} lose their links and elect {1}", server(voter), server(leader))
        }
        Action::Join { follower, leader } => {
            format!("{} loses its links and joins {}", server(follower), server(leader))
        }
        Action::GiveUp(at) => format!("{} gives up its role", server(at)),
        Action::LoseLink { at, peer } => format!("{} loses its link to {}", server(at), server(peer)),
    };
    for Record { node, event, .. } in &records {
        match event {
            Event::Server(ServerEvent::Applied(applied)) => {
                text += &format!("; {node} applied {}", applied.zxid)
            }
            Event::Server(ServerEvent::Became(_) | ServerEvent::Proposed { .. }) => {
                text += &format!("; {node} {event}")
            }
            _ => {}
        }
    }
    Step { text, records }
}

pub(super) fn state(model: &ZabModel, state: &State) -> String {
    let nodes = SERVERS.map(|at| {
        let node = model.node(state, at);
        let busy = node.running.as_ref().map(|op| format!(", and is {}", disk_step(op))).unwrap_or_default();
        format!("{} {}, has {}{busy}", server(at), ServerEvent::Became(node.zab.role()), disk(&node.durable))
    });
    [nodes.into(), model.wires.describe(&state.links, message), vec![format!("{:?}", state.left)]]
        .concat()
        .join("\n")
}

fn zxids(entries: &[Entry]) -> String {
    format!("{:?}", entries.iter().map(|entry| entry.zxid).collect::<Vec<_>>())
}

fn disk(Durable { epochs, snapshot, entries }: &Durable) -> String {
    let (accepted, current) = (epochs.accepted, epochs.current);
    format!(
        "accepted epoch {accepted}, current epoch {current}, snapshot {snapshot} and log {}",
        zxids(entries)
    )
}

fn disk_step(op: &DiskOp) -> String {
    match op {
        DiskOp::Append(entries) => format!("writing and syncing {}", zxids(entries)),
        DiskOp::Sync => "syncing its log".into(),
        DiskOp::Truncate(last_kept) => format!("dropping its entries after {last_kept}"),
        DiskOp::InstallSnapshot(snapshot) => format!("installing the snapshot as of {}", snapshot.zxid),
        DiskOp::StoreAcceptedEpoch(epoch) => format!("storing accepted epoch {epoch}"),
        DiskOp::StoreCurrentEpoch(epoch) => format!("storing current epoch {epoch}"),
    }
}

fn message(message: &Message) -> String {
    match message {
        Message::Join { accepted_epoch } => {
            format!("I want to follow, and have accepted epoch {accepted_epoch}")
        }
        Message::NewEpoch(epoch) => format!("my epoch is {epoch}"),
        Message::EpochAccepted { first_time, current_epoch, last_zxid } => {
            let again = if *first_time { "" } else { " again" };
            format!("I accept it{again}; my history ends at {last_zxid}, as of epoch {current_epoch}")
        }
        Message::KeepThrough(zxid) => format!("keep your log through {zxid}"),
        Message::Snapshot(zxid) => format!("start over from my state as of {zxid}"),
        Message::Chunk(_) => "here is that state".into(),
        Message::ChunkReceived => "I have received the state".into(),
        Message::NewLeader => "that is my whole history".into(),
        Message::UpToDate { committed } => format!("start serving; all through {committed} has committed"),
        Message::Entries(entries) => format!("log {}", zxids(entries)),
        Message::Ack(zxid) => format!("I have synced all through {zxid}"),
        Message::Commit(zxid) => format!("all through {zxid} has committed"),
        other => format!("{other:?}"),
    }
}
