//! What the lab shows.

use serde_json::{Value, json};
use zksim_history::{Role, ServerId};
use zksim_models::Violation;
use zksim_server::{ServerConfig, Status};
use zksim_wire::SessionId;

use crate::Refusal;
use crate::control::{Control, status_of};
use crate::faults::Fault;
use crate::state::State;

impl Control {
    pub async fn status(&self) -> Result<Value, Refusal> {
        let servers = self.servers.lock().await;
        let state = self.state.lock();
        let describe = |(id, config): (&ServerId, &ServerConfig)| {
            let role = match state.roles.get(id) {
                None => "down",
                Some(Role::Looking) => "looking",
                Some(Role::Following { .. }) => "follower",
                Some(Role::Leading { .. }) => "leader",
            };
            json!({ "server": id.to_string(), "address": config.client_address, "role": role })
        };
        Ok(json!({
            "leader": state.roster.leader().map(|id| id.to_string()),
            "zxid": state.committed.to_string(),
            "servers": servers.configs.iter().map(describe).collect::<Value>(),
        }))
    }

    /// The sessions as the leader knows them.
    pub async fn sessions(&self) -> Result<Value, Refusal> {
        let (store, statuses) = (status_of(&self.leader().await?).await?.store, self.statuses().await);
        let state = self.state.lock();
        let sessions = store.sessions().map(|(id, session)| {
            let server = statuses.iter().find(|(_, status)| status.connected.contains(&id));
            json!({
                "session": id.to_string(),
                "client": state.name_of(id),
                "timeout_millis": session.timeout.as_millis(),
                "server": server.map(|(server, _)| server.to_string()),
            })
        });
        Ok(json!({ "sessions": sessions.collect::<Value>() }))
    }

    pub async fn watches(&self) -> Result<Value, Refusal> {
        let statuses = self.statuses().await;
        let state = &*self.state.lock();
        let watches = statuses.iter().flat_map(|(server, status)| {
            status.watches.iter().map(move |(session, path)| {
                let (client, session, server) =
                    (state.name_of(*session), session.to_string(), server.to_string());
                json!({ "path": path, "session": session, "client": client, "server": server })
            })
        });
        Ok(json!({ "watches": watches.collect::<Value>() }))
    }

    async fn statuses(&self) -> Vec<(ServerId, Status)> {
        let mut statuses = Vec::new();
        for (id, server) in &self.servers.lock().await.running {
            statuses.extend(server.status().await.map(|status| (*id, status)));
        }
        statuses
    }
}

impl State {
    fn name_of(&self, session: SessionId) -> Option<String> {
        self.clients.get(&session).map(ToString::to_string)
    }

    pub fn describe_fault(&self, index: usize) -> Value {
        let Fault { description, stage, .. } = &self.faults[index];
        json!({ "fault": index + 1, "description": description, "stage": stage })
    }

    pub fn list_faults(&self) -> Value {
        json!({ "faults": (0..self.faults.len()).map(|index| self.describe_fault(index)).collect::<Value>() })
    }

    pub fn list_violations(&self) -> Value {
        let judged = self.judge.iter().flat_map(|judge| judge.violations()).cloned();
        let violations = judged.chain(self.locks.orphans(self.now()));
        let violations = violations
            .map(|Violation { property, message, .. }| json!({ "property": property, "message": message }));
        json!({ "violations": violations.collect::<Value>() })
    }
}
