//! Feeds a history to every checker.

mod config;
mod facts;
mod findings;
mod property;

use zksim_history::{Record, Time};

pub use config::{Bounds, JudgeConfig};
pub(crate) use facts::{Attempt, Contender, Facts};
pub(crate) use findings::Findings;
pub use findings::{Judgement, Status, Verdict, Violation};
pub use property::{Probe, Property, UnknownProperty};

use crate::properties::{Fencing, Fifo, MutualExclusion};

/// Judges one history, a record at a time.
#[derive(Debug)]
pub struct Judge {
    findings: Findings,
    facts: Facts,
    exclusion: MutualExclusion,
    fencing: Fencing,
    fifo: Fifo,
}

impl Judge {
    /// A judge that has seen nothing.
    pub fn new(config: JudgeConfig) -> Self {
        Self {
            findings: Findings::new(config),
            facts: Facts::default(),
            exclusion: MutualExclusion::default(),
            fencing: Fencing::default(),
            fifo: Fifo::default(),
        }
    }

    /// Takes the next record.
    pub fn observe(&mut self, record: &Record) {
        self.findings.now = record.time;
        self.facts.begin(record);
        self.exclusion.observe(record, &self.facts, &mut self.findings);
        self.fencing.observe(record, &self.facts, &mut self.findings);
        self.fifo.observe(record, &self.facts, &mut self.findings);
        self.facts.end(record);
    }

    /// Reports whatever is overdue at `now`. A runner may call this now and then to stop a stuck run early.
    pub fn review(&mut self, now: Time) {
        self.findings.now = now;
    }

    /// The violations so far.
    pub fn violations(&self) -> &[Violation] {
        &self.findings.violations
    }

    /// Whether nothing is left to wait for, so that a run may be declared at rest before [`Bounds::settle`].
    pub fn is_settled(&self) -> bool {
        self.facts.attempts.is_empty()
    }

    /// Ends the history at `now`.
    pub fn finish(mut self, now: Time) -> Judgement {
        self.review(now);
        self.findings.conclude(&self.facts.locks)
    }
}
