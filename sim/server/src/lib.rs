//! A ZooKeeper-compatible server that runs on tokio and in simulation.
//!
//! ```
//! use zksim_host::Env;
//! use zksim_server::{Server, ServerConfig};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> anyhow::Result<()> {
//! let folder = tempfile::tempdir()?;
//! let (data_dir, client_address) = (folder.path().into(), "127.0.0.1:0".into());
//! let config = ServerConfig { data_dir, client_address, ..ServerConfig::default() };
//! let server = Server::start(Env::tokio(), config).await?;
//! println!("clients connect to {}", server.client_address());
//!
//! let handle = server.handle();
//! assert!(handle.status().await?.store.stat("/zookeeper").is_some());
//! handle.shut_down().await;
//! server.stopped().await?;
//! # Ok(())
//! # }
//! ```
//!
//! | Layer | Job | Driven by |
//! |---|---|---|
//! | [`Service`] | Sessions, requests and watches over an abstract log | a model, or a `Replica` |
//! | [`Replica`] | A `Service` on top of Zab | a model, or a `Server` |
//! | [`Server`] | Sockets, files and clocks around a `Replica` | any [`Env`](zksim_host::Env) |
//!
//! The first two are plain state machines: they do no I/O, read no clock and draw no randomness.
//!
//! A write takes this way:
//!
//! 1. The server decodes it, and [`Service::handle_request`] queues its reply and takes it to the leader.
//! 2. The leader's service asks for [`ToLog::Propose`], and the `Replica` hands that to Zab.
//! 3. [`Replica::flush`] sends it to the followers, and each [`Storage`] appends and syncs it.
//! 4. Once a majority has, [`Service::handle_commit`] applies it on every server, and fires the watches.
//! 5. The server that took the request sends its [`ToClient::Reply`].
//!
//! The server is no kinder than ZooKeeper, so that code which passes here passes there. A follower
//! that is cut off answers reads and pings until `syncLimit`. It reports its clients' contact only when
//! the leader pings it. A server that stops serving closes every connection.

mod config;
mod replica;
mod server;
mod service;
mod shell;
mod storage;
mod turn;

pub use config::{ConfigError, ServerConfig};
pub use replica::{Replica, Timer};
pub use server::{Server, ServerError, ServerHandle, Status, Stopped};
pub use service::{Answer, Proposal, Question, ReopenedSession, Service, ServiceTimer};
pub use storage::{Done, Recovered, Storage, StorageError};
pub use turn::{ToClient, ToHost, ToLog, Turn};
