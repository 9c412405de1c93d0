//! ZooKeeper's fast leader election.
//!
//! In each round a server votes for itself, switches to any better vote that it hears of, and settles
//! once a majority has agreed for a short while. A latecomer joins a leader that has a majority.
//!
//! ZooKeeper queues notifications and repeats them in case some were lost. Here each server tells its
//! peers whenever its stance changes or a link comes up, and keeps the last word from each link.
//!
//! The result is only a good guess. Safety rests on discovery, which turns a bad winner away.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zksim_history::{ServerId, Time};
use zksim_wire::Zxid;

use crate::{Config, Effect, Effects, Message, Timer};

/// A candidate. The greatest vote is the best: by epoch, then zxid, then id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Vote {
    /// The candidate's current epoch.
    pub epoch: u32,
    /// Where its log ends.
    pub zxid: Zxid,
    /// Who it is.
    pub id: ServerId,
}

/// How firm a vote is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stance {
    /// The server has no vote for now.
    Abstaining,
    /// It favours this candidate, and may yet switch.
    Looking(Vote),
    /// It follows this candidate or, if that is itself, leads.
    Settled(Vote),
}

/// All that a server says about the election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Notification {
    /// Votes of earlier rounds are void, which is how a dead candidate is forgotten.
    pub round: u64,
    /// Its vote.
    pub stance: Stance,
}

impl Notification {
    fn candidate(self) -> Option<ServerId> {
        match self.stance {
            Stance::Abstaining => None,
            Stance::Looking(vote) | Stance::Settled(vote) => Some(vote.id),
        }
    }
}

/// One server's part in the election. Its only effect is to send [`Message::Vote`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Election {
    quorum: usize,
    wait: Duration,
    patience: Duration,
    candidacy: Vote,
    own: Notification,
    /// The last word from each peer that has a link.
    peers: BTreeMap<ServerId, Notification>,
    timer: Option<(Timer, Time)>,
}

const SILENT: Notification = Notification { round: 0, stance: Stance::Abstaining };

impl Election {
    /// Abstains until [`Election::start`], with every link down.
    pub fn new(config: &Config) -> Self {
        Self {
            quorum: config.quorum(),
            wait: config.election_wait,
            patience: config.election_wait.saturating_add(config.tick),
            candidacy: Vote { epoch: 0, zxid: Zxid::ZERO, id: config.id },
            own: SILENT,
            peers: BTreeMap::new(),
            timer: None,
        }
    }

    /// What it last told its peers.
    pub fn notification(&self) -> Notification {
        self.own
    }

    /// The server that it has settled on.
    pub fn winner(&self) -> Option<ServerId> {
        match self.own.stance {
            Stance::Settled(vote) => Some(vote.id),
            Stance::Abstaining | Stance::Looking(_) => None,
        }
    }

    /// Whether the winner has since lost its majority, or stopped standing. Starting again at once
    /// saves waiting out `initLimit`.
    pub fn is_overturned(&self) -> bool {
        self.winner().is_some_and(|winner| {
            !self.is_standing(winner) || (winner == self.candidacy.id && !self.has_majority(winner, |_| true))
        })
    }

    /// The timer that is set, with its deadline.
    pub fn timer(&self) -> Option<(Timer, Time)> {
        self.timer
    }

    /// Starts a new round, voting for itself.
    pub fn start(&mut self, candidacy: Vote, now: Time, effects: &mut Effects) {
        assert_eq!(candidacy.id, self.candidacy.id, "a server stands only for itself");
        self.candidacy = candidacy;
        let fresh =
            Notification { round: self.own.round.saturating_add(1), stance: Stance::Looking(candidacy) };
        self.timer = None;
        self.reconsider(fresh, now, effects);
    }

    /// Withdraws its vote until the next start.
    pub fn abstain(&mut self, effects: &mut Effects) {
        self.announce(Notification { stance: Stance::Abstaining, ..self.own }, effects);
    }

    /// A link to a peer is ready.
    pub fn handle_link_up(&mut self, peer: ServerId, effects: &mut Effects) {
        self.peers.insert(peer, SILENT);
        effects.push_back(Effect::Send(peer, Message::Vote(self.own)));
    }

    /// A link is gone, and with it the peer's vote.
    pub fn handle_link_down(&mut self, peer: ServerId, now: Time, effects: &mut Effects) {
        self.peers.remove(&peer);
        match self.own.stance {
            Stance::Looking(vote) if vote.id == peer => self.start(self.candidacy, now, effects),
            _ => self.reconsider(self.own, now, effects),
        }
    }

    /// A peer's notification arrived.
    pub fn handle_notification(
        &mut self,
        from: ServerId,
        heard: Notification,
        now: Time,
        effects: &mut Effects,
    ) {
        if let Some(last_word) = self.peers.get_mut(&from) {
            *last_word = heard;
            self.reconsider(self.own, now, effects);
        }
    }

    /// Fires [`Election::timer`], whether or not it is due.
    pub fn handle_timer(&mut self, now: Time, effects: &mut Effects) {
        match (self.timer, self.own.stance) {
            (Some((Timer::Settle, _)), Stance::Looking(vote)) => {
                self.announce(Notification { stance: Stance::Settled(vote), ..self.own }, effects);
            }
            (Some(_), _) => self.start(self.candidacy, now, effects),
            (None, _) => {}
        }
    }

    /// Goes on from `own` to the best vote that the peers' last words allow.
    fn reconsider(&mut self, own: Notification, now: Time, effects: &mut Effects) {
        let Stance::Looking(favourite) = own.stance else { return };
        if let Some((leader, round)) = self.sitting_leader() {
            let round = round.max(own.round);
            return self.announce(Notification { round, stance: Stance::Settled(leader) }, effects);
        }

        let open_votes = self.peers.values().filter_map(|peer| match peer.stance {
            Stance::Looking(vote) => Some((peer.round, vote)),
            Stance::Abstaining | Stance::Settled(_) => None,
        });
        let (round, best) = open_votes.fold((own.round, favourite), Ord::max);
        let vote = best.max(self.candidacy);
        self.announce(Notification { round, stance: Stance::Looking(vote) }, effects);

        let counts = |peer: &Notification| peer.round == round || matches!(peer.stance, Stance::Settled(_));
        let timer = if self.is_standing(vote.id) && self.has_majority(vote.id, counts) {
            Some((Timer::Settle, now + self.wait))
        } else {
            (vote != self.candidacy).then(|| (Timer::NewRound, now + self.patience))
        };
        if self.timer.map(|(name, _)| name) != timer.map(|(name, _)| name) {
            self.timer = timer;
        }
    }

    /// A peer that leads and, with this server, has a majority; and its round.
    fn sitting_leader(&self) -> Option<(Vote, u64)> {
        let leaders = self.peers.iter().filter_map(|(&id, peer)| match peer.stance {
            Stance::Settled(vote) if vote.id == id => Some((vote, peer.round)),
            _ => None,
        });
        leaders.filter(|(vote, _)| self.has_majority(vote.id, |_| true)).max()
    }

    /// Whether the candidate can be reached, and votes for itself.
    fn is_standing(&self, candidate: ServerId) -> bool {
        candidate == self.candidacy.id
            || self.peers.get(&candidate).is_some_and(|peer| peer.candidate() == Some(candidate))
    }

    /// Whether this server and the candidate's supporters make a majority.
    fn has_majority(&self, candidate: ServerId, counts: impl Fn(&Notification) -> bool) -> bool {
        let supporters =
            self.peers.values().filter(|peer| peer.candidate() == Some(candidate) && counts(peer));
        supporters.count() + 1 >= self.quorum
    }

    fn announce(&mut self, notification: Notification, effects: &mut Effects) {
        if notification != self.own {
            self.own = notification;
            self.timer = None;
            effects.extend(self.peers.keys().map(|&peer| Effect::Send(peer, Message::Vote(notification))));
        }
    }
}
