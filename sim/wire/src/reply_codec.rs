//! Replies to and from bytes.

use bytes::{Bytes, BytesMut};

use crate::jute::{Decoded, Field, put, take};
use crate::request_codec::PartHeader;
use crate::{
    DecodeError, ErrorCode, OpCode, OpResult, Reply, Response, Stat, WatchEvent, Xid, write_frame, xid,
};

const NO_ERROR: i32 = 0;
const ERROR_PART: i32 = -1;
/// The session state in every event that a server sends.
const SYNC_CONNECTED: i32 = 3;

impl Reply {
    /// Appends it as a frame.
    pub fn encode(&self, out: &mut BytesMut) {
        write_frame(out, |out| {
            put!(out; self.xid, self.zxid);
            match &self.result {
                Ok(response) => {
                    NO_ERROR.put(out);
                    put_response(response, out);
                }
                Err(error) => error.put(out),
            }
        });
    }

    /// Reads a frame's body. A reply does not say what it answers, so `asked` looks that up for any
    /// xid but those of events, pings and credentials.
    pub fn decode(mut frame: Bytes, asked: impl FnOnce(Xid) -> Option<OpCode>) -> Result<Self, DecodeError> {
        let input = &mut frame;
        let (xid, zxid) = (take(input)?, take(input)?);
        let result = match (take_error(input)?, xid) {
            (Some(error), _) => Err(error),
            (None, xid::NOTIFICATION) => {
                let (kind, _state, path): (_, i32, _) = (take(input)?, take(input)?, take(input)?);
                Ok(Response::Notification(WatchEvent { kind, path }))
            }
            (None, xid::PING | xid::AUTH) => Ok(Response::Empty),
            (None, _) => {
                let op = asked(xid)
                    .ok_or(DecodeError::Invalid { field: "xid of a pending request", value: xid })?;
                Ok(take_response(op, input)?)
            }
        };
        Ok(Self { xid, zxid, result })
    }
}

fn take_error(input: &mut Bytes) -> Decoded<Option<ErrorCode>> {
    match take(input)? {
        NO_ERROR => Ok(None),
        value => {
            ErrorCode::from_code(value).map(Some).ok_or(DecodeError::Invalid { field: "ErrorCode", value })
        }
    }
}

fn put_with_stat(value: &impl Field, stat: Option<&Stat>, out: &mut BytesMut) {
    value.put(out);
    if let Some(stat) = stat {
        stat.put(out);
    }
}

fn put_response(response: &Response, out: &mut BytesMut) {
    match response {
        Response::Empty => {}
        Response::Created { path, stat } => put_with_stat(path, stat.as_ref(), out),
        Response::Stat(stat) => stat.put(out),
        Response::Data { data, stat } => put!(out; data, stat),
        Response::Acl { acl, stat } => put!(out; acl, stat),
        Response::Children { children, stat } => put_with_stat(children, stat.as_ref(), out),
        Response::Synced(path) => path.put(out),
        Response::Multi(results) => {
            results.iter().for_each(|result| put_part(result, out));
            PartHeader::END.put(out);
        }
        Response::Ephemerals(paths) => paths.put(out),
        Response::Count(count) => count.put(out),
        Response::WatchAdded => NO_ERROR.put(out),
        Response::Identities(identities) => identities.put(out),
        Response::Sasl(token) => token.put(out),
        Response::Notification(event) => put!(out; event.kind, SYNC_CONNECTED, event.path),
    }
}

fn take_response(op: OpCode, input: &mut Bytes) -> Decoded<Response> {
    Ok(match op {
        OpCode::Create => Response::Created { path: take(input)?, stat: None },
        OpCode::Create2 | OpCode::CreateContainer | OpCode::CreateTtl => {
            Response::Created { path: take(input)?, stat: Some(take(input)?) }
        }
        OpCode::Exists | OpCode::SetData | OpCode::SetAcl => Response::Stat(take(input)?),
        OpCode::GetData | OpCode::Reconfig => Response::Data { data: take(input)?, stat: take(input)? },
        OpCode::GetAcl => Response::Acl { acl: take(input)?, stat: take(input)? },
        OpCode::GetChildren => Response::Children { children: take(input)?, stat: None },
        OpCode::GetChildren2 => Response::Children { children: take(input)?, stat: Some(take(input)?) },
        OpCode::Sync => Response::Synced(take(input)?),
        OpCode::Multi | OpCode::MultiRead => Response::Multi(PartHeader::take_parts(input, take_part)?),
        OpCode::GetEphemerals => Response::Ephemerals(take(input)?),
        OpCode::GetAllChildrenNumber => Response::Count(take(input)?),
        OpCode::AddWatch => i32::take(input).map(|_zero| Response::WatchAdded)?,
        OpCode::WhoAmI => Response::Identities(take(input)?),
        OpCode::Sasl => Response::Sasl(take(input)?),
        OpCode::Delete
        | OpCode::Ping
        | OpCode::Check
        | OpCode::CheckWatches
        | OpCode::RemoveWatches
        | OpCode::Auth
        | OpCode::SetWatches
        | OpCode::SetWatches2
        | OpCode::CloseSession => Response::Empty,
    })
}

fn put_part(result: &OpResult, out: &mut BytesMut) {
    let (kind, error) = match result {
        OpResult::Created { stat: None, .. } => (OpCode::Create.code(), NO_ERROR),
        OpResult::Created { stat: Some(_), .. } => (OpCode::Create2.code(), NO_ERROR),
        OpResult::Deleted => (OpCode::Delete.code(), NO_ERROR),
        OpResult::DataSet(_) => (OpCode::SetData.code(), NO_ERROR),
        OpResult::Checked => (OpCode::Check.code(), NO_ERROR),
        OpResult::Data { .. } => (OpCode::GetData.code(), NO_ERROR),
        OpResult::Children(_) => (OpCode::GetChildren.code(), NO_ERROR),
        OpResult::RolledBack => (ERROR_PART, NO_ERROR),
        OpResult::Failed(error) => (ERROR_PART, error.code()),
    };
    PartHeader { kind, done: false, error }.put(out);
    match result {
        OpResult::Created { path, stat } => put_with_stat(path, stat.as_ref(), out),
        OpResult::Deleted | OpResult::Checked => {}
        OpResult::DataSet(stat) => stat.put(out),
        OpResult::Data { data, stat } => put!(out; data, stat),
        OpResult::Children(children) => children.put(out),
        OpResult::RolledBack | OpResult::Failed(_) => error.put(out),
    }
}

fn take_part(kind: i32, input: &mut Bytes) -> Decoded<OpResult> {
    Ok(match OpCode::from_code(kind) {
        Some(OpCode::Create) => OpResult::Created { path: take(input)?, stat: None },
        Some(OpCode::Create2) => OpResult::Created { path: take(input)?, stat: Some(take(input)?) },
        Some(OpCode::Delete) => OpResult::Deleted,
        Some(OpCode::SetData) => OpResult::DataSet(take(input)?),
        Some(OpCode::Check) => OpResult::Checked,
        Some(OpCode::GetData) => OpResult::Data { data: take(input)?, stat: take(input)? },
        Some(OpCode::GetChildren) => OpResult::Children(take(input)?),
        None if kind == ERROR_PART => take_error(input)?.map_or(OpResult::RolledBack, OpResult::Failed),
        _ => return Err(DecodeError::Invalid { field: "result of a multi", value: kind }),
    })
}
