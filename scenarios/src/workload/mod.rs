//! What simulated clients do. Workloads use the client and recipes as any program would.

mod lock;
mod operations;
mod unleased;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use zksim_client::{Client, Config};
use zksim_faults::named;
use zksim_history::ClientId;
use zksim_host::Env;
use zksim_models::Property;

pub use self::lock::{OnTimeout, Protection};
pub(crate) use self::worker::Career;
use self::worker::Worker;
use crate::simulation::Program;
use crate::{Group, Outcome, Resource};

named! {
    /// What a group of clients does in each round.
    Recipe {
        /// Acquire the fair mutex, hold it and release it.
        Fair = "fair",
        /// The same with the naive lock: one node that every waiter watches.
        Naive = "naive",
        /// The same with a lock that, like Curator's, believes that it holds while it is connected.
        Unleased = "unleased",
        /// Send a few random requests of any kind, bad ones included, and keep some of their watches.
        Operations = "operations",
        /// Run a test's own code, once.
        Custom = "custom",
    }
}

impl Recipe {
    /// Whether it is a lock with one holder at a time, which can guard a resource.
    pub(crate) fn is_exclusive(self) -> bool {
        matches!(self, Self::Fair | Self::Naive | Self::Unleased)
    }

    /// The properties of locks that it does not promise.
    pub(crate) fn unpromised(self) -> &'static [Property] {
        match self {
            Self::Naive => &[Property::Fifo],
            _ => &[],
        }
    }
}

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
    /// One life of one client, up to the end of its work.
    pub async fn perform(
        self: Arc<Self>,
        env: &Env,
        id: ClientId,
        career: Arc<Mutex<Career>>,
    ) -> (Option<Client>, Outcome) {
        let (connect_at, start_at) = career.lock().schedule(env.now());
        env.sleep_until(connect_at).await;
        let config = Config::new(&self.connect_string).with_session_timeout(self.group.session_timeout.high);
        let client = match Client::new(env, config) {
            Ok(client) => client,
            Err(error) => return (None, Err(error.into())),
        };
        let worker = Worker { id, client: client.clone(), env: env.clone(), job: self.clone(), career };
        let work = async {
            client.connected().await?;
            env.sleep_until(start_at).await;
            self.work(&worker).await
        };
        let outcome = work.await;
        if self.group.close {
            client.close().await;
        }
        (Some(client), outcome)
    }

    async fn work(&self, worker: &Worker) -> Outcome {
        match self.group.recipe() {
            Recipe::Fair => lock::work(worker, zksim_recipes::Mutex::new).await,
            Recipe::Naive => lock::work(worker, zksim_recipes::NaiveLock::new).await,
            Recipe::Unleased => unleased::work(worker).await,
            Recipe::Operations => operations::work(worker).await,
            Recipe::Custom => {
                let program = self.program.as_ref().expect("each custom group has a program");
                program(worker.client.clone(), worker.env.clone()).await
            }
        }
    }
}
