//! All that the servers' networks and the control share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use tokio::sync::Notify;
use zksim_faults::{Links, Roster, Target};
use zksim_history::{Cause, ClientId, Event, NodeId, Record, Role, ServerEvent, ServerId, Time, WorldEvent};
use zksim_host::Env;
use zksim_models::Judge;
use zksim_wire::{SessionId, Zxid};

use crate::command::Name;
use crate::faults::Fault;
use crate::locks::Locks;
use crate::{Port, Refusal, Who};

/// The judge sees every record, but the timeline keeps only so many.
const MAX_RECORDS_KEPT: usize = 200_000;

pub(crate) type Shared = Arc<Mutex<State>>;

pub(crate) struct State {
    clock: Env,
    began: Time,
    /// Taken when the lab ends.
    pub judge: Option<Judge>,
    pub records: Vec<Record>,
    pub records_left_out: u64,
    /// Rings at each record.
    pub changed: Arc<Notify>,

    pub roster: Roster,
    /// The running servers.
    pub roles: BTreeMap<ServerId, Role>,
    /// The lab cannot see processes, so each session is a client.
    pub clients: BTreeMap<SessionId, ClientId>,
    pub committed: Zxid,
    pub locks: Locks,
    /// Why servers stopped without being told to.
    pub breakdowns: Vec<String>,

    pub faults: Vec<Fault>,
    /// The traps that wait, oldest first.
    pub armed: Vec<usize>,
    pub links: Links,
    /// Tells the networks that what they keep back may be free to go.
    pub liftings: u64,
    /// Wakes each server's task.
    pub networks: BTreeMap<ServerId, Waker>,
    /// The ports of the servers that are down.
    pub spare_ports: Vec<Port>,
}

impl State {
    pub fn new(servers: u8, judge: Judge, spare_ports: Vec<Port>) -> Self {
        let clock = Env::tokio();
        Self {
            began: clock.now(),
            clock,
            judge: Some(judge),
            records: Vec::new(),
            records_left_out: 0,
            changed: Arc::default(),
            roster: Roster::new(servers, 0),
            roles: BTreeMap::new(),
            clients: BTreeMap::new(),
            committed: Zxid::ZERO,
            locks: Locks::default(),
            breakdowns: Vec::new(),
            faults: Vec::new(),
            armed: Vec::new(),
            links: Links::default(),
            liftings: 0,
            networks: BTreeMap::new(),
            spare_ports,
        }
    }

    /// The time since the lab began.
    pub fn now(&self) -> Time {
        Time::ZERO + (self.clock.now() - self.began)
    }

    pub fn record(&mut self, node: NodeId, event: impl Into<Event>) {
        self.append(node, event.into());
        self.record_lock_events();
    }

    /// Records what the lock queues have made of events and reports.
    pub fn record_lock_events(&mut self) {
        while let Some((client, event)) = self.locks.events.pop_front() {
            self.append(NodeId::Client(client), event.into());
        }
    }

    fn append(&mut self, node: NodeId, event: Event) {
        let time = self.now();
        let record = Record { time, local_time: time, node, event };
        if let Some(judge) = &mut self.judge {
            judge.observe(&record);
        }
        self.roster.observe(&record);
        self.follow(&record);
        if self.records.len() < MAX_RECORDS_KEPT {
            self.records.push(record);
        } else {
            self.records_left_out += 1;
        }
        self.changed.notify_waiters();
    }

    fn follow(&mut self, record: &Record) {
        match (record.node, &record.event) {
            (NodeId::Server(id), Event::World(WorldEvent::Started)) => {
                _ = self.roles.insert(id, Role::Looking)
            }
            (NodeId::Server(id), Event::World(WorldEvent::Stopped)) => _ = self.roles.remove(&id),
            (NodeId::Server(id), Event::Server(ServerEvent::Became(role))) => {
                _ = self.roles.insert(id, *role)
            }
            (_, Event::Server(ServerEvent::Applied(applied))) if applied.zxid > self.committed => {
                self.committed = applied.zxid;
                if let Cause::OpenSession { session, .. } = applied.cause {
                    self.clients.insert(session, ClientId(self.clients.len() as u32 + 1));
                }
                self.locks.commit(applied, &self.clients);
            }
            (_, Event::Client(event)) => self.locks.overhear(event),
            _ => {}
        }
    }

    pub fn is_cut(&self, from: NodeId, to: NodeId) -> bool {
        self.links.passage(from, to).cut
    }

    /// Whether a leader and a majority serve, along with every running server that can reach it.
    pub fn is_serving(&self) -> bool {
        let Some(leader) = self.roster.leader() else { return false };
        let is_in_touch = |id: ServerId| {
            let (server, leader) = (NodeId::Server(id), NodeId::Server(leader));
            !self.is_cut(server, leader) && !self.is_cut(leader, server)
        };
        let Some(&Role::Leading { epoch }) = self.roles.get(&leader) else { return false };
        let others: Vec<_> =
            self.roles.iter().filter(|(id, _)| **id != leader && is_in_touch(**id)).collect();
        others.iter().all(|(_, role)| **role == Role::Following { leader, epoch })
            && (others.len() + 1) * 2 > self.roster.servers().count()
    }

    pub fn session_of(&self, client: ClientId) -> Option<SessionId> {
        self.clients.iter().find(|(_, id)| **id == client).map(|(session, _)| *session)
    }

    /// The processes that `who` means now.
    pub fn resolve(&self, who: &Who) -> Result<BTreeSet<NodeId>, Refusal> {
        let resolved: Result<Vec<_>, _> = who.0.iter().map(|name| self.resolve_one(*name)).collect();
        Ok(resolved?.into_iter().flatten().collect())
    }

    pub fn resolve_servers(&self, who: &Who) -> Result<Vec<ServerId>, Refusal> {
        let server = |node| match node {
            NodeId::Server(server) => Ok(server),
            _ => Err(Refusal::bad(format!("{node} is not a server"))),
        };
        self.resolve(who)?.into_iter().map(server).collect()
    }

    pub fn resolve_client(&self, who: &Who) -> Result<ClientId, Refusal> {
        match Vec::from_iter(self.resolve(who)?)[..] {
            [NodeId::Client(client)] => Ok(client),
            _ => Err(Refusal::bad(format!("`{}` is not one client", String::from(who.clone())))),
        }
    }

    fn resolve_one(&self, name: Name) -> Result<Vec<NodeId>, Refusal> {
        let target = match name {
            Name::Target(target) => target,
            Name::Session(session) => match self.clients.get(&session) {
                Some(client) => Target::Client(*client),
                None => return Err(Refusal::conflict(format!("there has been no session {session}"))),
            },
        };
        // A program need not report its grants, so holders and waiters are read from the queues.
        let at_place = |place| self.locks.clients_at(place);
        let nodes: Vec<_> = match target {
            Target::Holder => at_place(0).map(NodeId::Client).collect(),
            Target::Waiter => at_place(1).map(NodeId::Client).collect(),
            Target::HolderFollower => {
                let servers = at_place(0).filter_map(|holder| self.roster.server_of(holder));
                let follows =
                    |server: &ServerId| matches!(self.roles.get(server), Some(Role::Following { .. }));
                servers.filter(follows).map(NodeId::Server).collect()
            }
            Target::Clients => return Ok(self.clients.values().copied().map(NodeId::Client).collect()),
            Target::Client(client) if client.0 as usize > self.clients.len() => Vec::new(),
            Target::Server(server) if usize::from(server.0) > self.roster.servers().count() => Vec::new(),
            Target::AnyClient | Target::Source => {
                return Err(Refusal::bad(format!("`{target}` is for scenarios: name a session or client-N")));
            }
            _ => match self.roster.resolve(&[target], 0, None) {
                Some(nodes) => return Ok(nodes.into_iter().collect()),
                None => Vec::new(),
            },
        };
        match nodes.len() {
            0 => Err(Refusal::conflict(format!("there is no {target} now"))),
            1 => Ok(nodes),
            count => Err(Refusal::conflict(format!(
                "{count} locks have a `{target}`: name a session, client-N or server-N"
            ))),
        }
    }
}
