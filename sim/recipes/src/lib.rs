//! Curator-compatible locks, latch, registry and ids, with guards that are leases.
//!
//! ```
//! use zksim_recipes::{Error, Mutex};
//!
//! async fn pay(client: &zksim_client::Client) -> Result<(), Error> {
//!     let guard = Mutex::new(client, "/locks/payroll")?.acquire().await?;
//!     println!("paying with fencing token {}", guard.token());
//!     guard.release().await
//! }
//! ```

mod error;
mod guard;
mod ids;
mod instance;
mod latch;
mod lock;
mod locks;
pub mod machine;
mod registry;
mod report;

pub use error::Error;
pub use guard::Guard;
pub use ids::{SequentialIds, Snowflake};
pub use instance::Instance;
pub use latch::LeaderLatch;
pub use lock::{Lock, Participant};
pub use locks::{Mutex, NaiveLock, ReadWriteLock, Semaphore};
pub use registry::{Providers, Registration, Registry};
pub use report::LockReport;
