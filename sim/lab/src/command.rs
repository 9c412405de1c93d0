//! What the lab can be asked. One definition gives both the JSON and the command line.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use zksim_faults::{Direction, Operation, Target, named};
use zksim_wire::SessionId;

/// A fault, a report or a query.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Subcommand)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Command {
    /// Kill servers, until they are restarted or healed
    Crash {
        /// `leader`, `follower`, `server-2`...
        target: Who,
    },
    /// Start servers again, after killing those that run
    Restart {
        /// `leader`, `follower`, `server-2`...
        target: Who,
    },
    /// Let nothing pass between two sides. Bytes wait, as in TCP
    Partition {
        /// One side: servers or clients
        target: Who,
        /// The other side [default: the other servers]
        #[arg(long)]
        from: Option<Who>,
        /// `both`, or only what the target sends (`outgoing`) or receives (`incoming`)
        #[arg(long)]
        direction: Option<Direction>,
    },
    /// Let nothing pass between a session and any server, as if its process had stalled
    Freeze {
        /// A session id, `holder`, `client-2`...
        client: Who,
    },
    /// Lose the next matching request or reply, and break its connection
    Drop(Trap),
    /// Keep back the next matching request or reply, and all behind it, until it is healed
    Hold(Trap),
    /// End a session now
    Expire {
        /// A session id, `holder`, `client-2`...
        client: Who,
        /// Freeze the client first, so that it does not hear of it
        #[arg(long)]
        #[serde(default)]
        silently: bool,
    },
    /// Remove the emptied containers and lapsed TTL nodes now
    Reap {},
    /// Lift one fault, or all
    Heal {
        /// Its number
        fault: Option<usize>,
    },
    /// Wait until a fault has struck or, without one, until a majority serves
    Wait {
        /// Its number
        fault: Option<usize>,
    },
    /// Report that a client has entered a lock's critical section
    Enter(Section),
    /// Report that it is about to leave it
    Leave(Section),
    /// Show the leader, and each server's address and role
    Status {},
    /// Show the live sessions
    Sessions {},
    /// Show the watches
    Watches {},
    /// Show each lock's queue, and its wake-ups per release
    Locks {},
    /// Show the faults so far
    Faults {},
    /// Show the violations so far
    Violations {},
}

impl Command {
    /// Whether it only looks.
    pub(crate) fn is_query(&self) -> bool {
        use Command::{Faults, Locks, Sessions, Status, Violations, Watches};
        matches!(self, Status {} | Sessions {} | Watches {} | Locks {} | Faults {} | Violations {})
    }
}

named! {
    /// Which of a connection's frames.
    Side {
        /// The client's.
        Request = "request",
        /// The server's.
        Reply = "reply",
    }
}

/// The frame that a fault waits for.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Trap {
    /// `request` or `reply`
    pub frame: Side,
    /// `create`, `delete`, `get-children`... [default: any but pings and handshakes]
    #[arg(long)]
    pub operation: Option<Operation>,
    /// What the request's path starts with
    #[arg(long)]
    pub path: Option<String>,
    /// Whose [default: anyone's]
    #[arg(long)]
    pub client: Option<Who>,
}

/// A client's stay in a critical section.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Section {
    /// The lock's whole path
    pub lock: String,
    /// A session id, or `client-N`
    pub client: Who,
    /// As a reader, who conflicts only with writers
    #[arg(long, conflicts_with = "permits")]
    #[serde(default)]
    pub shared: bool,
    /// As one of so many holders of a semaphore
    #[arg(long)]
    pub permits: Option<std::num::NonZeroU32>,
}

/// Servers or clients: a comma-separated list of targets and session ids. In JSON, also one id as a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Who(pub(crate) Vec<Name>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Name {
    Target(Target),
    Session(SessionId),
}

impl FromStr for Who {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = |text: &str| {
            let hexadecimal = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
            match hexadecimal.map(u64::cast_signed).or_else(|| text.parse().ok()) {
                Some(id) => Ok(Name::Session(SessionId(id))),
                None => text.parse().map(Name::Target).map_err(|cause| format!("{cause}, or a session id")),
            }
        };
        text.split(',').map(str::trim).map(name).collect::<Result<_, _>>().map(Self)
    }
}

impl TryFrom<Value> for Who {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => text.parse(),
            Value::Number(id) => id.to_string().parse(),
            other => Err(format!("expected a target or a session id, not {other}")),
        }
    }
}

impl From<Who> for String {
    fn from(who: Who) -> Self {
        let show = |name: &Name| match name {
            Name::Target(target) => target.to_string(),
            Name::Session(session) => session.to_string(),
        };
        who.0.iter().map(show).collect::<Vec<_>>().join(",")
    }
}

/// Why a command was not carried out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Refusal {
    /// The HTTP status.
    pub status: u16,
    /// In plain words.
    pub cause: String,
}

impl Refusal {
    /// It could never work.
    pub(crate) fn bad(cause: impl ToString) -> Self {
        Self { status: 400, cause: cause.to_string() }
    }

    /// It does not fit the state of things.
    pub(crate) fn conflict(cause: impl ToString) -> Self {
        Self { status: 409, cause: cause.to_string() }
    }

    /// It is not the caller's mistake.
    pub(crate) fn failure(cause: impl ToString) -> Self {
        Self { status: 500, cause: cause.to_string() }
    }
}
