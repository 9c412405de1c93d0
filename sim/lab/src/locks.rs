//! Lock queues, read from the names that Curator and kazoo give their nodes.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;
use zksim_history::{
    Access, Applied, AttemptId, Cause, Change, ClientEvent, ClientId, Ending, NodeId, RecipeEvent, Time,
};
use zksim_models::{Property, Violation};
use zksim_wire::{Path, SessionId, WatchEvent, WatchEventKind, Zxid, path};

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
    is_answered: bool,
    /// Its session never got the create's reply, and has queued again.
    is_orphan: bool,
}

#[derive(Default)]
struct Lock {
    queue: Vec<Contender>,
    /// Who has reported entering, and with which node.
    inside: Vec<(ClientId, AttemptId, Option<Zxid>)>,
    releases: u64,
    wake_ups: u64,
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
                    let (Some((lock, access)), Some(&client)) = (queue_of(path), clients.get(owner)) else {
                        continue;
                    };
                    let (lock, node, czxid) = (Path::from(lock), path.clone(), applied.zxid);
                    let waiting =
                        Some(self.begin(client, &lock, access, Some((*owner, node.clone(), czxid))));
                    let (session, is_answered, is_orphan) = (*owner, false, false);
                    let contender =
                        Contender { node, czxid, session, client, access, waiting, is_answered, is_orphan };
                    self.locks.entry(lock).or_default().queue.push(contender);
                }
                Change::Deleted { path } => {
                    let Some(lock) = queue_of(path).and_then(|(lock, _)| self.locks.get_mut(lock)) else {
                        continue;
                    };
                    let Some(place) = lock.queue.iter().position(|it| it.node == *path) else { continue };
                    let Contender { client, waiting, is_orphan, .. } = lock.queue.remove(place);
                    lock.releases += 1;
                    let ending = match applied.cause {
                        Cause::Expiry { .. } => Ending::Lost,
                        _ if place == 0 => Ending::Released,
                        _ => Ending::Withdrawn,
                    };
                    self.events
                        .extend(waiting.map(|attempt| (client, RecipeEvent::Ended { attempt, ending })));
                    if is_orphan && ends_session {
                        self.past_orphans.push((client, path.clone()));
                    }
                }
                _ => {}
            }
        }
    }

    /// Follows what reaches the clients.
    pub fn overhear(&mut self, event: &ClientEvent) {
        match event {
            ClientEvent::Notified { event: WatchEvent { kind, path }, .. } => {
                let lock = match kind {
                    WatchEventKind::ChildrenChanged => Some(&**path),
                    _ => queue_of(path).map(|(lock, _)| lock),
                };
                if let Some(lock) = lock.and_then(|lock| self.locks.get_mut(lock)) {
                    lock.wake_ups += 1;
                }
            }
            ClientEvent::Replied { session, reply } => {
                let Ok(zksim_wire::Response::Created { path, .. }) = &reply.result else { return };
                let Some(lock) = queue_of(path).and_then(|(lock, _)| self.locks.get_mut(lock)) else {
                    return;
                };
                // Replies come in order, so an earlier create that has had none never will.
                for contender in lock.queue.iter_mut().filter(|it| it.session == *session) {
                    contender.is_answered |= contender.node == *path;
                    contender.is_orphan |= !contender.is_answered && contender.czxid < reply.zxid;
                }
            }
            _ => {}
        }
    }

    /// Takes a report of entering. A client with no node in the queue counts as having just joined it.
    pub fn enter(&mut self, client: ClientId, lock: Path, access: Access, committed: Zxid) {
        self.entries += 1;
        let Lock { queue, inside, .. } = self.locks.entry(lock.clone()).or_default();
        let is_free = |it: &&mut Contender| {
            let is_in_use = inside.iter().any(|(.., node)| *node == Some(it.czxid));
            it.client == client && !is_in_use && (it.access == Access::Shared) == (access == Access::Shared)
        };
        let contender = queue.iter_mut().filter(is_free).min_by_key(|it| it.is_orphan);
        let place = contender.as_ref().map(|it| (it.session, it.node.clone(), it.czxid));
        let czxid = contender.as_ref().map(|it| it.czxid);
        let waiting = contender.and_then(|it| it.waiting.take_if(|_| it.access == access));
        let attempt = waiting.unwrap_or_else(|| self.begin(client, &lock, access, place));
        self.locks.entry(lock).or_default().inside.push((client, attempt, czxid));
        let token = czxid.unwrap_or(committed);
        self.events.push_back((client, RecipeEvent::Granted { attempt, token, until: Time::NEVER }));
    }

    /// Takes a report of leaving. False if the client is not inside.
    pub fn leave(&mut self, client: ClientId, lock: &str) -> bool {
        let Some(Lock { inside, .. }) = self.locks.get_mut(lock) else { return false };
        let Some(place) = inside.iter().position(|(entered, ..)| *entered == client) else { return false };
        let (_, attempt, _) = inside.remove(place);
        self.events.push_back((client, RecipeEvent::Ended { attempt, ending: Ending::Released }));
        true
    }

    fn begin(
        &mut self,
        client: ClientId,
        lock: &Path,
        access: Access,
        place: Option<(SessionId, Path, Zxid)>,
    ) -> AttemptId {
        self.attempts += 1;
        let attempt = AttemptId(self.attempts);
        let queued =
            place.map(|(session, node, token)| RecipeEvent::Queued { attempt, session, node, token });
        let events =
            [RecipeEvent::Requested { attempt, lock: lock.clone(), access }].into_iter().chain(queued);
        self.events.extend(events.map(|event| (client, event)));
        attempt
    }

    /// The client at this place of each queue that is long enough.
    pub fn clients_at(&self, place: usize) -> impl Iterator<Item = ClientId> {
        self.locks.values().filter_map(move |lock| Some(lock.queue.get(place)?.client))
    }

    /// A violation for each orphan that its client has not deleted.
    pub fn orphans(&self, time: Time) -> impl Iterator<Item = Violation> {
        let present = self.locks.values().flat_map(|lock| &lock.queue).filter(|it| it.is_orphan);
        let orphans = self.past_orphans.iter().cloned().chain(present.map(|it| (it.client, it.node.clone())));
        orphans.map(move |(client, node)| Violation {
            property: Property::EphemeralCleanup,
            time,
            nodes: vec![NodeId::Client(client)],
            message: format!("{client} lost the reply to its create, queued again and left {node} behind"),
        })
    }

    pub fn summaries(&self) -> Vec<LockSummary> {
        let place = |it: &Contender| Place {
            node: it.node.clone(),
            client: it.client.to_string(),
            session: it.session.to_string(),
            shared: it.access == Access::Shared,
            orphan: it.is_orphan,
        };
        let summary = |(path, lock): (&Path, &Lock)| LockSummary {
            lock: path.clone(),
            queue: lock.queue.iter().map(place).collect(),
            inside: lock.inside.iter().map(|(client, ..)| client.to_string()).collect(),
            releases: lock.releases,
            wake_ups: lock.wake_ups,
            wake_ups_per_release: lock.wake_ups as f64 / lock.releases.max(1) as f64,
        };
        self.locks.iter().map(summary).collect()
    }
}
