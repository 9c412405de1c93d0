//! The recipes as pure state machines, to run on a [`zksim_client::machine::Router`].
//!
//! Each works out its next request from its state alone and has one unanswered at a time. So a lost
//! connection needs no plan of its own: the same question is asked again on the next one.

mod attempt;
mod node;
mod place;
mod plan;
pub(crate) mod queue;

pub use attempt::{Attempt, Outcome, Patience, Status};
pub use plan::LockPlan;
pub(crate) use plan::NodePlan;
