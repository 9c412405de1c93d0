//! What simulated clients do. Workloads use the client and recipes as any program would.

mod ids;
mod lock;
mod operations;
mod registry;
mod unleased;
mod worker;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use zksim_client::{Client, Config};
use zksim_history::ClientId;
use zksim_host::Env;
use zksim_recipes::{LeaderLatch, NaiveLock, Semaphore};

pub use self::lock::{OnTimeout, Protection};
pub(crate) use self::worker::Career;
use self::worker::Worker;
use crate::simulation::Program;
use crate::{Group, Outcome, Recipe, Resource};

/// What the clients of one group share.
pub(crate) struct Job {
    /// With every choice made.
    pub group: Group,
    pub connect_string: String,
    pub program: Option<Program>,
    /// One for each lock, shared by all groups.
    pub resources: Arc<Mutex<BTreeMap<String, Resource>>>,
}

impl Job {
    /// One life of one client, up to the end of its work. It also returns what must outlast the work.
    pub async fn perform(
        self: Arc<Self>,
        env: &Env,
        id: ClientId,
        career: Arc<Mutex<Career>>,
    ) -> (Box<dyn Any + Send>, Outcome) {
        let (connect_at, start_at) = career.lock().schedule(env.now());
        env.sleep_until(connect_at).await;
        let config = Config::new(&self.connect_string).with_session_timeout(self.group.session_timeout.high);
        let client = match Client::new(env, config) {
            Ok(client) => client,
            Err(error) => return (Box::new(()), Err(error.into())),
        };
        let (job, kept) = (self.clone(), Mutex::new(None));
        let worker = Worker { id, client: client.clone(), env: env.clone(), job, career, kept };
        let work = async {
            client.connected().await?;
            env.sleep_until(start_at).await;
            self.work(&worker).await
        };
        let outcome = work.await;
        if self.group.close {
            client.close().await;
        }
        (Box::new(worker), outcome)
    }

    async fn work(&self, worker: &Worker) -> Outcome {
        match self.group.recipe() {
            Recipe::Fair => lock::work(worker, zksim_recipes::Mutex::new).await,
            Recipe::Naive => lock::work(worker, NaiveLock::new).await,
            Recipe::ReadWrite => {
                lock::work(worker, |client, path| lock::either_side(worker, client, path)).await
            }
            Recipe::Semaphore => {
                lock::work(worker, |client, path| Semaphore::new(client, path, self.group.permits())).await
            }
            Recipe::Latch => {
                lock::work(worker, |client, path| LeaderLatch::new(client, path, &worker.id.to_string()))
                    .await
            }
            Recipe::Provider => registry::provide(worker).await,
            Recipe::Consumer => registry::consume(worker).await,
            Recipe::SequentialIds => ids::draw_sequential(worker).await,
            Recipe::SnowflakeIds => ids::mint_snowflakes(worker).await,
            Recipe::Unleased => unleased::work(worker).await,
            Recipe::Operations => operations::work(worker, |_| true).await,
            Recipe::Reads => operations::work(worker, |request| !request.is_write()).await,
            Recipe::Custom => {
                let program = self.program.as_ref().expect("each custom group has a program");
                program(worker.client.clone(), worker.env.clone()).await
            }
        }
    }
}
