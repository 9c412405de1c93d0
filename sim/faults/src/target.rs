//! Whom a fault strikes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use zksim_history::{ClientId, ServerId};

/// One or more processes, by name or by what they are doing when the fault strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Target {
    /// The leader.
    Leader,
    /// One follower.
    Follower,
    /// Every server but the leader.
    Followers,
    /// The leader and as many others as still leave it without a quorum.
    LeaderMinority,
    /// One running server.
    AnyServer,
    /// Every server.
    Servers,
    /// That server.
    Server(ServerId),
    /// One client that holds a lock.
    Holder,
    /// The follower to which a holder is connected.
    HolderFollower,
    /// One client that is queued for a lock.
    Waiter,
    /// One running client.
    AnyClient,
    /// Every client.
    Clients,
    /// That client.
    Client(ClientId),
    /// The process in which the awaited event happened.
    Source,
}

const WORDS: [(&str, Target); 12] = [
    ("leader", Target::Leader),
    ("follower", Target::Follower),
    ("followers", Target::Followers),
    ("leader-minority", Target::LeaderMinority),
    ("server", Target::AnyServer),
    ("servers", Target::Servers),
    ("holder", Target::Holder),
    ("holder-follower", Target::HolderFollower),
    ("waiter", Target::Waiter),
    ("client", Target::AnyClient),
    ("clients", Target::Clients),
    ("source", Target::Source),
];

impl Target {
    /// Whether it names clients (`true`), servers (`false`) or either.
    pub(crate) fn is_client(self) -> Option<bool> {
        (self != Self::Source).then_some(matches!(
            self,
            Self::Holder | Self::Waiter | Self::AnyClient | Self::Clients | Self::Client(_)
        ))
    }

    pub(crate) fn exists_from_the_start(self) -> bool {
        matches!(
            self,
            Self::AnyServer
                | Self::Servers
                | Self::Server(_)
                | Self::AnyClient
                | Self::Clients
                | Self::Client(_)
        )
    }

    /// Whether it means one of several candidates.
    pub(crate) fn is_a_choice(self) -> bool {
        !matches!(
            self,
            Self::Leader
                | Self::Followers
                | Self::Servers
                | Self::Server(_)
                | Self::Clients
                | Self::Client(_)
                | Self::Source
        )
    }

    /// Why a run with so many servers and clients can have no such process.
    pub(crate) fn absence(self, servers: u32, clients: u32) -> Option<String> {
        match self {
            Self::Server(id) if u32::from(id.0) > servers => {
                Some(format!("there are only {servers} servers"))
            }
            Self::Client(id) if id.0 > clients => Some(format!("there are only {clients} clients")),
            Self::Follower | Self::Followers | Self::HolderFollower | Self::LeaderMinority
                if servers == 1 =>
            {
                Some("a single server has no followers".to_owned())
            }
            _ => None,
        }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbered = || match text.split_once('-')? {
            ("server", number) => {
                number.parse().ok().filter(|id| *id > 0).map(|id| Self::Server(ServerId(id)))
            }
            ("client", number) => {
                number.parse().ok().filter(|id| *id > 0).map(|id| Self::Client(ClientId(id)))
            }
            _ => None,
        };
        WORDS.iter().find(|(word, _)| *word == text).map(|(_, target)| *target).or_else(numbered).ok_or_else(
            || {
                let words = WORDS.map(|(word, _)| word).join(", ");
                format!(
                    "unknown target `{text}`; the choices are {words}, server-N and client-N, counting from 1"
                )
            },
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(server) => server.fmt(formatter),
            Self::Client(client) => client.fmt(formatter),
            role => formatter
                .pad(WORDS.iter().find(|(_, target)| target == role).expect("each role has a word").0),
        }
    }
}

impl TryFrom<String> for Target {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}
