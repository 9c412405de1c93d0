//! Any sequence of steps, with a kill or a power loss at any point, recovery included.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use zksim_zab::Durable;

use super::*;

#[derive(Clone, Debug)]
enum Action {
    Append(Vec<usize>),
    /// Drops this many uncommitted entries.
    Truncate(usize),
    /// Commits all but this many entries, and snapshots if that is due.
    Commit(usize),
    Install,
    NextEpoch,
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        6 => vec(0..60_usize, 1..4).prop_map(Action::Append),
        2 => (1..8_usize).prop_map(Action::Truncate),
        2 => (0..4_usize).prop_map(Action::Commit),
        1 => Just(Action::Install),
        1 => Just(Action::NextEpoch),
    ]
}

/// A history that keeps every entry, however much the disk has purged.
#[derive(Clone, Debug, Default)]
struct History {
    accepted: u32,
    base: Zxid,
    entries: Vec<Entry>,
}

impl History {
    fn last(&self) -> Zxid {
        self.entries.last().map_or(self.base, |entry| entry.zxid)
    }

    fn after(&self, snapshot: Zxid) -> Option<&[Entry]> {
        let place = self.entries.iter().position(|entry| entry.zxid == snapshot).map(|place| place + 1);
        place.or((snapshot == self.base).then_some(0)).map(|place| &self.entries[place..])
    }
}

#[derive(Default)]
struct Owner {
    /// What the disk has confirmed, and what it will hold after the step that is under way.
    done: History,
    asked: History,
    committed: Zxid,
    issued: u32,
}

impl Owner {
    fn next_zxid(&mut self) -> Zxid {
        self.issued += 1;
        Zxid::new(self.asked.accepted, self.issued)
    }

    fn perform(&mut self, action: &Action, storage: &mut Storage) -> Result<(), StorageError> {
        let uncommitted = self.done.entries.iter().filter(|entry| entry.zxid > self.committed).count();
        let kept = |dropped: usize| self.done.entries.len() - dropped.min(uncommitted);
        match *action {
            Action::Append(ref sizes) => {
                let batch: Vec<_> = sizes.iter().map(|&size| entry(self.next_zxid(), size)).collect();
                self.asked.entries.extend(batch.clone());
                storage.submit(DiskOp::Append(batch));
                storage.submit(DiskOp::Sync);
            }
            Action::Truncate(dropped) => {
                self.asked.entries.truncate(kept(dropped));
                storage.submit(DiskOp::Truncate(self.asked.last()));
            }
            Action::Commit(left) => {
                self.committed =
                    self.done.entries[..kept(left)].last().map_or(self.done.base, |last| last.zxid);
                storage.snapshot_if_due(&state_at(self.committed));
            }
            Action::Install => {
                let zxid = self.next_zxid();
                (self.asked.base, self.asked.entries) = (zxid, Vec::new());
                let chunks = state_at(zxid).snapshot(64).collect();
                storage.submit(DiskOp::InstallSnapshot(Snapshot { zxid, chunks }));
            }
            Action::NextEpoch => {
                self.asked.accepted += 1;
                storage.submit(DiskOp::StoreAcceptedEpoch(self.asked.accepted));
            }
        }
        settle(storage)?;
        self.done = self.asked.clone();
        Ok(())
    }

    /// Checks that the interrupted step happened, did not, or did in a part that Zab allows.
    fn adopt(&mut self, Recovered { store, durable }: Recovered) {
        let Durable { epochs, snapshot, entries } = durable;
        assert_eq!(store, state_at(snapshot));
        assert!([self.done.accepted, self.asked.accepted].contains(&epochs.accepted));
        let mut allowed: Vec<_> = [&self.done, &self.asked]
            .into_iter()
            .filter(|history| history.after(snapshot).is_some())
            .collect();
        allowed.sort_by_key(|history| history.entries.len());
        let (least, most) = (allowed[0], allowed[allowed.len() - 1]);
        assert!(
            entries.starts_with(least.after(snapshot).unwrap()),
            "lost an entry: {entries:?} of {least:?}"
        );
        assert!(
            most.after(snapshot).unwrap().starts_with(&entries),
            "gained an entry: {entries:?} of {most:?}"
        );

        let mut found = History { accepted: epochs.accepted, ..most.clone() };
        found.entries.truncate(found.entries.len() + entries.len() - most.after(snapshot).unwrap().len());
        (self.done, self.asked) = (found.clone(), found);
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn what_was_confirmed_or_recovered_survives_every_later_crash(
        lives in vec((vec(action(), 0..25), 0..90_usize, any::<bool>()), 1..6),
        seed: [u8; 32],
    ) {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
        let (disk, mut owner) = (Arc::new(MemoryDisk::default()), Owner::default());
        for (actions, steps, loses_power) in lives {
            disk.state().steps_left = Some(steps);
            let life = open(&disk).and_then(|(mut storage, recovered)| {
                owner.adopt(recovered);
                actions.iter().try_for_each(|action| owner.perform(action, &mut storage))
            });
            prop_assert!(matches!(life, Ok(()) | Err(StorageError::Disk(_))), "{life:?}");
            if loses_power {
                disk.state().lose_power(&mut random);
            }
        }
        disk.state().steps_left = None;
        owner.adopt(open(&disk)?.1);
    }
}
