//! What several checkers need to know, gathered once. Nothing here passes judgement.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use zksim_history::{
    Access, Applied, AttemptId, Cause, Change, ClientEvent, Event, NodeId, RecipeEvent, Record, Role,
    ServerEvent, Time, WorldEvent,
};
use zksim_wire::{Path, SessionId, Zxid};

/// Names an attempt across processes.
pub(crate) type Contender = (NodeId, AttemptId);

/// A call to acquire that has not ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attempt {
    pub lock: Path,
    pub access: Access,
    pub place: Option<Place>,
    /// When its guard lapses, if it has one.
    pub until: Option<Time>,
}

/// Where an attempt stands in the queue.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub session: SessionId,
    pub node: Path,
    /// When it first asked for this node, which for the naive lock is before it got it.
    pub arrival: Zxid,
    pub token: Zxid,
}

/// An ephemeral node that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ephemeral {
    pub owner: SessionId,
    pub czxid: Zxid,
}

/// Who deleted a lock node of another session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Taker {
    /// A process that uses locks itself, so the delete may well be a lock's own mistake.
    Rival,
    Outsider,
}

/// The state of the run, as of the record being judged.
///
/// What a record starts is here when the checkers see it, and what it ends is still here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Facts {
    /// The latest transaction that any replica has applied.
    pub committed: Zxid,
    /// How far each replica has applied.
    pub applied: BTreeMap<NodeId, Zxid>,
    /// The sessions that have opened and not ended, with their timeouts.
    pub sessions: BTreeMap<SessionId, Duration>,
    /// Whether a fault has begun since the last healing.
    pub is_troubled: bool,
    /// When faults were last healed, if there have been any.
    pub healed: Option<Time>,
    /// When the latest leader took office, which restarts the clocks of sessions and of the reaper.
    pub elected: Time,
    pub attempts: BTreeMap<Contender, Attempt>,
    /// Every lock that was ever asked for.
    pub locks: BTreeSet<Path>,
    /// The sessions that clients believe they have.
    pub users: BTreeMap<SessionId, NodeId>,
    pub ephemerals: BTreeMap<Path, Ephemeral>,
    /// Every process that ever asked for a lock.
    lock_users: BTreeSet<NodeId>,
    /// Sessions that were expired by force.
    forced: BTreeSet<SessionId>,
    /// Lock nodes that somebody other than their owner deleted.
    taken: BTreeMap<(Path, Zxid), Taker>,
}

impl Facts {
    /// The transaction in `record`, if no replica has applied it before.
    pub fn commit_in<'a>(&self, record: &'a Record) -> Option<&'a Applied> {
        match &record.event {
            Event::Server(ServerEvent::Applied(applied)) if applied.zxid > self.committed => Some(applied),
            _ => None,
        }
    }

    /// The attempt that `record` is about, and what became of it.
    pub fn attempt_in<'a>(&self, record: &'a Record) -> Option<(Contender, &Attempt, &'a RecipeEvent)> {
        let Event::Recipe(event) = &record.event else { return None };
        let contender = (record.node, attempt_id(event)?);
        Some((contender, self.attempts.get(&contender)?, event))
    }

    /// Whether `bound` has passed, free of faults, since `since`.
    pub fn is_overdue(&self, since: Time, bound: Duration, now: Time) -> bool {
        !self.is_troubled && now > since.max(self.healed.unwrap_or_default()) + bound
    }

    /// Whether no fault can explain what happens at `now`: there has been none, or none for `bound`.
    pub fn is_calm(&self, bound: Duration, now: Time) -> bool {
        !self.is_troubled && self.healed.is_none_or(|healed| now > healed + bound)
    }

    pub fn applied_by(&self, server: NodeId) -> Zxid {
        self.applied.get(&server).copied().unwrap_or_default()
    }

    pub fn attempts_of(&self, node: NodeId) -> impl Iterator<Item = (&Contender, &Attempt)> {
        self.attempts.range((node, AttemptId(0))..=(node, AttemptId(u64::MAX)))
    }

    pub fn sessions_of(&self, node: NodeId) -> impl Iterator<Item = SessionId> {
        self.users.iter().filter(move |(_, user)| **user == node).map(|(session, _)| *session)
    }

    /// Whether `path` is a lock, or one of a lock's nodes.
    pub fn belongs_to_a_lock(&self, path: &str) -> bool {
        let ancestors = path.match_indices('/').map(|(end, _)| &path[..end.max(1)]);
        ancestors.chain([path]).any(|lock| self.locks.contains(lock))
    }

    /// Who deleted its node, if not its own session.
    pub fn taker(&self, contender: Contender) -> Option<Taker> {
        let Place { node, token, .. } = self.attempts[&contender].place.as_ref()?;
        self.taken.get(&(node.clone(), *token)).copied()
    }

    /// Whether its session or node was taken from outside, which no lease can foresee.
    pub fn is_excused(&self, contender: Contender) -> bool {
        match &self.attempts[&contender].place {
            Some(Place { session, .. }) => {
                self.forced.contains(session) || self.taker(contender) == Some(Taker::Outsider)
            }
            None => {
                !self.forced.is_empty() && self.sessions_of(contender.0).any(|it| self.forced.contains(&it))
            }
        }
    }

    /// Takes in what `record` starts.
    pub fn begin(&mut self, record: &Record) {
        match &record.event {
            Event::Recipe(event) => self.note_attempt(record.node, event),
            Event::Client(ClientEvent::Connected { session, .. }) => {
                self.users.insert(*session, record.node);
            }
            Event::Server(ServerEvent::Expiring { session, forced: true }) => {
                self.forced.insert(*session);
            }
            Event::World(WorldEvent::FaultBegan { .. }) => self.is_troubled = true,
            Event::World(WorldEvent::Healed) if self.is_troubled => {
                (self.is_troubled, self.healed) = (false, Some(record.time));
            }
            _ => {}
        }
    }

    /// Takes in what `record` ends or commits.
    pub fn end(&mut self, record: &Record) {
        match &record.event {
            Event::Recipe(RecipeEvent::Ended { attempt, .. }) => {
                self.attempts.remove(&(record.node, *attempt));
            }
            Event::Client(ClientEvent::Lost { session } | ClientEvent::Closed { session }) => {
                self.users.remove(session);
            }
            Event::World(WorldEvent::Stopped) => {
                self.attempts.retain(|(node, _), _| *node != record.node);
                self.users.retain(|_, user| *user != record.node);
            }
            Event::Server(ServerEvent::Became(Role::Leading { .. })) => self.elected = record.time,
            Event::Server(ServerEvent::Restored { zxid, .. }) => {
                self.applied.insert(record.node, *zxid);
            }
            Event::Server(ServerEvent::Applied(applied)) => {
                self.applied.insert(record.node, applied.zxid);
                if applied.zxid > self.committed {
                    self.note_commit(applied);
                }
            }
            _ => {}
        }
    }

    fn note_attempt(&mut self, node: NodeId, event: &RecipeEvent) {
        if let RecipeEvent::Requested { attempt, lock, access } = event {
            self.locks.insert(lock.clone());
            self.lock_users.insert(node);
            let requested = Attempt { lock: lock.clone(), access: *access, place: None, until: None };
            self.attempts.insert((node, *attempt), requested);
        }
        let Some(attempt) = attempt_id(event).and_then(|id| self.attempts.get_mut(&(node, id))) else {
            return;
        };
        match event {
            RecipeEvent::Queued { session, node, token, .. } => {
                let earlier =
                    attempt.place.take().filter(|place| place.session == *session && place.node == *node);
                let arrival = earlier.map_or(*token, |place| place.arrival);
                attempt.place = Some(Place { session: *session, node: node.clone(), arrival, token: *token });
            }
            RecipeEvent::Granted { until, .. } | RecipeEvent::Extended { until, .. } => {
                attempt.until = Some(*until)
            }
            RecipeEvent::Downgraded { node, .. } => {
                attempt.access = Access::Shared;
                attempt.place.iter_mut().for_each(|place| place.node = node.clone());
            }
            _ => {}
        }
    }

    fn note_commit(&mut self, applied: &Applied) {
        self.committed = applied.zxid;
        if let Cause::Expiry { session, forced: true } = applied.cause {
            self.forced.insert(session);
        }
        if let Cause::OpenSession { session, timeout } = applied.cause {
            self.sessions.insert(session, timeout);
        }
        for change in &applied.changes {
            match change {
                Change::Created { path, owner } if *owner != SessionId::NONE => {
                    self.ephemerals.insert(path.clone(), Ephemeral { owner: *owner, czxid: applied.zxid });
                }
                Change::Deleted { path } => {
                    if let Some(Ephemeral { owner, czxid }) = self.ephemerals.remove(path)
                        && let Cause::Request { session, .. } = applied.cause
                        && session != owner
                        && self.belongs_to_a_lock(path)
                    {
                        let is_rival =
                            self.users.get(&session).is_some_and(|it| self.lock_users.contains(it));
                        let taker = if is_rival { Taker::Rival } else { Taker::Outsider };
                        self.taken.insert((path.clone(), czxid), taker);
                    }
                }
                Change::SessionEnded { session } => {
                    self.sessions.remove(session);
                }
                _ => {}
            }
        }
    }
}

fn attempt_id(event: &RecipeEvent) -> Option<AttemptId> {
    match event {
        RecipeEvent::Requested { attempt, .. }
        | RecipeEvent::Queued { attempt, .. }
        | RecipeEvent::Granted { attempt, .. }
        | RecipeEvent::Extended { attempt, .. }
        | RecipeEvent::Downgraded { attempt, .. }
        | RecipeEvent::Ended { attempt, .. } => Some(*attempt),
        _ => None,
    }
}
