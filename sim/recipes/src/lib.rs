//! Curator-compatible locks, latch, registry and ids, with guards that are leases.
//!
//! ```
//! use zksim_recipes::{Client, Config, Env, Mutex};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::TempDir::new()?;
//! # let (client_address, data_dir) = ("127.0.0.1:0".into(), folder.path().into());
//! # let config = zksim_server::ServerConfig { client_address, data_dir, ..Default::default() };
//! # let server = zksim_server::Server::start(Env::tokio(), config).await?;
//! # let servers = server.client_address().to_string();
//! // `servers` is a connect string, such as "zk1:2181,zk2:2181".
//! let client = Client::connect(&Env::tokio(), Config::new(servers)).await?;
//! let payroll = Mutex::new(&client, "/locks/payroll")?;
//!
//! let guard = payroll.acquire().await?;
//! println!("paying with fencing token {}", guard.token());
//! assert!(payroll.try_acquire().await?.is_none());
//! guard.release().await?;
//!
//! client.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Take turns | [`Mutex`], [`ReadWriteLock`] or [`Semaphore`], with the methods of [`Lock`] |
//! | Elect a leader | [`LeaderLatch`] |
//! | Find a service's providers | [`Registry`] |
//! | Make ids that never repeat | [`SequentialIds`] or [`Snowflake`] |
//! | Have the simulator check a lock of your own | [`LockReport`] |
//!
//! Recipes wait through lost connections and sessions. A [`Guard`] that is lost stays lost.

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
pub use zksim_client::{Client, Config, Env, Zxid};
pub use zksim_history::Access;
