//! Cutting a byte stream into length-prefixed frames.

use bytes::{Buf, Bytes, BytesMut};

use crate::DecodeError;

/// The longest request that ZooKeeper accepts.
pub const MAX_REQUEST_LEN: usize = 0xf_ffff;

const PREFIX_LEN: usize = 4;

/// Gathers the bytes of one connection into frames.
///
/// Memory follows the bytes that arrived, never the length that a peer announces. Frames share
/// the receive buffer, so copy out whatever is kept for long.
#[derive(Clone, Debug)]
pub struct FrameReader {
    limit: usize,
    unread: Bytes,
}

impl FrameReader {
    /// A reader that refuses frames longer than `limit`.
    pub fn new(limit: usize) -> Self {
        Self { limit, unread: Bytes::new() }
    }

    /// Changes the limit, as when a peer has passed its handshake.
    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    /// Adds bytes that arrived.
    pub fn push(&mut self, bytes: Bytes) {
        if self.unread.is_empty() {
            self.unread = bytes;
        } else {
            // This reuses the buffer once it is ours alone, so a long frame is not copied per read.
            let mut joined = BytesMut::from(std::mem::take(&mut self.unread));
            joined.extend_from_slice(&bytes);
            self.unread = joined.freeze();
        }
    }

    /// The bytes not yet returned. A four-letter word stands where the first length would.
    pub fn unread(&self) -> &[u8] {
        &self.unread
    }

    /// The next whole frame, without its length.
    pub fn next_frame(&mut self) -> Result<Option<Bytes>, DecodeError> {
        let Some(prefix) = self.unread.first_chunk() else { return Ok(None) };
        let length = i32::from_be_bytes(*prefix);
        let body_len = usize::try_from(length)
            .ok()
            .filter(|body_len| *body_len <= self.limit)
            .ok_or(DecodeError::FrameLength { length, limit: self.limit })?;
        if self.unread.len() < PREFIX_LEN + body_len {
            return Ok(None);
        }
        self.unread.advance(PREFIX_LEN);
        Ok(Some(self.unread.split_to(body_len)))
    }
}

/// The whole frames at the start of `bytes`, each with its length still in front.
pub fn whole_frames(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let body_len = u32::from_be_bytes(*bytes.first_chunk()?) as usize;
        let (frame, rest) = bytes.split_at_checked(PREFIX_LEN + body_len)?;
        bytes = rest;
        Some(frame)
    })
}

/// Appends one frame, whose body `write` produces.
pub fn write_frame(out: &mut BytesMut, write: impl FnOnce(&mut BytesMut)) {
    let start = out.len();
    out.extend_from_slice(&[0; PREFIX_LEN]);
    write(out);
    let length = i32::try_from(out.len() - start - PREFIX_LEN).expect("no frame holds 2 GiB");
    out[start..start + PREFIX_LEN].copy_from_slice(&length.to_be_bytes());
}
