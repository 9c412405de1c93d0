//! One server of the model: the shipped machine, its disk, and an owner that digests what is delivered.

use std::hash::BuildHasher;

use bytes::Bytes;
use rustc_hash::FxBuildHasher;
use zksim_history::{Applied, Cause, Event, ServerEvent, ServerId, Time, WorldEvent};
use zksim_wire::{SessionId, Zxid};
use zksim_zab::{Config, DiskOp, Durable, Effect, Effects, Entry, Message, Snapshot, Timer, Zab};

use crate::check::wires::{SERVERS, server};
use crate::check::{Id, Interner};

/// The clock never moves. Timers fire when the environment says so.
const NOW: Time = Time::ZERO;

/// What can happen to one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Receive(ServerId, Id<Message>),
    FinishDiskStep,
    /// Proposes this number.
    Propose(u8),
    /// Loses power with this outcome of the running disk step, and starts again.
    Crash(u8),
    /// Loses its links and runs out of patience, which ends any role.
    GiveUp,
    LinkUp(ServerId),
    LinkDown(ServerId),
    Nominate(ServerId),
}

/// What the rest of the model sees of an input.
#[derive(Default)]
pub(super) struct Output {
    pub sends: Vec<(ServerId, Message)>,
    /// The peers from which it will receive nothing more.
    pub closes: Vec<ServerId>,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub zab: Zab,
    pub durable: Durable,
    pub running: Option<DiskOp>,
    /// A digest of the applied entries, and the same of the snapshot on disk.
    digest: u64,
    saved_digest: u64,
}

impl Node {
    pub fn new(config: &Config) -> Self {
        let zab = Zab::new(config.clone(), Durable::default(), NOW, &mut Effects::new());
        Self { zab, durable: Durable::default(), running: None, digest: 0, saved_digest: 0 }
    }

    pub fn crash_outcomes(&self) -> Vec<Durable> {
        self.running
            .as_ref()
            .map_or_else(|| vec![self.durable.clone()], |op| self.durable.after_crash_during(op))
    }

    pub fn has_on_disk(&self, zxid: Zxid) -> bool {
        zxid <= self.durable.snapshot || self.durable.entries.iter().any(|entry| entry.zxid == zxid)
    }

    pub fn take(&mut self, input: Input, messages: &Interner<Message>, config: &Config) -> Output {
        let (mut effects, mut output) = (Effects::new(), Output::default());
        match input {
            Input::Receive(from, message) => {
                self.zab.handle_message(from, messages[message].clone(), NOW, &mut effects)
            }
            Input::FinishDiskStep => {
                let op = self.running.take().expect("the disk has work");
                self.durable.apply(&op);
                self.note_snapshot(&op);
                self.zab.handle_disk_done(NOW, &mut effects);
            }
            Input::Propose(number) => _ = self.zab.propose(Bytes::from(vec![number]), &mut effects),
            Input::Crash(outcome) => {
                self.durable = self.crash_outcomes().swap_remove(outcome.into());
                if let Some(op) = self.running.take() {
                    self.note_snapshot(&op);
                }
                self.digest = self.saved_digest;
                self.zab = Zab::new(config.clone(), self.durable.clone(), NOW, &mut effects);
                output.closes = SERVERS.map(server).into();
                let restored = ServerEvent::Restored { zxid: self.durable.snapshot, digest: self.digest };
                output.events = vec![WorldEvent::Stopped.into(), WorldEvent::Started.into(), restored.into()];
                // Recovery syncs the log that it finds.
                output.events.push(ServerEvent::Logged { zxid: self.durable.last_zxid() }.into());
            }
            Input::GiveUp => {
                output.closes = SERVERS.map(server).into();
                output.closes.iter().for_each(|&peer| self.zab.handle_link_down(peer, NOW, &mut effects));
                let ends_role =
                    |(timer, _): &(Timer, Time)| matches!(timer, Timer::Init | Timer::CountFollowers);
                let timer = self.zab.timers().find(ends_role);
                if let Some((timer, _)) = timer {
                    self.zab.handle_timer(timer, NOW, &mut effects);
                }
            }
            Input::LinkUp(peer) => self.zab.handle_link_up(peer, NOW, &mut effects),
            Input::LinkDown(peer) => {
                output.closes.push(peer);
                self.zab.handle_link_down(peer, NOW, &mut effects);
            }
            Input::Nominate(leader) => self.zab.nominate(leader, NOW, &mut effects),
        }
        self.perform(&mut effects, &mut output);
        self.zab.flush(NOW, &mut effects);
        self.perform(&mut effects, &mut output);
        output
    }

    fn note_snapshot(&mut self, op: &DiskOp) {
        if let DiskOp::InstallSnapshot(snapshot) = op
            && snapshot.zxid == self.durable.snapshot
        {
            self.saved_digest = digest_in(snapshot);
        }
    }

    fn perform(&mut self, effects: &mut Effects, output: &mut Output) {
        let mut chunk = None;
        while let Some(effect) = effects.pop_front() {
            match effect {
                Effect::Send(peer, message) => output.sends.push((peer, message)),
                Effect::Disconnect(peer) => output.closes.push(peer),
                // An append stays `running` until its sync is done.
                Effect::Disk(DiskOp::Sync) => {}
                Effect::Disk(op) => assert_eq!(self.running.replace(op), None, "two disk steps at once"),
                Effect::Deliver(entry) => output.events.push(self.apply(&entry).into()),
                Effect::Became(role) => output.events.push(ServerEvent::Became(role).into()),
                Effect::Report(event) => output.events.push(event.into()),
                Effect::OpenSnapshot(..) => chunk = Some(Bytes::copy_from_slice(&self.digest.to_be_bytes())),
                Effect::ReadSnapshot(follower) => {
                    self.zab.handle_snapshot_chunk(follower, chunk.take(), effects)
                }
                Effect::Restore(snapshot) => {
                    self.digest = digest_in(&snapshot);
                    output
                        .events
                        .push(ServerEvent::Restored { zxid: snapshot.zxid, digest: self.digest }.into());
                }
                Effect::FollowerLeft(_) => {}
                Effect::Pinged
                | Effect::PingAnswered(..)
                | Effect::FromFollower(..)
                | Effect::FromLeader(_) => {
                    unreachable!("nothing in the model causes {effect:?}")
                }
            }
        }
    }

    fn apply(&mut self, entry: &Entry) -> ServerEvent {
        self.digest = FxBuildHasher.hash_one((self.digest, entry));
        let cause = Cause::Request { session: SessionId(1), xid: entry.payload[0].into(), error: None };
        let (zxid, digest) = (entry.zxid, self.digest);
        ServerEvent::Applied(Applied { zxid, wall_millis: 0, cause, changes: Vec::new(), digest })
    }
}

fn digest_in(snapshot: &Snapshot) -> u64 {
    u64::from_be_bytes(snapshot.chunks.concat().try_into().expect("a snapshot is one digest"))
}
