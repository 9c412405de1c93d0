//! A bare connection, with none of a client library's retries, pings or checks.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use zksim_wire::{
    ConnectRequest, ConnectResponse, FrameReader, OpCode, Password, Reply, Request, SessionId, Xid, Zxid, xid,
};

use super::PATIENCE;

const MAX_REPLY_LEN: usize = 64 << 20;

/// One connection of a session. Dropping it leaves the session to expire.
pub struct Connection {
    stream: TcpStream,
    frames: FrameReader,
    pending: BTreeMap<Xid, OpCode>,
    last_xid: Xid,
    /// What the server answered to the handshake.
    pub session: ConnectResponse,
}

impl Connection {
    /// The handshake that asks for a new session, as long as the ensembles here allow.
    pub const NEW_SESSION: ConnectRequest = ConnectRequest {
        last_zxid_seen: Zxid::ZERO,
        timeout_millis: i32::MAX,
        session: SessionId::NONE,
        password: Password([0; 16]),
    };

    /// Opens a new session.
    pub async fn open(address: SocketAddr) -> Result<Self> {
        Self::shake_hands(address, &Self::NEW_SESSION).await?.context("the server hung up on a new session")
    }

    /// Sends any handshake. `None` means that the server hung up without an answer.
    pub async fn shake_hands(address: SocketAddr, request: &ConnectRequest) -> Result<Option<Self>> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (frames, session) = (FrameReader::new(MAX_REPLY_LEN), ConnectResponse::EXPIRED);
        let mut connection = Self { stream, frames, pending: BTreeMap::new(), last_xid: 0, session };
        let mut bytes = BytesMut::new();
        request.encode(&mut bytes);
        connection.send_bytes(&bytes).await;
        let Some(frame) = connection.next_frame().await? else { return Ok(None) };
        connection.session = ConnectResponse::decode(frame)?;
        Ok(Some(connection))
    }

    /// Sends requests in one write, without waiting for their replies.
    pub async fn send(&mut self, requests: &[Request]) {
        let mut bytes = BytesMut::new();
        for request in requests {
            let xid = match request {
                Request::Ping => xid::PING,
                Request::Auth { .. } => xid::AUTH,
                _ => {
                    self.last_xid += 1;
                    self.pending.insert(self.last_xid, request.op_code());
                    self.last_xid
                }
            };
            request.encode(xid, &mut bytes);
        }
        self.send_bytes(&bytes).await;
    }

    /// Sends bytes as they are. If the server has hung up, the next `receive` says so.
    pub async fn send_bytes(&mut self, bytes: &[u8]) {
        _ = self.stream.write_all(bytes).await;
    }

    /// The next reply or watch event, or `None` once the server has hung up.
    pub async fn receive(&mut self) -> Result<Option<Reply>> {
        let Some(frame) = self.next_frame().await? else { return Ok(None) };
        Ok(Some(Reply::decode(frame, |xid| self.pending.remove(&xid))?))
    }

    /// Sends one request and waits for the next reply. For connections that have no watches.
    pub async fn call(&mut self, request: Request) -> Result<Reply> {
        self.send(&[request]).await;
        self.receive().await?.context("the server hung up")
    }

    /// The socket, once every request has been answered.
    pub fn into_stream(self) -> TcpStream {
        self.stream
    }

    async fn next_frame(&mut self) -> Result<Option<Bytes>> {
        loop {
            if let Some(frame) = self.frames.next_frame()? {
                return Ok(Some(frame));
            }
            let mut bytes = BytesMut::with_capacity(16 << 10);
            match timeout(PATIENCE, self.stream.read_buf(&mut bytes)).await.context("the server is silent")? {
                Ok(1..) => self.frames.push(bytes.freeze()),
                Ok(0) | Err(_) => return Ok(None),
            }
        }
    }
}
