//! The result of checking one model.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use zksim_history::Record;

use super::{Bounds, Walks};

/// What a search showed of one property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// It holds in every state within the bounds, and its hard cases are among them.
    Held,
    /// It held on random walks that reached its hard cases. That proves nothing.
    HeldOnWalks,
    /// There is a counterexample.
    Broken,
    /// There is a counterexample, and the model promised one.
    BrokenAsExpected,
    /// The model promised a counterexample, and there is none.
    NotBrokenAsExpected,
    /// No state breaks it, but none reaches one of its hard cases either.
    Unwitnessed,
    /// The search ended too soon to say.
    Undecided,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Held => "held in every state",
            Self::HeldOnWalks => "held on these walks (no proof)",
            Self::Broken => "BROKEN",
            Self::BrokenAsExpected => "broken, as expected",
            Self::NotBrokenAsExpected => "NOT BROKEN, though it should be",
            Self::Unwitnessed => "UNWITNESSED: a hard case was never reached",
            Self::Undecided => "undecided",
        })
    }
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Every state within the bounds was visited.
    Exhausted,
    /// Every random walk was taken.
    WalksTaken,
    /// A promised property broke.
    Counterexample,
    /// The time budget ran out.
    OutOfTime,
    /// The memory budget ran out.
    OutOfMemory,
}

/// A run that breaks a property.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Counterexample {
    /// The property.
    pub property: &'static str,
    /// What is wrong after the last step.
    pub objection: String,
    /// No run of the model breaks it in fewer steps. This is false if the budget ran out while shortening.
    pub shortest: bool,
    /// The steps, in plain words.
    pub steps: Vec<String>,
    /// The run's events. A model has no clock, so those of step N are stamped N milliseconds.
    pub records: Vec<Record>,
}

/// All that a check of one model found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// The model.
    pub model: &'static str,
    /// Its bounds.
    pub bounds: Bounds,
    /// What the model takes for granted besides.
    pub assumptions: Vec<&'static str>,
    /// The random walks asked for, if this was no exhaustive search.
    pub random_walks: Option<Walks>,
    /// How many different states were reached.
    pub unique_states: u64,
    /// Whether those are all the states within the bounds.
    pub exhausted: bool,
    /// Why the search ended.
    pub ending: Ending,
    /// How long it took, without shortening counterexamples.
    pub wall_seconds: f64,
    /// Each property's verdict.
    pub properties: BTreeMap<&'static str, Verdict>,
    /// Each property's hard cases, and whether they were reached.
    pub witnesses: BTreeMap<&'static str, BTreeMap<&'static str, bool>>,
    /// One for each property that broke.
    pub counterexamples: Vec<Counterexample>,
}

impl Outcome {
    /// Whether a property fails the check.
    pub fn failed(&self) -> bool {
        use Verdict::{Broken, NotBrokenAsExpected, Unwitnessed};
        self.properties.values().any(|verdict| matches!(verdict, Broken | NotBrokenAsExpected | Unwitnessed))
    }

    /// Whether the search did all that was asked, and nothing failed.
    pub fn passed(&self) -> bool {
        !self.failed()
            && matches!(self.ending, Ending::Exhausted | Ending::WalksTaken)
            && !self.properties.values().any(|verdict| *verdict == Verdict::Undecided)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{} {}", self.model, self.bounds)?;
        self.assumptions.iter().try_for_each(|assumption| writeln!(formatter, "  assumes: {assumption}"))?;
        if let Some(Walks { count, seed }) = self.random_walks {
            writeln!(formatter, "  RANDOM EXPLORATION: {count} walks from seed {seed}")?;
        }
        let extent = match self.ending {
            Ending::Exhausted => "exhausted",
            Ending::WalksTaken => "not exhausted",
            Ending::Counterexample => "stopped at a counterexample",
            Ending::OutOfTime => "INCOMPLETE: the time budget ran out",
            Ending::OutOfMemory => "INCOMPLETE: the memory budget ran out",
        };
        writeln!(
            formatter,
            "  {} unique states in {:.1} s, {extent}",
            self.unique_states, self.wall_seconds
        )?;
        for (property, verdict) in &self.properties {
            writeln!(formatter, "  {property:<22}{verdict}")?;
            for (witness, reached) in self.witnesses.get(property).into_iter().flatten() {
                writeln!(
                    formatter,
                    "      {} {witness}",
                    if *reached { "reached:" } else { "NOT reached:" }
                )?;
            }
        }
        self.counterexamples.iter().try_for_each(|counterexample| write!(formatter, "\n{counterexample}"))
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = if self.shortest { "The shortest run" } else { "A run, perhaps not the shortest," };
        writeln!(formatter, "  {run} that breaks {}:", self.property)?;
        for (number, step) in (1..).zip(&self.steps) {
            writeln!(formatter, "  {number:>4}. {step}")?;
        }
        writeln!(formatter, "  Now {}.", self.objection)
    }
}
