//! The two buffers of a connection.

use std::mem;

use bytes::BytesMut;
use zksim_host::{ConnectionId, Network};
use zksim_wire::FrameReader;

/// Enough for most single frames.
const SMALLEST_BATCH: usize = 256;
const LARGEST_GUESS: usize = 64 << 10;

/// What has arrived on a connection and what is about to leave. An idle one holds no memory.
pub(super) struct Socket {
    pub frames: FrameReader,
    batch: BytesMut,
    last_batch_len: usize,
}

impl Socket {
    pub fn new(frame_limit: usize) -> Self {
        Self { frames: FrameReader::new(frame_limit), batch: BytesMut::new(), last_batch_len: 0 }
    }

    /// Where to write what the next flush will send.
    pub fn batch(&mut self) -> &mut BytesMut {
        if self.batch.is_empty() {
            self.batch.reserve(self.last_batch_len.clamp(SMALLEST_BATCH, LARGEST_GUESS));
        }
        &mut self.batch
    }

    pub fn batch_len(&self) -> usize {
        self.batch.len()
    }

    /// Sends the batch, and returns how many bytes the peer has no room for.
    pub fn flush(&mut self, connection: ConnectionId, network: &mut dyn Network) -> usize {
        if !self.batch.is_empty() {
            self.last_batch_len = self.batch.len();
            network.send(connection, mem::take(&mut self.batch).freeze());
        }
        network.unsent(connection)
    }
}
