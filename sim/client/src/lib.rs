//! A ZooKeeper client that runs on tokio and in simulation.
//!
//! Programs use [`Client`]. Behind it one task drives a [`machine::Router`], which holds the session and
//! every call, watcher and recipe as plain state machines. Models drive the same router without the task.
//!
//! ```
//! use zksim_client::{Client, Config, CreateMode, Error};
//!
//! async fn announce(env: &zksim_host::Env) -> Result<(), Error> {
//!     let client = Client::connect(env, Config::new("127.0.0.1:2181/app")).await?;
//!     client.create("/leader", "me", CreateMode::Ephemeral).await?;
//!     let (_data, _stat, mut watcher) = client.watch_data("/leader").await?;
//!     println!("{:?}", watcher.next().await?);
//!     client.close().await;
//!     Ok(())
//! }
//! ```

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

pub use client::Client;
pub use config::{AclProvider, Config, RetryPolicy};
pub use error::Error;
pub use operations::Pending;
pub use running::{Reporting, Running};
pub use state::{ConnectionState, StateChanges};
pub use transaction::Transaction;
pub use watcher::Watcher;
pub use zksim_wire::{
    ANY_VERSION, Acl, AclList, AddWatchMode, CreateMode, ErrorCode, Permissions, SessionId, Stat, WatchEvent,
    WatchEventKind, Zxid,
};
