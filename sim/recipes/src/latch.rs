//! Electing one leader.

use zksim_client::{Client, Config};

use crate::machine::LockPlan;
use crate::{Error, Guard, Lock};

/// A candidate in an election that Curator's `LeaderLatch` can join.
///
/// ```
/// # use zksim_recipes::{Client, Error, LeaderLatch};
/// # async fn example(client: &Client) -> Result<(), Error> {
/// let latch = LeaderLatch::new(client, "/scheduler", "host-1")?;
/// loop {
///     let term = latch.lead().await?;
///     println!("leading with token {}", term.token());
///     term.lost().await;
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct LeaderLatch(Lock);

impl LeaderLatch {
    /// A candidate for the election at `path`, whom others see as `id`.
    pub fn new(client: &Client, path: &str, id: &str) -> Result<Self, Error> {
        let default_data = Some(id.to_owned().into());
        Lock::new(client, path, |path, config| {
            LockPlan::latch(path, &Config { default_data, ..config.clone() })
        })
        .map(Self)
    }

    /// Stands for election and waits to win. It leads for as long as the guard is valid.
    pub async fn lead(&self) -> Result<Guard, Error> {
        self.0.acquire().await
    }

    /// The candidates' ids, first in line first.
    pub async fn candidates(&self) -> Result<Vec<String>, Error> {
        let participants = self.0.participants().await?.into_iter();
        Ok(participants
            .map(|candidate| String::from_utf8_lossy(&candidate.data.unwrap_or_default()).into())
            .collect())
    }

    /// Who was first in line when the connected server last heard. Only a guard proves leadership.
    pub async fn leader(&self) -> Result<Option<String>, Error> {
        Ok(self.candidates().await?.into_iter().next())
    }
}

impl From<LeaderLatch> for Lock {
    fn from(latch: LeaderLatch) -> Self {
        latch.0
    }
}
