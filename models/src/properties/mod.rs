//! One checker for each property. Each is a fold over records.

mod agreement;
mod discovery;
mod durability;
mod ephemeral_cleanup;
mod epochs;
mod fencing;
mod fifo;
mod grant_order;
mod linearizable_writes;
mod loss_notice;
mod mutual_exclusion;
mod progress;
mod reaping;
mod session_safety;
mod unique_ids;
mod watches;

pub(crate) use agreement::Agreement;
pub(crate) use discovery::Discovery;
pub(crate) use durability::Durability;
pub(crate) use ephemeral_cleanup::EphemeralCleanup;
pub(crate) use epochs::Epochs;
pub(crate) use fencing::Fencing;
pub(crate) use fifo::Fifo;
pub(crate) use linearizable_writes::LinearizableWrites;
pub(crate) use loss_notice::LossNotice;
pub(crate) use mutual_exclusion::MutualExclusion;
pub(crate) use progress::Progress;
pub(crate) use reaping::Reaping;
pub(crate) use session_safety::SessionSafety;
pub(crate) use unique_ids::UniqueIds;
pub(crate) use watches::{Watches, report_leaked_watches};
