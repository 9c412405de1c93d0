//! One server: Zab, a disk in memory, and an owner whose state is the list of delivered entries.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use zksim_history::{Role, ServerId, Time};
use zksim_zab::{Config, DiskOp, Durable, Effect, Effects, Entry, Snapshot, Zab};

pub struct Node {
    pub config: Config,
    pub zab: Option<Zab>,
    pub durable: Durable,
    /// The state in the durable snapshot.
    saved: Vec<Entry>,
    pub running: Option<DiskOp>,
    pub disk_stalled: bool,
    pub applied: Vec<Entry>,
    pub role: Role,
    outgoing: BTreeMap<ServerId, VecDeque<Bytes>>,
    effects: Effects,
    /// Every effect so far.
    pub seen: Vec<Effect>,
}

fn decode(snapshot: &Snapshot) -> Vec<Entry> {
    snapshot.chunks.iter().map(|chunk| postcard::from_bytes(chunk).unwrap()).collect()
}

impl Node {
    pub fn new(config: Config, durable: Durable) -> Self {
        let mut node = Self {
            config,
            zab: None,
            durable,
            saved: Vec::new(),
            running: None,
            disk_stalled: false,
            applied: Vec::new(),
            role: Role::Looking,
            outgoing: BTreeMap::new(),
            effects: Effects::new(),
            seen: Vec::new(),
        };
        node.start(Time::ZERO);
        node
    }

    pub fn start(&mut self, now: Time) {
        self.applied = self.saved.clone();
        self.zab = Some(Zab::new(self.config.clone(), self.durable.clone(), now, &mut self.effects));
    }

    /// Loses power. `choice` picks how much of the running disk step survives.
    pub fn crash(&mut self, choice: usize) {
        if let Some(op) = self.running.take() {
            let outcomes = self.durable.after_crash_during(&op);
            self.durable = outcomes[choice % outcomes.len()].clone();
            self.note_snapshot(&op);
        }
        (self.zab, self.role) = (None, Role::Looking);
        self.effects.clear();
        self.outgoing.clear();
    }

    pub fn save_snapshot(&mut self) {
        let Some(last) = self.applied.last().filter(|_| self.running.is_none()) else { return };
        if self.zab.is_some() && self.role != Role::Looking && last.zxid <= self.durable.last_zxid() {
            self.durable.snapshot = last.zxid;
            self.durable.entries.retain(|entry| entry.zxid > last.zxid);
            self.saved = self.applied.clone();
        }
    }

    pub fn has_synced(&self, entry: &Entry) -> bool {
        self.durable.entries.contains(entry) || self.saved.contains(entry)
    }

    /// Gives Zab an input, if it is running, and returns the effects that followed.
    pub fn input(&mut self, now: Time, input: impl FnOnce(&mut Zab, &mut Effects)) -> Vec<Effect> {
        let Some(mut zab) = self.zab.take() else { return Vec::new() };
        let start = self.seen.len();
        input(&mut zab, &mut self.effects);
        self.perform(&mut zab);
        zab.flush(now, &mut self.effects);
        self.perform(&mut zab);
        assert_eq!(zab.role(), self.role, "a change of role was not announced");
        self.zab = Some(zab);
        self.seen[start..].to_vec()
    }

    pub fn finish_disk_step(&mut self, now: Time) -> Vec<Effect> {
        let op = self.running.take().expect("the disk has work");
        self.durable.apply(&op);
        self.note_snapshot(&op);
        self.input(now, |zab, effects| zab.handle_disk_done(now, effects))
    }

    fn note_snapshot(&mut self, op: &DiskOp) {
        if let DiskOp::InstallSnapshot(snapshot) = op
            && snapshot.zxid == self.durable.snapshot
        {
            self.saved = decode(snapshot);
        }
    }

    fn perform(&mut self, zab: &mut Zab) {
        while let Some(effect) = self.effects.pop_front() {
            match &effect {
                Effect::Disk(DiskOp::Sync) => assert!(matches!(self.running, Some(DiskOp::Append(_)))),
                Effect::Disk(op) => assert_eq!(self.running.replace(op.clone()), None, "two steps at once"),
                Effect::Deliver(entry) => self.applied.push(entry.clone()),
                Effect::Became(role) => self.role = *role,
                Effect::Pinged => zab.answer_ping(Bytes::from_static(b"sessions"), &mut self.effects),
                Effect::OpenSnapshot(follower, zxid) => {
                    assert_eq!(self.applied.last().map(|entry| entry.zxid), Some(*zxid));
                    let chunks = self.applied.iter().map(|entry| postcard::to_stdvec(entry).unwrap().into());
                    self.outgoing.insert(*follower, chunks.collect());
                }
                Effect::ReadSnapshot(follower) => {
                    let chunk = self.outgoing.get_mut(follower).expect("it is open").pop_front();
                    zab.handle_snapshot_chunk(*follower, chunk, &mut self.effects);
                }
                Effect::FollowerLeft(follower) => drop(self.outgoing.remove(follower)),
                Effect::Restore(snapshot) => self.applied = decode(snapshot),
                _ => {}
            }
            self.seen.push(effect);
        }
    }
}
