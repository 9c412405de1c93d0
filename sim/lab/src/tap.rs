//! Following a client's connection frame by frame, to aim faults and to write its side of the history.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use zksim_faults::{Asked, Conversation, Operation};
use zksim_history::ClientEvent;
use zksim_wire::{
    ConnectRequest, ConnectResponse, FrameReader, MAX_REQUEST_LEN, OpCode, Reply, Request, Response,
    SessionId, Xid, whole_frames, write_frame,
};

const PREFIX_LEN: usize = 4;

/// Bytes on their way, with what is known of them.
pub(crate) struct Frame {
    pub bytes: Bytes,
    /// What it asks or answers, until the traps have had their look.
    pub asked: Option<Asked>,
    /// What it adds to the history.
    pub event: Option<ClientEvent>,
}

impl Frame {
    pub fn opaque(bytes: Bytes) -> Self {
        Self { bytes, asked: None, event: None }
    }
}

pub(crate) struct Tap {
    /// Gone once the client has sent something else, such as a four-letter word.
    frames: Option<FrameReader>,
    conversation: Conversation,
    pending: BTreeMap<Xid, OpCode>,
    pub session: SessionId,
}

impl Tap {
    pub fn new() -> Self {
        let frames = Some(FrameReader::new(MAX_REQUEST_LEN));
        Self {
            frames,
            conversation: Conversation::default(),
            pending: BTreeMap::new(),
            session: SessionId::NONE,
        }
    }

    /// The frames that `bytes` from the client complete.
    pub fn requests(&mut self, bytes: Bytes) -> Vec<Frame> {
        let Some(mut reader) = self.frames.take() else { return vec![Frame::opaque(bytes)] };
        reader.push(bytes);
        let mut frames = Vec::new();
        while let Ok(body) = reader.next_frame() {
            let Some(body) = body else {
                self.frames = Some(reader);
                return frames;
            };
            frames.push(self.request(body));
        }
        frames.push(Frame::opaque(Bytes::copy_from_slice(reader.unread())));
        frames
    }

    /// The frames in `bytes` from the server, which sends only whole ones.
    pub fn replies(&mut self, bytes: &Bytes) -> Vec<Frame> {
        if self.frames.is_none() {
            return vec![Frame::opaque(bytes.clone())];
        }
        whole_frames(bytes).map(|frame| self.reply(bytes.slice_ref(frame))).collect()
    }

    fn request(&mut self, body: Bytes) -> Frame {
        let mut bytes = BytesMut::with_capacity(PREFIX_LEN + body.len());
        write_frame(&mut bytes, |out| out.extend_from_slice(&body));
        let asked = self.conversation.request(body.clone());
        let event = match asked.as_ref().map(|asked| asked.operation) {
            Some(Operation::Connect) => {
                self.session =
                    ConnectRequest::decode(body).map_or(SessionId::NONE, |request| request.session);
                None
            }
            Some(Operation::Ping) | None => None,
            Some(_) => Request::decode(body).ok().map(|(xid, request)| {
                self.pending.insert(xid, request.op_code());
                ClientEvent::Invoked { session: self.session, xid, request }
            }),
        };
        Frame { bytes: bytes.freeze(), asked, event }
    }

    fn reply(&mut self, bytes: Bytes) -> Frame {
        let (body, session) = (bytes.slice(PREFIX_LEN..), self.session);
        let asked = self.conversation.reply(&body);
        let event = match asked.as_ref().map(|asked| asked.operation) {
            Some(Operation::Connect) => {
                ConnectResponse::decode(body).ok().map(|answer| self.welcome(&answer))
            }
            Some(Operation::Ping) => None,
            Some(Operation::Close) => Some(ClientEvent::Closed { session }),
            _ => Reply::decode(body, |xid| self.pending.get(&xid).copied()).ok().map(|reply| {
                self.pending.remove(&reply.xid);
                match reply.result {
                    Ok(Response::Notification(event)) => ClientEvent::Notified { session, event },
                    _ => ClientEvent::Replied { session, reply },
                }
            }),
        };
        Frame { bytes, asked, event }
    }

    fn welcome(&mut self, answer: &ConnectResponse) -> ClientEvent {
        if answer.is_expired() {
            return ClientEvent::Lost { session: self.session };
        }
        self.session = answer.session;
        let timeout = Duration::from_millis(answer.timeout_millis.unsigned_abs().into());
        ClientEvent::Connected { session: self.session, timeout }
    }
}
