//! A ZooKeeper-compatible server that runs on tokio and in simulation.
//!
//! | Layer | Job | Driven by |
//! |---|---|---|
//! | [`Service`] | Sessions, requests and watches over an abstract log | a model, or a `Replica` |
//! | [`Replica`] | A `Service` on top of Zab | a model, or a `Server` |
//! | [`Server`] | Sockets, files and clocks around a `Replica` | any [`Env`](zksim_host::Env) |
//!
//! The first two are plain state machines: they do no I/O, read no clock and draw no randomness.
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
pub use service::{Answer, Proposal, Question, Service, ServiceTimer};
pub use storage::{Done, Recovered, Storage, StorageError};
pub use turn::{ToClient, ToHost, ToLog, Turn};
