//! What every kind of lock can do.

use std::time::Duration;

use zksim_client::{Client, Config, ErrorCode, Running, SessionId};
use zksim_history::AttemptId;
use zksim_wire::{Data, Path, path};

use crate::machine::{Attempt, LockPlan, Outcome, Patience, Status, queue};
use crate::{Error, Guard};

/// A lock of any kind. Each call to acquire is a contender of its own, and is safe to cancel.
///
/// So a holder that acquires again waits for itself. To re-enter, use [`Guard::reenter`].
#[derive(Clone, Debug)]
pub struct Lock {
    client: Client,
    /// As the user gave it, without the chroot.
    path: Path,
    plan: LockPlan,
}

/// A holder or waiter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Participant {
    /// Its node.
    pub path: Path,
    /// Its node's data.
    pub data: Data,
    /// Its session.
    pub session: SessionId,
}

impl Lock {
    pub(crate) fn new(
        client: &Client,
        path: &str,
        plan: impl FnOnce(&str, &Config) -> LockPlan,
    ) -> Result<Self, Error> {
        if path == "/" {
            return Err(Error::Invalid("a lock needs a path of its own, not \"/\"".into()));
        }
        let plan = plan(&client.server_path(path)?, client.config());
        plan.nodes().check_size()?;
        Ok(Self { client: client.clone(), path: path.into(), plan })
    }

    /// Waits for the lock, through any number of lost connections and sessions.
    pub async fn acquire(&self) -> Result<Guard, Error> {
        Ok(self.acquire_with(Patience::UNLIMITED).await?.expect("unlimited patience never runs out"))
    }

    /// Waits for the lock for at most `limit`. With `None`, the lock is **not** held.
    ///
    /// The limit includes the requests, so a very short one fails even on a free lock: see [`Lock::try_acquire`].
    pub async fn acquire_timeout(&self, limit: Duration) -> Result<Option<Guard>, Error> {
        self.acquire_with(Patience { until: self.client.env().now() + limit, queues: true }).await
    }

    /// Takes the lock if nobody is in the way. It waits for servers for at most the connection timeout.
    ///
    /// A semaphore gives out its permits one at a time, so there anyone who is acquiring is in the way.
    pub async fn try_acquire(&self) -> Result<Option<Guard>, Error> {
        let until = self.client.env().now() + self.client.config().connection_timeout;
        self.acquire_with(Patience { until, queues: false }).await
    }

    async fn acquire_with(&self, patience: Patience) -> Result<Option<Guard>, Error> {
        loop {
            let attempt = Attempt::new(AttemptId(self.client.env().random()), self.plan.clone(), patience);
            let attempt = Running::start(&self.client, attempt);
            match attempt.wait_for(|&status| (status != Status::Waiting).then_some(status)).await {
                Some(Status::Holding { token, .. }) => {
                    let guard = Guard::new(attempt, token, self.plan.is_writer());
                    if guard.is_valid() {
                        return Ok(Some(guard));
                    }
                }
                // The grant lapsed before this task ran again, so it goes back to the end of the line.
                Some(Status::Over(Outcome::Lost)) => {}
                Some(Status::Over(Outcome::Withdrawn)) => return Ok(None),
                Some(Status::Over(Outcome::Refused(refusal))) => return Err(refusal.into()),
                _ => return Err(Error::CLOSED),
            }
        }
    }

    /// The holders and then the waiters, in order. A naive lock shows no waiters, and a semaphore only one.
    pub async fn participants(&self) -> Result<Vec<Participant>, Error> {
        let mut nodes = vec![self.path.clone()];
        if let Some(suffix) = self.plan.queue_suffix() {
            let parent = format!("{}{suffix}", self.path);
            let (children, _) = present(self.client.get_children(&parent).await)?.unwrap_or_default();
            nodes = queue::in_order(&children).into_iter().map(|name| path::join(&parent, name)).collect();
        }
        let reads: Vec<_> = nodes.into_iter().map(|path| (self.client.get_data(&path), path)).collect();
        let mut participants = Vec::new();
        for (read, path) in reads {
            if let Some((data, stat)) = present(read.await)? {
                participants.push(Participant { path, data, session: stat.ephemeral_owner });
            }
        }
        Ok(participants)
    }
}

/// Turns `NoNode` into `None`.
pub(crate) fn present<T>(read: Result<T, zksim_client::Error>) -> Result<Option<T>, Error> {
    match read {
        Err(zksim_client::Error::Server(ErrorCode::NoNode)) => Ok(None),
        read => Ok(Some(read?)),
    }
}
