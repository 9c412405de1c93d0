//! The changes to a file or folder that a loss of power may undo.

use std::vec::Drain;

use rand::RngExt;
use zksim_faults::Stream;

/// A place in the order of changes. A sync covers only the changes before the mark at which it began.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

pub(crate) struct Unsynced<T> {
    /// Oldest first.
    changes: Vec<T>,
    /// How many earlier ones have been saved or lost.
    settled: usize,
}

impl<T> Default for Unsynced<T> {
    fn default() -> Self {
        Self { changes: Vec::new(), settled: 0 }
    }
}

impl<T> Unsynced<T> {
    pub fn push(&mut self, change: T) {
        self.changes.push(change);
    }

    pub fn changes(&self) -> &[T] {
        &self.changes
    }

    pub fn mark(&self) -> Mark {
        Mark(self.settled + self.changes.len())
    }

    /// `None` if later changes are settled already, as when a later sync has finished first.
    pub fn take_before(&mut self, mark: Mark) -> Option<Drain<'_, T>> {
        let count = mark.0.checked_sub(self.settled)?;
        self.settled = mark.0;
        Some(self.changes.drain(..count))
    }

    pub fn take_all(&mut self) -> Drain<'_, T> {
        self.settled += self.changes.len();
        self.changes.drain(..)
    }
}

/// Any subset of `changes`.
pub(crate) fn survivors<T>(
    changes: impl IntoIterator<Item = T>,
    random: &mut Stream,
) -> impl Iterator<Item = T> {
    // Losing everything and keeping everything are common, and even odds would almost never give them.
    let odds = [0.0, 0.5, 0.5, 1.0][random.random_range(0..4)];
    changes.into_iter().filter(move |_| random.random_bool(odds))
}
