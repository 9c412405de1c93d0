//! A ZooKeeper-compatible server that runs on tokio and in simulation.

mod config;
mod storage;

pub use config::ServerConfig;
pub use storage::{Done, Recovered, Storage, StorageError};
