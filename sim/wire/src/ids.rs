//! The numbers that name transactions, sessions and requests.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A transaction's place in the global order: its leader's epoch, then a counter.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Zxid(pub i64);

impl Zxid {
    /// Before every transaction.
    pub const ZERO: Self = Self(0);

    /// The zxid of transaction `counter` in `epoch`.
    pub const fn new(epoch: u32, counter: u32) -> Self {
        Self((epoch as i64) << 32 | counter as i64)
    }

    /// The epoch of the leader that issued it.
    pub const fn epoch(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Its place within the epoch.
    pub const fn counter(self) -> u32 {
        self.0 as u32
    }
}

/// Names a session across the ensemble.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub i64);

impl SessionId {
    /// No session: asks for a new one, or marks a node as not ephemeral.
    pub const NONE: Self = Self(0);
}

macro_rules! show_as_hex {
    ($($id:ty),*) => {$(
        impl fmt::Display for $id {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, "{:#x}", self.0)
            }
        }

        impl fmt::Debug for $id {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, formatter)
            }
        }
    )*};
}
show_as_hex!(Zxid, SessionId);

/// The number a client gives a request, which its reply echoes.
pub type Xid = i32;

/// The xids with a fixed meaning.
pub mod xid {
    use super::Xid;

    /// A watch event, which answers no request.
    pub const NOTIFICATION: Xid = -1;
    /// A ping and its reply.
    pub const PING: Xid = -2;
    /// Credentials and their reply.
    pub const AUTH: Xid = -4;
}
