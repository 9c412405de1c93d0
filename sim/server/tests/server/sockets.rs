//! A plain blocking client, which sends exactly what a test tells it to.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use zksim_wire::{ConnectRequest, ConnectResponse, ErrorCode, OpCode, Reply, Request, Response};

use crate::script::new_session;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(outcome) = attempt() {
            return outcome;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Addresses on which nobody listens.
pub fn free_addresses<const N: usize>() -> [SocketAddr; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|listener| listener.local_addr().unwrap())
}

pub fn ask_word(address: SocketAddr, word: &str) -> String {
    let (mut peer, mut answer) = (Peer::dial(address), String::new());
    peer.send(format!("{word}\n").as_bytes());
    peer.0.shutdown(std::net::Shutdown::Write).ok();
    peer.0.read_to_string(&mut answer).unwrap();
    answer
}

pub fn encoded(request: &Request) -> BytesMut {
    let mut bytes = BytesMut::new();
    request.encode(1, &mut bytes);
    bytes
}

pub struct Peer(pub TcpStream);

impl Peer {
    pub fn dial(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    /// Tries until the server is serving.
    pub fn connect(address: SocketAddr, request: &ConnectRequest) -> (Self, ConnectResponse) {
        eventually("a handshake is answered", || {
            let mut peer = Self::dial(address);
            peer.greet(request);
            let response = ConnectResponse::decode(peer.frame().ok()?).unwrap();
            Some((peer, response))
        })
    }

    pub fn session(address: SocketAddr) -> Self {
        Self::connect(address, &new_session(i32::MAX)).0
    }

    pub fn greet(&mut self, request: &ConnectRequest) {
        let mut bytes = BytesMut::new();
        request.encode(&mut bytes);
        self.send(&bytes);
    }

    /// The server may hang up before it has read everything, which the next read shows.
    pub fn send(&mut self, bytes: &[u8]) {
        _ = self.0.write_all(bytes);
    }

    pub fn frame(&mut self) -> io::Result<Bytes> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let mut body = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut body)?;
        Ok(body.into())
    }

    pub fn reply(&mut self, asked: OpCode) -> Result<Response, ErrorCode> {
        Reply::decode(self.frame().unwrap(), |_| Some(asked)).unwrap().result
    }

    pub fn call(&mut self, request: &Request) -> Result<Response, ErrorCode> {
        self.send(&encoded(request));
        self.reply(request.op_code())
    }

    /// Waits for the server to hang up, and returns how many bytes came first.
    pub fn closes_after(&mut self) -> usize {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
        }
        bytes.len()
    }
}
