//! Model checking: the runner that all models share, and the catalogue of models.
//!
//! A [`Model`] supplies an environment for shipped machines, and [`Claim`]s about every state that it
//! reaches. [`check()`] has stateright visit them all, and says exactly how far it got.

mod catalogue;
mod explorer;
mod intern;
mod model;
mod outcome;
mod progress;
#[cfg(test)]
pub(crate) mod reachable;
mod run;
mod search;
mod shortest;
#[cfg(test)]
mod tests;
mod walks;
pub(crate) mod wires;

pub use catalogue::{Bound, Bounds, BoundsError, Checkable, MODELS, ModelInfo};
pub use intern::{Id, Interner, Memo};
pub(crate) use model::leap;
pub use model::{Claim, Model, Step};
pub use outcome::{Counterexample, Ending, Outcome, Verdict};
pub use progress::FairRuns;
pub use run::{Options, Progress, check};
pub use walks::Walks;
