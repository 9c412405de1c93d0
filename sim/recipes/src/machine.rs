//! The recipes as pure state machines, to run on a [`zksim_client::machine::Router`].
//!
//! Each works out its next request from its state alone and waits for the answer. So a lost
//! connection needs no plan of its own: the same question is asked again on the next one.

mod attempt;
mod directory;
mod draw;
mod minter;
mod node;
mod offer;
mod place;
mod plan;
pub(crate) mod queue;
mod refusal;
mod reserver;

pub use attempt::{Attempt, Outcome, Patience, Status};
pub use directory::Directory;
pub use draw::Draw;
pub use minter::{MAX_MACHINES, Minter, Reservation};
pub use offer::Offer;
pub use plan::LockPlan;
pub(crate) use plan::NodePlan;
pub use refusal::Refusal;
pub use reserver::Reserver;
