//! What a server keeps from one role to the next.

use std::collections::BTreeMap;

use zksim_history::{ServerId, Time};
use zksim_wire::Zxid;

use crate::disk::Disk;
use crate::log::Log;
use crate::{Config, DiskOp, Durable, Effect, Effects, Entry, Epochs, Snapshot, Vote};

/// The server stops leading or following, and looks for a leader again.
#[derive(Debug)]
pub(crate) struct GiveUp;

pub(crate) type Outcome = Result<(), GiveUp>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Link {
    last_heard: Time,
    /// The accepted epoch in a `Join` that came before this server had a role.
    early_join: Option<u32>,
}

/// The history, the epochs and the links. Memory changes at once, and the disk follows in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Replica {
    pub config: Config,
    pub epochs: Epochs,
    pub log: Log,
    pub disk: Disk,
    links: BTreeMap<ServerId, Link>,
    /// Peers whose links went during the current input.
    lost: Vec<ServerId>,
}

impl Replica {
    pub fn new(config: Config, durable: Durable) -> Self {
        assert!(config.voters.contains(&config.id), "{} is not among {:?}", config.id, config.voters);
        assert!(!(config.tick / 2).is_zero(), "a tick of {:?} is too short", config.tick);
        assert!(config.first_counter > 0, "counters start at 1");
        Self {
            config,
            epochs: durable.epochs,
            disk: Disk::new(durable.last_zxid()),
            log: Log::new(durable.snapshot, durable.entries),
            links: BTreeMap::new(),
            lost: Vec::new(),
        }
    }

    pub fn candidacy(&self) -> Vote {
        Vote { epoch: self.epochs.current, zxid: self.log.last(), id: self.config.id }
    }

    pub fn append(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            self.log.push(entry.clone());
            self.disk.append(entry);
        }
    }

    pub fn truncate(&mut self, last_kept: Zxid) {
        if last_kept < self.log.last() {
            self.log.truncate(last_kept);
            self.disk.queue(DiskOp::Truncate(last_kept));
        }
    }

    pub fn install(&mut self, snapshot: Snapshot, effects: &mut Effects) {
        // The old log may end in entries that never committed.
        self.log.restart_from(snapshot.zxid);
        effects.push_back(Effect::Restore(snapshot.clone()));
        self.disk.queue(DiskOp::InstallSnapshot(snapshot));
    }

    pub fn store_accepted_epoch(&mut self, epoch: u32) {
        assert!(epoch >= self.epochs.accepted, "epoch {epoch} is behind {:?}", self.epochs);
        self.epochs.accepted = epoch;
        self.disk.queue(DiskOp::StoreAcceptedEpoch(epoch));
    }

    pub fn store_current_epoch(&mut self, epoch: u32) {
        assert_eq!(epoch, self.epochs.accepted, "only the accepted epoch can become current");
        self.epochs.current = epoch;
        self.disk.queue(DiskOp::StoreCurrentEpoch(epoch));
    }

    pub fn deliver_through(&mut self, committed: Zxid, effects: &mut Effects) {
        self.log.deliver_through(committed, effects);
        self.log.trim(self.config.diff_entries, self.config.diff_bytes);
    }

    pub fn link(&mut self, peer: ServerId, now: Time) {
        self.links.insert(peer, Link { last_heard: now, early_join: None });
    }

    pub fn is_linked(&self, peer: ServerId) -> bool {
        self.links.contains_key(&peer)
    }

    /// Whether there was a link.
    pub fn unlink(&mut self, peer: ServerId) -> bool {
        let was_linked = self.links.remove(&peer).is_some();
        self.lost.extend(was_linked.then_some(peer));
        was_linked
    }

    pub fn disconnect(&mut self, peer: ServerId, effects: &mut Effects) {
        if self.unlink(peer) {
            effects.push_back(Effect::Disconnect(peer));
        }
    }

    pub fn take_lost_peer(&mut self) -> Option<ServerId> {
        self.lost.pop()
    }

    /// Notes a sign of life, and says whether the peer has a link.
    pub fn hear(&mut self, peer: ServerId, now: Time) -> bool {
        self.links.get_mut(&peer).map(|link| link.last_heard = now).is_some()
    }

    pub fn last_heard(&self) -> impl Iterator<Item = (ServerId, Time)> {
        self.links.iter().map(|(&peer, link)| (peer, link.last_heard))
    }

    pub fn keep_join(&mut self, peer: ServerId, accepted_epoch: u32) {
        if let Some(link) = self.links.get_mut(&peer) {
            link.early_join = Some(accepted_epoch);
        }
    }

    pub fn take_joins(&mut self) -> Vec<(ServerId, u32)> {
        self.links.iter_mut().filter_map(|(&peer, link)| Some((peer, link.early_join.take()?))).collect()
    }
}
