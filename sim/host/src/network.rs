//! Stream sockets, driven as one queue of events.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use bytes::Bytes;
use zksim_history::Time;

/// Names a connection within one [`Network`]. Numbers are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ConnectionId(pub u64);

/// Names a listening socket within one [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ListenerId(pub u32);

/// What the sockets have to report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NetworkEvent {
    /// A peer connected to a listener.
    Accepted {
        /// Where.
        listener: ListenerId,
        /// The new connection.
        connection: ConnectionId,
        /// From where.
        peer: SocketAddr,
    },
    /// A [`Network::connect`] succeeded.
    Connected(ConnectionId),
    /// Bytes arrived, cut anywhere. They may share a larger buffer, so copy what is kept for long.
    Received(ConnectionId, Bytes),
    /// Every byte has left a connection for which [`Network::report_drained`] was called.
    Drained(ConnectionId),
    /// The connect failed, or the peer closed or reset. The connection is gone and needs no `close`.
    Closed(ConnectionId),
    /// The deadline given to [`Network::poll_event`] has come.
    Deadline,
}

/// The sockets of one task. No call waits, and calls on a connection that is gone do nothing.
///
/// One queue for all sockets means that a message costs one wake-up and no channel. Dropping the
/// network closes them all.
pub trait Network: Send {
    /// Listens on `host:port`, and returns the address bound, which matters for port 0.
    fn listen(&mut self, address: &str) -> io::Result<(ListenerId, SocketAddr)>;

    /// Starts to connect to `host:port`. It may hang for ever. Send only after `Connected`.
    fn connect(&mut self, address: &str) -> ConnectionId;

    /// Queues bytes. Pass whole frames, so that faults can aim at one, and as many at once as are ready.
    fn send(&mut self, connection: ConnectionId, bytes: Bytes);

    /// How many queued bytes the peer has no room for yet. Bounding this is the caller's job.
    fn unsent(&self, connection: ConnectionId) -> usize;

    /// Asks for one `Drained` event, as soon as nothing is unsent.
    fn report_drained(&mut self, connection: ConnectionId);

    /// Stops or resumes reading, so that a busy process pushes back on its peer.
    fn set_reading(&mut self, connection: ConnectionId, reading: bool);

    /// Closes after sending what the peer has room for now. No event follows.
    fn close(&mut self, connection: ConnectionId);

    /// The next event, or `Deadline` once the clock reaches `deadline` (which may be [`Time::NEVER`]).
    ///
    /// The deadline may differ from call to call at little cost. One that has passed comes before
    /// other events, so that a flood cannot hold timers back.
    fn poll_event(&mut self, context: &mut Context<'_>, deadline: Time) -> Poll<NetworkEvent>;
}

impl dyn Network {
    /// Waits for [`Network::poll_event`]. Cancelling the wait loses nothing.
    pub async fn next_event(&mut self, deadline: Time) -> NetworkEvent {
        std::future::poll_fn(|context| self.poll_event(context, deadline)).await
    }
}
