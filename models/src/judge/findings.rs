//! What the checkers found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use zksim_history::{NodeId, Time};
use zksim_wire::Path;

use super::{Bounds, JudgeConfig, Probe, Property};

/// One cause tends to break a property again and again, and the first times say the most.
const KEPT_PER_PROPERTY: u64 = 3;

/// A moment at which a property broke.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Violation {
    /// Which property.
    pub property: Property,
    /// When, in true time.
    pub time: Time,
    /// The processes involved.
    pub nodes: Vec<NodeId>,
    /// What happened, in plain words.
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} broke at {}: {}", self.property, self.time, self.message)
    }
}

/// How a property fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It was promised, and nothing broke it.
    Held,
    /// It was promised, and broke.
    Broken,
    /// No recipe in the run promised it. It was measured all the same.
    NotPromised,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Held => "held",
            Self::Broken => "BROKEN",
            Self::NotPromised => "not promised",
        })
    }
}

/// A property's result in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Verdict {
    /// How it fared.
    pub status: Status,
    /// How often it broke where it was promised.
    pub broken: u64,
    /// How often it broke where it was not. For `fifo`, the number of contenders who were overtaken.
    pub unpromised: u64,
}

/// All that the judge has to say of one history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    /// The result of each property that was judged.
    pub verdicts: BTreeMap<Property, Verdict>,
    /// The first few violations of each promised property, in the order found.
    pub violations: Vec<Violation>,
    /// Guards that overlapped another after a forced expiry, or after an outsider deleted their node.
    pub excused_guards: u64,
    /// The hard cases that were reached.
    pub probes: BTreeSet<Probe>,
}

impl Judgement {
    /// Whether every promised property held.
    pub fn passed(&self) -> bool {
        self.violations.is_empty()
    }
}

/// Where checkers report. It is kept apart from them, so that a model's states hold no tallies.
#[derive(Debug)]
pub(crate) struct Findings {
    pub config: JudgeConfig,
    pub bounds: Bounds,
    /// The time of the record being judged.
    pub now: Time,
    pub violations: Vec<Violation>,
    pub excused_guards: u64,
    /// A bit for each [`Probe`].
    pub probes: u64,
    broken: [u64; Property::ALL.len()],
    unpromised: [u64; Property::ALL.len()],
}

impl Findings {
    pub fn new(config: JudgeConfig) -> Self {
        Self {
            bounds: config.bounds(),
            config,
            now: Time::ZERO,
            violations: Vec::new(),
            excused_guards: 0,
            probes: 0,
            broken: Default::default(),
            unpromised: Default::default(),
        }
    }

    pub fn reach(&mut self, probe: Probe) {
        self.reach_if(probe, true);
    }

    pub fn reach_if(&mut self, probe: Probe, reached: bool) {
        self.probes |= if reached { probe.bit() } else { 0 };
    }

    pub fn broke(&mut self, property: Property, nodes: &[NodeId], message: fmt::Arguments<'_>) {
        if !self.config.judged.contains(&property) {
            return;
        }
        self.broken[property as usize] += 1;
        if self.broken[property as usize] <= KEPT_PER_PROPERTY {
            let (time, message) = (self.now, message.to_string());
            self.violations.push(Violation { property, time, nodes: nodes.to_vec(), message });
        }
    }

    /// As [`Self::broke`], but only counted if `lock` does not promise the property.
    pub fn lock_broke(
        &mut self,
        property: Property,
        lock: &str,
        nodes: &[NodeId],
        message: fmt::Arguments<'_>,
    ) {
        if self.config.is_promised(property, lock) {
            self.broke(property, nodes, message);
        } else {
            self.unpromised[property as usize] += 1;
        }
    }

    pub fn conclude(self, locks: &BTreeSet<Path>) -> Judgement {
        let was_reached = |probe: Probe| self.probes & probe.bit() != 0;
        let is_promised = |property| match property {
            // Servers promise it too.
            Property::Progress if locks.is_empty() => true,
            Property::MutualExclusion | Property::Fencing | Property::Fifo | Property::Progress => {
                locks.iter().any(|lock| self.config.is_promised(property, lock))
            }
            Property::Discovery => was_reached(Probe::ServiceFollowed),
            Property::UniqueIds => was_reached(Probe::IdIssued),
            _ => true,
        };
        let verdict = |property: Property| {
            let (broken, unpromised) = (self.broken[property as usize], self.unpromised[property as usize]);
            let status = match broken {
                0 if is_promised(property) => Status::Held,
                0 => Status::NotPromised,
                _ => Status::Broken,
            };
            (property, Verdict { status, broken, unpromised })
        };
        let reached = |probe: &Probe| was_reached(*probe) && self.config.judged.contains(&probe.property());
        Judgement {
            verdicts: self.config.judged.iter().copied().map(verdict).collect(),
            probes: Probe::ALL.iter().copied().filter(reached).collect(),
            excused_guards: self.excused_guards,
            violations: self.violations,
        }
    }
}
