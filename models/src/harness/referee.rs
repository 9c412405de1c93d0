//! The simulator's checkers, as a part of a model's state.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zksim_history::{Event, Record, ServerEvent};

use super::cluster::Traffic;
use crate::check::{Id, Interner, Memo};
use crate::judge::{Facts, Findings, LockCheckers};
use crate::properties::{Agreement, Durability, Progress, report_leaked_watches};
use crate::{JudgeConfig, Probe, Property, Violation};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Checkers {
    pub facts: Facts,
    locks: LockCheckers,
    progress: Progress,
    /// These remember the whole log, so only a model with replicas has them.
    replicas: Option<(Agreement, Durability)>,
}

/// What some records do to the checkers, and what they break.
type Ruling = (Id<Checkers>, Vec<Id<Violation>>);

pub(super) struct Referee {
    config: JudgeConfig,
    pub checkers: Interner<Checkers>,
    pub violations: Interner<Violation>,
    rulings: Memo<(Id<Checkers>, Id<Vec<Record>>), Ruling>,
    /// The probes that any step has reached. In a state they would keep it from merging with others.
    probes: AtomicU64,
}

impl Referee {
    pub fn new(config: JudgeConfig, remembers: bool) -> Self {
        let (checkers, violations, probes) = Default::default();
        Self { config, checkers, violations, rulings: Memo::new(remembers), probes }
    }

    pub fn start(&self) -> Id<Checkers> {
        let replicas = (self.config.servers > 1).then(Default::default);
        self.checkers.intern(Checkers { replicas, ..Checkers::default() })
    }

    pub fn reach(&self, probe: Probe) {
        if !self.has_reached(probe) {
            self.probes.fetch_or(probe.bit(), Relaxed);
        }
    }

    pub fn has_reached(&self, probe: Probe) -> bool {
        self.probes.load(Relaxed) & probe.bit() != 0
    }

    pub fn rule(&self, before: Id<Checkers>, records: Id<Vec<Record>>, traffic: &Traffic) -> &Ruling {
        self.rulings.get((before, records), || {
            let (mut checkers, mut findings) =
                (self.checkers[before].clone(), Findings::new(self.config.clone()));
            traffic.records[records].iter().for_each(|record| checkers.observe(record, &mut findings));
            self.probes.fetch_or(findings.probes, Relaxed);
            let violations =
                findings.violations.into_iter().map(|violation| self.violations.intern(violation));
            (self.checkers.intern(checkers), violations.collect())
        })
    }
}

impl Checkers {
    fn observe(&mut self, record: &Record, findings: &mut Findings) {
        self.facts.begin(record);
        self.locks.observe(record, &self.facts, findings);
        self.progress.observe(record, &self.facts, findings);
        if let Some((agreement, durability)) = &mut self.replicas {
            agreement.observe(record, &self.facts, findings);
            durability.observe(record, &self.facts, findings);
        }
        if let Event::Server(ServerEvent::WatchesHeld(held)) = &record.event {
            report_leaked_watches(record.node, held, &self.facts, findings);
        }
        self.facts.end(record);
        // Nobody meddles in a model, so this is a recipe's mistake even before it leads to an overlap.
        for &(node, _) in self.facts.attempts.keys().filter(|it| self.facts.taker(**it).is_some()) {
            findings.broke(
                Property::MutualExclusion,
                &[node],
                format_args!("a rival has deleted {node}'s node"),
            );
        }
    }
}
