//! Providers that come and go, and consumers that follow them.

use zksim_recipes::{Error, Instance, Providers, Registration, Registry};

use super::Worker;
use crate::Outcome;

const SERVICE: &str = "service";
const PORT: u16 = 8080;

pub(super) async fn provide(worker: &Worker) -> Outcome {
    while let Some(base) = worker.next_round().await {
        let registration = register(worker, &base).await?;
        worker.hold().await;
        registration.unregister().await?;
    }
    worker.keep(register(worker, &worker.pick_path()).await?);
    Ok(())
}

/// A client keeps its id when it restarts, so it may meet the node of its earlier life.
async fn register(worker: &Worker, base: &str) -> Result<Registration, Error> {
    let name = worker.id.to_string();
    Registry::new(&worker.client, base)?.register(Instance::new(SERVICE, &name, &name, PORT)).await
}

pub(super) async fn consume(worker: &Worker) -> Outcome {
    while let Some(base) = worker.next_round().await {
        let _providers = follow(worker, &base).await?;
        worker.hold().await;
    }
    worker.keep(follow(worker, &worker.pick_path()).await?);
    Ok(())
}

async fn follow(worker: &Worker, base: &str) -> Result<Providers, Error> {
    Registry::new(&worker.client, base)?.follow(SERVICE).await
}
