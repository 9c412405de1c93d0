//! Links, disks and clocks on madsim that obey a fault plan.
//!
//! madsim supplies the executor, the virtual clock and nodes that can be killed. Its own sockets and
//! files cannot hang, tear or take less than a millisecond, so this crate has its own, behind
//! [`zksim_host::Host`]. It knows nothing of what the processes do.

mod alarm;
mod clock;
mod costs;
mod disk;
mod drive;
mod file;
mod files;
mod host;
mod mailbox;
mod network;
mod panics;
mod process;
mod run;
mod sockets;
mod state;
mod strike;
mod tally;
mod task;
mod unsynced;
mod world;

pub use costs::Costs;
pub use panics::catch as catch_panic;
pub use run::{Breakdown, Outcome, Setup, run};
pub use tally::{Tally, Traffic};
pub use world::{Cast, World};
