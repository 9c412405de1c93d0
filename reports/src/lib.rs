//! Charts and pages drawn from recorded zksim results. Nothing here runs a simulation.
//!
//! A [`Timeline`] explains one history. For a report, an [`Observer`] makes an [`Observation`] of each run,
//! the runs of one [`Case`] become a [`Point`], and the points become [`Results`], which give the report's files
//! and can be held against older ones in a [`Comparison`].

mod chart;
mod comparison;
mod faults;
mod report;
mod results;
mod table;
mod timeline;

pub use comparison::{Comparison, Tolerance};
pub use results::{Case, Metric, Observation, Observer, Point, Results, Spread, Study, Totals};
pub use table::{Table, number};
pub use timeline::{Clock, Timeline, Violation};
