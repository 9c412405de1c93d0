//! `mutual-exclusion`: no two conflicting guards are valid at one moment of true time.
//!
//! A guard is valid from its grant until it ends, its deadline passes or its process stops. Validity
//! can only begin at a grant or an extension, so those are the moments to look.

use std::collections::BTreeSet;

use zksim_history::{Access, Ending, Event, RecipeEvent, Record, Time, WorldEvent};
use zksim_wire::Path;

use crate::judge::{Attempt, Contender, Facts, Findings, Probe, Property};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct MutualExclusion {
    holders: BTreeSet<Contender>,
    /// Guards whose overlap has been reported or excused, so that each extension does not count again.
    settled: BTreeSet<Contender>,
    /// Locks whose latest guard was not released.
    abandoned: BTreeSet<Path>,
}

impl MutualExclusion {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        if matches!(record.event, Event::World(WorldEvent::Stopped)) {
            for (contender, attempt) in facts.attempts_of(record.node) {
                self.end(*contender, attempt, Ending::Lost);
            }
        }
        let Some((contender, attempt, event)) = facts.attempt_in(record) else {
            return report_if_unasked(record, findings);
        };
        match event {
            RecipeEvent::Granted { .. } => {
                let waits = |other: &Attempt| other.until.is_none() && other.lock == attempt.lock;
                findings.reach_if(Probe::ContendedGrant, facts.attempts.values().any(waits));
                findings.reach_if(Probe::GrantAfterLoss, self.abandoned.remove(&attempt.lock));
                self.holders.insert(contender);
                self.look_for_overlap(contender, facts, findings);
            }
            RecipeEvent::Extended { .. } => self.look_for_overlap(contender, facts, findings),
            RecipeEvent::Ended { ending, .. } => self.end(contender, attempt, *ending),
            _ => {}
        }
    }

    fn end(&mut self, contender: Contender, attempt: &Attempt, ending: Ending) {
        self.settled.remove(&contender);
        if self.holders.remove(&contender) && ending == Ending::Lost {
            self.abandoned.insert(attempt.lock.clone());
        }
    }

    fn look_for_overlap(&mut self, newest: Contender, facts: &Facts, findings: &mut Findings) {
        let Attempt { lock, access, until, .. } = &facts.attempts[&newest];
        if *until <= Some(findings.now) {
            return;
        }
        let mut rivals = Vec::new();
        for &holder in self.holders.iter().filter(|holder| **holder != newest) {
            let held = &facts.attempts[&holder];
            if held.lock != *lock || (held.access, *access) == (Access::Shared, Access::Shared) {
                continue;
            }
            if held.until > Some(findings.now) {
                rivals.push(holder);
            } else {
                findings.reach(Probe::GrantOverLapsedGuard);
            }
        }
        if rivals.is_empty() {
            return;
        }
        rivals.push(newest);
        if !are_too_many(&rivals, facts) {
            return;
        }
        let (excused, answerable): (Vec<_>, Vec<_>) = rivals.iter().partition(|it| facts.is_excused(**it));
        for contender in &excused {
            findings.reach(Probe::GuardExcused);
            findings.excused_guards += u64::from(self.settled.insert(*contender));
        }
        if are_too_many(&answerable, facts) && !excused.contains(&newest) && self.settled.insert(newest) {
            let nodes: Vec<_> = answerable.iter().map(|(node, _)| *node).collect();
            let others = &answerable[..answerable.len() - 1];
            let describe = |holder: &Contender| match facts.attempts[holder].until {
                Some(until) if until < Time::NEVER => format!("{} (valid until {until})", holder.0),
                _ => holder.0.to_string(),
            };
            let others = others.iter().map(describe).collect::<Vec<_>>().join(" and ");
            let message = format_args!("{} holds {lock} at the same time as {others}", newest.0);
            findings.lock_broke(Property::MutualExclusion, lock, &nodes, message);
        }
    }
}

/// Whether any of these conflicting guards was promised less company.
fn are_too_many(guards: &[Contender], facts: &Facts) -> bool {
    guards.iter().any(|guard| match facts.attempts[guard].access {
        Access::Permit(permits) => guards.len() > permits as usize,
        Access::Exclusive | Access::Shared => guards.len() > 1,
    })
}

/// A guard without an open attempt names no lock, so no checker could judge it.
fn report_if_unasked(record: &Record, findings: &mut Findings) {
    if let Event::Recipe(RecipeEvent::Granted { .. } | RecipeEvent::Extended { .. }) = record.event {
        let node = record.node;
        let message = format_args!("{node} has a guard that it never asked for, or has already ended");
        findings.broke(Property::MutualExclusion, &[node], message);
    }
}
