//! One file: what a reader sees, and what a loss of power leaves of it.

use std::collections::BTreeSet;
use std::ops::Range;

use rand::RngExt;
use zksim_faults::Stream;

use crate::unsynced::{Mark, Unsynced, survivors};

const SECTOR: usize = 512;

#[derive(Default)]
pub(crate) struct File {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty: Unsynced<Range<usize>>,
    /// How far it has space on the disk. Extending it only makes a hole, which takes none.
    allocated: usize,
}

impl File {
    pub fn bytes(&self) -> &[u8] {
        &self.cached
    }

    /// Whether a write that ends at `end` takes more of the disk.
    pub fn needs_space(&self, end: usize) -> bool {
        end > self.allocated.min(self.cached.len())
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        self.dirty.push(offset.min(self.cached.len())..end);
        if end > self.cached.len() {
            self.cached.resize(end, 0);
        }
        self.cached[offset..end].copy_from_slice(bytes);
        self.allocated = self.allocated.max(end);
    }

    pub fn set_length(&mut self, length: usize) {
        let shorter = length.min(self.cached.len());
        self.dirty.push(shorter..length.max(self.cached.len()));
        self.cached.resize(length, 0);
        self.allocated = self.allocated.min(shorter);
    }

    pub fn mark(&self) -> Mark {
        self.dirty.mark()
    }

    /// Ends a sync that began at `mark`, when the file had this `length`.
    pub fn sync(&mut self, mark: Mark, length: usize) {
        let Some(ranges) = self.dirty.take_before(mark) else { return };
        self.durable.resize(length, 0);
        ranges.for_each(|range| copy_range(&self.cached, &mut self.durable, range));
    }

    /// As on Linux, the pages count as clean from now on, so that trying again saves nothing.
    /// Unless they are evicted, reads go on showing bytes that are not on the disk.
    pub fn fail_sync(&mut self, random: &mut Stream) {
        self.save_some(random);
        if random.random_bool(0.5) {
            self.cached.clone_from(&self.durable);
        }
    }

    pub fn lose_power(&mut self, random: &mut Stream) {
        self.save_some(random);
        self.cached.clone_from(&self.durable);
    }

    /// Saves any subset of the dirty sectors, and any length between the old and the new.
    fn save_some(&mut self, random: &mut Stream) {
        if self.dirty.changes().is_empty() {
            return;
        }
        let (old, new) = (self.durable.len(), self.cached.len());
        let lengths = [old, new, new, random.random_range(old.min(new)..=old.max(new))];
        self.durable.resize(lengths[random.random_range(0..lengths.len())], 0);
        let sectors: BTreeSet<_> = self
            .dirty
            .take_all()
            .flat_map(|range| range.start / SECTOR..range.end.div_ceil(SECTOR))
            .collect();
        for sector in survivors(sectors, random) {
            copy_range(&self.cached, &mut self.durable, sector * SECTOR..(sector + 1) * SECTOR);
        }
    }
}

/// Copies as much of `range` as both have.
fn copy_range(from: &[u8], to: &mut [u8], range: Range<usize>) {
    let shared = from.len().min(to.len());
    let range = range.start.min(shared)..range.end.min(shared);
    to[range.clone()].copy_from_slice(&from[range]);
}
