//! Runs the shipped server on a host that lives in memory and does exactly what a fuzz input says.

mod disk;
mod host;
mod record;

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::BytesMut;
use zksim_host::{ConnectionId, Env};
use zksim_server::{Server, ServerConfig, ServerError, Status};
use zksim_wire::{ConnectRequest, ConnectResponse, Password, Request, SessionId, Zxid};

pub use crate::disk::MemoryDisk;
pub use crate::host::PuppetHost;
pub use crate::record::Record;

/// The output of a future that waits for nothing but this host's disk.
pub fn finish<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("the server left a caller waiting"),
    }
}

/// Snapshots and new log files come after a few writes, so that short inputs reach them.
pub fn config() -> ServerConfig {
    ServerConfig {
        snapshot_count: 8,
        snapshot_chunk_bytes: 128,
        log_file_bytes: 256,
        ..ServerConfig::default()
    }
}

/// A server and the host that it runs on.
pub struct Puppet {
    pub host: Arc<PuppetHost>,
    server: Server,
}

impl Puppet {
    pub fn start(disk: &MemoryDisk, config: ServerConfig) -> Result<Self, ServerError> {
        let host = Arc::new(PuppetHost::new(disk.clone()));
        let server = finish(Server::start(Env::new(host.clone()), config))?;
        host.run();
        Ok(Self { host, server })
    }

    /// `None` if the server has halted.
    pub fn status(&self) -> Option<Status> {
        let status = self.server.handle().status();
        self.host.run();
        finish(status).ok()
    }

    /// Connects to the client port with a sound handshake.
    pub fn greet(&self, session: SessionId, password: Password) -> (ConnectionId, Option<ConnectResponse>) {
        let (connection, mut bytes) = (self.host.accept_client(), BytesMut::new());
        ConnectRequest { last_zxid_seen: Zxid::ZERO, timeout_millis: 4000, session, password }
            .encode(&mut bytes);
        let answer = self.host.exchange(connection, &bytes);
        (connection, (!answer.is_empty()).then(|| ConnectResponse::decode(answer.slice(4..)).unwrap()))
    }

    /// Sends requests on a new session, and requires an answer to each.
    pub fn serves(&self, requests: &[Request]) {
        let (connection, granted) = self.greet(SessionId::NONE, Password::default());
        assert!(granted.is_some_and(|granted| !granted.is_expired()), "a sound client was turned away");
        for request in requests {
            let mut bytes = BytesMut::new();
            request.encode(1, &mut bytes);
            assert!(!self.host.exchange(connection, &bytes).is_empty(), "{request:?} went unanswered");
        }
    }
}

/// The server's task holds the host, which holds the task.
impl Drop for Puppet {
    fn drop(&mut self) {
        self.host.kill();
    }
}
