//! The events that a fault can wait for.

use zksim_history::{ClientEvent, Ending, Event, RecipeEvent, Role, ServerEvent, WorldEvent};

use crate::named;

named! {
    /// A moment at which a fault can strike. It strikes before the process acts on it.
    Signal {
        /// A process started.
        Started = "started",
        /// A client is about to send a request.
        Request = "request",
        /// A client is about to be sent a reply.
        Reply = "reply",
        /// A client's session has a new connection.
        Connected = "connected",
        /// A client lost its connection.
        Suspended = "suspended",
        /// A client got a watch event.
        Notified = "notified",
        /// A client took its place in a lock's queue.
        Queued = "queued",
        /// A client was granted a lock.
        Granted = "granted",
        /// A client released a lock.
        Released = "released",
        /// A server began to look for a leader.
        Looking = "looking",
        /// A server stored the epoch that a new leader proposed.
        EpochAccepted = "epoch-accepted",
        /// A leader began to bring a follower level.
        CatchingUp = "catching-up",
        /// A server stored its new current epoch.
        EpochAdopted = "epoch-adopted",
        /// A server began to lead.
        Leading = "leading",
        /// A server began to follow.
        Following = "following",
        /// A leader gave a transaction a zxid.
        Proposed = "proposed",
        /// A server synced its log.
        Logged = "logged",
        /// A server applied a transaction.
        Applied = "applied",
        /// A server saved a snapshot.
        Snapshotted = "snapshotted",
        /// A leader proposed to end a session.
        Expiring = "expiring",
        /// A server wrote to a file and has not synced it.
        DiskWrite = "disk-write",
        /// A server created, renamed, cut or removed a file and has not synced that.
        DiskChange = "disk-change",
        /// A server finished a sync.
        DiskSync = "disk-sync",
    }
}

impl Signal {
    /// The signal that an event gives, if any. Frames and disk steps are not events.
    pub(crate) fn of(event: &Event) -> Option<Self> {
        Some(match event {
            Event::World(WorldEvent::Started) => Self::Started,
            Event::Client(ClientEvent::Connected { .. }) => Self::Connected,
            Event::Client(ClientEvent::Suspended { .. }) => Self::Suspended,
            Event::Client(ClientEvent::Notified { .. }) => Self::Notified,
            Event::Recipe(RecipeEvent::Queued { .. }) => Self::Queued,
            Event::Recipe(RecipeEvent::Granted { .. }) => Self::Granted,
            Event::Recipe(RecipeEvent::Ended { ending: Ending::Released, .. }) => Self::Released,
            Event::Server(event) => match event {
                ServerEvent::Became(Role::Looking) => Self::Looking,
                ServerEvent::Became(Role::Leading { .. }) => Self::Leading,
                ServerEvent::Became(Role::Following { .. }) => Self::Following,
                ServerEvent::EpochStored { current: false, .. } => Self::EpochAccepted,
                ServerEvent::EpochStored { current: true, .. } => Self::EpochAdopted,
                ServerEvent::CatchingUp { .. } => Self::CatchingUp,
                ServerEvent::Proposed { .. } => Self::Proposed,
                ServerEvent::Logged { .. } => Self::Logged,
                ServerEvent::Applied(_) => Self::Applied,
                ServerEvent::Snapshotted { .. } => Self::Snapshotted,
                ServerEvent::Expiring { .. } => Self::Expiring,
                _ => return None,
            },
            _ => return None,
        })
    }

    /// Whether it concerns one frame, and so can be narrowed to an operation and path.
    pub(crate) fn is_frame(self) -> bool {
        matches!(self, Self::Request | Self::Reply)
    }

    /// Whether it happens at clients (`true`), at servers (`false`) or at either.
    pub(crate) fn is_at_clients(self) -> Option<bool> {
        // The variants are listed with the clients' first.
        (self != Self::Started).then_some(self < Self::Looking)
    }
}
