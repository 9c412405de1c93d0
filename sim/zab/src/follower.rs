//! Following: from the request to join until the link to the leader is lost.

use std::mem;

use zksim_history::{Role, ServerId, Time};
use zksim_wire::Zxid;

use crate::disk::Stored;
use crate::durable::LAST_EPOCH;
use crate::replica::{GiveUp, Outcome, Replica};
use crate::{Effect, Effects, Entry, Message, Snapshot, Timer};

/// What the leader's entries are to follow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Base {
    OwnLogThrough(Zxid),
    Snapshot(Snapshot),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Stage {
    AwaitingEpoch,
    StoringAcceptedEpoch,
    AwaitingHistory,
    /// The leader's history is arriving. Nothing changes here until all of it has.
    Receiving {
        base: Base,
        entries: Vec<Entry>,
    },
    StoringHistory,
    InStep,
    Serving,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Follower {
    pub leader: ServerId,
    /// The leader's epoch, once known.
    epoch: u32,
    stage: Stage,
    init_deadline: Time,
}

impl Follower {
    pub fn new(leader: ServerId, replica: &Replica, now: Time, effects: &mut Effects) -> Self {
        effects.push_back(Effect::Send(leader, Message::Join { accepted_epoch: replica.epochs.accepted }));
        Self {
            leader,
            epoch: 0,
            stage: Stage::AwaitingEpoch,
            init_deadline: now + replica.config.init_timeout(),
        }
    }

    pub fn role(&self) -> Role {
        match self.stage {
            Stage::Serving => Role::Following { leader: self.leader, epoch: self.epoch },
            _ => Role::Looking,
        }
    }

    pub fn is_catching_up_with(&self, peer: ServerId) -> bool {
        peer == self.leader && !matches!(self.stage, Stage::Serving)
    }

    pub fn timer(&self) -> Option<(Timer, Time)> {
        self.is_catching_up_with(self.leader).then_some((Timer::Init, self.init_deadline))
    }

    pub fn handle_message(
        &mut self,
        message: Message,
        replica: &mut Replica,
        now: Time,
        effects: &mut Effects,
    ) -> Outcome {
        match (message, &mut self.stage) {
            (Message::NewEpoch(epoch), Stage::AwaitingEpoch) => self.accept_epoch(epoch, replica, effects)?,
            (Message::KeepThrough(zxid), Stage::AwaitingHistory) => {
                require(zxid >= replica.log.last_delivered() && replica.log.last_up_to(zxid) == Some(zxid))?;
                self.stage = Stage::Receiving { base: Base::OwnLogThrough(zxid), entries: Vec::new() };
            }
            (Message::Snapshot(zxid), Stage::AwaitingHistory) => {
                require(zxid > replica.log.last() && zxid.epoch() <= self.epoch)?;
                let base = Base::Snapshot(Snapshot { zxid, chunks: Vec::new() });
                self.stage = Stage::Receiving { base, entries: Vec::new() };
            }
            (Message::Chunk(chunk), Stage::Receiving { base: Base::Snapshot(snapshot), .. }) => {
                snapshot.chunks.push(chunk);
                self.init_deadline = now + replica.config.init_timeout();
                self.send(Message::ChunkReceived, effects);
            }
            (Message::Entries(more), Stage::Receiving { entries, .. }) => entries.extend(more),
            (Message::NewLeader, Stage::Receiving { base, entries }) => {
                let (base, entries) = (base.clone(), mem::take(entries));
                self.adopt_history(base, entries, replica, effects)?;
            }
            (Message::Entries(entries), Stage::StoringHistory | Stage::InStep | Stage::Serving) => {
                self.check_order(replica.log.last(), &entries)?;
                replica.append(entries);
            }
            (Message::UpToDate { committed }, Stage::InStep) => {
                commit(committed, replica, effects)?;
                self.stage = Stage::Serving;
                effects.push_back(Effect::Became(self.role()));
            }
            (Message::Commit(committed), Stage::Serving) => commit(committed, replica, effects)?,
            (Message::Ping, Stage::Serving) => effects.push_back(Effect::Pinged),
            (Message::ToFollower(data), Stage::Serving) => effects.push_back(Effect::FromLeader(data)),
            _ => return Err(GiveUp),
        }
        Ok(())
    }

    pub fn handle_disk_done(&mut self, stored: Stored, replica: &Replica, effects: &mut Effects) {
        match (stored, &self.stage) {
            (Stored::AcceptedEpoch(_), Stage::StoringAcceptedEpoch) => {
                self.report_history(true, replica, effects)
            }
            (Stored::CurrentEpoch(_), Stage::StoringHistory) => {
                self.acknowledge_leader(replica.disk.synced(), effects)
            }
            (Stored::Entries(synced), Stage::InStep | Stage::Serving) => {
                self.send(Message::Ack(synced), effects)
            }
            _ => {}
        }
    }

    fn accept_epoch(&mut self, epoch: u32, replica: &mut Replica, effects: &mut Effects) -> Outcome {
        require((replica.epochs.accepted..=LAST_EPOCH).contains(&epoch))?;
        self.epoch = epoch;
        if epoch == replica.epochs.accepted {
            self.report_history(false, replica, effects);
        } else {
            replica.store_accepted_epoch(epoch);
            self.stage = Stage::StoringAcceptedEpoch;
        }
        Ok(())
    }

    fn report_history(&mut self, first_time: bool, replica: &Replica, effects: &mut Effects) {
        let (current_epoch, last_zxid) = (replica.epochs.current, replica.log.last());
        self.send(Message::EpochAccepted { first_time, current_epoch, last_zxid }, effects);
        self.stage = Stage::AwaitingHistory;
    }

    fn adopt_history(
        &mut self,
        base: Base,
        entries: Vec<Entry>,
        replica: &mut Replica,
        effects: &mut Effects,
    ) -> Outcome {
        let (Base::OwnLogThrough(start) | Base::Snapshot(Snapshot { zxid: start, .. })) = base;
        self.check_order(start, &entries)?;
        match base {
            Base::OwnLogThrough(last_kept) => replica.truncate(last_kept),
            Base::Snapshot(snapshot) => replica.install(snapshot, effects),
        }
        // The epoch vouches for the history in elections, so it must reach the disk second.
        replica.append(entries);
        replica.store_current_epoch(self.epoch);
        // The leader hears nothing until both are durable.
        self.stage = Stage::StoringHistory;
        Ok(())
    }

    fn acknowledge_leader(&mut self, synced: Zxid, effects: &mut Effects) {
        self.send(Message::Ack(synced), effects);
        self.stage = Stage::InStep;
    }

    fn check_order(&self, mut last: Zxid, entries: &[Entry]) -> Outcome {
        require(entries.iter().all(|entry| {
            mem::replace(&mut last, entry.zxid) < entry.zxid && entry.zxid.epoch() <= self.epoch
        }))
    }

    fn send(&self, message: Message, effects: &mut Effects) {
        effects.push_back(Effect::Send(self.leader, message));
    }
}

fn commit(committed: Zxid, replica: &mut Replica, effects: &mut Effects) -> Outcome {
    require(committed <= replica.log.last())?;
    replica.deliver_through(committed, effects);
    Ok(())
}

/// A leader that says something impossible is not followed.
fn require(possible: bool) -> Outcome {
    possible.then_some(()).ok_or(GiveUp)
}
