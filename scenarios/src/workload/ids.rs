//! Drawing ids. The recipes report each one, and the judge looks for repeats.

use zksim_recipes::machine::MAX_MACHINES;
use zksim_recipes::{Error, SequentialIds, Snowflake};

use super::Worker;
use crate::Outcome;

const LONGEST_BURST: u32 = 5;

pub(super) async fn draw_sequential(worker: &Worker) -> Outcome {
    while let Some(path) = worker.next_round().await {
        SequentialIds::new(&worker.client, &path)?.next().await?;
    }
    Ok(())
}

pub(super) async fn mint_snowflakes(worker: &Worker) -> Outcome {
    let machines = worker.group().machines.unwrap_or(MAX_MACHINES);
    while let Some(path) = worker.next_round().await {
        let generator = Snowflake::with_machines(&worker.client, &path, machines)?;
        let round = async {
            burst(worker, &generator).await?;
            worker.hold().await;
            burst(worker, &generator).await
        };
        match round.await {
            // Live rivals and sessions that have yet to expire can hold every machine id.
            Ok(()) | Err(Error::MachineIdsExhausted(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

async fn burst(worker: &Worker, generator: &Snowflake) -> Result<(), Error> {
    for _ in 0..worker.draw((1..=LONGEST_BURST).into()) {
        generator.next().await?;
    }
    Ok(())
}
