//! The checkers against good and bad histories, the store against the reference tree, and the models.

mod grants;
mod recipes;
mod replicas;
mod replies;
mod sessions;
mod stage;
mod store;
