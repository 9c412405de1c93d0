//! Who is what at this moment, as far as the history shows.

use std::collections::{BTreeMap, BTreeSet};

use zksim_history::{
    AttemptId, ClientEvent, ClientId, Event, NodeId, RecipeEvent, Record, Role, ServerEvent, ServerId,
    WorldEvent,
};
use zksim_wire::SessionId;

use crate::Target;

/// Turns targets such as `leader` or `holder` into processes.
#[derive(Clone, Debug)]
pub struct Roster {
    servers: u8,
    clients: u32,
    stopped: BTreeSet<NodeId>,
    roles: BTreeMap<ServerId, Role>,
    sessions: BTreeMap<ClientId, SessionId>,
    attached: BTreeMap<ClientId, ServerId>,
    /// Whether each queued attempt holds its lock.
    attempts: BTreeMap<(ClientId, AttemptId), bool>,
}

impl Roster {
    /// A roster of so many servers and clients, all running and none with a role.
    pub fn new(servers: u8, clients: u32) -> Self {
        Self {
            servers,
            clients,
            stopped: BTreeSet::new(),
            roles: BTreeMap::new(),
            sessions: BTreeMap::new(),
            attached: BTreeMap::new(),
            attempts: BTreeMap::new(),
        }
    }

    /// Follows the run. Returns whether a target may now mean something new.
    pub fn observe(&mut self, record: &Record) -> bool {
        match (record.node, &record.event) {
            (node, Event::World(WorldEvent::Started)) => _ = self.stopped.remove(&node),
            (node, Event::World(WorldEvent::Stopped)) => self.stop(node),
            (NodeId::Server(server), Event::Server(ServerEvent::Became(role))) => {
                _ = self.roles.insert(server, *role)
            }
            (NodeId::Client(client), Event::Client(event)) => match event {
                ClientEvent::Connected { session, .. } => _ = self.sessions.insert(client, *session),
                ClientEvent::Lost { .. } | ClientEvent::Closed { .. } => _ = self.sessions.remove(&client),
                _ => return false,
            },
            (NodeId::Client(client), Event::Recipe(event)) => match event {
                RecipeEvent::Queued { attempt, .. } => _ = self.attempts.insert((client, *attempt), false),
                RecipeEvent::Granted { attempt, .. } => _ = self.attempts.insert((client, *attempt), true),
                RecipeEvent::Ended { attempt, .. } => _ = self.attempts.remove(&(client, *attempt)),
                _ => return false,
            },
            _ => return false,
        }
        true
    }

    fn stop(&mut self, node: NodeId) {
        self.stopped.insert(node);
        match node {
            NodeId::Server(server) => _ = self.roles.remove(&server),
            NodeId::Client(client) => {
                self.sessions.remove(&client);
                self.attempts.retain(|(owner, _), _| *owner != client);
            }
            NodeId::World => {}
        }
    }

    /// Notes the server that a client last connected to, which no event names.
    pub fn attach(&mut self, client: ClientId, server: ServerId) {
        self.attached.insert(client, server);
    }

    /// The server that a client last connected to.
    pub fn server_of(&self, client: ClientId) -> Option<ServerId> {
        self.attached.get(&client).copied()
    }

    /// The session that a client believes it has.
    pub fn session_of(&self, client: ClientId) -> Option<SessionId> {
        self.sessions.get(&client).copied()
    }

    /// The leader of the newest epoch. A deposed one may still believe that it leads.
    pub fn leader(&self) -> Option<ServerId> {
        let leaders = self.roles.iter().filter_map(|(server, role)| match role {
            Role::Leading { epoch } => Some((epoch, *server)),
            _ => None,
        });
        leaders.max().map(|(_, server)| server)
    }

    /// Every server, running or not.
    pub fn servers(&self) -> impl Iterator<Item = NodeId> + use<> {
        (1..=self.servers).map(|id| NodeId::Server(ServerId(id)))
    }

    /// Every client, running or not.
    pub fn clients(&self) -> impl Iterator<Item = NodeId> + use<> {
        (1..=self.clients).map(|id| NodeId::Client(ClientId(id)))
    }

    fn is_follower(&self, server: ServerId) -> bool {
        matches!(self.roles.get(&server), Some(Role::Following { .. }))
    }

    fn contenders(&self, holding: bool) -> impl Iterator<Item = ClientId> {
        self.attempts.iter().filter(move |(_, holds)| **holds == holding).map(|((client, _), _)| *client)
    }

    /// Every process that `target` could mean now.
    pub(crate) fn candidates(&self, target: Target) -> Vec<NodeId> {
        let leader = self.leader().map(NodeId::Server);
        let running = |node: &NodeId| !self.stopped.contains(node);
        match target {
            Target::Leader => leader.into_iter().collect(),
            Target::Follower => {
                self.roles.keys().filter(|id| self.is_follower(**id)).map(|id| NodeId::Server(*id)).collect()
            }
            Target::Followers => {
                self.servers().filter(|node| leader.is_some_and(|leader| leader != *node)).collect()
            }
            Target::LeaderMinority => self.servers().filter(|_| leader.is_some()).collect(),
            Target::AnyServer => self.servers().filter(running).collect(),
            Target::Servers => self.servers().collect(),
            Target::Server(server) => vec![NodeId::Server(server)],
            Target::Holder => self.contenders(true).map(NodeId::Client).collect(),
            Target::HolderFollower => {
                let servers = self.contenders(true).filter_map(|holder| self.server_of(holder));
                servers.filter(|server| self.is_follower(*server)).map(NodeId::Server).collect()
            }
            Target::Waiter => self.contenders(false).map(NodeId::Client).collect(),
            Target::AnyClient => self.clients().filter(running).collect(),
            Target::Clients => self.clients().collect(),
            Target::Client(client) => vec![NodeId::Client(client)],
            Target::Source => Vec::new(),
        }
    }

    /// The processes that `targets` mean now, or nothing if one of them does not exist yet.
    pub fn resolve(&self, targets: &[Target], pick: u32, source: Option<NodeId>) -> Option<BTreeSet<NodeId>> {
        let mut nodes = BTreeSet::new();
        for target in targets {
            let mut candidates = match target {
                Target::Source => vec![source?],
                Target::LeaderMinority => {
                    nodes.insert(NodeId::Server(self.leader()?));
                    self.candidates(Target::Followers)
                }
                _ => self.candidates(*target),
            };
            let first = (pick as usize).checked_rem(candidates.len())?;
            candidates.rotate_left(first);
            let wanted = match target {
                Target::LeaderMinority => usize::from(self.servers / 2).saturating_sub(1),
                _ if target.is_a_choice() => 1,
                _ => candidates.len(),
            };
            nodes.extend(&candidates[..wanted]);
        }
        Some(nodes)
    }
}
