//! Clocks, sockets, disks and tasks behind one trait, with its tokio implementation.
//!
//! Programs hold an [`Env`] and never learn whether the [`Host`] behind it is real or simulated.
//!
//! ```
//! use std::time::Duration;
//! use zksim_host::{Elapsed, Env};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! // A simulation hands each process its own `Env` instead.
//! let env = Env::tokio();
//! assert_eq!(env.spawn(async { 6 * 7 }).await, 42);
//!
//! let long_nap = env.sleep(Duration::from_secs(3600));
//! assert_eq!(env.timeout(Duration::from_millis(1), long_nap).await, Err(Elapsed));
//! # }
//! ```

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
