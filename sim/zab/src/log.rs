//! The end of the history, in memory: all that is undelivered, and some delivered entries for diffs.

use std::collections::VecDeque;

use zksim_wire::Zxid;

use crate::{Effect, Effects, Entry};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Log {
    /// The zxid before the first entry.
    floor: Zxid,
    entries: VecDeque<Entry>,
    delivered_count: usize,
    delivered_bytes: usize,
}

impl Log {
    pub fn new(floor: Zxid, entries: Vec<Entry>) -> Self {
        let mut log = Self { floor, entries: VecDeque::new(), delivered_count: 0, delivered_bytes: 0 };
        entries.into_iter().for_each(|entry| log.push(entry));
        log
    }

    pub fn last(&self) -> Zxid {
        self.end_of(self.entries.len())
    }

    pub fn last_delivered(&self) -> Zxid {
        self.end_of(self.delivered_count)
    }

    /// The last zxid of this history that is not after `zxid`, if memory reaches back that far.
    pub fn last_up_to(&self, zxid: Zxid) -> Option<Zxid> {
        (zxid >= self.floor).then(|| self.end_of(self.count_through(zxid)))
    }

    pub fn after(&self, zxid: Zxid) -> impl Iterator<Item = &Entry> {
        assert!(zxid >= self.floor, "{zxid} is before {}, where the log starts", self.floor);
        self.entries.range(self.count_through(zxid)..)
    }

    pub fn push(&mut self, entry: Entry) {
        assert!(entry.zxid > self.last(), "{} cannot follow {}", entry.zxid, self.last());
        self.entries.push_back(entry);
    }

    pub fn truncate(&mut self, last_kept: Zxid) {
        let delivered = self.last_delivered();
        assert!(last_kept >= delivered, "cutting the log at {last_kept} would undo {delivered}");
        self.entries.truncate(self.count_through(last_kept));
    }

    pub fn restart_from(&mut self, snapshot: Zxid) {
        *self = Self::new(snapshot, Vec::new());
    }

    pub fn deliver_through(&mut self, committed: Zxid, effects: &mut Effects) {
        while let Some(entry) = self.entries.get(self.delivered_count).filter(|entry| entry.zxid <= committed)
        {
            self.delivered_count += 1;
            self.delivered_bytes += entry.size();
            effects.push_back(Effect::Deliver(entry.clone()));
        }
    }

    /// Forgets the oldest delivered entries, down to both limits.
    pub fn trim(&mut self, most_entries: usize, most_bytes: usize) {
        while self.delivered_count > most_entries || self.delivered_bytes > most_bytes {
            let oldest = self.entries.pop_front().expect("delivered entries are in the log");
            self.floor = oldest.zxid;
            self.delivered_count -= 1;
            self.delivered_bytes -= oldest.size();
        }
    }

    fn count_through(&self, zxid: Zxid) -> usize {
        self.entries.partition_point(|entry| entry.zxid <= zxid)
    }

    /// The zxid reached after the first `count` entries.
    fn end_of(&self, count: usize) -> Zxid {
        count.checked_sub(1).map_or(self.floor, |index| self.entries[index].zxid)
    }
}
