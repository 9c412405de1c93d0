//! Everything that a process can do besides compute.

use std::pin::Pin;
use std::sync::Arc;

use zksim_history::{Event, Time};

use crate::{Disk, Network};

/// A future that a host can run or return.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// One process's view of the machine that it runs on.
pub trait Host: Send + Sync + 'static {
    /// The monotonic clock. It keeps counting while the process is paused.
    fn now(&self) -> Time;

    /// Milliseconds since 1970. This clock can step either way.
    fn wall_millis(&self) -> i64;

    /// Random bits, fit for session passwords on a real host.
    fn random(&self) -> u64;

    /// Completes once [`Host::now`] has reached `deadline`.
    fn sleep_until(&self, deadline: Time) -> BoxFuture<()>;

    /// Runs a task until it finishes or the process stops.
    fn spawn(&self, task: BoxFuture<()>);

    /// A new, empty set of sockets for one task to drive.
    fn network(&self) -> Box<dyn Network>;

    /// The process's files.
    fn disk(&self) -> Arc<dyn Disk>;

    /// Whether anyone reads events. The answer never changes.
    fn is_observed(&self) -> bool;

    /// Records an event.
    fn observe(&self, event: Event);
}
