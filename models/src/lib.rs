//! The properties that judge a history, and stateright models of the shipped machines.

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
