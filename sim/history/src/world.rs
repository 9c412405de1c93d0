//! What was done to a process, and the phases of a run.

use std::fmt;

use serde::Serialize;

/// The world's side of a run. An event about one process is recorded under that process.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum WorldEvent {
    /// A fault came into force.
    FaultBegan {
        /// Its place in the plan.
        index: usize,
        /// Its kind, as scenario files spell it.
        kind: &'static str,
        /// What it did and to whom, in words.
        description: String,
    },
    /// A lasting fault was lifted.
    FaultEnded {
        /// Its place in the plan.
        index: usize,
    },
    /// The process started, for the first time or again.
    Started,
    /// The process is gone: killed, without power, or finished. It says nothing more until it starts again.
    Stopped,
    /// The process stopped running, but its clock goes on.
    Paused,
    /// The process runs again.
    Resumed,
    /// No byte passes between this client and any server.
    CutOff,
    /// The client can reach a server again.
    Rejoined,
    /// Every fault is lifted, paused processes run and stopped servers start. No fault follows.
    Healed,
    /// The client's workload has returned. Its session stays open.
    Finished,
    /// Every workload has returned and had time to clean up. Servers now list their watches.
    AtRest,
    /// The code under test left a remark for whoever reads the trace.
    Note(String),
    /// A check outside the built-in ones failed.
    Broke {
        /// What was promised.
        property: String,
        /// What happened instead.
        message: String,
    },
}

impl fmt::Display for WorldEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FaultBegan { index, description, .. } => {
                write!(formatter, "FAULT {}: {description}", index + 1)
            }
            Self::FaultEnded { index } => write!(formatter, "fault {} is lifted", index + 1),
            Self::Started => formatter.write_str("started"),
            Self::Stopped => formatter.write_str("stopped"),
            Self::Paused => formatter.write_str("paused"),
            Self::Resumed => formatter.write_str("resumed"),
            Self::CutOff => formatter.write_str("is cut off from every server"),
            Self::Rejoined => formatter.write_str("can reach a server again"),
            Self::Healed => formatter.write_str("all faults are healed"),
            Self::Finished => formatter.write_str("finished its work"),
            Self::AtRest => formatter.write_str("everything is at rest"),
            Self::Note(text) => formatter.write_str(text),
            Self::Broke { property, message } => write!(formatter, "BROKE {property}: {message}"),
        }
    }
}
