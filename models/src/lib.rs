//! The properties that judge a history, and stateright models of the shipped machines.
//!
//! A [`Judge`] reads one history and gives a [`Verdict`] on each [`Property`]. The models in [`check`]
//! put the same checkers to every history within some bounds:
//!
//! ```
//! use zksim_models::check::{MODELS, Options};
//!
//! let mutex = MODELS.iter().find(|model| model.name == "mutex").unwrap();
//! let bounds = mutex.bounds_with(&[("clients", 2), ("faults", 0)])?;
//! let outcome = mutex.check(bounds, &Options::default(), &mut |_progress| {});
//! assert!(outcome.exhausted && outcome.passed(), "{outcome}");
//! # Ok::<(), zksim_models::check::BoundsError>(())
//! ```

pub mod check;
mod election;
mod harness;
mod judge;
mod properties;
pub mod reference;
mod zab;

pub use judge::{
    Bounds, Judge, JudgeConfig, Judgement, Probe, Property, Status, UnknownProperty, Verdict, Violation,
};
