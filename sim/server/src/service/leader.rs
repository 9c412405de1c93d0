//! What only the leader does: order writes, vouch for sessions, expire them and reap nodes.

use std::collections::{BTreeSet, VecDeque};
use std::iter;
use std::time::Duration;

use zksim_history::{ServerEvent, ServerId, Time};
use zksim_store::{Operation, Store, Transaction};
use zksim_wire::{ErrorCode, Password, Path, SessionId, Zxid};

use super::sessions::Sessions;
use super::{Answer, Proposal, Question, ServiceTimer, Settings};
use crate::{ToLog, Turn};

/// Keeps one pass of the reaper from swamping the log. The rest go in the next.
const MAX_OUTSTANDING_REAPS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Leader {
    /// A session's id is this leader's epoch and a count, so it owes nothing to any clock.
    last_session: SessionId,
    sessions: Sessions,
    /// In log order. The first is always a proposal.
    outstanding: VecDeque<Outstanding>,
    reaping: BTreeSet<Path>,
    next_reap: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Outstanding {
    /// With the server and session that it came from, if it is a client's write.
    Proposal(Option<(ServerId, SessionId)>),
    /// To be sent once the proposals before it have committed.
    Answer(ServerId, Answer),
}

impl Leader {
    pub fn new(epoch: u32, settings: &Settings, store: &Store, now: Time) -> Self {
        let mut sessions = Sessions::new(settings.tick);
        store.sessions().for_each(|(id, session)| sessions.track(now, id, session.timeout, None));
        Self {
            last_session: SessionId(Zxid::new(epoch, 0).0),
            sessions,
            outstanding: VecDeque::new(),
            reaping: BTreeSet::new(),
            next_reap: now + settings.reap_interval,
        }
    }

    /// The reaper's, then the expiries, soonest first.
    pub fn timers(&self) -> impl Iterator<Item = (ServiceTimer, Time)> {
        let expiries =
            self.sessions.deadlines().map(|(deadline, session)| (ServiceTimer::Expiry(session), deadline));
        iter::once((ServiceTimer::Reap, self.next_reap)).chain(expiries)
    }

    pub fn has_moved(&self, session: SessionId, from: ServerId) -> bool {
        self.sessions.has_left(session, from)
    }

    /// False if it comes too late.
    pub fn note_contact(&mut self, session: SessionId, timeout: Duration, turn: &mut Turn) -> bool {
        let is_alive = self.sessions.touch(turn.now, session, timeout);
        if is_alive {
            turn.events.emit(|| ServerEvent::Contact { session });
        }
        is_alive
    }

    /// Returns the answer, if one is due now.
    pub fn handle_question(
        &mut self,
        from: ServerId,
        question: Question,
        store: &Store,
        turn: &mut Turn,
    ) -> Option<Answer> {
        match question {
            Question::Open { timeout, password } => self.open(from, timeout, password, turn),
            Question::Write(transaction) => self.order(from, transaction.operation, turn),
            Question::Resume { connection, session, timeout, password } => {
                let granted = store.session(session).is_some_and(|known| known.password == password)
                    && self.note_contact(session, timeout, turn);
                let answer = Answer::Resumed { connection, granted };
                return if granted { self.hand_over(session, from, answer) } else { Some(answer) };
            }
            Question::Sync(connection) => return Some(Answer::Synced(connection)),
            Question::Contact(sessions) => {
                for (session, timeout) in sessions {
                    self.note_contact(session, timeout, turn);
                }
            }
        }
        None
    }

    /// Notes that the oldest proposal has been applied, and returns the answers that waited for it.
    pub fn handle_commit(&mut self, proposal: &Proposal, turn: &mut Turn) -> Vec<(ServerId, Answer)> {
        let oldest = self.outstanding.pop_front();
        assert!(matches!(oldest, Some(Outstanding::Proposal(_))), "{proposal:?} committed unproposed");
        match proposal.transaction.operation {
            Operation::OpenSession { session, timeout, .. } => {
                self.sessions.track(turn.now, session, timeout, proposal.origin);
                turn.events.emit(|| ServerEvent::Contact { session });
            }
            Operation::Reap { ref path } => _ = self.reaping.remove(path),
            _ => {}
        }
        let mut due = Vec::new();
        while let Some(Outstanding::Answer(to, answer)) = self.outstanding.front() {
            due.push((*to, answer.clone()));
            self.outstanding.pop_front();
        }
        due
    }

    pub fn forget_answers_to(&mut self, follower: ServerId) {
        self.outstanding.retain(|waiting| !matches!(waiting, Outstanding::Answer(to, _) if *to == follower));
    }

    /// Whichever server owns the session: its nodes go when this commits, not before.
    pub fn expire(&mut self, session: SessionId, forced: bool, turn: &mut Turn) -> bool {
        let was_alive = self.sessions.forget(session);
        if was_alive {
            turn.events.emit(|| ServerEvent::Expiring { session, forced });
            self.propose(None, Operation::Expire { session, forced }, turn);
        }
        was_alive
    }

    pub fn reap(&mut self, store: &Store, interval: Duration, turn: &mut Turn) {
        self.next_reap = turn.now + interval;
        for path in store.reapable(turn.wall_millis).take(MAX_OUTSTANDING_REAPS) {
            if self.reaping.insert(path.clone()) {
                self.propose(None, Operation::Reap { path: path.clone() }, turn);
            }
        }
    }

    fn open(&mut self, from: ServerId, timeout: Duration, password: Password, turn: &mut Turn) {
        // Each session takes a zxid, so the epoch ends before the count could reach the next epoch's.
        self.last_session.0 += 1;
        self.propose(
            Some(from),
            Operation::OpenSession { session: self.last_session, timeout, password },
            turn,
        );
    }

    fn order(&mut self, from: ServerId, operation: Operation, turn: &mut Turn) {
        let operation = match operation {
            // It was delayed on its way, and must not land after what the client has written since.
            Operation::Write { session, xid, .. } | Operation::Refused { session, xid, .. }
                if self.has_moved(session, from) =>
            {
                Operation::Refused { session, xid, error: ErrorCode::SessionMoved }
            }
            Operation::CloseSession { session, .. } => {
                self.sessions.forget(session);
                operation
            }
            _ => operation,
        };
        self.propose(Some(from), operation, turn);
    }

    /// As in ZooKeeper, a new connection waits for the writes that its session sent through the same
    /// server, which keeps their commits from passing for its own. It does not wait for those sent
    /// through another, so its reads can miss a write that commits a moment later.
    fn hand_over(&mut self, session: SessionId, to: ServerId, answer: Answer) -> Option<Answer> {
        self.sessions.set_owner(session, to);
        if !self.outstanding.contains(&Outstanding::Proposal(Some((to, session)))) {
            return Some(answer);
        }
        self.outstanding.push_back(Outstanding::Answer(to, answer));
        None
    }

    fn propose(&mut self, origin: Option<ServerId>, operation: Operation, turn: &mut Turn) {
        let writer = match operation {
            Operation::Write { session, .. } | Operation::Refused { session, .. } => {
                origin.zip(Some(session))
            }
            _ => None,
        };
        self.outstanding.push_back(Outstanding::Proposal(writer));
        let transaction = Transaction { wall_millis: turn.wall_millis, operation };
        turn.to_log.push_back(ToLog::Propose(Proposal { origin, transaction }));
    }
}
