//! The first frame each way on a connection, which opens or resumes a session.

use bytes::{Bytes, BytesMut};

use crate::jute::{Decoded, Field, put, put_slice, take};
use crate::{Data, DecodeError, SessionId, Zxid, write_frame};

const PROTOCOL_VERSION: i32 = 0;
const READ_ONLY: bool = false;

/// The secret that lets a client resume its session.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Password(pub [u8; 16]);

/// A password of any other length reads as zeros, which a server never issues.
impl Field for Password {
    fn put(&self, out: &mut BytesMut) {
        put_slice(&self.0, out);
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        Ok(Self(take::<Data>(input)?.and_then(|bytes| bytes[..].try_into().ok()).unwrap_or_default()))
    }
}

/// A client's opening frame.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConnectRequest {
    /// The newest state the client has seen. A server that is behind it must hang up.
    pub last_zxid_seen: Zxid,
    /// The session timeout it would like.
    pub timeout_millis: i32,
    /// The session to resume, or [`SessionId::NONE`] for a new one.
    pub session: SessionId,
    /// That session's password.
    pub password: Password,
}

impl ConnectRequest {
    /// Appends it as a frame.
    pub fn encode(&self, out: &mut BytesMut) {
        write_frame(out, |out| {
            put!(out; PROTOCOL_VERSION, self.last_zxid_seen, self.timeout_millis, self.session, self.password, READ_ONLY);
        });
    }

    /// Reads a frame's body. The read-only flag, which old clients omit, is ignored.
    pub fn decode(mut frame: Bytes) -> Result<Self, DecodeError> {
        let input = &mut frame;
        let _protocol_version: i32 = take(input)?;
        Ok(Self {
            last_zxid_seen: take(input)?,
            timeout_millis: take(input)?,
            session: take(input)?,
            password: take(input)?,
        })
    }
}

/// A server's opening frame.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConnectResponse {
    /// The session timeout granted.
    pub timeout_millis: i32,
    /// The session.
    pub session: SessionId,
    /// Its password.
    pub password: Password,
}

impl ConnectResponse {
    /// The answer for a session that has ended, or a wrong password.
    pub const EXPIRED: Self =
        Self { timeout_millis: 0, session: SessionId::NONE, password: Password([0; 16]) };

    /// Whether the session was refused.
    pub fn is_expired(&self) -> bool {
        self.timeout_millis <= 0
    }

    /// Appends it as a frame.
    pub fn encode(&self, out: &mut BytesMut) {
        write_frame(
            out,
            |out| put!(out; PROTOCOL_VERSION, self.timeout_millis, self.session, self.password, READ_ONLY),
        );
    }

    /// Reads a frame's body.
    pub fn decode(mut frame: Bytes) -> Result<Self, DecodeError> {
        let input = &mut frame;
        let _protocol_version: i32 = take(input)?;
        Ok(Self { timeout_millis: take(input)?, session: take(input)?, password: take(input)? })
    }
}
