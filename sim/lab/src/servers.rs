//! Starting and killing the lab's servers.

use std::collections::BTreeMap;
use std::sync::Arc;

use zksim_history::{NodeId, ServerId, WorldEvent};
use zksim_host::Env;
use zksim_server::{Server, ServerConfig, ServerHandle};

use crate::host::LabHost;
use crate::state::Shared;
use crate::{LabError, Port};

pub(crate) struct Servers {
    state: Shared,
    pub configs: BTreeMap<ServerId, ServerConfig>,
    pub running: BTreeMap<ServerId, ServerHandle>,
}

impl Servers {
    pub fn new(state: Shared, configs: BTreeMap<ServerId, ServerConfig>) -> Self {
        Self { state, configs, running: BTreeMap::new() }
    }

    /// Starts a server on the data and the ports that it had, unless it runs.
    pub async fn start(&mut self, id: ServerId) -> Result<(), LabError> {
        if self.running.contains_key(&id) {
            return Ok(());
        }
        let (state, config) = (self.state.clone(), self.configs[&id].clone());
        state.lock().record(NodeId::Server(id), WorldEvent::Started);
        let host = LabHost { real: Env::tokio(), state: state.clone(), config: config.clone() };
        let server = Server::start(Env::new(Arc::new(host)), config).await?;
        self.running.insert(id, server.handle());
        tokio::spawn(async move {
            let cause = match tokio::spawn(server.stopped()).await {
                Ok(Err(error)) => error.to_string(),
                Err(error) if error.is_panic() => "it panicked".to_owned(),
                _ => return,
            };
            let mut state = state.lock();
            state.breakdowns.push(format!("{id} stopped by itself: {cause}"));
            state.record(NodeId::Server(id), WorldEvent::Stopped);
        });
        Ok(())
    }

    /// Stops a server where it stands, if it runs. It sends nothing more, as under SIGKILL.
    pub async fn kill(&mut self, id: ServerId) -> Result<(), LabError> {
        let Some(server) = self.running.remove(&id) else { return Ok(()) };
        server.shut_down().await;
        let (mut state, config) = (self.state.lock(), &self.configs[&id]);
        state.record(NodeId::Server(id), WorldEvent::Stopped);
        for address in config.peers.get(&id).into_iter().chain([&config.client_address]) {
            state.spare_ports.push(Port::hold(address.parse().expect("the lab wrote this address"))?);
        }
        Ok(())
    }
}
