//! The events that make up the record of a zksim run.
//!
//! Machines report what they did and saw as [`Event`]s. A host stamps each with where and when, which
//! makes it a [`Record`]. Checkers, traces and timelines read records and nothing else.

mod client;
mod event;
mod node;
mod recipe;
mod server;
mod time;
mod world;

pub use client::*;
pub use event::{Event, Events, Record};
pub use node::{ClientId, NodeId, ServerId};
pub use recipe::*;
pub use server::*;
pub use time::Time;
pub use world::*;
