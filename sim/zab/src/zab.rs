//! One server's Zab: routes each input to the election, the leader or the follower.

use std::mem;

use bytes::Bytes;
use zksim_history::{Role, ServerId, Time};
use zksim_wire::Zxid;

use crate::follower::Follower;
use crate::leader::Leader;
use crate::replica::{GiveUp, Outcome, Replica};
use crate::{Config, Durable, Effect, Effects, Election, Message, Timer, Vote};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum State {
    /// The last role's writes are finishing, so that the next vote describes what is on disk.
    Draining,
    Looking,
    Following(Follower),
    Leading(Leader),
}

/// One server's part in atomic broadcast. The [crate's documentation](crate) says how to drive it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Zab {
    replica: Replica,
    state: State,
    election: Option<Election>,
    next_heartbeat: Time,
}

impl Zab {
    /// Starts from what is on disk, with every link down.
    pub fn new(config: Config, durable: Durable, now: Time, effects: &mut Effects) -> Self {
        let mut zab = Self {
            election: (config.elects && !config.is_standalone()).then(|| Election::new(&config)),
            next_heartbeat: now + config.tick / 2,
            replica: Replica::new(config, durable),
            state: State::Draining,
        };
        effects.push_back(Effect::Became(Role::Looking));
        zab.conclude(Ok(()), now, effects);
        zab
    }

    /// What it is doing. Its owner goes by [`Effect::Became`], which comes in order with deliveries.
    pub fn role(&self) -> Role {
        match &self.state {
            State::Following(follower) => follower.role(),
            State::Leading(leader) => leader.role(),
            State::Draining | State::Looking => Role::Looking,
        }
    }

    /// Its vote for itself, while it is looking for a leader.
    pub fn candidacy(&self) -> Option<Vote> {
        matches!(self.state, State::Looking).then(|| self.replica.candidacy())
    }

    /// The server that it follows or tries to follow, or itself if it leads or tries to.
    pub fn nominee(&self) -> Option<ServerId> {
        match &self.state {
            State::Following(follower) => Some(follower.leader),
            State::Leading(_) => Some(self.replica.config.id),
            State::Draining | State::Looking => None,
        }
    }

    /// As leader, the followers that are in step with it.
    pub fn followers(&self) -> impl Iterator<Item = ServerId> {
        self.leader().into_iter().flat_map(Leader::in_step)
    }

    /// Takes the place of an election (see [`Config::elects`]). Any choice is safe.
    ///
    /// It does nothing unless this server is looking and, to follow, has a link to the nominee.
    pub fn nominate(&mut self, leader: ServerId, now: Time, effects: &mut Effects) {
        if self.candidacy().is_some() && (leader == self.replica.config.id || self.replica.is_linked(leader))
        {
            let outcome = self.take_role(leader, now, effects);
            self.conclude(outcome, now, effects);
        }
    }

    /// A new link to a peer is ready, in place of any earlier one.
    pub fn handle_link_up(&mut self, peer: ServerId, now: Time, effects: &mut Effects) {
        let config = &self.replica.config;
        if peer == config.id || !config.voters.contains(&peer) {
            effects.push_back(Effect::Disconnect(peer));
            return;
        }
        self.handle_link_down(peer, now, effects);
        self.replica.link(peer, now);
        if let Some(election) = &mut self.election {
            election.handle_link_up(peer, effects);
        }
    }

    /// The link to a peer is gone.
    pub fn handle_link_down(&mut self, peer: ServerId, now: Time, effects: &mut Effects) {
        self.replica.unlink(peer);
        self.conclude(Ok(()), now, effects);
    }

    /// A message arrived on the current link to a peer.
    pub fn handle_message(&mut self, from: ServerId, message: Message, now: Time, effects: &mut Effects) {
        if !self.replica.hear(from, now) {
            return;
        }
        let replica = &mut self.replica;
        let mut outcome = Ok(());
        match (message, &mut self.state) {
            (Message::KeepAlive, _) => {}
            (Message::Vote(notification), _) => {
                if let Some(election) = &mut self.election {
                    election.handle_notification(from, notification, now, effects);
                }
            }
            (message, State::Leading(leader)) => {
                outcome = leader.handle_message(from, message, replica, now, effects);
            }
            (message, State::Following(follower)) if follower.leader == from => {
                outcome = follower.handle_message(message, replica, now, effects);
            }
            // The sender finished the election first.
            (Message::Join { accepted_epoch }, State::Draining | State::Looking) => {
                replica.keep_join(from, accepted_epoch);
            }
            _ => replica.disconnect(from, effects),
        }
        self.conclude(outcome, now, effects);
    }

    /// The outstanding [`DiskOp`](crate::DiskOp) is durable.
    pub fn handle_disk_done(&mut self, now: Time, effects: &mut Effects) {
        let replica = &mut self.replica;
        let done = replica.disk.finish(effects);
        match &mut self.state {
            State::Following(follower) => follower.handle_disk_done(done, replica, effects),
            State::Leading(leader) => leader.handle_disk_done(done, replica, now, effects),
            State::Draining | State::Looking => {}
        }
        self.conclude(Ok(()), now, effects);
    }

    /// Answers [`Effect::ReadSnapshot`] with a chunk of about [`BATCH_BYTES`](crate::BATCH_BYTES) at
    /// most, or with `None` after the last.
    pub fn handle_snapshot_chunk(&mut self, follower: ServerId, chunk: Option<Bytes>, effects: &mut Effects) {
        if let State::Leading(leader) = &mut self.state {
            leader.handle_snapshot_chunk(follower, chunk, effects);
        }
    }

    /// The zxid of the next proposal. There is none unless it leads, or once the epoch's counter is
    /// used up, in which case it is about to step down.
    pub fn next_zxid(&self) -> Option<Zxid> {
        self.leader()?.next_zxid(&self.replica)
    }

    /// Adds a payload to the log, as [`Zab::next_zxid`].
    ///
    /// # Panics
    ///
    /// If there is no next zxid.
    pub fn propose(&mut self, payload: Bytes, effects: &mut Effects) -> Zxid {
        let State::Leading(leader) = &mut self.state else {
            panic!("{} proposed without leading", self.replica.config.id);
        };
        leader.propose(payload, &mut self.replica, effects)
    }

    /// Sends data to the leader's owner, in order. Unless it is following, the data is dropped.
    pub fn send_to_leader(&self, data: Bytes, effects: &mut Effects) {
        self.tell_leader(Message::ToLeader(data), effects);
    }

    /// Answers [`Effect::Pinged`].
    pub fn answer_ping(&self, data: Bytes, effects: &mut Effects) {
        self.tell_leader(Message::Pong(data), effects);
    }

    /// Sends data to a follower's owner, in order, and after every commit so far. Unless that
    /// follower is serving, the data is dropped.
    pub fn send_to_follower(&self, follower: ServerId, data: Bytes, effects: &mut Effects) {
        if self.leader().is_some_and(|leader| leader.is_served_by(follower)) {
            effects.push_back(Effect::Send(follower, Message::ToFollower(data)));
        }
    }

    /// Sends the proposals made since the last flush, and gives an idle disk its next step.
    pub fn flush(&mut self, now: Time, effects: &mut Effects) {
        if let State::Leading(leader) = &mut self.state {
            let outcome = leader.flush(&mut self.replica, now, effects);
            self.conclude(outcome, now, effects);
        }
        self.replica.disk.start(effects);
    }

    /// The timers that are set, with their deadlines.
    pub fn timers(&self) -> impl Iterator<Item = (Timer, Time)> {
        let config = &self.replica.config;
        let follower = match &self.state {
            State::Following(follower) => Some(follower),
            _ => None,
        };
        let silences = self.replica.last_heard().filter_map(move |(peer, heard)| {
            // A peer that is catching up, or catching us up, is under the longer `initLimit`.
            let catching_up = follower.is_some_and(|follower| follower.is_catching_up_with(peer))
                || self.leader().is_some_and(|leader| leader.is_catching_up(peer));
            (!catching_up).then(|| (Timer::Silence(peer), heard + config.sync_timeout()))
        });
        silences
            .chain(self.election.as_ref().and_then(Election::timer))
            .chain(follower.and_then(Follower::timer))
            .chain(self.leader().into_iter().flat_map(|leader| leader.timers(config)))
            .chain((!config.is_standalone()).then_some((Timer::Heartbeat, self.next_heartbeat)))
    }

    /// When to call [`Zab::handle_deadline`]. It may change with every input.
    pub fn next_deadline(&self) -> Time {
        self.timers().map(|(_, deadline)| deadline).min().unwrap_or(Time::NEVER)
    }

    /// Fires the timers that are due.
    pub fn handle_deadline(&mut self, now: Time, effects: &mut Effects) {
        loop {
            let earliest = self.timers().min_by_key(|&(_, deadline)| deadline);
            match earliest {
                Some((timer, deadline)) if deadline <= now => self.handle_timer(timer, now, effects),
                _ => return,
            }
        }
    }

    /// Fires one of [`Zab::timers`], whether or not it is due.
    pub fn handle_timer(&mut self, timer: Timer, now: Time, effects: &mut Effects) {
        let mut outcome = Ok(());
        match timer {
            Timer::Settle | Timer::NewRound => {
                if let Some(election) = &mut self.election {
                    election.handle_timer(now, effects);
                }
            }
            Timer::Init => outcome = Err(GiveUp),
            Timer::Heartbeat => self.beat(now, effects),
            Timer::CountFollowers => {
                if let State::Leading(leader) = &mut self.state {
                    outcome = leader.count_followers(&self.replica.config, now);
                }
            }
            Timer::Lagging(peer) | Timer::Silence(peer) => self.replica.disconnect(peer, effects),
        }
        self.conclude(outcome, now, effects);
    }

    fn leader(&self) -> Option<&Leader> {
        match &self.state {
            State::Leading(leader) => Some(leader),
            _ => None,
        }
    }

    fn tell_leader(&self, message: Message, effects: &mut Effects) {
        if let Role::Following { leader, .. } = self.role() {
            effects.push_back(Effect::Send(leader, message));
        }
    }

    fn beat(&mut self, now: Time, effects: &mut Effects) {
        self.next_heartbeat = now + self.replica.config.tick / 2;
        for (peer, _) in self.replica.last_heard() {
            let message = match &self.state {
                State::Leading(leader) if leader.is_served_by(peer) => Message::Ping,
                // A follower only answers, so that a leader notices when its pings stop arriving.
                State::Following(follower) if follower.leader == peer => continue,
                _ => Message::KeepAlive,
            };
            effects.push_back(Effect::Send(peer, message));
        }
    }

    /// Draws the consequences of an input: of lost links, a role given up, or a finished election.
    fn conclude(&mut self, mut outcome: Outcome, now: Time, effects: &mut Effects) {
        loop {
            if outcome.is_err() {
                self.leave_role(effects);
            }
            outcome = self.forget_lost_peers(now, effects);
            if outcome.is_err() {
                continue;
            }
            if matches!(self.state, State::Draining) {
                self.look_once_drained(now, effects);
            }
            outcome = match (&self.state, &self.election) {
                (State::Looking, _) if self.replica.config.is_standalone() => {
                    self.take_role(self.replica.config.id, now, effects)
                }
                (State::Looking, Some(election)) => match election.winner() {
                    Some(winner) => self.take_role(winner, now, effects),
                    None => return,
                },
                (State::Following(_) | State::Leading(_), Some(election))
                    if self.role() == Role::Looking && election.is_overturned() =>
                {
                    Err(GiveUp)
                }
                _ => return,
            };
        }
    }

    fn look_once_drained(&mut self, now: Time, effects: &mut Effects) {
        let is_drained = self.replica.disk.is_idle();
        if is_drained {
            self.state = State::Looking;
        }
        match &mut self.election {
            Some(election) if is_drained => election.start(self.replica.candidacy(), now, effects),
            Some(election) => election.abstain(effects),
            None => {}
        }
    }

    fn forget_lost_peers(&mut self, now: Time, effects: &mut Effects) -> Outcome {
        while let Some(peer) = self.replica.take_lost_peer() {
            if let Some(election) = &mut self.election {
                election.handle_link_down(peer, now, effects);
            }
            match &mut self.state {
                State::Following(follower) if follower.leader == peer => return Err(GiveUp),
                State::Leading(leader) => leader.forget(peer, effects),
                _ => {}
            }
        }
        Ok(())
    }

    fn take_role(&mut self, nominee: ServerId, now: Time, effects: &mut Effects) -> Outcome {
        let replica = &mut self.replica;
        let joins = replica.take_joins();
        if nominee == replica.config.id {
            let mut leader = Leader::new(replica, now);
            let outcome = joins.into_iter().try_for_each(|(peer, accepted_epoch)| {
                leader.handle_message(peer, Message::Join { accepted_epoch }, replica, now, effects)
            });
            self.state = State::Leading(leader);
            return outcome;
        }
        self.state = State::Following(Follower::new(nominee, replica, now, effects));
        for (peer, _) in joins {
            replica.disconnect(peer, effects);
        }
        Ok(())
    }

    fn leave_role(&mut self, effects: &mut Effects) {
        let served = self.role() != Role::Looking;
        match mem::replace(&mut self.state, State::Draining) {
            State::Following(follower) => self.replica.disconnect(follower.leader, effects),
            State::Leading(leader) => leader.step_down(&mut self.replica, effects),
            State::Draining | State::Looking => {}
        }

        if served {
            effects.push_back(Effect::Became(Role::Looking));
        }
    }
}
