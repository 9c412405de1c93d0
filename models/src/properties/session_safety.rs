//! `session-safety`: a leader expires a session only after a full timeout of silence on its own
//! monotonic clock, and no connected session expires unless a fault explains it.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;
use zksim_history::{Change, ClientEvent, Event, NodeId, Record, Role, ServerEvent, Time};
use zksim_wire::SessionId;

use crate::judge::{Facts, Findings, Probe, Property};

#[derive(Debug)]
struct Term {
    began: Time,
    contacts: FxHashMap<SessionId, Time>,
}

#[derive(Debug, Default)]
pub(crate) struct SessionSafety {
    /// Each leader's term of office, on its own clock.
    terms: BTreeMap<NodeId, Term>,
    /// The shortest timeout that each session has negotiated, and whether it has a connection.
    clients: FxHashMap<SessionId, (Duration, bool)>,
}

impl SessionSafety {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        match &record.event {
            Event::Server(ServerEvent::Became(Role::Leading { .. })) => {
                self.terms
                    .insert(record.node, Term { began: record.local_time, contacts: FxHashMap::default() });
            }
            Event::Server(ServerEvent::Became(_) | ServerEvent::Restored { .. }) => {
                self.terms.remove(&record.node);
            }
            Event::Server(ServerEvent::Contact { session }) => {
                if let Some(term) = self.terms.get_mut(&record.node) {
                    term.contacts.insert(*session, record.local_time);
                }
            }
            Event::Server(ServerEvent::Expiring { session, forced: false }) => {
                self.judge_expiry(record, *session, facts, findings);
            }
            Event::Server(ServerEvent::Applied(applied)) => {
                for change in &applied.changes {
                    let Change::SessionEnded { session } = change else { continue };
                    self.clients.remove(session);
                    if let Some(term) = self.terms.get_mut(&record.node) {
                        term.contacts.remove(session);
                    }
                }
            }
            Event::Client(ClientEvent::Connected { session, timeout })
                if facts.sessions.contains_key(session) =>
            {
                let known = self.clients.entry(*session).or_insert((*timeout, true));
                *known = (known.0.min(*timeout), true);
            }
            Event::Client(ClientEvent::Suspended { session }) => {
                self.clients.entry(*session).and_modify(|(_, is_connected)| *is_connected = false);
            }
            _ => {}
        }
    }

    fn judge_expiry(&self, record: &Record, session: SessionId, facts: &Facts, findings: &mut Findings) {
        let (leader, property) = (record.node, Property::SessionSafety);
        let Some(term) = self.terms.get(&leader) else {
            return findings.broke(
                property,
                &[leader],
                format_args!("{leader} expired {session} without leading"),
            );
        };
        let Some(&opened_with) = facts.sessions.get(&session) else { return };
        let (timeout, is_connected) = self.clients.get(&session).copied().unwrap_or((opened_with, false));
        let timeout = timeout.min(opened_with);
        let contact = term.contacts.get(&session);
        findings.reach(Probe::SessionTimedOut);
        findings.reach_if(Probe::InheritedSessionTimedOut, contact.is_none());

        let silence = record.local_time - *contact.unwrap_or(&term.began);
        let user = facts.users.get(&session).copied();
        let nodes: Vec<NodeId> = user.into_iter().chain([leader]).collect();
        if silence < timeout {
            let message =
                format_args!("{leader} expired {session} after {silence:?} of silence, not {timeout:?}");
            findings.broke(property, &nodes, message);
        } else if let Some(user) = user
            && is_connected
            && facts.is_calm(findings.bounds.cleanup, record.time)
        {
            let message =
                format_args!("{leader} expired {session} of {user}, who was connected and free of faults");
            findings.broke(property, &nodes, message);
        }
    }
}
