//! The proof of holding a lock.

use std::sync::Arc;

use zksim_client::{Running, Zxid};
use zksim_history::Time;

use crate::Error;
use crate::machine::{Attempt, Outcome, Status};

/// A lease on a lock: nobody else is granted it while [`Guard::is_valid`].
///
/// The process can be paused right after that check, so a resource should check [`Guard::token`] too.
/// Dropping the guard releases the lock in the background.
///
/// ```
/// # use zksim_recipes::{Error, Mutex, Zxid};
/// # async fn rebuild_index(token: Zxid) {}
/// # async fn example(mutex: &Mutex) -> Result<(), Error> {
/// let guard = mutex.acquire().await?;
/// tokio::select! {
///     biased; // Without this, a simulated run would not repeat.
///     () = guard.lost() => return Err(Error::Lost),
///     () = rebuild_index(guard.token()) => {}
/// }
/// guard.release().await
/// # }
/// ```
#[derive(Debug)]
#[must_use = "dropping a guard releases its lock"]
pub struct Guard {
    attempt: Arc<Running<Attempt>>,
    token: Zxid,
    is_writer: bool,
}

impl Guard {
    pub(crate) fn new(attempt: Running<Attempt>, token: Zxid, is_writer: bool) -> Self {
        Self { attempt: Arc::new(attempt), token, is_writer }
    }

    /// The fencing token. It is greater than that of every earlier holder that conflicts with this one.
    pub fn token(&self) -> Zxid {
        self.token
    }

    /// When the guard lapses unless it is extended, on the client's clock. `None` if it is not valid.
    pub fn valid_until(&self) -> Option<Time> {
        match self.attempt.read(|status| *status) {
            // The client's task may not have run since the deadline, so only the clock can tell.
            Status::Holding { until, .. } if self.attempt.client().env().now() < until => Some(until),
            _ => None,
        }
    }

    /// Whether the lock is held at this moment.
    pub fn is_valid(&self) -> bool {
        self.valid_until().is_some()
    }

    /// Waits until the guard stops being valid.
    pub async fn lost(&self) {
        self.attempt.wait_for(|status| matches!(status, Status::Over(_)).then_some(())).await;
    }

    /// Another guard on the same hold. The lock is released when the last of them is.
    pub fn reenter(&self) -> Self {
        Self { attempt: self.attempt.clone(), ..*self }
    }

    /// Turns a write guard into a read guard, and lets no other writer in between.
    ///
    /// The guard comes back unchanged, as the error, if it is not a write guard or has been re-entered.
    pub fn downgrade(self) -> Result<Self, Self> {
        if !self.is_writer || Arc::strong_count(&self.attempt) > 1 {
            return Err(self);
        }
        self.attempt.update(Attempt::downgrade);
        Ok(Self { is_writer: false, ..self })
    }

    /// Lets go, and waits until the node is deleted or the session lost. Cancelling the wait changes nothing.
    ///
    /// [`Error::Lost`] means that the guard had already stopped being valid.
    pub async fn release(self) -> Result<(), Error> {
        let was_valid = self.is_valid();
        if let Some(attempt) = Arc::into_inner(self.attempt) {
            attempt.finish().await;
            if let Status::Over(Outcome::Refused(refusal)) = attempt.read(|status| *status) {
                return Err(refusal.into());
            }
        }
        if was_valid { Ok(()) } else { Err(Error::Lost) }
    }
}
