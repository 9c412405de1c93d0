//! Rounds of acquire, hold and release.

use rand::RngExt;
use zksim_client::Client;
use zksim_faults::named;
use zksim_recipes::{Error, Guard, Lock, ReadWriteLock};
use zksim_wire::Zxid;

use super::Worker;
use crate::{Outcome, Recipe};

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

/// Rounds on the lock that `open` makes for each round's path.
pub(super) async fn work<L: Into<Lock>>(
    worker: &Worker,
    open: impl Fn(&Client, &str) -> Result<L, Error>,
) -> Outcome {
    while let Some(path) = worker.next_round().await {
        let lock: Lock = open(&worker.client, &path)?.into();
        let guard = match worker.group().acquire_timeout {
            Some(limit) => lock.acquire_timeout(worker.draw(limit)).await?,
            None => Some(lock.acquire().await?),
        };
        match guard {
            Some(guard) => worker.use_guard(&path, guard).await?,
            None if worker.group().on_timeout == OnTimeout::Proceed => {
                worker.critical_section(&path, Zxid::ZERO, || true).await;
            }
            None => {}
        }
    }
    Ok(())
}

/// The read side in two rounds of three.
pub(super) fn either_side(worker: &Worker, client: &Client, path: &str) -> Result<Lock, Error> {
    let lock = ReadWriteLock::new(client, path)?;
    let writes = worker.random(|random| random.random_ratio(1, 3));
    Ok(if writes { lock.write() } else { lock.read() }.clone())
}

impl Worker {
    /// Holds and releases. Losing the guard meanwhile is what faults do, and no error.
    async fn use_guard(&self, path: &str, mut guard: Guard) -> Outcome {
        self.critical_section(path, guard.token(), || guard.is_valid()).await;
        if self.group().recipe() == Recipe::ReadWrite && self.random(|random| random.random()) {
            // A read guard comes back as it was.
            guard = guard.downgrade().unwrap_or_else(|unchanged| unchanged);
            self.hold().await;
        }
        match guard.release().await {
            Ok(()) | Err(Error::Lost) => Ok(()),
            Err(error) => Err(error.into()),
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
