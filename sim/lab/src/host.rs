//! The tokio host, with a faulty network and the lab as its observer.

use std::sync::Arc;

use zksim_history::{Event, NodeId, Time};
use zksim_host::{BoxFuture, Disk, Env, Host, Network};
use zksim_server::ServerConfig;

use crate::network::FaultyNetwork;
use crate::state::Shared;

pub(crate) struct LabHost {
    pub real: Env,
    pub state: Shared,
    pub config: ServerConfig,
}

impl Host for LabHost {
    fn now(&self) -> Time {
        self.real.now()
    }

    fn wall_millis(&self) -> i64 {
        self.real.wall_millis()
    }

    fn random(&self) -> u64 {
        self.real.random()
    }

    fn sleep_until(&self, deadline: Time) -> BoxFuture<()> {
        self.real.sleep_until(deadline)
    }

    fn spawn(&self, task: BoxFuture<()>) {
        self.real.spawn(task);
    }

    fn network(&self) -> Box<dyn Network> {
        Box::new(FaultyNetwork::new(self.real.network(), self.state.clone(), self.config.clone()))
    }

    fn disk(&self) -> Arc<dyn Disk> {
        self.real.disk()
    }

    fn is_observed(&self) -> bool {
        true
    }

    fn observe(&self, event: Event) {
        self.state.lock().record(NodeId::Server(self.config.id), event);
    }
}
