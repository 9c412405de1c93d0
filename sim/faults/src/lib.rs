//! Fault plans, triggers and link state, with no runtime.
//!
//! A scenario holds [`FaultSpec`]s, which may leave choices to the seed. [`expand`] makes every choice
//! before the run starts, giving a plan of [`Fault`]s that can be written back into a scenario file.
//! A [`Director`] follows the run and says when each fault begins and ends, and on whom. Whoever owns
//! the sockets and disks obeys it, keeping the state of the links in [`Links`].

mod aim;
mod between;
mod director;
mod fault;
mod kind;
mod links;
mod names;
mod roster;
mod signal;
mod spec;
mod stream;
mod target;

pub use aim::{Aim, Asked, Conversation, Operation};
pub use between::{Between, Drawable};
pub use director::{Blow, Cue, Director};
pub use fault::Fault;
pub use kind::{Direction, Kind};
pub use links::{LinkRule, Links, Passage};
pub use names::OneOrMore;
pub use roster::Roster;
pub use signal::Signal;
pub use spec::{FaultSpec, MAX_DRIFT_PPM, expand};
pub use stream::{Stream, stream};
pub use target::Target;
