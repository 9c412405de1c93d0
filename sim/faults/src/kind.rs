//! The things that can go wrong.

use crate::{Signal, named};

named! {
    /// What a fault does to its target.
    Kind {
        /// The process dies. Its page cache survives and its sockets reset.
        Kill = "kill",
        /// The machine dies. Unsynced writes are lost or torn and its sockets go silent.
        PowerLoss = "power-loss",
        /// The process is killed if it runs, and starts again at once.
        Restart = "restart",
        /// The process stops running while its clock and sockets carry on.
        Pause = "pause",
        /// Bytes take longer to arrive.
        Delay = "delay",
        /// Nothing passes to or from the other servers, or the peers named. Bytes wait, as in TCP.
        Partition = "partition",
        /// A partition from every other process, clients included.
        Isolate = "isolate",
        /// The other servers split in two halves that reach only the target.
        Bridge = "bridge",
        /// Open connections are reset at both ends.
        Reset = "reset",
        /// Open connections go dead, and neither end is told.
        HalfOpen = "half-open",
        /// New connections hang, while open ones work.
        HangingConnect = "hanging-connect",
        /// A client's request never arrives, and its connection breaks.
        LoseRequest = "lose-request",
        /// A client's request is carried out, but its connection breaks before the reply.
        LoseReply = "lose-reply",
        /// Bytes arrive in small pieces.
        SplitReads = "split-reads",
        /// The sockets take no more bytes, so senders must queue them.
        FullSendBuffer = "full-send-buffer",
        /// Each sync takes longer.
        SlowDisk = "slow-disk",
        /// No sync finishes.
        StalledDisk = "stalled-disk",
        /// Writes that need space fail part-way.
        DiskFull = "disk-full",
        /// Syncs fail, and what they should have saved is lost or torn.
        DiskError = "disk-error",
        /// The monotonic clock runs fast for the whole run.
        FastClock = "fast-clock",
        /// The monotonic clock runs slow for the whole run.
        SlowClock = "slow-clock",
        /// The wall clock jumps ahead.
        ClockForward = "clock-forward",
        /// The wall clock jumps back.
        ClockBack = "clock-back",
        /// The leader ends a client's session without waiting for its timeout.
        ExpireSession = "expire-session",
        /// A client must move to another server, while the old one thinks it is still there.
        MoveSession = "move-session",
    }
}

named! {
    /// Which way a link fault acts, seen from its target.
    Direction {
        /// On what the target sends and receives.
        Both = "both",
        /// On what it sends.
        Outgoing = "outgoing",
        /// On what it receives.
        Incoming = "incoming",
    }
}

impl Kind {
    /// The event that a kind aimed at one frame waits for.
    pub(crate) fn own_signal(self) -> Option<Signal> {
        match self {
            Self::LoseRequest => Some(Signal::Request),
            Self::LoseReply => Some(Signal::Reply),
            _ => None,
        }
    }

    /// Whether it stays in force until it is lifted.
    pub fn lasts(self) -> bool {
        !self.is_drift()
            && !matches!(
                self,
                Self::Restart | Self::Reset | Self::ClockForward | Self::ClockBack | Self::ExpireSession
            )
    }

    /// Whether it changes a clock's rate.
    pub(crate) fn is_drift(self) -> bool {
        matches!(self, Self::FastClock | Self::SlowClock)
    }

    pub(crate) fn takes_amount(self) -> bool {
        matches!(self, Self::Delay | Self::SlowDisk | Self::ClockForward | Self::ClockBack)
    }

    pub(crate) fn takes_direction(self) -> bool {
        matches!(
            self,
            Self::Delay | Self::Partition | Self::Isolate | Self::SplitReads | Self::FullSendBuffer
        )
    }

    pub(crate) fn takes_peers(self) -> bool {
        self != Self::Isolate
            && (self.takes_direction() || matches!(self, Self::Reset | Self::HalfOpen | Self::HangingConnect))
    }

    /// Whether only a server can suffer it.
    pub(crate) fn needs_server(self) -> bool {
        matches!(self, Self::Bridge | Self::SlowDisk | Self::StalledDisk | Self::DiskFull | Self::DiskError)
    }

    /// Whether only a client can suffer it.
    pub(crate) fn needs_client(self) -> bool {
        matches!(self, Self::LoseRequest | Self::LoseReply | Self::ExpireSession | Self::MoveSession)
    }
}
