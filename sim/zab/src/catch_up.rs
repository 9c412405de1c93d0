//! How a leader's history reaches a follower.

use std::iter;

use zksim_history::CatchUp;
use zksim_wire::Zxid;

use crate::log::Log;
use crate::{BATCH_BYTES, Entry};

/// The way to level a follower whose log ends at `follower_last`, and the zxid that entries follow.
///
/// Zxids are never issued twice, and an epoch starts only from a history that all later ones extend.
/// So two logs agree up to the leader's last zxid that is not beyond the follower's end.
pub(crate) fn plan(log: &Log, follower_last: Zxid) -> (CatchUp, Zxid) {
    match log.last_up_to(follower_last) {
        None => (CatchUp::Snapshot, log.last_delivered()),
        Some(shared) if shared == follower_last => (CatchUp::Diff, shared),
        Some(shared) => (CatchUp::Truncate, shared),
    }
}

/// The entries after `start`, cut to the size of messages.
pub(crate) fn batches(log: &Log, start: Zxid) -> impl Iterator<Item = Vec<Entry>> {
    let mut entries = log.after(start);
    iter::from_fn(move || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(entry) = entries.next()
        {
            bytes += entry.size();
            batch.push(entry.clone());
        }
        (!batch.is_empty()).then_some(batch)
    })
}
