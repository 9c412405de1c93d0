//! A queue lock with no lease, which is what Curator and most tutorials give. It is here to fail.

use zksim_client::{ANY_VERSION, Client, ConnectionState, CreateMode, Error, ErrorCode, Zxid};
use zksim_history::{Access, AttemptId, Ending, RecipeEvent, Time};
use zksim_wire::path::join;

use super::Worker;
use super::worker::is_outage;
use crate::Outcome;

const SUFFIX_LEN: usize = 10;

pub(super) async fn work(worker: &Worker) -> Outcome {
    let (client, env) = (&worker.client, &worker.env);
    while let Some(lock) = worker.next_round().await {
        let attempt = AttemptId(env.random());
        let prefix = format!("{}-{:x}-", worker.id, attempt.0);
        worker.persist(|| client.ensure_path(&lock)).await?;
        env.observe(RecipeEvent::Requested {
            attempt,
            lock: lock.as_str().into(),
            access: Access::Exclusive,
        });
        let ending = match wait_for_turn(client, &lock, &prefix).await {
            Ok(token) => {
                env.observe(RecipeEvent::Granted { attempt, token, until: Time::NEVER });
                tokio::select! {
                    biased;
                    () = disconnection(client) => Ending::Lost,
                    () = worker.critical_section(&lock, token, || true) => Ending::Released,
                }
            }
            Err(error) if is_outage(&error) => Ending::Withdrawn,
            Err(error) => return Err(error.into()),
        };
        env.observe(RecipeEvent::Ended { attempt, ending });
        worker.persist(|| leave_queue(client, &lock, &prefix)).await?;
    }
    Ok(())
}

async fn wait_for_turn(client: &Client, lock: &str, prefix: &str) -> Result<Zxid, Error> {
    let (node, stat) = client.create(&join(lock, prefix), "", CreateMode::EphemeralSequential).await?;
    let number = |name: &str| {
        name.get(name.len().saturating_sub(SUFFIX_LEN)..).and_then(|suffix| suffix.parse::<u32>().ok())
    };
    loop {
        let (queue, _) = client.get_children(lock).await?;
        if !queue.iter().any(|name| name.starts_with(prefix)) {
            return Err(Error::SessionLost);
        }
        let ahead = queue.iter().filter(|name| number(name) < number(&node)).max_by_key(|name| number(name));
        let Some(ahead) = ahead.map(|name| join(lock, name)) else { return Ok(stat.czxid) };
        match client.watch_data(&ahead).await {
            Ok((_, _, mut watcher)) => _ = watcher.next().await?,
            Err(Error::Server(ErrorCode::NoNode)) => {}
            Err(error) => return Err(error),
        }
    }
}

/// The mistake: a connection shows that one server answers, not that the session is alive.
async fn disconnection(client: &Client) {
    let mut changes = client.state_changes();
    while changes.next().await == Some(ConnectionState::Connected) {}
}

async fn leave_queue(client: &Client, lock: &str, prefix: &str) -> Result<(), Error> {
    client.sync(lock).await?;
    for node in client.get_ephemerals(&join(lock, prefix)).await? {
        match client.delete(&node, ANY_VERSION).await {
            Ok(()) | Err(Error::Server(ErrorCode::NoNode)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
