//! One client's connection: its bytes, and how much it may ask before it must wait.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use zksim_history::Time;
use zksim_wire::{ConnectRequest, DecodeError, MAX_REQUEST_LEN, OpCode, Request, Xid};

use super::socket::Socket;
use super::words::Word;

/// A real handshake takes 45 bytes, so a stranger need not be lent a whole request's worth.
const MAX_HANDSHAKE_LEN: usize = 1 << 10;
/// Past any of these four, a client's requests are left unread until it has had some replies.
const MAX_UNANSWERED: usize = 1000;
const MAX_UNANSWERED_BYTES: usize = 4 << 20;
/// Reads that wait behind a write are all answered at once, whatever the size of their replies.
const MAX_UNANSWERED_READS: usize = 64;
const MAX_UNSENT_WHILE_READING: usize = 1 << 20;

/// Something that a client sent.
pub(super) enum Input {
    Word(Word),
    Connect(IpAddr, ConnectRequest),
    Request(Xid, Request),
    /// A request with a known opcode and a body that does not fit it.
    Malformed(Xid, OpCode),
    UnknownOpCode(Xid),
    Garbage(DecodeError),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    New,
    /// The handshake has arrived, and is not answered yet.
    Waiting,
    Open,
    /// Only the last replies remain to be sent.
    Closing,
}

struct Unanswered {
    arrived: Time,
    len: usize,
    is_read: bool,
}

pub(super) struct Client {
    pub address: SocketAddr,
    pub socket: Socket,
    pub stage: Stage,
    pub last_heard: Time,
    /// How long it may be silent.
    pub patience: Duration,
    /// What it had no room for at the last flush.
    pub unsent: usize,
    pub is_reading: bool,
    pub needs_flush: bool,
    pub received: u64,
    pub sent: u64,
    unanswered: VecDeque<Unanswered>,
    unanswered_bytes: usize,
    unanswered_reads: usize,
    /// Whether input was left unread because of a limit.
    is_held_back: bool,
}

impl Client {
    pub fn new(address: SocketAddr, now: Time, patience: Duration) -> Self {
        Self {
            address,
            socket: Socket::new(MAX_HANDSHAKE_LEN),
            stage: Stage::New,
            last_heard: now,
            patience,
            unsent: 0,
            is_reading: true,
            needs_flush: false,
            received: 0,
            sent: 0,
            unanswered: VecDeque::new(),
            unanswered_bytes: 0,
            unanswered_reads: 0,
            is_held_back: false,
        }
    }

    pub fn unanswered(&self) -> usize {
        self.unanswered.len()
    }

    pub fn is_held_back(&self) -> bool {
        self.is_held_back
    }

    pub fn may_ask(&self) -> bool {
        matches!(self.stage, Stage::New | Stage::Open)
            && self.unanswered.len() < MAX_UNANSWERED
            && self.unanswered_bytes < MAX_UNANSWERED_BYTES
            && self.unanswered_reads < MAX_UNANSWERED_READS
            && self.unsent + self.socket.batch_len() < MAX_UNSENT_WHILE_READING
    }

    pub fn next_input(&mut self, now: Time) -> Option<Input> {
        let unread = self.socket.frames.unread();
        self.is_held_back = !unread.is_empty() && !self.may_ask();
        if self.is_held_back {
            return None;
        }
        if self.stage == Stage::New
            && let Some(word) = Word::at_start_of(unread)
        {
            return Some(Input::Word(word));
        }
        let frame = match self.socket.frames.next_frame() {
            Ok(frame) => frame?,
            Err(error) => return Some(Input::Garbage(error)),
        };
        self.last_heard = now;
        self.received += 1;
        Some(if self.stage == Stage::New {
            self.read_handshake(frame)
        } else {
            self.read_request(frame, now)
        })
    }

    /// Notes that the oldest request has been answered, and returns when it arrived.
    pub fn answered(&mut self) -> Time {
        let request = self.unanswered.pop_front().expect("a reply answers a request");
        self.unanswered_bytes -= request.len;
        self.unanswered_reads -= usize::from(request.is_read);
        request.arrived
    }

    fn read_handshake(&mut self, frame: Bytes) -> Input {
        self.stage = Stage::Waiting;
        self.socket.frames.set_limit(MAX_REQUEST_LEN);
        ConnectRequest::decode(frame)
            .map_or_else(Input::Garbage, |request| Input::Connect(self.address.ip(), request))
    }

    fn read_request(&mut self, frame: Bytes, now: Time) -> Input {
        let len = frame.len();
        let header = match frame.as_chunks() {
            ([xid, op, ..], _) => Some((Xid::from_be_bytes(*xid), i32::from_be_bytes(*op))),
            _ => None,
        };
        let header = header.and_then(|(xid, op)| Some((xid, OpCode::from_code(op)?)));
        let input = match (Request::decode(frame), header) {
            (Ok((xid, request)), _) => Input::Request(xid, request),
            (Err(DecodeError::UnknownOpCode { xid, .. }), _) => Input::UnknownOpCode(xid),
            (Err(_), Some((xid, op))) => Input::Malformed(xid, op),
            (Err(error), None) => return Input::Garbage(error),
        };
        let is_read = !header.is_some_and(|(_, op)| op.is_write());
        self.unanswered_bytes += len;
        self.unanswered_reads += usize::from(is_read);
        let request = Unanswered { arrived: now, len, is_read };
        match input {
            // These are answered ahead of the queue.
            Input::Request(_, Request::Auth { .. } | Request::Sasl { .. }) | Input::UnknownOpCode(_) => {
                self.unanswered.push_front(request);
            }
            _ => self.unanswered.push_back(request),
        }
        input
    }
}
