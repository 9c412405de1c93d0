//! One fault of a plan, with every choice made.

use std::time::Duration;

use crate::{Aim, Direction, Kind, Signal, Target};

/// A fault that strikes once. [`FaultSpec`](crate::FaultSpec) explains the fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the keys of a FaultSpec")]
pub struct Fault {
    pub kind: Kind,
    pub target: Vec<Target>,
    /// Empty for the kind's default.
    pub peers: Vec<Target>,
    pub direction: Direction,
    pub pick: u32,
    pub at: Duration,
    pub on: Option<Signal>,
    pub source: Option<Target>,
    pub aim: Aim,
    pub nth: u32,
    pub after: Duration,
    pub lasts: Option<Duration>,
    pub by: Duration,
    pub ppm: u32,
}

impl Fault {
    /// The event that it waits for, if any.
    pub(crate) fn signal(&self) -> Option<Signal> {
        self.kind.own_signal().or(self.on)
    }

    /// How long it stays in force, if not until healing.
    pub(crate) fn duration(&self) -> Option<Duration> {
        // A lost frame resets its connection at once, unless the plan asks for silence first.
        let default = match self.kind {
            Kind::LoseRequest | Kind::LoseReply => Some(Duration::ZERO),
            Kind::MoveSession => Some(Duration::from_secs(1)),
            _ => None,
        };
        self.lasts.or(default)
    }
}
