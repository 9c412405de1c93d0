//! One connection's bytes: numbers the requests, and records what passes.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use zksim_history::{ClientEvent, Events};
use zksim_host::ConnectionId;
use zksim_wire::{
    ConnectRequest, ConnectResponse, DecodeError, FrameReader, OpCode, Reply, Request, Response, SessionId,
    Xid, xid,
};

/// Room for a listing of a million lock nodes.
const MAX_REPLY_LEN: usize = 64 << 20;

pub(crate) enum Frame {
    Handshake(ConnectResponse),
    Reply(Reply),
}

pub(crate) struct Link {
    pub connection: ConnectionId,
    frames: FrameReader,
    unsent: BytesMut,
    /// Known once the handshake is answered.
    session: Option<SessionId>,
    unanswered: VecDeque<(Xid, OpCode)>,
}

impl Link {
    pub fn new(connection: ConnectionId) -> Self {
        Self {
            connection,
            frames: FrameReader::new(MAX_REPLY_LEN),
            unsent: BytesMut::new(),
            session: None,
            unanswered: VecDeque::new(),
        }
    }

    pub fn greet(&mut self, request: &ConnectRequest) {
        request.encode(&mut self.unsent);
    }

    /// The xids go on from the last connection's, so that each names one request of a session.
    pub fn encode(&mut self, request: Request, last_xid: &mut Xid, events: &mut Events) {
        let xid = match request {
            Request::Ping => return request.encode(xid::PING, &mut self.unsent),
            Request::Auth { .. } => xid::AUTH,
            _ => {
                *last_xid = last_xid.checked_add(1).unwrap_or(1);
                self.unanswered.push_back((*last_xid, request.op_code()));
                *last_xid
            }
        };
        request.encode(xid, &mut self.unsent);
        let session = self.session.expect("requests follow the handshake");
        events.emit(|| ClientEvent::Invoked { session, xid, request });
    }

    /// What has been encoded since the last call, if anything.
    pub fn take_unsent(&mut self) -> Option<Bytes> {
        (!self.unsent.is_empty()).then(|| self.unsent.split().freeze())
    }

    pub fn push(&mut self, bytes: Bytes) {
        self.frames.push(bytes);
    }

    pub fn decode(&mut self, events: &mut Events) -> Result<Option<Frame>, DecodeError> {
        let Some(frame) = self.frames.next_frame()? else { return Ok(None) };
        let Some(session) = self.session else {
            let response = ConnectResponse::decode(frame)?;
            self.session = Some(response.session);
            return Ok(Some(Frame::Handshake(response)));
        };
        let oldest = self.unanswered.front().copied();
        let asked = |xid| oldest.filter(|(expected, _)| *expected == xid).map(|(_, op)| op);
        let reply = Reply::decode(frame, asked)?;
        match (reply.xid, &reply.result) {
            (xid::PING, _) => return Ok(Some(Frame::Reply(reply))),
            (_, Ok(Response::Notification(event))) => {
                events.emit(|| ClientEvent::Notified { session, event: event.clone() });
                return Ok(Some(Frame::Reply(reply)));
            }
            (xid::AUTH, _) => {}
            (xid, _) if asked(xid).is_some() => _ = self.unanswered.pop_front(),
            (value, _) => return Err(DecodeError::Invalid { field: "xid of the oldest request", value }),
        }
        events.emit(|| ClientEvent::Replied { session, reply: reply.clone() });
        Ok(Some(Frame::Reply(reply)))
    }
}
