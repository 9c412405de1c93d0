//! One client at work: its rounds, its draws and its resource.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use zksim_client::{Client, Error};
use zksim_faults::{Between, Drawable, Stream};
use zksim_history::{ClientId, Time};
use zksim_host::Env;

use super::Job;
use crate::{Group, Protection, Resource};

/// What lasts when a client is killed and restarted.
pub(crate) struct Career {
    random: Stream,
    rounds_left: u32,
    connect_after: Duration,
    start_after: Duration,
    /// Its clock when the run began.
    born: Option<Time>,
}

impl Career {
    pub fn new(mut random: Stream, group: &Group) -> Self {
        let (connect_after, start_after) =
            (group.connect_at.draw(&mut random), group.start_at.draw(&mut random));
        Self { random, rounds_left: group.rounds.high, connect_after, start_after, born: None }
    }

    /// When to connect and when to start, on the client's own clock.
    pub fn schedule(&mut self, now: Time) -> (Time, Time) {
        let born = *self.born.get_or_insert(now);
        (born + self.connect_after, born + self.start_after)
    }
}

pub(super) struct Worker {
    pub id: ClientId,
    pub client: Client,
    pub env: Env,
    pub job: Arc<Job>,
    pub career: Arc<Mutex<Career>>,
    /// A handle that stays open after the work is done.
    pub kept: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Worker {
    pub fn group(&self) -> &Group {
        &self.job.group
    }

    /// Uses the client's own random stream, which no fault disturbs.
    pub fn random<T>(&self, draw: impl FnOnce(&mut Stream) -> T) -> T {
        draw(&mut self.career.lock().random)
    }

    pub fn draw<T: Drawable>(&self, range: Between<T>) -> T {
        self.random(|random| range.draw(random))
    }

    /// Thinks, unless this is the first round, and gives the node that the next round works on.
    pub async fn next_round(&self) -> Option<String> {
        let group = self.group();
        let left = self.career.lock().rounds_left.checked_sub(1)?;
        if left + 1 < group.rounds.high {
            self.env.sleep(self.draw(group.think)).await;
        }
        self.career.lock().rounds_left = left;
        Some(self.pick_path())
    }

    pub fn pick_path(&self) -> String {
        let group = self.group();
        match group.spread {
            Some(spread) => format!("{}/{}", group.root(), self.draw((1..=spread.high).into())),
            None => group.root(),
        }
    }

    pub fn keep(&self, handle: impl Any + Send) {
        *self.kept.lock() = Some(Box::new(handle));
    }

    pub async fn hold(&self) {
        self.env.sleep(self.draw(self.group().hold)).await;
    }

    /// The resource behind the lock at `path`, if the group uses one.
    pub fn resource(&self, path: &str) -> Option<Resource> {
        let make = match self.group().resource? {
            Protection::Fenced => Resource::fenced,
            Protection::Unfenced => Resource::unfenced,
        };
        Some(self.job.resources.lock().entry(path.to_owned()).or_insert_with(|| make(0)).clone())
    }

    /// Repeats a step that is safe to repeat for as long as faults get in its way.
    pub async fn persist<T, F: Future<Output = Result<T, Error>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T, Error> {
        loop {
            match step().await {
                Err(error) if is_outage(&error) => self.client.connected().await?,
                outcome => return outcome,
            }
        }
    }
}

/// Whether faults can cause the error in a correct program.
pub(super) fn is_outage(error: &Error) -> bool {
    use zksim_wire::ErrorCode::{SessionExpired, SessionMoved};
    matches!(
        error,
        Error::ConnectionLoss
            | Error::Unreachable
            | Error::SessionLost
            | Error::Server(SessionExpired | SessionMoved)
    )
}
