//! A second ZooKeeper, written to be obviously right: one sequence of writes, and every past state.
//!
//! It shares nothing with the real store but the protocol's records. The [`Judge`](crate::Judge) keeps
//! the tree to itself. What is public here helps other tests to make requests and compare answers.

mod caller;
mod random;
mod read;
mod tree;
mod watch_table;
mod write;

pub(crate) use caller::Caller;
pub use random::{random_credentials, random_request};
pub use read::in_order;
pub(crate) use read::{Answer, same_answer};
pub(crate) use tree::{Kind, Node, Tree, changed_path, parent_of};
pub(crate) use watch_table::WatchTable;
