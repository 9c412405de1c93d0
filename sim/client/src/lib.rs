//! A ZooKeeper client that runs on tokio and in simulation.
