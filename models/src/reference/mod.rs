//! A second ZooKeeper, written to be obviously right: one sequence of writes, and every past state.
//!
//! It shares nothing with the real store but the protocol's records.

mod caller;
mod random;
mod read;
mod tree;
mod watch_table;
mod write;

pub use caller::Caller;
pub use random::{random_credentials, random_request};
pub use read::{Answer, in_order, same_answer};
pub(crate) use tree::{Kind, Node, changed_path, parent_of};
pub use tree::{Tree, View};
pub use watch_table::WatchTable;
pub use write::Transaction;
