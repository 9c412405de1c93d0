//! The names of the properties, and of the hard cases that show each was put to the test.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $kind {
            $($(#[$variant_doc])* #[serde(rename = $name)] $variant,)*
        }

        impl $kind {
            /// Every one, in the order of the documentation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in files and output.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.name())
            }
        }
    };
}

named! {
    /// A promise that a history keeps or breaks.
    Property {
        /// No two conflicting guards are valid at one moment.
        MutualExclusion = "mutual-exclusion",
        /// Tokens grow from grant to conflicting grant.
        Fencing = "fencing",
        /// Conflicting grants follow the order in which their contenders joined the queue.
        Fifo = "fifo",
        /// Ephemeral nodes go with their sessions, and sessions with their clients.
        EphemeralCleanup = "ephemeral-cleanup",
        /// Emptied containers and lapsed TTL nodes go, and no others do.
        Reaping = "reaping",
        /// A session expires only after a full timeout of silence.
        SessionSafety = "session-safety",
        /// A client finds out in time that its session is gone.
        LossNotice = "loss-notice",
        /// Replies match the reference tree, in an order that respects real time and each session.
        LinearizableWrites = "linearizable-writes",
        /// Nothing that a client has seen is lost.
        Durability = "durability",
        /// Replicas apply one sequence and reach one state.
        Agreement = "agreement",
        /// Watches fire once for each change, before the client can see it.
        Watches = "watches",
        /// After healing, servers serve and grants keep coming.
        Progress = "progress",
        /// After healing, every consumer of a service sees exactly its live providers.
        Discovery = "discovery",
        /// No id is issued twice.
        UniqueIds = "unique-ids",
    }
}

impl Property {
    /// Those that need nothing but what the recipes report, so they apply on any server.
    pub const OF_GRANTS: &[Self] = &[Self::MutualExclusion, Self::Fencing, Self::Fifo];
}

/// A name that no property has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown property `{0}`; the choices are {choices}", choices = property_names())]
pub struct UnknownProperty(String);

fn property_names() -> String {
    Property::ALL.iter().map(|property| property.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Property {
    type Err = UnknownProperty;

    fn from_str(name: &str) -> Result<Self, UnknownProperty> {
        let known = Self::ALL.iter().find(|property| property.name() == name);
        known.copied().ok_or_else(|| UnknownProperty(name.into()))
    }
}

named! {
    /// A hard case. A property that held means little in runs that never reached its hard cases.
    Probe {
        /// A lock was granted while somebody else waited for it.
        ContendedGrant = "contended-grant",
        /// A lock was granted after its last guard was lost, or its holder stopped.
        GrantAfterLoss = "grant-after-loss",
        /// A lock was granted while its last holder had yet to notice that its guard had lapsed.
        GrantOverLapsedGuard = "grant-over-lapsed-guard",
        /// A guard was excused, because its session or node was taken from outside.
        GuardExcused = "guard-excused",
        /// A token was compared with that of an earlier conflicting grant.
        TokenSucceeded = "token-succeeded",
        /// Successive tokens came from different leaders.
        TokenAcrossEpochs = "token-across-epochs",
        /// A contender was granted the lock after another, who had queued before it.
        ServedInTurn = "served-in-turn",
        /// A queued contender withdrew or lost its place.
        LeftTheQueue = "left-the-queue",
        /// An expiry removed an ephemeral node.
        ExpiryRemovedNode = "expiry-removed-node",
        /// A write was ordered after its session's end.
        WriteAfterSessionEnd = "write-after-session-end",
        /// A container was reaped.
        ContainerReaped = "container-reaped",
        /// A TTL node was reaped.
        TtlReaped = "ttl-reaped",
        /// A session timed out.
        SessionTimedOut = "session-timed-out",
        /// A session timed out under a leader that had never heard from it.
        InheritedSessionTimedOut = "inherited-session-timed-out",
        /// A client gave its session up while cut off.
        LossNoticedAlone = "loss-noticed-alone",
        /// A client reported the loss of a session that the servers had ended.
        EndNoticed = "end-noticed",
        /// A read saw a state older than the latest commit.
        StaleRead = "stale-read",
        /// A write committed although its client never got the reply.
        UnansweredWriteCommitted = "unanswered-write-committed",
        /// A write was refused because its session had moved.
        MovedWriteRefused = "moved-write-refused",
        /// A new leader took over writes that clients had seen.
        AcknowledgedWritesInherited = "acknowledged-writes-inherited",
        /// A follower dropped entries that never committed.
        FollowerTruncated = "follower-truncated",
        /// A follower was sent a snapshot.
        FollowerSentSnapshot = "follower-sent-snapshot",
        /// A replica's restored state was compared with the others'.
        StateRestored = "state-restored",
        /// A watch fired.
        WatchFired = "watch-fired",
        /// A restored watch fired for a change made while its client was away.
        WatchFiredOnReconnect = "watch-fired-on-reconnect",
        /// A contender who waited through a fault was granted the lock after healing.
        ServedAfterHealing = "served-after-healing",
        /// A consumer followed a service.
        ServiceFollowed = "service-followed",
        /// A provider left a consumer's list.
        ProviderDropped = "provider-dropped",
        /// A consumer saw a provider that had registered again after losing its session.
        ProviderReturned = "provider-returned",
        /// An id was issued.
        IdIssued = "id-issued",
        /// An id was issued under a parent that had been deleted and made again.
        IdAfterReaping = "id-after-reaping",
        /// A machine id was claimed for a second time.
        MachineIdReused = "machine-id-reused",
    }
}

impl Probe {
    pub(crate) const fn bit(self) -> u64 {
        1 << self as u32
    }

    /// The property whose hard case it is.
    pub const fn property(self) -> Property {
        match self {
            Self::ContendedGrant | Self::GrantAfterLoss | Self::GrantOverLapsedGuard | Self::GuardExcused => {
                Property::MutualExclusion
            }
            Self::TokenSucceeded | Self::TokenAcrossEpochs => Property::Fencing,
            Self::ServedInTurn | Self::LeftTheQueue => Property::Fifo,
            Self::ExpiryRemovedNode | Self::WriteAfterSessionEnd => Property::EphemeralCleanup,
            Self::ContainerReaped | Self::TtlReaped => Property::Reaping,
            Self::SessionTimedOut | Self::InheritedSessionTimedOut => Property::SessionSafety,
            Self::LossNoticedAlone | Self::EndNoticed => Property::LossNotice,
            Self::StaleRead | Self::UnansweredWriteCommitted | Self::MovedWriteRefused => {
                Property::LinearizableWrites
            }
            Self::AcknowledgedWritesInherited => Property::Durability,
            Self::FollowerTruncated | Self::FollowerSentSnapshot | Self::StateRestored => Property::Agreement,
            Self::WatchFired | Self::WatchFiredOnReconnect => Property::Watches,
            Self::ServedAfterHealing => Property::Progress,
            Self::ServiceFollowed | Self::ProviderDropped | Self::ProviderReturned => Property::Discovery,
            Self::IdIssued | Self::IdAfterReaping | Self::MachineIdReused => Property::UniqueIds,
        }
    }
}
