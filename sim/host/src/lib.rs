//! Clocks, sockets, disks and tasks behind one trait, with its tokio implementation.
//!
//! Programs hold an [`Env`] and never learn whether the [`Host`] behind it is real or simulated.

mod disk;
mod env;
mod host;
mod network;
mod real;

pub use disk::{Disk, DiskError, DiskStep};
pub use env::{Elapsed, Env, Task};
pub use host::{BoxFuture, Host};
pub use network::{ConnectionId, ListenerId, Network, NetworkEvent};
pub use real::Observer;
