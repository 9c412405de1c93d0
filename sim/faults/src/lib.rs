//! Fault plans, triggers and link state, with no runtime.
//!
//! A scenario holds [`FaultSpec`]s, which may leave choices to the seed. [`expand`] makes every choice
//! before the run starts, giving a plan of [`Fault`]s that can be written back into a scenario file.
//! A [`Director`] follows the run and says when each fault begins and ends, and on whom. Whoever owns
//! the sockets and disks obeys it, keeping the state of the links in [`Links`].
//!
//! ```
//! use std::time::Duration;
//! use zksim_faults::{FaultSpec, Kind, Signal, Target, expand};
//!
//! // Twice, cut the leader's power as it proposes something, for one to three seconds.
//! let outage = Duration::from_secs(1)..=Duration::from_secs(3);
//! let spec = FaultSpec::new(Kind::PowerLoss, Target::Leader).on(Signal::Proposed).lasts(outage.clone()).count(2);
//!
//! let plan = expand([&spec], 42);
//! assert!(plan.len() == 2 && plan.iter().all(|fault| outage.contains(&fault.lasts.unwrap())));
//! assert_eq!(plan, expand([&spec], 42));
//! ```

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
mod validate;

pub use aim::{Aim, Asked, Conversation, Operation, check_path};
pub use between::{Between, Drawable};
pub use director::{Blow, Cue, Director};
pub use fault::Fault;
pub use kind::{Direction, Kind};
pub use links::{LinkRule, Links, Passage, are_linked};
pub use names::OneOrMore;
pub use roster::Roster;
pub use signal::Signal;
pub use spec::{FaultSpec, expand};
pub use stream::{Stream, stream};
pub use target::Target;
