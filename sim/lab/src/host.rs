//! The tokio host, with a faulty network and the lab as its observer.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use zksim_history::{Event, NodeId, Time};
use zksim_host::{BoxFuture, Disk, DiskError, DiskStep, Env, Host, Network};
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
        Arc::new(UnsyncedDisk(self.real.disk()))
    }

    fn is_observed(&self) -> bool {
        true
    }

    fn observe(&self, event: Event) {
        self.state.lock().record(NodeId::Server(self.config.id), event);
    }
}

/// The lab never cuts the power and its data goes with it, so a sync would only cost time.
/// Making a folder syncs too, so the lab makes them beforehand.
struct UnsyncedDisk(Arc<dyn Disk>);

impl Disk for UnsyncedDisk {
    fn run(&self, mut steps: Vec<DiskStep>) -> BoxFuture<Result<(), DiskError>> {
        steps.retain(|step| {
            !matches!(step, DiskStep::Sync(_) | DiskStep::SyncFolder(_) | DiskStep::CreateFolder(_))
        });
        self.0.run(steps)
    }

    fn read(&self, file: &Path, offset: u64, length: usize) -> BoxFuture<Result<Bytes, DiskError>> {
        self.0.read(file, offset, length)
    }

    fn list(&self, folder: &Path) -> BoxFuture<Result<Vec<String>, DiskError>> {
        self.0.list(folder)
    }

    fn lock(&self, file: &Path) -> Result<Box<dyn Send + Sync>, DiskError> {
        self.0.lock(file)
    }
}
