//! One checker for each property. Each is a fold over records that reports to [`Findings`](crate::judge::Findings).

mod fencing;
mod fifo;
mod grant_order;
mod mutual_exclusion;

pub(crate) use fencing::Fencing;
pub(crate) use fifo::Fifo;
pub(crate) use mutual_exclusion::MutualExclusion;
