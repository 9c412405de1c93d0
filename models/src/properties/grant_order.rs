//! The highest number granted so far, which `fencing` and `fifo` each keep for a number of their own.

use std::collections::BTreeMap;

use zksim_history::{Access, NodeId};
use zksim_wire::{Path, Zxid};

use crate::judge::Attempt;

/// A number, and who was granted the lock with it.
pub(super) type Mark = (Zxid, NodeId);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Highest {
    exclusive: Option<Mark>,
    any: Option<Mark>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct GrantOrder(BTreeMap<Path, Highest>);

impl GrantOrder {
    /// Notes a grant, and returns the highest of the earlier grants that conflict with it.
    pub fn grant(&mut self, attempt: &Attempt, mark: Mark) -> Option<Mark> {
        let highest = self.0.entry(attempt.lock.clone()).or_default();
        let before = *highest;
        highest.any = before.any.max(Some(mark));
        match attempt.access {
            Access::Exclusive | Access::Permit(1) => {
                highest.exclusive = before.exclusive.max(Some(mark));
                before.any
            }
            Access::Shared | Access::Permit(_) => before.exclusive,
        }
    }
}
