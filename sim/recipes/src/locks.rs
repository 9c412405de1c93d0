//! The kinds of lock.

use std::ops::Deref;

use zksim_client::Client;

use crate::machine::LockPlan;
use crate::{Error, Lock};

/// A fair mutex that shares its queue with Curator's `InterProcessMutex`.
#[derive(Clone, Debug)]
pub struct Mutex(Lock);

impl Mutex {
    /// The mutex at `path`.
    pub fn new(client: &Client, path: &str) -> Result<Self, Error> {
        Lock::new(client, path, LockPlan::mutex).map(Self)
    }
}

/// One node that every waiter watches. It excludes, but is unfair, and each release wakes the herd.
#[derive(Clone, Debug)]
pub struct NaiveLock(Lock);

impl NaiveLock {
    /// The lock whose node is `path`.
    pub fn new(client: &Client, path: &str) -> Result<Self, Error> {
        Lock::new(client, path, LockPlan::naive).map(Self)
    }
}

/// A fair counting semaphore that shares its permits with Curator's `InterProcessSemaphoreV2`.
#[derive(Clone, Debug)]
pub struct Semaphore(Lock);

impl Semaphore {
    /// The semaphore at `path`. All its users must give the same number of permits.
    pub fn new(client: &Client, path: &str, permits: u32) -> Result<Self, Error> {
        if permits == 0 {
            return Err(Error::Invalid("a semaphore needs at least one permit".into()));
        }
        Lock::new(client, path, |path, config| LockPlan::semaphore(path, permits, config)).map(Self)
    }
}

macro_rules! is_a_lock {
    ($($kind:ty),*) => {$(
        impl Deref for $kind {
            type Target = Lock;

            fn deref(&self) -> &Lock {
                &self.0
            }
        }

        impl From<$kind> for Lock {
            fn from(kind: $kind) -> Self {
                kind.0
            }
        }
    )*};
}
is_a_lock!(Mutex, NaiveLock, Semaphore);

/// A fair lock for many readers or one writer, shared with Curator's `InterProcessReadWriteLock`.
#[derive(Clone, Debug)]
pub struct ReadWriteLock {
    read: Lock,
    write: Lock,
}

impl ReadWriteLock {
    /// The lock at `path`.
    pub fn new(client: &Client, path: &str) -> Result<Self, Error> {
        Ok(Self {
            read: Lock::new(client, path, LockPlan::reader)?,
            write: Lock::new(client, path, LockPlan::writer)?,
        })
    }

    /// The side that waits only for earlier writers.
    pub fn read(&self) -> &Lock {
        &self.read
    }

    /// The side that waits for everyone earlier. Its guards can [downgrade](crate::Guard::downgrade).
    pub fn write(&self) -> &Lock {
        &self.write
    }
}
