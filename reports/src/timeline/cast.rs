//! Who takes part in a history, and so gets a lane.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use zksim_history::{Applied, Cause, ClientEvent, Event, NodeId, RecipeEvent, Record, ServerEvent};
use zksim_wire::SessionId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Actor {
    Process(NodeId),
    /// One that no recorded client knows of: its client is a real program, or never got the reply.
    Session(SessionId),
}

/// The lanes: the world first, then servers, clients, and sessions without a client.
pub(super) struct Cast<'a> {
    actors: Vec<Actor>,
    owners: FxHashMap<SessionId, NodeId>,
    locks: FxHashSet<&'a str>,
}

impl<'a> Cast<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let mut actors = BTreeSet::from([Actor::Process(NodeId::World)]);
        let (mut owners, mut locks) = (FxHashMap::default(), FxHashSet::default());
        for Record { node, event, .. } in records {
            actors.insert(Actor::Process(*node));
            match event {
                Event::Client(ClientEvent::Connected { session, .. })
                | Event::Recipe(RecipeEvent::Queued { session, .. }) => _ = owners.insert(*session, *node),
                Event::Recipe(RecipeEvent::Requested { lock, .. }) => _ = locks.insert(&**lock),
                Event::Server(ServerEvent::Applied(Applied {
                    cause: Cause::OpenSession { session, .. },
                    ..
                })) => {
                    actors.insert(Actor::Session(*session));
                }
                _ => {}
            }
        }
        actors.retain(|actor| !matches!(actor, Actor::Session(session) if owners.contains_key(session)));
        Self { actors: actors.into_iter().collect(), owners, locks }
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = String> {
        self.actors.iter().map(|actor| match actor {
            Actor::Process(node) => node.to_string(),
            Actor::Session(session) => session.to_string(),
        })
    }

    fn place(&self, actor: Actor) -> Option<u32> {
        self.actors.binary_search(&actor).ok().map(|place| place as u32)
    }

    pub fn lane_of(&self, node: NodeId) -> Option<u32> {
        self.place(Actor::Process(node))
    }

    pub fn lane_of_record(&self, record: &Record) -> u32 {
        self.lane_of(record.node).expect("every process of the history has a lane")
    }

    pub fn lane_of_session(&self, session: SessionId) -> Option<u32> {
        self.place(self.owners.get(&session).map_or(Actor::Session(session), |node| Actor::Process(*node)))
    }

    /// The line in which a node stands: itself if it is a lock, or its parent if it is below one.
    pub fn line_of<'p>(&self, path: &'p str) -> Option<&'p str> {
        let parent = |path: &&'p str| path.rsplit_once('/').map(|(parent, _)| parent);
        let depth = std::iter::successors(Some(path), parent).position(|above| self.locks.contains(above))?;
        if depth == 0 { Some(path) } else { parent(&path) }
    }
}
