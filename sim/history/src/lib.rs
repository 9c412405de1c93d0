//! The events that make up the record of a zksim run.
//!
//! Machines report what they did and saw as [`Event`]s. A host stamps each with where and when, which
//! makes it a [`Record`]. Checkers, traces and timelines read records and nothing else.
//!
//! ```
//! use std::time::Duration;
//! use zksim_history::{NodeId, Record, Role, ServerEvent, ServerId, Time};
//!
//! let time = Time::ZERO + Duration::from_millis(1500);
//! let event = ServerEvent::Became(Role::Leading { epoch: 2 }).into();
//! let record = Record { time, local_time: time, node: NodeId::Server(ServerId(3)), event };
//! assert_eq!(record.to_string(), "   1.500000s  server-3    LEADS epoch 2");
//! ```

mod client;
mod event;
mod node;
mod recipe;
mod server;
mod time;
mod world;

pub use client::ClientEvent;
pub use event::{Event, Events, Record};
pub use node::{ClientId, NodeId, ServerId};
pub use recipe::{Access, AttemptId, Ending, RecipeEvent};
pub use server::{Applied, CatchUp, Cause, Change, Role, ServerEvent};
pub use time::Time;
pub use world::WorldEvent;
