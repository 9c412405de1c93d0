//! Requests to and from bytes.

use bytes::{Bytes, BytesMut};

use crate::jute::{Decoded, Field, NULL, put, record, take};
use crate::{Create, CreateForm, DecodeError, OpCode, Request, SetWatches, Xid, write_frame};

/// Stands before each part of a multi, in requests and replies alike.
pub(crate) struct PartHeader {
    pub kind: i32,
    pub done: bool,
    pub error: i32,
}
record!(PartHeader { kind, done, error });

impl PartHeader {
    pub const END: Self = Self { kind: -1, done: true, error: -1 };

    /// Reads parts up to the closing header.
    pub fn take_parts<T>(input: &mut Bytes, part: impl Fn(i32, &mut Bytes) -> Decoded<T>) -> Decoded<Vec<T>> {
        let mut parts = Vec::new();
        loop {
            match take(input)? {
                Self { done: true, .. } => return Ok(parts),
                Self { kind, .. } => parts.push(part(kind, input)?),
            }
        }
    }
}

impl Request {
    /// Appends it as a frame.
    pub fn encode(&self, xid: Xid, out: &mut BytesMut) {
        write_frame(out, |out| {
            put!(out; xid, self.op_code());
            self.put_body(out);
        });
    }

    /// Reads a frame's body. Data in the request shares the frame's buffer.
    pub fn decode(mut frame: Bytes) -> Result<(Xid, Self), DecodeError> {
        let (xid, opcode) = (take(&mut frame)?, take(&mut frame)?);
        let op = OpCode::from_code(opcode).ok_or(DecodeError::UnknownOpCode { xid, opcode })?;
        Ok((xid, Self::take_body(op, &mut frame)?))
    }

    fn put_body(&self, out: &mut BytesMut) {
        match self {
            Self::Create(Create { form, path, data, acl, flags }) => {
                put!(out; path, data, acl, flags);
                if let CreateForm::Ttl(millis) = form {
                    millis.put(out);
                }
            }
            Self::Delete { path, version } | Self::Check { path, version } => put!(out; path, version),
            Self::Exists { path, watch }
            | Self::GetData { path, watch }
            | Self::GetChildren { path, watch, .. } => {
                put!(out; path, watch);
            }
            Self::SetData { path, data, version } => put!(out; path, data, version),
            Self::SetAcl { path, acl, version } => put!(out; path, acl, version),
            Self::GetAcl { path }
            | Self::Sync { path }
            | Self::GetEphemerals { prefix: path }
            | Self::GetAllChildrenNumber { path } => path.put(out),
            Self::Multi(parts) | Self::MultiRead(parts) => {
                for part in parts {
                    PartHeader { kind: part.op_code().code(), done: false, error: -1 }.put(out);
                    part.put_body(out);
                }
                PartHeader::END.put(out);
            }
            // No servers joining, leaving or listed, from any configuration.
            Self::Reconfig => put!(out; NULL, NULL, NULL, -1_i64),
            Self::CheckWatches { path, watcher } | Self::RemoveWatches { path, watcher } => {
                put!(out; path, watcher)
            }
            Self::Auth { scheme, credentials } => put!(out; 0_i32, scheme, credentials),
            Self::SetWatches(watches) => {
                put!(out; watches.since, watches.data, watches.exist, watches.children);
                if self.op_code() == OpCode::SetWatches2 {
                    put!(out; watches.persistent, watches.recursive);
                }
            }
            Self::Sasl { token } => token.put(out),
            Self::AddWatch { path, mode } => put!(out; path, mode),
            Self::Ping | Self::WhoAmI | Self::CloseSession => {}
        }
    }

    fn take_body(op: OpCode, input: &mut Bytes) -> Decoded<Self> {
        Ok(match op {
            OpCode::Create | OpCode::Create2 | OpCode::CreateContainer | OpCode::CreateTtl => {
                let (path, data, acl, flags) = (take(input)?, take(input)?, take(input)?, take(input)?);
                let form = match op {
                    OpCode::Create => CreateForm::Plain,
                    OpCode::Create2 => CreateForm::WithStat,
                    OpCode::CreateContainer => CreateForm::Container,
                    _ => CreateForm::Ttl(take(input)?),
                };
                Self::Create(Create { form, path, data, acl, flags })
            }
            OpCode::Delete => Self::Delete { path: take(input)?, version: take(input)? },
            OpCode::Exists => Self::Exists { path: take(input)?, watch: take(input)? },
            OpCode::GetData => Self::GetData { path: take(input)?, watch: take(input)? },
            OpCode::SetData => {
                Self::SetData { path: take(input)?, data: take(input)?, version: take(input)? }
            }
            OpCode::GetAcl => Self::GetAcl { path: take(input)? },
            OpCode::SetAcl => Self::SetAcl { path: take(input)?, acl: take(input)?, version: take(input)? },
            OpCode::GetChildren | OpCode::GetChildren2 => Self::GetChildren {
                path: take(input)?,
                watch: take(input)?,
                with_stat: op == OpCode::GetChildren2,
            },
            OpCode::Sync => Self::Sync { path: take(input)? },
            OpCode::Ping => Self::Ping,
            OpCode::Check => Self::Check { path: take(input)?, version: take(input)? },
            OpCode::Multi => Self::Multi(PartHeader::take_parts(input, Self::take_part)?),
            OpCode::MultiRead => Self::MultiRead(PartHeader::take_parts(input, Self::take_part)?),
            OpCode::Reconfig => Self::Reconfig,
            OpCode::CheckWatches => Self::CheckWatches { path: take(input)?, watcher: take(input)? },
            OpCode::RemoveWatches => Self::RemoveWatches { path: take(input)?, watcher: take(input)? },
            OpCode::Auth => {
                let _unused_type: i32 = take(input)?;
                Self::Auth { scheme: take(input)?, credentials: take(input)? }
            }
            OpCode::SetWatches | OpCode::SetWatches2 => {
                let (since, data, exist, children) = (take(input)?, take(input)?, take(input)?, take(input)?);
                let (persistent, recursive) =
                    if op == OpCode::SetWatches2 { (take(input)?, take(input)?) } else { Default::default() };
                Self::SetWatches(Box::new(SetWatches { since, data, exist, children, persistent, recursive }))
            }
            OpCode::Sasl => Self::Sasl { token: take(input)? },
            OpCode::GetEphemerals => Self::GetEphemerals { prefix: take(input)? },
            OpCode::GetAllChildrenNumber => Self::GetAllChildrenNumber { path: take(input)? },
            OpCode::AddWatch => Self::AddWatch { path: take(input)?, mode: take(input)? },
            OpCode::WhoAmI => Self::WhoAmI,
            OpCode::CloseSession => Self::CloseSession,
        })
    }

    /// A multi is no valid part, so a peer cannot nest them to exhaust the stack.
    fn take_part(kind: i32, input: &mut Bytes) -> Decoded<Self> {
        use OpCode::{
            Check, Create, Create2, CreateContainer, CreateTtl, Delete, GetChildren, GetData, SetData,
        };
        match OpCode::from_code(kind) {
            Some(
                op @ (Create | Create2 | CreateContainer | CreateTtl | Delete | SetData | Check | GetData
                | GetChildren),
            ) => Self::take_body(op, input),
            _ => Err(DecodeError::Invalid { field: "part of a multi", value: kind }),
        }
    }
}
