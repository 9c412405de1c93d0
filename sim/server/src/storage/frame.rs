//! Checksummed pieces of the files that are replaced whole: a length, a CRC-32 and the body.

use bytes::{Buf, Bytes};

pub const HEADER_LEN: usize = 8;

pub fn encode(body: &[u8]) -> Bytes {
    let length = u32::try_from(body.len()).expect("a chunk is far below 4 GiB");
    [&length.to_le_bytes(), &crc32fast::hash(body).to_le_bytes(), body].concat().into()
}

/// The length of the whole frame that starts with `header`.
pub fn length(mut header: &[u8]) -> Option<usize> {
    Some(HEADER_LEN + header.try_get_u32_le().ok()? as usize)
}

/// The body, if the frame is whole and sound.
pub fn decode(mut frame: &[u8]) -> Option<&[u8]> {
    let (length, checksum) = (frame.try_get_u32_le().ok()?, frame.try_get_u32_le().ok()?);
    (frame.len() == length as usize && crc32fast::hash(frame) == checksum).then_some(frame)
}
