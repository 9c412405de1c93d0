//! Carrying commands out. Each returns once its fault is in force.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Mutex;
use zksim_faults::{Direction, Kind};
use zksim_history::{Access, NodeId, ServerId, WorldEvent};
use zksim_server::{ServerHandle, Status};
use zksim_wire::path;

use crate::faults::{Effect, Stage};
use crate::servers::Servers;
use crate::state::{Shared, State};
use crate::{Command, Refusal, Section, Who};

/// How long a command waits for the servers, or for a frame.
const PATIENCE: Duration = Duration::from_secs(60);

type Answer = Result<Value, Refusal>;

pub(crate) struct Control {
    pub state: Shared,
    /// Locked for the whole of a crash or a start, so that two cannot cross.
    pub servers: Mutex<Servers>,
}

impl Control {
    pub async fn perform(&self, command: Command) -> Answer {
        match command {
            Command::Crash { target } => self.crash(&target).await,
            Command::Restart { target } => self.restart(&target).await,
            Command::Partition { target, from, direction } => self.inject(|state| {
                state.partition(&target, from.as_ref(), direction.unwrap_or(Direction::Both))
            }),
            Command::Freeze { client } => {
                self.inject(|state| Ok(state.freeze(state.resolve_client(&client)?)))
            }
            Command::Drop(trap) => self.inject(|state| state.set_trap(trap, false)),
            Command::Hold(trap) => self.inject(|state| state.set_trap(trap, true)),
            Command::Expire { client, silently } => self.expire(&client, silently).await,
            Command::Reap {} => self.reap().await,
            Command::Heal { fault } => self.heal(fault).await,
            Command::Wait { fault: None } => {
                self.until("a majority to serve", State::is_serving).await?;
                self.status().await
            }
            Command::Wait { fault: Some(number) } => {
                let index = self.state.lock().fault_index(number)?;
                self.until("the fault to strike", |state| state.faults[index].stage != Stage::Armed).await?;
                Ok(self.state.lock().describe_fault(index))
            }
            Command::Enter(section) => self.state.lock().report(section, true),
            Command::Leave(section) => self.state.lock().report(section, false),
            Command::Status {} => self.status().await,
            Command::Sessions {} => self.sessions().await,
            Command::Watches {} => self.watches().await,
            Command::Locks {} => Ok(json!({ "locks": self.state.lock().locks.summaries() })),
            Command::Faults {} => Ok(self.state.lock().list_faults()),
            Command::Violations {} => Ok(self.state.lock().list_violations()),
        }
    }

    /// Adds a fault that needs nothing of the servers, and answers with it.
    fn inject(&self, add: impl FnOnce(&mut State) -> Result<usize, Refusal>) -> Answer {
        let mut state = self.state.lock();
        let index = add(&mut state)?;
        Ok(state.describe_fault(index))
    }

    async fn crash(&self, target: &Who) -> Answer {
        let mut servers = self.servers.lock().await;
        let targets = self.state.lock().resolve_servers(target)?;
        if let Some(down) = targets.iter().find(|id| !servers.running.contains_key(id)) {
            return Err(Refusal::conflict(format!("{down} is down already")));
        }
        let index = self.state.lock().add_fault_on(Kind::Kill, &targets, Effect::Crash(targets.clone()));
        for id in targets {
            servers.kill(id).await.map_err(Refusal::failure)?;
        }
        Ok(self.state.lock().describe_fault(index))
    }

    async fn restart(&self, target: &Who) -> Answer {
        let mut servers = self.servers.lock().await;
        let targets = self.state.lock().resolve_servers(target)?;
        let index = self.state.lock().add_fault_on(Kind::Restart, &targets, Effect::Instant);
        for id in &targets {
            servers.kill(*id).await.map_err(Refusal::failure)?;
        }
        self.start(&mut servers, &targets).await?;
        Ok(self.state.lock().describe_fault(index))
    }

    /// Starts those of `targets` that are down, which ends their crashes.
    async fn start(&self, servers: &mut Servers, targets: &[ServerId]) -> Result<(), Refusal> {
        for id in targets {
            servers.start(*id).await.map_err(Refusal::failure)?;
        }
        let mut state = self.state.lock();
        for index in 0..state.faults.len() {
            if let Effect::Crash(down) = &mut state.faults[index].effect {
                down.retain(|id| !targets.contains(id));
                if down.is_empty() {
                    state.lift(index);
                }
            }
        }
        Ok(())
    }

    async fn heal(&self, fault: Option<usize>) -> Answer {
        let mut servers = self.servers.lock().await;
        let mut down = Vec::new();
        {
            let mut state = self.state.lock();
            let one = fault.map(|number| state.fault_index(number)).transpose()?;
            for index in one.map_or(0..state.faults.len(), |index| index..index + 1) {
                match &state.faults[index].effect {
                    Effect::Crash(servers) => down.extend(servers),
                    _ => state.lift(index),
                }
            }
        }
        self.start(&mut servers, &down).await?;
        drop(servers);
        if fault.is_none() {
            self.state.lock().record(NodeId::World, WorldEvent::Healed);
            self.until("every server to serve", State::is_serving).await?;
        }
        self.status().await
    }

    async fn expire(&self, who: &Who, silently: bool) -> Answer {
        let client = self.state.lock().resolve_client(who)?;
        let session = self.state.lock().session_of(client).expect("every client has a session");
        let leader = self.leader().await?;
        if status_of(&leader).await?.store.session(session).is_none() {
            return Err(Refusal::conflict(format!("the session of {client} has ended already")));
        }
        // A freeze is what the caller will want to heal, so it is the fault to answer with.
        let freeze = silently.then(|| self.state.lock().freeze(client));
        let index = self.state.lock().add_fault_on(Kind::ExpireSession, &[client], Effect::Instant);
        leader.expire_session(session).await.map_err(Refusal::conflict)?;
        self.until_applied("the expiry to commit", &leader, |status| status.store.session(session).is_none())
            .await?;
        Ok(self.state.lock().describe_fault(freeze.unwrap_or(index)))
    }

    /// Reaps pass after pass, since a pass empties the containers above those that it removes.
    async fn reap(&self) -> Answer {
        let leader = self.leader().await?;
        let (mut reaped, now) = (Vec::new(), zksim_host::Env::tokio().wall_millis());
        loop {
            let store = status_of(&leader).await?.store;
            let due: Vec<_> = store.reapable(now).filter(|path| !reaped.contains(*path)).cloned().collect();
            if due.is_empty() {
                return Ok(json!({ "reaped": reaped }));
            }
            leader.reap_now().await.map_err(Refusal::conflict)?;
            let is_done = |status: &Status| status.store.reapable(now).all(|path| !due.contains(path));
            self.until_applied("the reaping to commit", &leader, is_done).await?;
            reaped.extend(due);
        }
    }

    pub async fn leader(&self) -> Result<ServerHandle, Refusal> {
        let servers = self.servers.lock().await;
        let leader = self.state.lock().roster.leader().and_then(|id| servers.running.get(&id));
        leader.cloned().ok_or_else(|| Refusal::conflict("there is no leader now"))
    }

    async fn until(&self, what: &str, holds: impl Fn(&State) -> bool) -> Result<(), Refusal> {
        self.recheck(what, || std::future::ready(Ok(holds(&self.state.lock())))).await
    }

    async fn until_applied(
        &self,
        what: &str,
        server: &ServerHandle,
        holds: impl Fn(&Status) -> bool,
    ) -> Result<(), Refusal> {
        self.recheck(what, || async { Ok(holds(&status_of(server).await?)) }).await
    }

    /// Checks again at each record, until the check passes.
    async fn recheck<F: Future<Output = Result<bool, Refusal>>>(
        &self,
        what: &str,
        check: impl Fn() -> F,
    ) -> Result<(), Refusal> {
        let changed = self.state.lock().changed.clone();
        let wait = async {
            loop {
                let change = changed.notified();
                if check().await? {
                    return Ok(());
                }
                change.await;
            }
        };
        let late = |_| Refusal { status: 408, cause: format!("waited {PATIENCE:?} in vain for {what}") };
        tokio::time::timeout(PATIENCE, wait).await.map_err(late)?
    }
}

pub(crate) async fn status_of(server: &ServerHandle) -> Result<Status, Refusal> {
    server.status().await.map_err(Refusal::conflict)
}

impl State {
    fn report(&mut self, Section { lock, client, shared, permits }: Section, enters: bool) -> Answer {
        path::validate(&lock).map_err(Refusal::bad)?;
        let client = self.resolve_client(&client)?;
        let access = match (shared, permits) {
            (false, None) => Access::Exclusive,
            (true, None) => Access::Shared,
            (false, Some(permits)) => Access::Permit(permits.get()),
            (true, Some(_)) => return Err(Refusal::bad("a section is `shared` or has `permits`, not both")),
        };
        if enters {
            self.locks.enter(client, lock.into(), access, self.committed);
        } else if !self.locks.leave(client, &lock) {
            return Err(Refusal::conflict(format!("{client} has not entered {lock}")));
        }
        self.record_lock_events();
        Ok(json!({ "client": client.to_string() }))
    }
}
