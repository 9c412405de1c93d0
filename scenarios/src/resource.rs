//! A value outside ZooKeeper that a lock is meant to protect.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use zksim_history::WorldEvent;
use zksim_host::Env;
use zksim_wire::Zxid;

pub(crate) const NO_LOST_UPDATE: &str = "no-lost-update";
/// The time to reach the resource, during which a pause can make any earlier check stale.
const TRAVEL: Duration = Duration::from_micros(200);

/// A shared value, like a row in a database. Overwriting a write that one has not read breaks `no-lost-update`.
#[derive(Debug)]
pub struct Resource<T = u64>(Arc<Mutex<Stored<T>>>);

#[derive(Debug)]
struct Stored<T> {
    value: T,
    writes: u64,
    /// For a fenced resource, the highest token that it has seen.
    fence: Option<Zxid>,
}

/// What a read saw, to hand back with the write that rests on it.
#[derive(Clone, Debug)]
pub struct Reading<T> {
    /// The value.
    pub value: T,
    writes: u64,
    token: Zxid,
}

/// A fenced resource has seen a newer token, so the caller no longer holds the lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("token {token} was refused, since the resource has seen {newest}")]
pub struct Fenced {
    /// The caller's token.
    pub token: Zxid,
    /// The newer one.
    pub newest: Zxid,
}

impl<T> Clone for Resource<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Stored<T> {
    fn admit(&mut self, token: Zxid) -> Result<(), Fenced> {
        match &mut self.fence {
            Some(newest) if token < *newest => return Err(Fenced { token, newest: *newest }),
            Some(newest) => *newest = token,
            None => {}
        }
        Ok(())
    }
}

impl<T: Clone> Resource<T> {
    /// A resource that refuses any token lower than one it has seen.
    pub fn fenced(value: T) -> Self {
        Self(Arc::new(Mutex::new(Stored { value, writes: 0, fence: Some(Zxid::ZERO) })))
    }

    /// A resource that ignores tokens.
    pub fn unfenced(value: T) -> Self {
        Self(Arc::new(Mutex::new(Stored { value, writes: 0, fence: None })))
    }

    /// Reads the value. The read is fenced too, or an old holder could write just after it.
    pub async fn read(&self, env: &Env, token: Zxid) -> Result<Reading<T>, Fenced> {
        env.sleep(TRAVEL).await;
        let mut stored = self.0.lock();
        stored.admit(token)?;
        Ok(Reading { value: stored.value.clone(), writes: stored.writes, token })
    }

    /// Writes a value that was worked out from `seen`, under the token of that read.
    pub async fn write(&self, env: &Env, seen: &Reading<T>, value: T) -> Result<(), Fenced> {
        env.sleep(TRAVEL).await;
        let written = {
            let mut stored = self.0.lock();
            stored.admit(seen.token).map(|()| {
                stored.value = value;
                stored.writes += 1;
                stored.writes - 1 - seen.writes
            })
        };
        env.observe(match written {
            Ok(0) => WorldEvent::Note(format!("wrote the resource with token {}", seen.token)),
            Ok(unseen) => WorldEvent::Broke {
                property: NO_LOST_UPDATE.to_owned(),
                message: format!("it wrote over {unseen} later write(s) that it had not read"),
            },
            Err(fenced) => WorldEvent::Note(format!("could not write: {fenced}")),
        });
        written.map(drop)
    }

    /// The value now, for a test's own checks.
    pub fn peek(&self) -> T {
        self.0.lock().value.clone()
    }
}
