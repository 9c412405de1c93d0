//! A leader's view of one follower, which ZooKeeper calls a learner.

use std::collections::VecDeque;

use bytes::Bytes;
use zksim_history::{CatchUp, ServerEvent, ServerId, Time};
use zksim_wire::Zxid;

use crate::log::Log;
use crate::{Config, Effect, Effects, Entry, Message, catch_up};

/// How many chunks of a snapshot may be on their way.
const CHUNK_WINDOW: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Joined {
        accepted_epoch: u32,
    },
    ToldEpoch,
    Accepted {
        first_time: bool,
        last_zxid: Zxid,
    },
    /// A snapshot is going out. `reading` says that the owner owes a chunk.
    Snapshot {
        reading: bool,
        unreceived: u8,
    },
    /// It has been sent the whole history.
    Storing,
    /// It has the epoch, and the log through `acked`, on disk.
    InStep {
        acked: Zxid,
    },
    Serving {
        acked: Zxid,
    },
}

/// Proposals that were sent together and are not all acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Unacked {
    last: Zxid,
    bytes: usize,
    sent: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Learner {
    pub id: ServerId,
    pub stage: Stage,
    /// When it joined, or last received a chunk.
    progressed: Time,
    unacked: VecDeque<Unacked>,
    unacked_bytes: usize,
}

impl Learner {
    pub fn new(id: ServerId, accepted_epoch: u32, now: Time) -> Self {
        Self {
            id,
            stage: Stage::Joined { accepted_epoch },
            progressed: now,
            unacked: VecDeque::new(),
            unacked_bytes: 0,
        }
    }

    pub fn acked(&self) -> Option<Zxid> {
        match self.stage {
            Stage::InStep { acked } | Stage::Serving { acked } => Some(acked),
            _ => None,
        }
    }

    pub fn is_serving(&self) -> bool {
        matches!(self.stage, Stage::Serving { .. })
    }

    /// Whether it was sent the history, and so needs every later proposal.
    pub fn takes_proposals(&self) -> bool {
        !matches!(self.stage, Stage::Joined { .. } | Stage::ToldEpoch | Stage::Accepted { .. })
    }

    pub fn backlog_bytes(&self) -> usize {
        self.unacked_bytes
    }

    /// When it is dropped, unless it catches up or acknowledges first.
    pub fn deadline(&self, config: &Config) -> Option<Time> {
        match self.stage {
            Stage::Serving { .. } => self.unacked.front().map(|oldest| oldest.sent + config.sync_timeout()),
            _ => Some(self.progressed + config.init_timeout()),
        }
    }

    pub fn send(&self, message: Message, effects: &mut Effects) {
        effects.push_back(Effect::Send(self.id, message));
    }

    pub fn send_history(&mut self, log: &Log, follower_last: Zxid, effects: &mut Effects) {
        let (by, start) = catch_up::plan(log, follower_last);
        effects.push_back(Effect::Report(ServerEvent::CatchingUp { follower: self.id, by }));
        let by_snapshot = by == CatchUp::Snapshot;
        self.send(if by_snapshot { Message::Snapshot(start) } else { Message::KeepThrough(start) }, effects);
        for batch in catch_up::batches(log, start) {
            self.send(Message::Entries(batch), effects);
        }
        if by_snapshot {
            effects.push_back(Effect::OpenSnapshot(self.id, start));
            self.read_on(false, 0, effects);
        } else {
            self.end_history(effects);
        }
    }

    pub fn handle_snapshot_chunk(&mut self, chunk: Option<Bytes>, effects: &mut Effects) {
        let Stage::Snapshot { reading: true, unreceived } = self.stage else { return };
        match chunk {
            Some(chunk) => {
                self.send(Message::Chunk(chunk), effects);
                self.read_on(false, unreceived + 1, effects);
            }
            None => self.end_history(effects),
        }
    }

    pub fn handle_chunk_received(&mut self, now: Time, effects: &mut Effects) {
        self.progressed = now;
        if let Stage::Snapshot { reading, unreceived } = self.stage {
            self.read_on(reading, unreceived.saturating_sub(1), effects);
        }
    }

    pub fn send_proposals(&mut self, batch: &[Entry], now: Time, effects: &mut Effects) {
        let last = batch.last().expect("no batch is empty").zxid;
        let bytes = batch.iter().map(Entry::size).sum();
        self.unacked.push_back(Unacked { last, bytes, sent: now });
        self.unacked_bytes += bytes;
        self.send(Message::Entries(batch.to_vec()), effects);
    }

    pub fn handle_ack(&mut self, synced: Zxid) {
        match &mut self.stage {
            Stage::InStep { acked } | Stage::Serving { acked } => *acked = synced.max(*acked),
            stage => *stage = Stage::InStep { acked: synced },
        }
        while let Some(batch) = self.unacked.pop_front_if(|batch| batch.last <= synced) {
            self.unacked_bytes -= batch.bytes;
        }
    }

    pub fn start_serving(&mut self, acked: Zxid, committed: Zxid, now: Time, effects: &mut Effects) {
        self.stage = Stage::Serving { acked };
        // `syncLimit` applies only from here on.
        self.unacked.iter_mut().for_each(|batch| batch.sent = now);
        self.send(Message::UpToDate { committed }, effects);
    }

    fn read_on(&mut self, reading: bool, unreceived: u8, effects: &mut Effects) {
        let reads = !reading && unreceived < CHUNK_WINDOW;
        effects.extend(reads.then_some(Effect::ReadSnapshot(self.id)));
        self.stage = Stage::Snapshot { reading: reading || reads, unreceived };
    }

    fn end_history(&mut self, effects: &mut Effects) {
        self.send(Message::NewLeader, effects);
        self.stage = Stage::Storing;
    }
}
