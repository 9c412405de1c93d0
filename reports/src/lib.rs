//! Charts and pages drawn from recorded zksim results. Nothing here runs a simulation.
//!
//! A [`Timeline`] explains one history. For a report, an [`Observer`] makes an [`Observation`] of each run,
//! the runs of one [`Case`] become a [`Point`], and the points become [`Results`], which give the report's files
//! and can be held against older ones in a [`Comparison`].
//!
//! ```
//! use zksim_history::{NodeId, Time};
//! use zksim_reports::{Clock, Timeline, Violation};
//!
//! let broken = Violation { property: "tidy", time: Time::ZERO, nodes: &[NodeId::World], message: "a node is left" };
//! let timeline =
//!     Timeline { title: "My run", command: "", clock: Clock::Real, records: &[], violations: vec![broken] };
//! assert!(timeline.to_html().contains("a node is left"));
//! ```

mod chart;
mod comparison;
mod faults;
mod report;
mod results;
mod table;
mod timeline;

pub use comparison::{Comparison, Tolerance};
pub use results::{Case, Metric, Observation, Observer, Point, Results, Study, Totals};
pub use timeline::{Clock, Timeline, Violation};

use crate::results::Spread;
use crate::table::{Table, number};
