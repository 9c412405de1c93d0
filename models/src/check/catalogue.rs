//! The models by name, and their bounds.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Index, RangeInclusive};

use serde::Serialize;

use super::{Model, Options, Outcome, Progress, check, explorer};
use crate::harness::{ids, locks, registry};

/// Every model, in the order in which plain `check` runs them.
// As a constant, it would be compiled again in each crate that names it.
pub static MODELS: &[ModelInfo] = &[
    locks::MUTEX,
    locks::NAIVE,
    locks::READ_WRITE_LOCK,
    locks::SEMAPHORE,
    locks::ONE_PERMIT,
    locks::LEADER_LATCH,
    registry::REGISTRY,
    ids::SEQUENTIAL_IDS,
    ids::SNOWFLAKE_IDS,
    crate::election::MODEL,
    crate::zab::MODEL,
    locks::ENSEMBLE,
];

/// A limit on what a model's environment does. It becomes the flag `--NAME`.
#[derive(Clone, Debug)]
pub struct Bound {
    /// Its name. Models that share a name share the flag.
    pub name: &'static str,
    /// What it counts.
    pub about: &'static str,
    /// What plain `check` exhausts.
    pub default: u32,
    /// The values that the model supports.
    pub range: RangeInclusive<u32>,
}

/// A value for each bound of a model. Index it by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Bounds(BTreeMap<&'static str, u32>);

impl Index<&str> for Bounds {
    type Output = u32;

    fn index(&self, name: &str) -> &u32 {
        &self.0[name]
    }
}

/// As flags.
impl fmt::Display for Bounds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags: Vec<_> = self.0.iter().map(|(name, value)| format!("--{name} {value}")).collect();
        formatter.write_str(&flags.join(" "))
    }
}

/// Bounds that a model does not support.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what the fields are")]
pub enum BoundsError {
    /// It has no bound of that name.
    #[error("the model `{model}` has no bound `--{name}`; its bounds are --{}", choices.join(", --"))]
    Unknown { model: &'static str, name: String, choices: Vec<&'static str> },
    /// The value is too small or too large.
    #[error("`--{name} {value}` is out of range for the model `{model}`; choose from {} to {}", range.start(), range.end())]
    OutOfRange { model: &'static str, name: &'static str, value: u32, range: RangeInclusive<u32> },
}

/// Any [`Model`], with its types hidden.
pub trait Checkable {
    /// See [`check`].
    fn check(
        self: Box<Self>,
        name: &'static str,
        bounds: Bounds,
        options: &Options,
        report: &mut dyn FnMut(Progress),
    ) -> Outcome;

    /// Serves stateright's explorer on a loopback port until the process ends.
    fn explore(self: Box<Self>, port: u16);
}

impl<M: Model> Checkable for M {
    fn check(
        self: Box<Self>,
        name: &'static str,
        bounds: Bounds,
        options: &Options,
        report: &mut dyn FnMut(Progress),
    ) -> Outcome {
        check(name, bounds, *self, options, report)
    }

    fn explore(self: Box<Self>, port: u16) {
        explorer::serve(*self, port);
    }
}

/// An entry of [`MODELS`].
#[derive(Clone, Debug)]
pub struct ModelInfo {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it checks, in one line.
    pub about: &'static str,
    /// Its bounds.
    pub bounds: &'static [Bound],
    /// Makes the model for some bounds.
    pub build: fn(&Bounds) -> Box<dyn Checkable>,
}

impl ModelInfo {
    /// Its default bounds, with some changed.
    pub fn bounds_with(&self, changes: &[(&str, u32)]) -> Result<Bounds, BoundsError> {
        let model = self.name;
        let mut values: BTreeMap<_, _> =
            self.bounds.iter().map(|bound| (bound.name, bound.default)).collect();
        for &(name, value) in changes {
            let Some(Bound { name, range, .. }) = self.bounds.iter().find(|bound| bound.name == name) else {
                return Err(BoundsError::Unknown {
                    model,
                    name: name.into(),
                    choices: values.into_keys().collect(),
                });
            };
            if !range.contains(&value) {
                return Err(BoundsError::OutOfRange { model, name, value, range: range.clone() });
            }
            values.insert(name, value);
        }
        Ok(Bounds(values))
    }

    /// Builds the model and checks it.
    pub fn check(&self, bounds: Bounds, options: &Options, report: &mut dyn FnMut(Progress)) -> Outcome {
        (self.build)(&bounds).check(self.name, bounds, options, report)
    }
}
