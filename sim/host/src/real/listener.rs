//! A listening socket.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::Sleep;

/// After an election every client comes back at once. The system lowers this to its own limit.
const BACKLOG: u32 = 65_535;
const REST_AFTER_ERROR: Duration = Duration::from_millis(50);

pub(super) struct Listener {
    socket: TcpListener,
    rest: Option<Pin<Box<Sleep>>>,
}

impl Listener {
    /// Binds the first address that the name stands for.
    pub(super) fn bind(address: &str) -> io::Result<(Self, SocketAddr)> {
        let address = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        let bound = socket.local_addr()?;
        Ok((Self { socket, rest: None }, bound))
    }

    pub(super) fn poll_accept(&mut self, context: &mut Context<'_>) -> Poll<(TcpStream, SocketAddr)> {
        loop {
            if let Some(rest) = &mut self.rest {
                ready!(rest.as_mut().poll(context));
                self.rest = None;
            }
            match ready!(self.socket.poll_accept(context)) {
                Ok(accepted) => return Poll::Ready(accepted),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Out of descriptors or memory, the socket stays ready, so trying again at once would spin.
                Err(_) => self.rest = Some(Box::pin(tokio::time::sleep(REST_AFTER_ERROR))),
            }
        }
    }
}
