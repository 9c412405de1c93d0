//! ZooKeeper's replicated state: tree, sessions, ACLs and watches.
//!
//! A write becomes a [`Transaction`], which passes the checks that need no state. The leader gives it a
//! place in the log, and every replica judges the rest as it applies it to its [`Store`]. So each write
//! meets exactly the state that the writes proposed before it left, and the leader keeps no second,
//! speculative tree. A write that fails uses up its zxid, as in ZooKeeper.
//!
//! [`Watches`] are not replicated: each server keeps those of its own connections.
//!
//! ```
//! use std::time::Duration;
//!
//! use zksim_history::Events;
//! use zksim_store::{Identities, Operation, Store, Transaction};
//! use zksim_wire::{Acl, Create, CreateMode, Password, Request, SessionId, Zxid};
//!
//! let (mut store, mut triggers, mut events) = (Store::default(), Vec::new(), Events::default());
//! let (session, timeout, password) = (SessionId(1), Duration::from_secs(4), Password([7; 16]));
//! let open = Transaction { wall_millis: 0, operation: Operation::OpenSession { session, timeout, password } };
//! store.apply(Zxid(1), &open, &mut triggers, &mut events)?;
//!
//! let create = Request::Create(Create::new("/job-".into(), None, Acl::open(), CreateMode::EphemeralSequential));
//! let write = Transaction::request(session, 1, &create, &Identities::default(), 0);
//! store.apply(Zxid(2), &write, &mut triggers, &mut events)?;
//! assert!(store.stat("/job-0000000000").is_some());
//! # Ok::<(), zksim_wire::ErrorCode>(())
//! ```

mod access;
mod apply;
mod child_set;
mod node;
mod read;
mod snapshot;
mod store;
mod transaction;
mod tree;
mod watch_table;
mod watches;

pub use access::Identities;
pub use snapshot::{SnapshotChunks, SnapshotError, SnapshotLoader};
pub use store::{Session, Store};
pub use transaction::{Operation, Transaction, Write};
pub use watches::{Trigger, Watches};
