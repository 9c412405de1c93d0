//! Ids that never repeat.

use parking_lot::Mutex;
use zksim_client::{Client, Running};
use zksim_history::{AttemptId, RecipeEvent};
use zksim_wire::Path;

use crate::Error;
use crate::machine::{Draw, MAX_MACHINES, Minter, Reserver};

/// Ids from sequential nodes: two writes each, and in the order in which the ensemble made them.
///
/// An id is its node's czxid, so ids have gaps and stay unique when the parent is re-created.
#[derive(Clone, Debug)]
pub struct SequentialIds {
    client: Client,
    parent: Path,
}

impl SequentialIds {
    /// Ids drawn under `path`.
    pub fn new(client: &Client, path: &str) -> Result<Self, Error> {
        let ids = Self { client: client.clone(), parent: client.server_path(path)? };
        ids.draw().plan().check_size()?;
        Ok(ids)
    }

    fn draw(&self) -> Draw {
        Draw::new(AttemptId(self.client.env().random()), &self.parent, self.client.config())
    }

    /// A new id, waiting through any number of lost connections and sessions.
    pub async fn next(&self) -> Result<i64, Error> {
        let draw = Running::start(&self.client, self.draw());
        let drawn = draw.wait_for(|drawn| *drawn).await.ok_or(Error::CLOSED)?;
        Ok(drawn?)
    }
}

/// Snowflake ids: a zero bit, 41 bits of milliseconds since 2020, a 10-bit machine id and a 12-bit sequence.
///
/// One generator's ids grow, whatever its clock does. Dropping it frees its machine id.
#[derive(Debug)]
pub struct Snowflake {
    reserver: Running<Reserver>,
    space: Path,
    minter: Mutex<Option<Minter>>,
}

impl Snowflake {
    /// A generator whose ids differ from those of every other at `path`. The nodes there must not be deleted.
    pub fn new(client: &Client, path: &str) -> Result<Self, Error> {
        Self::with_machines(client, path, MAX_MACHINES)
    }

    /// The same, using only the machine ids below `machines`.
    pub fn with_machines(client: &Client, path: &str, machines: u16) -> Result<Self, Error> {
        if !(1..=MAX_MACHINES).contains(&machines) {
            return Err(Error::Invalid(format!(
                "there can be 1 to {MAX_MACHINES} machine ids, not {machines}"
            )));
        }
        let space = client.server_path(path)?;
        let reserver = Reserver::new(AttemptId(client.env().random()), &space, machines, client.config());
        reserver.plan().check_size()?;
        Ok(Self { reserver: Running::start(client, reserver), space, minter: Mutex::new(None) })
    }

    /// A new id. It waits for a write about once in two seconds. After an error, make a new generator.
    pub async fn next(&self) -> Result<i64, Error> {
        let env = self.reserver.client().env();
        loop {
            let (used, wall_millis) = {
                let mut minter = self.minter.lock();
                let (reserved, wall_millis) = (self.reserver.read(Clone::clone)?, env.wall_millis());
                if minter.as_ref().map(Minter::reservation) != reserved {
                    *minter = reserved.map(Minter::new);
                }
                if let Some(id) = minter.as_mut().and_then(|minter| minter.mint(wall_millis)) {
                    env.observe(RecipeEvent::Issued { space: self.space.clone(), id });
                    return Ok(id);
                }
                (reserved, wall_millis)
            };
            self.reserver.update(move |reserver, context| reserver.reserve(used, wall_millis, context));
            self.reserver
                .wait_for(|reserved| (*reserved != Ok(used)).then_some(()))
                .await
                .ok_or(Error::CLOSED)?;
        }
    }
}
