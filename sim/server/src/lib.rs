//! A ZooKeeper-compatible server that runs on tokio and in simulation.
