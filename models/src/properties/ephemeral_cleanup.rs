//! `ephemeral-cleanup`: nodes go with their sessions, sessions with their clients, and queue nodes
//! with their attempts.
//!
//! Each transaction is judged where it is first applied. `agreement` holds the other replicas to it.

use std::collections::{BTreeMap, BTreeSet};

use zksim_history::{Applied, Cause, Change, ClientEvent, Event, NodeId, Record, Time, WorldEvent};
use zksim_wire::{Path, SessionId};

use crate::judge::{Attempt, Facts, Findings, Probe, Property, is_within};

const PROPERTY: Property = Property::EphemeralCleanup;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct EphemeralCleanup {
    owned: BTreeSet<(SessionId, Path)>,
    /// Open sessions whose clients have stopped or given them up, and since when.
    abandoned: BTreeMap<SessionId, (NodeId, Time)>,
}

impl EphemeralCleanup {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let mut abandon = |session: SessionId| {
            if facts.sessions.contains_key(&session) {
                self.abandoned.entry(session).or_insert((record.node, record.time));
            }
        };
        match &record.event {
            Event::Client(ClientEvent::Lost { session } | ClientEvent::Closed { session }) => {
                abandon(*session)
            }
            Event::World(WorldEvent::Stopped) => facts.sessions_of(record.node).for_each(abandon),
            Event::Client(ClientEvent::Connected { session, .. }) => {
                self.abandoned.remove(session);
            }
            Event::World(WorldEvent::AtRest) => {
                for (path, user) in orphans(facts) {
                    let message =
                        format_args!("{user} is done with {path}, but its live session still owns it");
                    findings.broke(PROPERTY, &[user], message);
                }
            }
            _ => {
                if let Some(applied) = facts.commit_in(record) {
                    self.commit(record.node, applied, facts, findings);
                }
            }
        }
    }

    fn commit(&mut self, server: NodeId, applied: &Applied, facts: &Facts, findings: &mut Findings) {
        if let Cause::Request { session, .. } = &applied.cause {
            findings.reach_if(Probe::WriteAfterSessionEnd, !facts.sessions.contains_key(session));
        }
        for change in &applied.changes {
            match change {
                Change::Created { path, owner } if *owner != SessionId::NONE => {
                    self.owned.insert((*owner, path.clone()));
                    if !facts.sessions.contains_key(owner) {
                        let message =
                            format_args!("{server} created {path} for session {owner}, which had ended");
                        findings.broke(PROPERTY, &[server], message);
                    }
                }
                Change::Deleted { path } => {
                    // A multi can delete a node that it has just created, which the facts lack as yet.
                    let writer =
                        if let Cause::Request { session, .. } = applied.cause { Some(session) } else { None };
                    for owner in facts.ephemerals.get(path).map(|node| node.owner).into_iter().chain(writer) {
                        self.owned.remove(&(owner, path.clone()));
                    }
                    findings
                        .reach_if(Probe::ExpiryRemovedNode, matches!(applied.cause, Cause::Expiry { .. }));
                }
                _ => {}
            }
        }
        for change in &applied.changes {
            let Change::SessionEnded { session } = change else { continue };
            if let Some(abandoned) = self.abandoned.remove(session) {
                report_if_lingering(*session, abandoned, facts, findings);
            }
            let left =
                self.owned.range((*session, Path::default())..).take_while(|(owner, _)| owner == session);
            for (_, path) in left {
                findings.broke(
                    PROPERTY,
                    &[server],
                    format_args!("{server} kept {path} after session {session} ended"),
                );
            }
        }
    }

    pub fn review(&mut self, facts: &Facts, findings: &mut Findings) {
        self.abandoned
            .retain(|session, abandoned| !report_if_lingering(*session, *abandoned, facts, findings));
    }

    pub fn is_settled(&self, facts: &Facts) -> bool {
        self.abandoned.is_empty() && orphans(facts).next().is_none()
    }
}

fn report_if_lingering(
    session: SessionId,
    (user, since): (NodeId, Time),
    facts: &Facts,
    findings: &mut Findings,
) -> bool {
    let bound = findings.bounds.cleanup;
    let lingers = facts.is_overdue(since.max(facts.elected), bound, findings.now);
    if lingers {
        let message =
            format_args!("{user} left session {session} at {since}, and it outlived the bound of {bound:?}");
        findings.broke(PROPERTY, &[user], message);
    }
    lingers
}

/// The lock nodes of live sessions that no attempt of theirs accounts for.
fn orphans(facts: &Facts) -> impl Iterator<Item = (&Path, NodeId)> {
    facts.ephemerals.iter().filter(|(path, _)| facts.belongs_to_a_lock(path)).filter_map(|(path, node)| {
        let user = *facts.users.get(&node.owner)?;
        let accounts_for_it = |attempt: &Attempt| match (&attempt.place, attempt.until) {
            (Some(place), Some(_)) => place.node == *path,
            _ => is_within(path, &attempt.lock),
        };
        (!facts.attempts_of(user).any(|(_, attempt)| accounts_for_it(attempt))).then_some((path, user))
    })
}
