//! A ZooKeeper-compatible server that runs on tokio and in simulation.

mod config;

pub use config::ServerConfig;
