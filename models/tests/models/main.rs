//! The checkers against good and bad histories, and the store against the reference tree.

mod grants;
mod recipes;
mod replicas;
mod replies;
mod sessions;
mod stage;
mod store;
