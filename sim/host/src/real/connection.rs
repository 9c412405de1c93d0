//! One connection, and the bytes that wait to leave it.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, ToSocketAddrs};

use crate::{BoxFuture, ConnectionId, NetworkEvent};

const CHUNKS_PER_WRITE: usize = 256;

pub(super) struct Connection {
    stream: Stream,
    outbox: Outbox,
    pub(super) reading: bool,
    pub(super) wants_drained: bool,
}

enum Stream {
    Connecting(BoxFuture<io::Result<TcpStream>>),
    Open(TcpStream),
}

impl Stream {
    fn open(stream: TcpStream) -> Self {
        // This fails only on a socket that is already reset, which the next read reports.
        _ = stream.set_nodelay(true);
        Self::Open(stream)
    }
}

/// Tokio looks the name up on a blocking thread, and tries each address that it stands for.
async fn dial(name: impl ToSocketAddrs) -> io::Result<TcpStream> {
    // In a fixed order, a first address that hangs or has no quorum would hide the rest.
    let mut addresses: Vec<_> = tokio::net::lookup_host(name).await?.collect();
    addresses.sort_by_cached_key(|_| getrandom::u64().ok());
    let stream = TcpStream::connect(&addresses[..]).await?;
    // Dialling a local port on which nobody listens can connect a socket to itself.
    if stream.local_addr()? == stream.peer_addr()? {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    Ok(stream)
}

impl Connection {
    pub(super) fn accepted(stream: TcpStream) -> Self {
        Self::new(Stream::open(stream))
    }

    pub(super) fn to(address: String) -> Self {
        Self::new(Stream::Connecting(Box::pin(dial(address))))
    }

    fn new(stream: Stream) -> Self {
        Self { stream, outbox: Outbox::default(), reading: true, wants_drained: false }
    }

    pub(super) fn unsent(&self) -> usize {
        self.outbox.len
    }

    /// Writes at once if nothing waits. Returns whether the connection needs a turn to finish.
    pub(super) fn send(&mut self, mut bytes: Bytes) -> bool {
        let was_empty = self.outbox.len == 0;
        if let (Stream::Open(stream), true) = (&self.stream, was_empty) {
            // Tokio would hold a new socket's first write until its next poll. An error recurs in the turn.
            bytes.advance(SockRef::from(stream).send(&bytes).unwrap_or(0));
        }
        if bytes.is_empty() {
            return false;
        }
        self.outbox.len += bytes.len();
        self.outbox.chunks.push_back(bytes);
        was_empty
    }

    pub(super) fn close(mut self) {
        if let Stream::Open(stream) = &self.stream {
            _ = self.outbox.flush(|chunks| Poll::Ready(SockRef::from(stream).send_vectored(chunks)));
        }
    }

    pub(super) fn poll_event(
        &mut self,
        context: &mut Context<'_>,
        id: ConnectionId,
        scratch: &mut [u8],
    ) -> Poll<NetworkEvent> {
        let stream = match &mut self.stream {
            Stream::Open(stream) => stream,
            Stream::Connecting(connecting) => {
                let Ok(stream) = ready!(connecting.as_mut().poll(context)) else {
                    return Poll::Ready(NetworkEvent::Closed(id));
                };
                self.stream = Stream::open(stream);
                return Poll::Ready(NetworkEvent::Connected(id));
            }
        };
        match self.outbox.flush(|chunks| Pin::new(&mut *stream).poll_write_vectored(context, chunks)) {
            Poll::Ready(Ok(())) if self.wants_drained => {
                self.wants_drained = false;
                return Poll::Ready(NetworkEvent::Drained(id));
            }
            // If we are reading, the peer's last words come first, and the read then finds the end.
            Poll::Ready(Err(_)) if !self.reading => return Poll::Ready(NetworkEvent::Closed(id)),
            _ => {}
        }
        if !self.reading {
            return Poll::Pending;
        }
        // Unlike `try_read`, this takes a short read to mean that the socket is empty, which saves a call.
        let mut buffer = ReadBuf::new(scratch);
        Poll::Ready(match (ready!(Pin::new(stream).poll_read(context, &mut buffer)), buffer.filled()) {
            (Err(_), _) | (_, []) => NetworkEvent::Closed(id),
            // A copy, so that half a frame on an idle connection keeps no large buffer alive.
            (Ok(()), bytes) => NetworkEvent::Received(id, Bytes::copy_from_slice(bytes)),
        })
    }
}

#[derive(Default)]
struct Outbox {
    chunks: VecDeque<Bytes>,
    len: usize,
}

impl Outbox {
    fn flush(
        &mut self,
        mut write: impl FnMut(&[IoSlice<'_>]) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<()>> {
        while self.len > 0 {
            let chunks: Vec<_> =
                self.chunks.iter().take(CHUNKS_PER_WRITE).map(|chunk| IoSlice::new(chunk)).collect();
            let mut written = ready!(write(&chunks))?;
            self.len -= written;
            while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.len() <= written) {
                written -= chunk.len();
            }
            if let Some(chunk) = self.chunks.front_mut() {
                chunk.advance(written);
            }
        }
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::net::TcpListener;

    #[tokio::test]
    async fn any_address_of_a_name_may_be_tried_first() {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let addresses = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
        let mut reached = BTreeSet::new();
        // The order is truly random, so this fails by chance once in 2^63 runs.
        for _ in 0..64 {
            reached.insert(super::dial(&addresses[..]).await.unwrap().peer_addr().unwrap());
        }
        assert_eq!(reached, addresses.into());
    }
}
