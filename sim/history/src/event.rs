//! An event, its record, and the buffer that machines emit into.

use std::fmt;

use serde::Serialize;

use crate::{ClientEvent, NodeId, RecipeEvent, ServerEvent, Time, WorldEvent};

/// Something that happened in one process.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Event {
    /// What a session asked and saw.
    Client(ClientEvent),
    /// What a recipe told its user.
    Recipe(RecipeEvent),
    /// What a replica did.
    Server(ServerEvent),
    /// What was done to a process.
    World(WorldEvent),
}

macro_rules! event_kinds {
    ($($variant:ident($kind:ty)),*) => {
        $(impl From<$kind> for Event {
            fn from(event: $kind) -> Self {
                Self::$variant(event)
            }
        })*

        impl fmt::Display for Event {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant(event) => event.fmt(formatter),)*
                }
            }
        }
    };
}
event_kinds!(Client(ClientEvent), Recipe(RecipeEvent), Server(ServerEvent), World(WorldEvent));

/// An event with its place and time. Records arrive in the order in which they happened.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Record {
    /// True time, which no process can read. A deadline inside the event is in true time too.
    pub time: Time,
    /// What the process's own monotonic clock showed.
    pub local_time: Time,
    /// The process.
    pub node: NodeId,
    /// What happened.
    pub event: Event,
}

impl fmt::Display for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:>12}  {:<11} {}", self.time, self.node, self.event)
    }
}

/// Where a machine puts its events. With nobody observing, they are never built.
#[derive(Clone, Debug, Default)]
pub struct Events {
    observed: bool,
    pending: Vec<Event>,
}

impl Events {
    /// A buffer that keeps events only if they are `observed`.
    pub fn new(observed: bool) -> Self {
        Self { observed, pending: Vec::new() }
    }

    /// Whether events are kept.
    pub fn is_observed(&self) -> bool {
        self.observed
    }

    /// Adds the event that `build` makes.
    #[inline]
    pub fn emit<E: Into<Event>>(&mut self, build: impl FnOnce() -> E) {
        if self.observed {
            self.pending.push(build().into());
        }
    }

    /// Takes the events, oldest first.
    pub fn drain(&mut self) -> std::vec::Drain<'_, Event> {
        self.pending.drain(..)
    }
}
