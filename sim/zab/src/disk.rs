//! The queue of disk steps. One runs at a time, so entries that arrive meanwhile share the next sync.

use std::collections::VecDeque;

use zksim_history::ServerEvent;
use zksim_wire::Zxid;

use crate::{DiskOp, Effect, Effects, Entry};

/// What a step makes durable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stored {
    /// The log, through this zxid.
    Entries(Zxid),
    /// A truncation or a snapshot, after which the history ends here.
    NewEnd(Zxid),
    AcceptedEpoch(u32),
    CurrentEpoch(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Disk {
    waiting: VecDeque<DiskOp>,
    waiting_bytes: usize,
    running: Option<Stored>,
    synced: Zxid,
}

impl Disk {
    pub fn new(synced: Zxid) -> Self {
        Self { waiting: VecDeque::new(), waiting_bytes: 0, running: None, synced }
    }

    /// Where the durable history ends.
    pub fn synced(&self) -> Zxid {
        self.synced
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_none() && self.waiting.is_empty()
    }

    /// The size of the entries that the disk has not been given yet.
    pub fn backlog_bytes(&self) -> usize {
        self.waiting_bytes
    }

    pub fn append(&mut self, entry: Entry) {
        self.waiting_bytes += entry.size();
        match self.waiting.back_mut() {
            Some(DiskOp::Append(batch)) => batch.push(entry),
            _ => self.queue(DiskOp::Append(vec![entry])),
        }
    }

    pub fn queue(&mut self, op: DiskOp) {
        self.waiting.push_back(op);
    }

    pub fn start(&mut self, effects: &mut Effects) {
        if self.running.is_some() {
            return;
        }
        let Some(op) = self.waiting.pop_front() else { return };
        let stored = match &op {
            DiskOp::Append(batch) => {
                self.waiting_bytes -= batch.iter().map(Entry::size).sum::<usize>();
                Stored::Entries(batch.last().expect("a batch starts with one entry").zxid)
            }
            DiskOp::Sync => unreachable!("a sync is never queued: it follows each append"),
            DiskOp::Truncate(last_kept) => Stored::NewEnd(*last_kept),
            DiskOp::InstallSnapshot(snapshot) => Stored::NewEnd(snapshot.zxid),
            DiskOp::StoreAcceptedEpoch(epoch) => Stored::AcceptedEpoch(*epoch),
            DiskOp::StoreCurrentEpoch(epoch) => Stored::CurrentEpoch(*epoch),
        };
        self.running = Some(stored);
        effects.push_back(Effect::Disk(op));
        if let Stored::Entries(_) = stored {
            effects.push_back(Effect::Disk(DiskOp::Sync));
        }
    }

    pub fn finish(&mut self, effects: &mut Effects) -> Stored {
        let stored = self.running.take().expect("the disk finished a step that it was not given");
        if let Stored::Entries(zxid) | Stored::NewEnd(zxid) = stored {
            self.synced = zxid;
        }
        let event = match stored {
            Stored::Entries(zxid) => Some(ServerEvent::Logged { zxid }),
            Stored::NewEnd(_) => None,
            Stored::AcceptedEpoch(epoch) => Some(ServerEvent::EpochStored { epoch, current: false }),
            Stored::CurrentEpoch(epoch) => Some(ServerEvent::EpochStored { epoch, current: true }),
        };
        effects.extend(event.map(Effect::Report));
        stored
    }
}
