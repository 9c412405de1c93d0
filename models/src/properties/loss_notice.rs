//! `loss-notice`: a client that hears from no server, or whose session has ended, says so within a
//! bound, and so does a holder whose guard has lapsed.

use std::collections::{BTreeMap, BTreeSet};

use zksim_history::{Change, ClientEvent, Event, NodeId, Record, Time, WorldEvent};
use zksim_wire::SessionId;

use crate::judge::{Contender, Facts, Findings, Probe, Property};

#[derive(Debug, Default)]
pub(crate) struct LossNotice {
    /// Since when each session has been without a connection.
    suspended: BTreeMap<SessionId, Time>,
    /// Since when each client has been cut off, whether it knows or not.
    cut_off: BTreeMap<NodeId, Time>,
    /// When the servers ended each session that a client still believes in.
    ended: BTreeMap<SessionId, Time>,
    paused: BTreeSet<NodeId>,
    reported_guards: BTreeSet<Contender>,
}

impl LossNotice {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let (node, now) = (record.node, record.time);
        match &record.event {
            Event::Client(ClientEvent::Suspended { session }) => {
                self.suspended.entry(*session).or_insert(now);
            }
            Event::Client(ClientEvent::Connected { session, .. }) => {
                self.judge(*session, facts, findings);
                self.suspended.remove(session);
                self.cut_off.entry(node).and_modify(|since| *since = now);
            }
            Event::Client(event @ (ClientEvent::Lost { session } | ClientEvent::Closed { session })) => {
                if matches!(event, ClientEvent::Lost { .. }) {
                    findings.reach_if(Probe::LossNoticedAlone, self.cut_off.contains_key(&node));
                    findings.reach_if(Probe::EndNoticed, self.ended.contains_key(session));
                }
                self.judge(*session, facts, findings);
                self.forget(*session);
            }
            Event::World(WorldEvent::Healed) => {
                self.review(facts, findings);
                self.cut_off.clear();
            }
            Event::World(event) if matches!(node, NodeId::Client(_)) => {
                self.befall(node, event, facts, findings)
            }
            _ => {
                for change in facts.commit_in(record).into_iter().flat_map(|applied| &applied.changes) {
                    if let Change::SessionEnded { session } = change
                        && facts.users.contains_key(session)
                    {
                        self.ended.insert(*session, now);
                    }
                }
            }
        }
    }

    fn befall(&mut self, client: NodeId, event: &WorldEvent, facts: &Facts, findings: &mut Findings) {
        let now = findings.now;
        if matches!(event, WorldEvent::Rejoined | WorldEvent::Paused | WorldEvent::Stopped) {
            facts.sessions_of(client).for_each(|session| self.judge(session, facts, findings));
        }
        match event {
            WorldEvent::CutOff => {
                self.cut_off.entry(client).or_insert(now);
            }
            WorldEvent::Rejoined => {
                self.cut_off.remove(&client);
            }
            WorldEvent::Paused => {
                self.paused.insert(client);
            }
            // What arrived during the pause is heard only now, so the silence starts again.
            WorldEvent::Resumed => {
                self.paused.remove(&client);
                self.restart_clocks(client, facts, now);
            }
            WorldEvent::Stopped => {
                self.paused.remove(&client);
                facts.sessions_of(client).for_each(|session| self.forget(session));
            }
            _ => {}
        }
    }

    pub fn review(&mut self, facts: &Facts, findings: &mut Findings) {
        facts.users.keys().for_each(|session| self.judge(*session, facts, findings));
        for (contender @ (node, _), attempt) in &facts.attempts {
            // Only a recipe knows its place. A user's own lock need not have a timer.
            if let (Some(until), Some(_)) = (attempt.until, &attempt.place)
                && facts.is_overdue(until, findings.bounds.notice, findings.now)
                && self.reported_guards.insert(*contender)
            {
                let message =
                    format_args!("{node} was not told that its guard of {} lapsed at {until}", attempt.lock);
                findings.broke(Property::LossNotice, &[*node], message);
            }
        }
    }

    pub fn is_settled(&self) -> bool {
        self.suspended.is_empty() && self.ended.is_empty()
    }

    fn judge(&mut self, session: SessionId, facts: &Facts, findings: &mut Findings) {
        let Some(&user) = facts.users.get(&session).filter(|user| !self.paused.contains(user)) else {
            return;
        };
        let (now, bounds) = (findings.now, findings.bounds);
        let silent = self.suspended.get(&session).into_iter().chain(self.cut_off.get(&user)).min();
        if let Some(&since) = silent.filter(|since| now > **since + bounds.notice) {
            let message = format_args!("{user} has heard nothing since {since}, and kept session {session}");
            findings.broke(Property::LossNotice, &[user], message);
            self.restart_clocks(user, facts, now);
        } else if let Some(&ended) = self.ended.get(&session)
            && facts.is_overdue(ended, bounds.recovery + bounds.notice, now)
        {
            let message =
                format_args!("session {session} ended at {ended}, and {user} did not report it in time");
            findings.broke(Property::LossNotice, &[user], message);
            self.ended.remove(&session);
        }
    }

    fn restart_clocks(&mut self, client: NodeId, facts: &Facts, now: Time) {
        self.cut_off.entry(client).and_modify(|since| *since = now);
        for session in facts.sessions_of(client) {
            self.suspended.entry(session).and_modify(|since| *since = now);
        }
    }

    fn forget(&mut self, session: SessionId) {
        self.suspended.remove(&session);
        self.ended.remove(&session);
    }
}
