//! The host on tokio: real clocks, sockets and disks.

mod clock;
mod connection;
mod disk;
mod listener;
mod network;
mod ready;

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use zksim_history::{Event, NodeId, Record, Time};

use crate::{BoxFuture, Disk, Env, Host, Network};
use clock::Clock;
use disk::TokioDisk;
use network::TokioNetwork;

impl Env {
    /// The real machine. Use it within a tokio runtime that has I/O and time enabled.
    pub fn tokio() -> Self {
        static PROCESS_CLOCK: LazyLock<Clock> = LazyLock::new(Clock::start);
        Self::new(Arc::new(TokioHost { clock: *PROCESS_CLOCK, disk: Arc::default(), observed: None }))
    }
}

/// Gathers the events of several real nodes in one process into one history, on one clock.
#[derive(Clone)]
pub struct Observer {
    clock: Clock,
    sink: Arc<Mutex<dyn FnMut(Record) + Send>>,
}

impl Observer {
    /// Starts the clock. `sink` gets the records in order, and must not record any itself.
    pub fn new(sink: impl FnMut(Record) + Send + 'static) -> Self {
        Self { clock: Clock::start(), sink: Arc::new(Mutex::new(sink)) }
    }

    /// Like [`Env::tokio`], with its events recorded under `node`.
    pub fn env(&self, node: NodeId) -> Env {
        let observed = Some((self.clone(), node));
        Env::new(Arc::new(TokioHost { clock: self.clock, disk: Arc::default(), observed }))
    }

    /// The shared clock.
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// Records an event under `node`.
    pub fn record(&self, node: NodeId, event: impl Into<Event>) {
        // The clock is read under the lock, so that times never go back from record to record.
        let mut sink = self.sink.lock();
        let time = self.now();
        sink(Record { time, local_time: time, node, event: event.into() });
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Observer").finish_non_exhaustive()
    }
}

struct TokioHost {
    clock: Clock,
    disk: Arc<TokioDisk>,
    observed: Option<(Observer, NodeId)>,
}

impl Host for TokioHost {
    fn now(&self) -> Time {
        self.clock.now()
    }

    fn wall_millis(&self) -> i64 {
        match SystemTime::now().duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_millis() as i64,
            Err(before) => -(before.duration().as_millis() as i64),
        }
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the system has no source of randomness")
    }

    fn sleep_until(&self, deadline: Time) -> BoxFuture<()> {
        Box::pin(self.clock.sleep_until(deadline))
    }

    fn spawn(&self, task: BoxFuture<()>) {
        tokio::spawn(task);
    }

    fn network(&self) -> Box<dyn Network> {
        Box::new(TokioNetwork::new(self.clock))
    }

    fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    fn is_observed(&self) -> bool {
        self.observed.is_some()
    }

    fn observe(&self, event: Event) {
        if let Some((observer, node)) = &self.observed {
            observer.record(*node, event);
        }
    }
}
