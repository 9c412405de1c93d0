//! The handle through which programs reach their host.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::oneshot;
use zksim_history::{Event, Events, Time};

use crate::{BoxFuture, Disk, Host, Network};

/// Time, tasks and randomness that work both on tokio and in the simulator.
///
/// Code that is to be simulated uses these in place of tokio's `spawn`, `sleep` and `timeout`.
#[derive(Clone)]
pub struct Env(Arc<dyn Host>);

/// The time allowed by [`Env::timeout`] ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("timed out")]
pub struct Elapsed;

impl Env {
    /// The environment that `host` provides.
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self(host)
    }

    /// The monotonic clock.
    pub fn now(&self) -> Time {
        self.0.now()
    }

    /// Milliseconds since 1970. This clock can step either way.
    pub fn wall_millis(&self) -> i64 {
        self.0.wall_millis()
    }

    /// Random bits. In the simulator they follow from the seed.
    pub fn random(&self) -> u64 {
        self.0.random()
    }

    /// Waits for `duration`.
    pub fn sleep(&self, duration: Duration) -> BoxFuture<()> {
        self.sleep_until(self.now() + duration)
    }

    /// Waits until [`Env::now`] reaches `deadline`.
    pub fn sleep_until(&self, deadline: Time) -> BoxFuture<()> {
        self.0.sleep_until(deadline)
    }

    /// Waits for `work`, and drops it if that takes longer than `limit`.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<T, Elapsed> {
        let expiry = self.sleep(limit);
        tokio::select! {
            biased;
            output = work => Ok(output),
            () = expiry => Err(Elapsed),
        }
    }

    /// Runs `work` as a task of its own. It goes on if the handle is dropped.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let (done, output) = oneshot::channel();
        self.0.spawn(Box::pin(async move { _ = done.send(work.await) }));
        Task(output)
    }

    /// A new, empty set of sockets for one task to drive.
    pub fn network(&self) -> Box<dyn Network> {
        self.0.network()
    }

    /// The process's files.
    pub fn disk(&self) -> Arc<dyn Disk> {
        self.0.disk()
    }

    /// A buffer for a machine's events, which builds them only if anyone reads them.
    pub fn events(&self) -> Events {
        Events::new(self.0.is_observed())
    }

    /// Records one event.
    pub fn observe(&self, event: impl Into<Event>) {
        self.0.observe(event.into());
    }

    /// Records and removes the buffered events. Call it before sending what they led to.
    pub fn observe_all(&self, events: &mut Events) {
        events.drain().for_each(|event| self.0.observe(event));
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Env").finish_non_exhaustive()
    }
}

/// A spawned task. Awaiting it gives its output, and panics if the task did.
#[derive(Debug)]
pub struct Task<T>(oneshot::Receiver<T>);

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        Pin::new(&mut self.0).poll(context).map(|output| output.expect("the awaited task panicked"))
    }
}
