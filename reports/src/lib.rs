//! Charts and pages drawn from recorded zksim results. Nothing here runs a simulation.
//!
//! A [`Timeline`] explains one history.

mod faults;
mod timeline;

pub use timeline::{Clock, Timeline, Violation};
