//! A ZooKeeper client that runs on tokio and in simulation.
//!
//! ```
//! use zksim_client::{ANY_VERSION, Client, Config, CreateMode, Env, WatchEventKind};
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
//! client.ensure_path("/app").await?;
//! client.create("/app/colour", "red", CreateMode::Persistent).await?;
//!
//! let (data, _stat, mut watcher) = client.watch_data("/app/colour").await?;
//! assert_eq!(data, Some("red".into()));
//! client.set_data("/app/colour", "green", ANY_VERSION).await?;
//! assert_eq!(watcher.next().await?.kind, WatchEventKind::DataChanged);
//!
//! client.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! Programs use [`Client`]. Behind it one task drives a [`machine::Router`], which holds the session and
//! every call, watcher and recipe as plain state machines. Models drive the same router without the task.
//! To write a recipe, implement [`machine::Recipe`] and [`Reporting`], and start it with [`Running`].

mod admission;
mod call;
mod chroot;
mod client;
mod config;
mod driver;
mod error;
mod link;
pub mod machine;
mod operations;
mod running;
mod state;
mod transaction;
mod watcher;

pub use admission::check_request;
pub use client::Client;
pub use config::{AclProvider, Config, RetryPolicy};
pub use error::Error;
pub use operations::Pending;
pub use running::{Reporting, Running};
pub use state::{ConnectionState, StateChanges};
pub use transaction::Transaction;
pub use watcher::Watcher;
pub use zksim_history::Time;
pub use zksim_host::Env;
pub use zksim_wire::{
    ANY_VERSION, Acl, AclList, AddWatchMode, Children, Create, CreateMode, Data, ErrorCode, Identity,
    OpResult, Path, Permissions, Request, Response, SessionId, Stat, WatchEvent, WatchEventKind, WatcherType,
    Zxid,
};
