//! Refusing a request that would cost the connection, or upset the session, before it is queued.

use bytes::BytesMut;
use zksim_wire::{MAX_REQUEST_LEN, Request};

use crate::Error;

/// Refuses a request that a program may not send, or that a server would answer by closing the connection.
///
/// Every call is checked. A recipe checks its own requests, since the session sends those as they are.
pub fn check_request(request: &Request) -> Result<(), Error> {
    match request {
        Request::Ping | Request::CloseSession | Request::SetWatches(_) | Request::RemoveWatches { .. } => {
            return Err(Error::Reserved(request.op_code()));
        }
        Request::Multi(parts) => check_parts(parts, |part| {
            matches!(
                part,
                Request::Create(_) | Request::Delete { .. } | Request::SetData { .. } | Request::Check { .. }
            )
        })?,
        Request::MultiRead(parts) => check_parts(parts, |part| {
            matches!(part, Request::GetData { .. } | Request::GetChildren { with_stat: false, .. })
        })?,
        _ => {}
    }
    let mut frame = BytesMut::with_capacity(256);
    request.encode(0, &mut frame);
    let len = frame.len() - size_of::<i32>();
    if len > MAX_REQUEST_LEN { Err(Error::TooLarge(len)) } else { Ok(()) }
}

fn check_parts(parts: &[Request], fits: impl Fn(&Request) -> bool) -> Result<(), Error> {
    match parts.iter().find(|part| !fits(part)) {
        Some(misfit) => Err(Error::BadPart(misfit.op_code())),
        None => Ok(()),
    }
}
