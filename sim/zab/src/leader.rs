//! Leading: from discovery until stepping down.

use bytes::Bytes;
use zksim_history::{Role, ServerEvent, ServerId, Time};
use zksim_wire::Zxid;

use crate::disk::Stored;
use crate::durable::LAST_EPOCH;
use crate::learner::{Learner, Stage};
use crate::replica::{GiveUp, Outcome, Replica};
use crate::{Config, Effect, Effects, Entry, Message, Timer, catch_up};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Phase {
    /// Waiting for a majority's accepted epochs.
    Gathering,
    StoringAcceptedEpoch,
    /// Waiting for a majority to accept the new epoch.
    Discovering,
    /// Followers are catching up already.
    StoringCurrentEpoch,
    /// Waiting for a majority to have the history on disk.
    Synchronising,
    Broadcasting,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Leader {
    phase: Phase,
    /// Zero while gathering.
    epoch: u32,
    /// In order of id.
    learners: Vec<Learner>,
    /// The last entry that went to the learners that take proposals.
    sent: Zxid,
    /// Of `initLimit` or, once broadcasting, of the next count of followers.
    deadline: Time,
}

impl Leader {
    pub fn new(replica: &mut Replica, now: Time) -> Self {
        let mut leader = Self {
            phase: Phase::Gathering,
            epoch: 0,
            learners: Vec::new(),
            sent: replica.log.last(),
            deadline: now + replica.config.init_timeout(),
        };
        leader.choose_epoch(replica);
        leader
    }

    pub fn role(&self) -> Role {
        match self.phase {
            Phase::Broadcasting => Role::Leading { epoch: self.epoch },
            _ => Role::Looking,
        }
    }

    pub fn in_step(&self) -> impl Iterator<Item = ServerId> {
        self.learners.iter().filter(|learner| learner.is_serving()).map(|learner| learner.id)
    }

    pub fn is_served_by(&self, peer: ServerId) -> bool {
        self.in_step().any(|follower| follower == peer)
    }

    pub fn is_catching_up(&self, peer: ServerId) -> bool {
        self.learners.iter().any(|learner| learner.id == peer && !learner.is_serving())
    }

    pub fn timers(&self, config: &Config) -> impl Iterator<Item = (Timer, Time)> {
        let timer = if self.phase == Phase::Broadcasting { Timer::CountFollowers } else { Timer::Init };
        let lagging = |learner: &Learner| Some((Timer::Lagging(learner.id), learner.deadline(config)?));
        self.learners
            .iter()
            .filter_map(lagging)
            .chain((!config.is_standalone()).then_some((timer, self.deadline)))
    }

    pub fn next_zxid(&self, replica: &Replica) -> Option<Zxid> {
        if self.phase != Phase::Broadcasting {
            return None;
        }
        let counter = match replica.log.last() {
            Zxid::ZERO => replica.config.first_counter,
            last if last.epoch() < self.epoch => 1,
            // A carry would issue zxids of an epoch that belongs to another leader.
            last => last.counter().checked_add(1)?,
        };
        Some(Zxid::new(self.epoch, counter))
    }

    pub fn propose(&mut self, payload: Bytes, replica: &mut Replica, effects: &mut Effects) -> Zxid {
        let Some(zxid) = self.next_zxid(replica) else {
            panic!("no zxid follows {} in epoch {}, {:?}", replica.log.last(), self.epoch, self.phase);
        };
        replica.append([Entry { zxid, payload }]);
        effects.push_back(Effect::Report(ServerEvent::Proposed { zxid }));
        zxid
    }

    pub fn flush(&mut self, replica: &mut Replica, now: Time, effects: &mut Effects) -> Outcome {
        self.send_proposals(replica, now, effects);
        let all_committed = replica.log.last_delivered() == replica.log.last();
        let exhausted =
            self.phase == Phase::Broadcasting && all_committed && self.next_zxid(replica).is_none();
        // Followers can commit without the leader's disk, so nothing else bounds what waits for it.
        let disk_stalled =
            !self.learners.is_empty() && replica.disk.backlog_bytes() > replica.config.backlog_bytes;
        if exhausted || disk_stalled { Err(GiveUp) } else { Ok(()) }
    }

    pub fn handle_message(
        &mut self,
        from: ServerId,
        message: Message,
        replica: &mut Replica,
        now: Time,
        effects: &mut Effects,
    ) -> Outcome {
        let learner = self.learners.iter_mut().find(|learner| learner.id == from);
        match (message, learner) {
            (Message::Join { accepted_epoch }, None) if accepted_epoch < LAST_EPOCH => {
                let place = self.learners.partition_point(|learner| learner.id < from);
                self.learners.insert(place, Learner::new(from, accepted_epoch, now));
                if self.phase != Phase::Gathering && accepted_epoch > self.epoch {
                    // It can never follow this epoch. Make sure that the next one is high enough.
                    replica.store_accepted_epoch(accepted_epoch);
                    return Err(GiveUp);
                }
            }
            (Message::EpochAccepted { first_time, current_epoch, last_zxid }, Some(learner))
                if learner.stage == Stage::ToldEpoch && last_zxid >= Zxid::ZERO =>
            {
                let is_ahead = (current_epoch, last_zxid) > (replica.epochs.current, replica.log.last());
                if self.phase == Phase::Discovering && is_ahead {
                    return Err(GiveUp);
                }
                learner.stage = Stage::Accepted { first_time, last_zxid };
            }
            (Message::ChunkReceived, Some(learner)) => {
                learner.handle_chunk_received(now, effects);
                if self.phase != Phase::Broadcasting {
                    self.deadline = now + replica.config.init_timeout();
                }
            }
            (Message::Ack(synced), Some(learner))
                if synced <= self.sent && (learner.stage == Stage::Storing || learner.acked().is_some()) =>
            {
                learner.handle_ack(synced);
            }
            (Message::Pong(data), Some(learner)) if learner.is_serving() => {
                effects.push_back(Effect::PingAnswered(from, data));
                return Ok(());
            }
            (Message::ToLeader(data), Some(learner)) if learner.is_serving() => {
                effects.push_back(Effect::FromFollower(from, data));
                return Ok(());
            }
            _ => {
                replica.disconnect(from, effects);
                return Ok(());
            }
        }
        self.advance(replica, now, effects);
        Ok(())
    }

    pub fn handle_disk_done(
        &mut self,
        stored: Stored,
        replica: &mut Replica,
        now: Time,
        effects: &mut Effects,
    ) {
        match stored {
            Stored::AcceptedEpoch(_) => self.phase = Phase::Discovering,
            Stored::CurrentEpoch(_) => self.phase = Phase::Synchronising,
            Stored::Entries(_) | Stored::NewEnd(_) => {}
        }
        self.advance(replica, now, effects);
    }

    pub fn handle_snapshot_chunk(&mut self, follower: ServerId, chunk: Option<Bytes>, effects: &mut Effects) {
        if let Some(learner) = self.learners.iter_mut().find(|learner| learner.id == follower) {
            learner.handle_snapshot_chunk(chunk, effects);
        }
    }

    pub fn count_followers(&mut self, config: &Config, now: Time) -> Outcome {
        self.deadline = now + config.tick;
        self.has_majority(config, Learner::is_serving).then_some(()).ok_or(GiveUp)
    }

    pub fn forget(&mut self, peer: ServerId, effects: &mut Effects) {
        let gone = self.learners.extract_if(.., |learner| learner.id == peer);
        effects.extend(gone.map(|learner| Effect::FollowerLeft(learner.id)));
    }

    pub fn step_down(self, replica: &mut Replica, effects: &mut Effects) {
        for learner in self.learners {
            replica.disconnect(learner.id, effects);
            effects.push_back(Effect::FollowerLeft(learner.id));
        }
    }

    /// Takes every step that what it now knows allows.
    fn advance(&mut self, replica: &mut Replica, now: Time, effects: &mut Effects) {
        match self.phase {
            Phase::Gathering => self.choose_epoch(replica),
            Phase::Discovering => self.end_discovery(replica),
            Phase::Synchronising => self.establish(replica, now, effects),
            Phase::Broadcasting => self.commit(replica, effects),
            Phase::StoringAcceptedEpoch | Phase::StoringCurrentEpoch => {}
        }
        for place in 0..self.learners.len() {
            match self.learners[place].stage {
                Stage::Joined { .. } if self.phase >= Phase::Discovering => {
                    self.learners[place].stage = Stage::ToldEpoch;
                    self.learners[place].send(Message::NewEpoch(self.epoch), effects);
                }
                Stage::Accepted { last_zxid, .. } if self.phase > Phase::Discovering => {
                    // Level the others first, so that one position stands for all learners.
                    self.send_proposals(replica, now, effects);
                    self.learners[place].send_history(&replica.log, last_zxid, effects);
                }
                Stage::InStep { acked } if self.phase == Phase::Broadcasting => {
                    // Its silence counts only from now.
                    replica.hear(self.learners[place].id, now);
                    self.learners[place].start_serving(acked, replica.log.last_delivered(), now, effects);
                }
                _ => {}
            }
        }
    }

    fn choose_epoch(&mut self, replica: &mut Replica) {
        if !self.has_majority(&replica.config, |_| true) || replica.epochs.accepted >= LAST_EPOCH {
            return;
        }
        self.epoch = replica.epochs.accepted + 1;
        for learner in &self.learners {
            if let Stage::Joined { accepted_epoch } = learner.stage
                && accepted_epoch >= self.epoch
            {
                self.epoch = accepted_epoch + 1;
            }
        }
        replica.store_accepted_epoch(self.epoch);
        self.phase = Phase::StoringAcceptedEpoch;
    }

    fn end_discovery(&mut self, replica: &mut Replica) {
        // Two leaders may choose the same epoch, but each server counts for only one of them.
        let promised = |learner: &Learner| matches!(learner.stage, Stage::Accepted { first_time: true, .. });
        if self.has_majority(&replica.config, promised) {
            replica.store_current_epoch(self.epoch);
            self.phase = Phase::StoringCurrentEpoch;
        }
    }

    fn establish(&mut self, replica: &mut Replica, now: Time, effects: &mut Effects) {
        let history_end = replica.log.last();
        if self.has_majority(&replica.config, |learner| learner.acked() == Some(history_end)) {
            self.phase = Phase::Broadcasting;
            self.deadline = now + replica.config.tick;
            replica.deliver_through(history_end, effects);
            effects.push_back(Effect::Became(self.role()));
        }
    }

    fn send_proposals(&mut self, replica: &mut Replica, now: Time, effects: &mut Effects) {
        let start = std::mem::replace(&mut self.sent, replica.log.last());
        if start == self.sent || self.learners.is_empty() {
            return;
        }
        for batch in catch_up::batches(&replica.log, start) {
            for learner in self.learners.iter_mut().filter(|learner| learner.takes_proposals()) {
                learner.send_proposals(&batch, now, effects);
            }
        }
        for learner in &self.learners {
            if learner.backlog_bytes() > replica.config.backlog_bytes {
                replica.disconnect(learner.id, effects);
            }
        }
    }

    fn commit(&mut self, replica: &mut Replica, effects: &mut Effects) {
        // The leader's own vote, like any other, counts only for what it has synced.
        let own_vote = replica.disk.synced();
        let votes = || self.learners.iter().filter_map(Learner::acked).chain([own_vote]);
        let has_quorum = |zxid: &Zxid| votes().filter(|vote| vote >= zxid).count() >= replica.config.quorum();
        let Some(committed) = votes().filter(has_quorum).max() else { return };
        if committed > replica.log.last_delivered() {
            for learner in self.learners.iter().filter(|learner| learner.is_serving()) {
                learner.send(Message::Commit(committed), effects);
            }
            replica.deliver_through(committed, effects);
        }
    }

    /// Whether the leader and the learners that pass the test make a majority.
    fn has_majority(&self, config: &Config, test: impl Fn(&Learner) -> bool) -> bool {
        self.learners.iter().filter(|learner| test(learner)).count() + 1 >= config.quorum()
    }
}
