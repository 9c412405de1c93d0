//! What each process of a run does when it starts.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;

use parking_lot::Mutex;
use zksim_faults::stream;
use zksim_history::{NodeId, ServerId, WorldEvent};
use zksim_host::{BoxFuture, Env};
use zksim_models::Bounds;
use zksim_server::{Server, ServerHandle};
use zksim_wire::SessionId;
use zksim_world::{Cast, World};

use super::SharedRecorder;
use crate::simulation::Program;
use crate::workload::{Career, Job};
use crate::{Recipe, Scenario};

pub(super) struct Processes {
    /// With every choice made.
    pub scenario: Arc<Scenario>,
    pub recorder: SharedRecorder,
    pub bounds: Bounds,
    /// Each server's latest life.
    handles: Arc<Mutex<BTreeMap<ServerId, ServerHandle>>>,
    clients: Vec<(Arc<Job>, Arc<Mutex<Career>>)>,
}

impl Processes {
    pub fn new(
        scenario: Arc<Scenario>,
        seed: u64,
        programs: Vec<Program>,
        recorder: SharedRecorder,
        bounds: Bounds,
    ) -> Self {
        let (mut programs, resources, mut clients) = (programs.into_iter(), Arc::default(), Vec::new());
        for group in &scenario.clients {
            let job = Arc::new(Job {
                group: group.clone(),
                connect_string: scenario.cluster.connect_string(),
                program: (group.recipe() == Recipe::Custom).then(|| programs.next()).flatten(),
                resources: Arc::clone(&resources),
            });
            for _ in 0..group.count.high {
                let career = Career::new(stream(seed, "workload", clients.len() as u64), group);
                clients.push((job.clone(), Arc::new(Mutex::new(career))));
            }
        }
        Self { scenario, recorder, bounds, handles: Arc::default(), clients }
    }

    pub fn report_watches(&self) {
        self.handles.lock().values().for_each(|server| drop(server.report_watches()));
    }
}

impl Cast for Processes {
    async fn script(&self, world: &World) {
        self.play(world).await;
    }

    fn boot(&self, node: NodeId, env: Env) -> BoxFuture<()> {
        match node {
            NodeId::Server(id) => {
                let (config, handles) = (self.scenario.cluster.server_config(id), self.handles.clone());
                // A server that fails says so in the history, where the judge decides what that means.
                Box::pin(async move {
                    if let Ok(server) = Server::start(env, config).await {
                        handles.lock().insert(id, server.handle());
                        _ = server.stopped().await;
                    }
                })
            }
            NodeId::Client(id) => {
                let (job, career) = self.clients[id.0 as usize - 1].clone();
                Box::pin(async move {
                    let (_session, outcome) = job.perform(&env, id, career).await;
                    if let Err(error) = outcome {
                        let message = format!("its work ended with an error: {error}");
                        env.observe(WorldEvent::Broke { property: "no-error".to_owned(), message });
                    }
                    env.observe(WorldEvent::Finished);
                    // Closing the session would sweep away any node or watch that a recipe leaked.
                    pending().await
                })
            }
            NodeId::World => unreachable!("the world is not a process"),
        }
    }

    fn expire(&self, leader: ServerId, session: SessionId) {
        drop(self.handles.lock().get(&leader).map(|server| server.expire_session(session)));
    }
}
