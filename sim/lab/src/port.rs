//! Keeping a loopback port while its server is down.

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpSocket;

/// A port that is bound but not listening, so that the system gives it to nobody else.
///
/// On Linux a server that asks to reuse the address can listen on it all the same.
#[derive(Debug)]
pub struct Port {
    /// Which port.
    pub address: SocketAddr,
    _holder: TcpSocket,
}

impl Port {
    /// Any free port.
    pub fn free() -> io::Result<Self> {
        Self::hold(([127, 0, 0, 1], 0).into())
    }

    pub(crate) fn hold(address: SocketAddr) -> io::Result<Self> {
        let holder = TcpSocket::new_v4()?;
        holder.set_reuseaddr(true)?;
        holder.bind(address)?;
        Ok(Self { address: holder.local_addr()?, _holder: holder })
    }
}
