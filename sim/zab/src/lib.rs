//! Zab as a state machine: election, catch-up and broadcast.
//!
//! [`Zab`] puts opaque payloads in one order that a majority has on disk. It does no I/O and reads
//! no clock: each call takes an input and appends [`Effect`]s, which its owner performs.
//!
//! An ensemble of one, on a disk that is always done at once:
//!
//! ```
//! use zksim_history::{Role, ServerId, Time};
//! use zksim_zab::{Config, DiskOp, Durable, Effect, Effects, Zab};
//!
//! let (id, now) = (ServerId(1), Time::ZERO);
//! let (mut disk, mut effects, mut delivered) = (Durable::default(), Effects::new(), Vec::new());
//! let mut zab = Zab::new(Config::new(id, [id]), disk.clone(), now, &mut effects);
//! while let Some(effect) = effects.pop_front() {
//!     match effect {
//!         Effect::Became(Role::Leading { .. }) => _ = zab.propose("hello".into(), &mut effects),
//!         Effect::Disk(append @ DiskOp::Append(_)) => disk.apply(&append),
//!         Effect::Disk(step) => {
//!             disk.apply(&step);
//!             zab.handle_disk_done(now, &mut effects);
//!         }
//!         Effect::Deliver(entry) => delivered.push(entry),
//!         _ => {}
//!     }
//!     if effects.is_empty() {
//!         zab.flush(now, &mut effects);
//!     }
//! }
//! assert_eq!(delivered[0].payload, "hello");
//! assert_eq!(delivered, disk.entries);
//! ```
//!
//! # The owner's loop
//!
//! 1. Give it an input: a message, a link change, a finished disk operation or a deadline.
//! 2. Pop the effects and perform them **in order**, until none is left. Calling back into [`Zab`]
//!    meanwhile is fine: new effects join the back of the queue.
//! 3. When no more input is at hand, call [`Zab::flush`] and do step 2 again. Proposals are sent,
//!    and the disk is given work, only there, so the more inputs between flushes, the larger the batches.
//! 4. Sleep until the next input or [`Zab::next_deadline`].
//!
//! # Links
//!
//! Two servers share at most one connection, used for election and replication alike. The server
//! with the higher id dials, and dials again whenever it has no link; a new connection replaces an
//! old one. A link delivers a prefix of what was sent on it, in order, and nothing sent on an earlier
//! link. Either end may learn late, or never, that it broke: Zab keeps idle links alive, and asks to
//! close those that fall silent.
//!
//! Leading and following end with [`Effect::Disconnect`], as they end with a closed socket in
//! ZooKeeper, so that no message outlives its conversation. Elections wait on the next dial, so the
//! first retry should come within a few milliseconds.
//!
//! # The life of an epoch
//!
//! | Phase | Leader | Follower |
//! |---|---|---|
//! | Election | Wins a majority by the order of [`Vote`] | Sends [`Message::Join`] |
//! | Discovery | Picks an epoch above all that a majority accepted | Stores it, reports its history |
//! | Catch-up | Sends a diff, truncation or snapshot | Syncs history, stores the epoch, acknowledges |
//! | Broadcast | Commits what a majority has synced | Acknowledges what it has synced |

mod catch_up;
mod config;
mod disk;
mod durable;
mod effect;
mod election;
mod follower;
mod leader;
mod learner;
mod log;
mod message;
mod replica;
mod zab;

pub use config::Config;
pub use durable::{Durable, Entry, Epochs, Snapshot};
pub use effect::{DiskOp, Effect, Effects, Timer};
pub use election::{Election, Notification, Stance, Vote};
pub use message::{BATCH_BYTES, Message};
pub use zab::Zab;
