//! `progress`: once faults have healed, every server serves, grants keep coming while anyone waits,
//! and no acquire fails.

use std::collections::{BTreeMap, BTreeSet};

use zksim_history::{Ending, Event, NodeId, RecipeEvent, Record, Role, ServerEvent, Time, WorldEvent};
use zksim_wire::Path;

use crate::judge::{Attempt, Contender, Facts, Findings, Probe, Property};

const PROPERTY: Property = Property::Progress;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Queue {
    /// Who waits, and since when.
    waiters: BTreeMap<Contender, Time>,
    /// When the lock last changed hands or, if later, when it came to have a waiter.
    moved: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Progress {
    queues: BTreeMap<Path, Queue>,
    /// Since when each running server has served nobody.
    idle: BTreeMap<NodeId, Time>,
    /// Servers that no fault has been in force against since they started.
    unharmed: BTreeSet<NodeId>,
}

impl Progress {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let (node, now) = (record.node, record.time);
        match &record.event {
            Event::World(WorldEvent::FaultBegan { .. }) => self.unharmed.clear(),
            Event::World(WorldEvent::Started) if matches!(node, NodeId::Server(_)) => {
                self.idle.insert(node, now);
                if !facts.is_troubled {
                    self.unharmed.insert(node);
                }
            }
            Event::World(WorldEvent::Stopped) => {
                self.idle.remove(&node);
                for (contender, attempt) in facts.attempts_of(node) {
                    if let Some(queue) = self.queues.get_mut(&attempt.lock) {
                        queue.waiters.remove(contender);
                    }
                }
            }
            Event::Server(ServerEvent::Became(Role::Looking)) => {
                self.idle.entry(node).or_insert(now);
            }
            Event::Server(ServerEvent::Became(_)) => {
                if let Some(since) = self.idle.remove(&node) {
                    report_if_idle(node, since, facts, findings);
                }
            }
            Event::Server(ServerEvent::Halted { reason }) if self.unharmed.contains(&node) => {
                findings.broke(
                    PROPERTY,
                    &[node],
                    format_args!("{node} halted with no fault in force: {reason}"),
                );
            }
            _ => {
                if let Some((contender, attempt, event)) = facts.attempt_in(record) {
                    self.follow(contender, attempt, event, facts, findings);
                }
            }
        }
    }

    fn follow(
        &mut self,
        contender: Contender,
        attempt: &Attempt,
        event: &RecipeEvent,
        facts: &Facts,
        findings: &mut Findings,
    ) {
        let (now, lock) = (findings.now, &attempt.lock);
        let queue = self.queues.entry(lock.clone()).or_default();
        queue.report_if_stalled(lock, facts, findings);
        match event {
            RecipeEvent::Requested { .. } => {
                if queue.waiters.is_empty() {
                    queue.moved = now;
                }
                queue.waiters.insert(contender, now);
            }
            RecipeEvent::Granted { .. } => {
                let since = queue.waiters.remove(&contender);
                findings.reach_if(Probe::ServedAfterHealing, since.is_some() && since < facts.healed);
                queue.moved = now;
            }
            RecipeEvent::Ended { ending, .. } => match queue.waiters.remove(&contender) {
                None => queue.moved = now,
                Some(since)
                    if *ending == Ending::Failed && facts.is_calm(findings.bounds.recovery, since) =>
                {
                    let message =
                        format_args!("{} failed to acquire {lock} on a healthy cluster", contender.0);
                    findings.lock_broke(PROPERTY, lock, &[contender.0], message);
                }
                Some(_) => {}
            },
            _ => {}
        }
    }

    pub fn review(&mut self, facts: &Facts, findings: &mut Findings) {
        self.queues.retain(|_, queue| !queue.waiters.is_empty());
        self.queues.iter_mut().for_each(|(lock, queue)| queue.report_if_stalled(lock, facts, findings));
        self.idle.retain(|server, since| !report_if_idle(*server, *since, facts, findings));
    }

    pub fn is_settled(&self) -> bool {
        self.idle.is_empty()
    }
}

impl Queue {
    fn report_if_stalled(&mut self, lock: &str, facts: &Facts, findings: &mut Findings) {
        let bound = findings.bounds.progress;
        if self.waiters.is_empty() || !facts.is_overdue(self.moved, bound, findings.now) {
            return;
        }
        let nodes: Vec<NodeId> = self.waiters.keys().map(|(node, _)| *node).take(5).collect();
        let (waiters, moved) = (self.waiters.len(), self.moved);
        let message = format_args!(
            "{lock} has {waiters} waiter(s), and has not changed hands since {moved}; the bound is {bound:?}"
        );
        findings.lock_broke(PROPERTY, lock, &nodes, message);
        self.moved = findings.now;
    }
}

fn report_if_idle(server: NodeId, since: Time, facts: &Facts, findings: &mut Findings) -> bool {
    let bound = findings.bounds.recovery;
    let is_stuck = facts.is_overdue(since, bound, findings.now);
    if is_stuck {
        let message = format_args!("{server} has served nobody since {since}; the bound is {bound:?}");
        findings.broke(PROPERTY, &[server], message);
    }
    is_stuck
}
