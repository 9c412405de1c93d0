//! Putting a lock of one's own before the lock checkers.

use zksim_client::{SessionId, Zxid};
use zksim_history::{Access, AttemptId, Ending, RecipeEvent, Time};
use zksim_host::Env;

/// Reports one acquisition of a lock that you wrote. Outside the simulator, nobody reads it.
///
/// Dropping it reports the release, or the withdrawal if nothing was granted. Drop it before
/// deleting the lock's node.
///
/// ```
/// # async fn my_lock(env: &zksim_host::Env, czxid: zksim_client::Zxid) {
/// let mut report = zksim_recipes::LockReport::exclusive(env, "/my-lock");
/// // Wait for the lock.
/// report.granted(czxid);
/// // Do the work.
/// drop(report);
/// // Delete the node.
/// # }
/// ```
#[derive(Debug)]
#[must_use = "dropping a report ends the acquisition"]
pub struct LockReport {
    env: Env,
    attempt: AttemptId,
    ending: Ending,
}

impl LockReport {
    /// Reports a request for the lock at `lock`, to be held alone.
    pub fn exclusive(env: &Env, lock: &str) -> Self {
        Self::new(env, lock, Access::Exclusive)
    }

    /// Reports a request for any kind of access.
    pub fn new(env: &Env, lock: &str, access: Access) -> Self {
        let attempt = AttemptId(env.random());
        env.observe(RecipeEvent::Requested { attempt, lock: lock.into(), access });
        Self { env: env.clone(), attempt, ending: Ending::Withdrawn }
    }

    /// Reports the node that stands in line for it, by its path on the server. `fifo` goes by its czxid.
    pub fn queued(&self, session: SessionId, node: &str, czxid: Zxid) {
        self.env.observe(RecipeEvent::Queued {
            attempt: self.attempt,
            session,
            node: node.into(),
            token: czxid,
        });
    }

    /// Reports that the code now takes the lock to be its own, until it says otherwise.
    pub fn granted(&mut self, token: Zxid) {
        self.leased(token, Time::NEVER);
    }

    /// Reports a grant that lapses at `until`, or if there has been one, its extension.
    pub fn leased(&mut self, token: Zxid, until: Time) {
        let attempt = self.attempt;
        self.env.observe(match std::mem::replace(&mut self.ending, Ending::Released) {
            Ending::Released => RecipeEvent::Extended { attempt, until },
            _ => RecipeEvent::Granted { attempt, token, until },
        });
    }

    /// Reports that the code has noticed losing the lock.
    pub fn lost(mut self) {
        self.ending = Ending::Lost;
    }
}

impl Drop for LockReport {
    fn drop(&mut self) {
        self.env.observe(RecipeEvent::Ended { attempt: self.attempt, ending: self.ending });
    }
}
