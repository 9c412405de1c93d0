//! Lock queues, read from the names that Curator and kazoo give their nodes.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;
use zksim_history::{
    Access, Applied, AttemptId, Cause, Change, ClientEvent, ClientId, Ending, NodeId, RecipeEvent, Time,
};
use zksim_models::{Property, Violation};
use zksim_wire::{Path, Response, SessionId, WatchEvent, WatchEventKind, Zxid, path};

/// What stands before the sequence number in a queue node's name.
const MARKERS: [(&str, Access); 7] = [
    ("lock-", Access::Exclusive),
    ("latch-", Access::Exclusive),
    ("lease-", Access::Exclusive),
    ("__WRIT__", Access::Exclusive),
    ("__READ__", Access::Shared),
    ("__lock__", Access::Exclusive),
    ("__rlock__", Access::Shared),
];
const SEQUENCE_LEN: usize = 10;

/// The lock that a node queues for, if its name says so.
fn queue_of(node: &str) -> Option<(&str, Access)> {
    let (lock, name) = path::split(node)?;
    let (start, sequence) = name.split_at_checked(name.len().checked_sub(SEQUENCE_LEN)?)?;
    sequence.parse::<i32>().ok()?;
    MARKERS.iter().find(|(marker, _)| start.ends_with(marker)).map(|(_, access)| (lock, *access))
}

struct Contender {
    node: Path,
    czxid: Zxid,
    session: SessionId,
    client: ClientId,
    access: Access,
    /// Its attempt in the history, until a report of entering takes that over.
    waiting: Option<AttemptId>,
    standing: Standing,
}

/// What a client knows of its node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// The create's reply has not reached it.
    Unanswered,
    /// It got the reply, or has entered with this node.
    Known,
    /// It never got the reply, and has queued again.
    Orphan,
}

impl Contender {
    fn is_orphan(&self) -> bool {
        self.standing == Standing::Orphan
    }

    fn queued(&self, attempt: AttemptId) -> RecipeEvent {
        RecipeEvent::Queued { attempt, session: self.session, node: self.node.clone(), token: self.czxid }
    }
}

/// A reported stay in a critical section.
struct Stay {
    client: ClientId,
    attempt: AttemptId,
    /// Of its node, if it had one in the queue.
    czxid: Option<Zxid>,
}

#[derive(Default)]
struct Lock {
    queue: Vec<Contender>,
    inside: Vec<Stay>,
    releases: u64,
    wake_ups: u64,
}

impl Lock {
    /// The node with which `client` would enter.
    fn free_node(&mut self, client: ClientId, access: Access) -> Option<&mut Contender> {
        let is_free = |contender: &&mut Contender| {
            contender.client == client
                && (contender.access == Access::Shared) == (access == Access::Shared)
                && self.inside.iter().all(|stay| stay.czxid != Some(contender.czxid))
        };
        self.queue.iter_mut().filter(is_free).min_by_key(|contender| contender.is_orphan())
    }
}

/// One lock, as the lab sees it.
#[derive(Clone, Debug, Serialize)]
pub struct LockSummary {
    /// The parent of its nodes.
    pub lock: Path,
    queue: Vec<Place>,
    inside: Vec<String>,
    /// How many nodes have left the queue.
    pub releases: u64,
    /// How many watch events told of a change in the queue.
    pub wake_ups: u64,
    /// The one over the other. A herd shows as more than 1.
    pub wake_ups_per_release: f64,
}

#[derive(Clone, Debug, Serialize)]
struct Place {
    node: Path,
    client: String,
    session: String,
    shared: bool,
    orphan: bool,
}

#[derive(Default)]
pub(crate) struct Locks {
    locks: BTreeMap<Path, Lock>,
    attempts: u64,
    /// Orphans that went only with their sessions.
    past_orphans: Vec<(ClientId, Path)>,
    pub entries: u64,
    /// What the clients would have told the history, had they been ours.
    pub events: VecDeque<(ClientId, RecipeEvent)>,
}

impl Locks {
    pub fn commit(&mut self, applied: &Applied, clients: &BTreeMap<SessionId, ClientId>) {
        let ends_session = applied.changes.iter().any(|change| matches!(change, Change::SessionEnded { .. }));
        for change in &applied.changes {
            match change {
                Change::Created { path, owner } => {
                    if let Some(&client) = clients.get(owner) {
                        self.add_node(path, applied.zxid, *owner, client);
                    }
                }
                Change::Deleted { path } => self.remove_node(path, &applied.cause, ends_session),
                _ => {}
            }
        }
    }

    fn add_node(&mut self, node: &Path, czxid: Zxid, session: SessionId, client: ClientId) {
        let Some((lock, access)) = queue_of(node) else { return };
        let (lock, attempt) = (Path::from(lock), self.next_attempt());
        let (waiting, standing) = (Some(attempt), Standing::Unanswered);
        let contender = Contender { node: node.clone(), czxid, session, client, access, waiting, standing };
        self.events.push_back((client, RecipeEvent::Requested { attempt, lock: lock.clone(), access }));
        self.events.push_back((client, contender.queued(attempt)));
        self.locks.entry(lock).or_default().queue.push(contender);
    }

    fn remove_node(&mut self, node: &Path, cause: &Cause, ends_session: bool) {
        let Some(lock) = self.lock_of(node) else { return };
        let Some(place) = lock.queue.iter().position(|contender| contender.node == *node) else { return };
        let contender = lock.queue.remove(place);
        lock.releases += 1;
        let ending = match cause {
            Cause::Expiry { .. } => Ending::Lost,
            _ if place == 0 => Ending::Released,
            _ => Ending::Withdrawn,
        };
        if let Some(attempt) = contender.waiting {
            self.events.push_back((contender.client, RecipeEvent::Ended { attempt, ending }));
        }
        if contender.is_orphan() && ends_session {
            self.past_orphans.push((contender.client, contender.node));
        }
    }

    fn lock_of(&mut self, node: &str) -> Option<&mut Lock> {
        self.locks.get_mut(queue_of(node)?.0)
    }

    fn next_attempt(&mut self) -> AttemptId {
        self.attempts += 1;
        AttemptId(self.attempts)
    }

    /// Follows what reaches the clients.
    pub fn overhear(&mut self, event: &ClientEvent) {
        match event {
            ClientEvent::Notified { event: WatchEvent { kind, path }, .. } => {
                let lock = match kind {
                    WatchEventKind::ChildrenChanged => self.locks.get_mut(path),
                    _ => self.lock_of(path),
                };
                // Of a lock that is known only from reports, there are no releases to set them against.
                if let Some(lock) = lock.filter(|lock| lock.releases > 0 || !lock.queue.is_empty()) {
                    lock.wake_ups += 1;
                }
            }
            ClientEvent::Replied { session, reply } => {
                let Ok(Response::Created { path, .. }) = &reply.result else { return };
                let Some(lock) = self.lock_of(path) else { return };
                for contender in lock.queue.iter_mut().filter(|contender| contender.session == *session) {
                    if contender.node == *path {
                        contender.standing = Standing::Known;
                    } else if contender.standing == Standing::Unanswered && contender.czxid < reply.zxid {
                        // Replies come in order, so an earlier create that has had none never will.
                        contender.standing = Standing::Orphan;
                    }
                }
            }
            _ => {}
        }
    }

    /// Takes a report of entering. A client with no node in the queue counts as having just joined it.
    pub fn enter(&mut self, client: ClientId, path: Path, access: Access, committed: Zxid) {
        self.entries += 1;
        let fresh = self.next_attempt();
        let lock = self.locks.entry(path.clone()).or_default();
        let (mut waiting, mut queued, mut czxid) = (None, None, None);
        if let Some(contender) = lock.free_node(client, access) {
            contender.standing = Standing::Known;
            waiting = contender.waiting.take_if(|_| contender.access == access);
            (queued, czxid) = (Some(contender.queued(fresh)), Some(contender.czxid));
        }
        if waiting.is_none() {
            self.events.push_back((client, RecipeEvent::Requested { attempt: fresh, lock: path, access }));
            self.events.extend(queued.map(|queued| (client, queued)));
        }
        let (attempt, token) = (waiting.unwrap_or(fresh), czxid.unwrap_or(committed));
        lock.inside.push(Stay { client, attempt, czxid });
        self.events.push_back((client, RecipeEvent::Granted { attempt, token, until: Time::NEVER }));
    }

    /// Takes a report of leaving. False if the client is not inside.
    pub fn leave(&mut self, client: ClientId, lock: &str) -> bool {
        let Some(Lock { inside, .. }) = self.locks.get_mut(lock) else { return false };
        let Some(place) = inside.iter().position(|stay| stay.client == client) else { return false };
        let attempt = inside.remove(place).attempt;
        self.events.push_back((client, RecipeEvent::Ended { attempt, ending: Ending::Released }));
        true
    }

    /// The client at this place of each queue that is long enough.
    pub fn clients_at(&self, place: usize) -> impl Iterator<Item = ClientId> {
        self.locks.values().filter_map(move |lock| Some(lock.queue.get(place)?.client))
    }

    /// A violation for each orphan that its client has not deleted.
    pub fn orphans(&self, time: Time) -> impl Iterator<Item = Violation> {
        let contenders = self.locks.values().flat_map(|lock| &lock.queue);
        let present = contenders.filter(|contender| contender.is_orphan());
        let orphans = self
            .past_orphans
            .iter()
            .cloned()
            .chain(present.map(|orphan| (orphan.client, orphan.node.clone())));
        orphans.map(move |(client, node)| Violation {
            property: Property::EphemeralCleanup,
            time,
            nodes: vec![NodeId::Client(client)],
            message: format!("{client} lost the reply to its create, queued again and left {node} behind"),
        })
    }

    pub fn summaries(&self) -> Vec<LockSummary> {
        let place = |contender: &Contender| Place {
            node: contender.node.clone(),
            client: contender.client.to_string(),
            session: contender.session.to_string(),
            shared: contender.access == Access::Shared,
            orphan: contender.is_orphan(),
        };
        let summary = |(path, lock): (&Path, &Lock)| LockSummary {
            lock: path.clone(),
            queue: lock.queue.iter().map(place).collect(),
            inside: lock.inside.iter().map(|stay| stay.client.to_string()).collect(),
            releases: lock.releases,
            wake_ups: lock.wake_ups,
            wake_ups_per_release: lock.wake_ups as f64 / lock.releases.max(1) as f64,
        };
        self.locks.iter().map(summary).collect()
    }
}
