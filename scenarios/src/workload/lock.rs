//! Rounds of acquire, hold and release.

use std::time::Duration;

use zksim_faults::named;
use zksim_recipes::{Guard, Mutex, NaiveLock};
use zksim_wire::Zxid;

use super::Worker;
use crate::Outcome;

named! {
    /// What a client does when its acquire times out.
    #[derive(Default)]
    OnTimeout {
        /// It gives the round up.
        #[default]
        Skip = "skip",
        /// It does its work without the lock, as code that ignores the result does.
        Proceed = "proceed",
    }
}

named! {
    /// Whether a resource checks fencing tokens.
    Protection {
        /// It refuses a token lower than one it has seen.
        Fenced = "fenced",
        /// It accepts any write.
        Unfenced = "unfenced",
    }
}

macro_rules! rounds_of {
    ($name:ident, $lock:ident) => {
        pub(super) async fn $name(worker: &Worker) -> Outcome {
            while let Some(path) = worker.next_round().await {
                let lock = $lock::new(&worker.client, &path);
                let guard = match worker.patience() {
                    Some(limit) => lock.acquire_timeout(limit).await?,
                    None => Some(lock.acquire().await?),
                };
                worker.use_guard(&path, guard).await;
            }
            Ok(())
        }
    };
}
rounds_of!(fair, Mutex);
rounds_of!(naive, NaiveLock);

impl Worker {
    /// How long this round's acquire may wait.
    pub fn patience(&self) -> Option<Duration> {
        self.group().acquire_timeout.map(|limit| self.draw(limit))
    }

    /// The rest of a round, after an acquire that gave a guard or timed out.
    pub async fn use_guard(&self, path: &str, guard: Option<Guard>) {
        match guard {
            Some(guard) => {
                self.critical_section(path, guard.token(), || guard.is_valid()).await;
                guard.release().await;
            }
            None if self.group().on_timeout == OnTimeout::Proceed => {
                self.critical_section(path, Zxid::ZERO, || true).await;
            }
            None => {}
        }
    }

    /// Reads the resource, holds, and writes it back unless the lock is known to be lost.
    pub async fn critical_section(&self, path: &str, token: Zxid, still_holds: impl Fn() -> bool) {
        let Some(resource) = self.resource(path) else { return self.hold().await };
        if let Ok(seen) = resource.read(&self.env, token).await {
            self.hold().await;
            if still_holds() {
                _ = resource.write(&self.env, &seen, seen.value + 1).await;
            }
        }
    }
}
