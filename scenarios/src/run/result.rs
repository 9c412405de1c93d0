//! What one run came to. Nothing here depends on the wall clock.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use zksim_history::{NodeId, Record, Time};
use zksim_models::{Probe, Status, Verdict};
use zksim_reports::{Clock, Timeline};

use super::Measures;
use crate::Profile;

pub(super) const KEPT_PER_PROPERTY: u64 = 3;
pub(super) const HELD: Verdict = Verdict { status: Status::Held, broken: 0, unpromised: 0 };

/// A run with its whole history.
#[derive(Clone, Debug)]
pub struct Run {
    /// What it came to.
    pub result: RunResult,
    /// Everything that happened, in order.
    pub history: Vec<Record>,
}

impl Run {
    /// Writes its timeline page, which shows `command` as the way to repeat it.
    pub fn write_timeline(&self, file: &Path, command: &str) -> io::Result<()> {
        let RunResult { scenario, seed, violations, .. } = &self.result;
        let violations = violations.iter().map(|Violation { property, time, nodes, message }| {
            zksim_reports::Violation { property, time: *time, nodes, message }
        });
        let (title, records) = (&format!("{scenario}, seed {seed}"), &self.history);
        Timeline { title, command, clock: Clock::Simulated, records, violations: violations.collect() }
            .write(file)
    }
}

/// The verdict and figures of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    /// The scenario's name.
    pub scenario: String,
    /// The seed.
    pub seed: u64,
    /// Whether it exercised something and nothing broke.
    pub passed: bool,
    /// False if no operation completed, or if it had faults and none struck.
    pub exercised: bool,
    /// A hash of every message, disk operation and event with its time, as 16 hex digits.
    pub trace_hash: String,
    /// How many servers ran.
    pub servers: u8,
    /// How many clients ran.
    pub clients: u32,
    /// The costs that applied.
    pub profile: Profile,
    /// How many records the history has.
    pub events: u64,
    /// How long it lasted, settling included.
    pub simulated_seconds: f64,
    /// How many faults the plan had.
    pub faults_planned: usize,
    /// How many of them struck.
    pub faults_fired: usize,
    /// Those that struck, in order.
    pub faults: Vec<FiredFault>,
    /// What was counted and timed.
    #[serde(flatten)]
    pub measures: Measures,
    /// How each property fared.
    pub properties: BTreeMap<String, Verdict>,
    /// The first few violations of each property, earliest first.
    pub violations: Vec<Violation>,
    /// Guards that overlapped another after a forced expiry, or after somebody else deleted their node.
    pub excused_guards: u64,
    /// The hard cases that were reached.
    pub probes: BTreeSet<Probe>,
}

/// A fault that struck.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FiredFault {
    /// Its place in the plan, from 0.
    pub index: usize,
    /// When, in nanoseconds of simulated time.
    pub time: Time,
    /// Its kind.
    pub kind: String,
    /// What it did and to whom.
    pub description: String,
}

/// A moment at which a promise broke.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// A built-in property, an invariant of the user's, or one of `no-panic`, `no-error`, `termination`
    /// and `determinism`.
    pub property: String,
    /// When, in nanoseconds of simulated time.
    pub time: Time,
    /// The processes involved.
    pub nodes: Vec<NodeId>,
    /// What happened.
    pub message: String,
}

impl From<zksim_models::Violation> for Violation {
    fn from(violation: zksim_models::Violation) -> Self {
        let zksim_models::Violation { property, time, nodes, message } = violation;
        Self { property: property.name().to_owned(), time, nodes, message }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} broke at {}", self.property, self.time)?;
        let nodes = self.nodes.iter().filter(|node| **node != NodeId::World).take(5);
        let nodes: Vec<_> = nodes.map(ToString::to_string).collect();
        if !nodes.is_empty() {
            write!(formatter, " ({})", nodes.join(", "))?;
        }
        write!(formatter, ": {}", self.message)
    }
}

impl RunResult {
    /// Whether it broke the property of that name.
    pub fn broke(&self, property: &str) -> bool {
        self.violations.iter().any(|violation| violation.property == property)
    }

    /// Whether running it again shows the same, at no cost: a blocked run would leave a thread behind.
    pub fn can_repeat(&self) -> bool {
        self.events > 0 && !self.broke(crate::determinism::DETERMINISM)
    }

    /// Adds a violation that the built-in checkers do not know of.
    pub(crate) fn add_violation(&mut self, violation: Violation) {
        let verdict = self.properties.entry(violation.property.clone()).or_insert(HELD);
        verdict.status = Status::Broken;
        verdict.broken += 1;
        if verdict.broken <= KEPT_PER_PROPERTY {
            let place = self.violations.partition_point(|earlier| earlier.time <= violation.time);
            self.violations.insert(place, violation);
        }
        self.passed = false;
    }
}
