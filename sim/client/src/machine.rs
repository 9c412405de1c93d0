//! The client as pure state machines: inputs and the time go in, [`Effect`]s and events come out.
//!
//! Nothing here numbers requests or reads a clock, so two clients in the same situation are equal.

mod lease;
mod output;
mod recipe;
mod requests;
mod router;
mod session;
mod watches;

pub use lease::{MAX_CLOCK_DRIFT, barrier};
pub use output::{Effect, Output};
pub use recipe::{Context, Input, Recipe, RecipeId, WatchConflict};
pub use router::Router;
pub use session::{SessionConfig, Timer};
