//! Zab's disk steps. Each takes the writer, and gives it back once the step is durable.

use std::collections::BTreeSet;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use zksim_host::DiskStep;
use zksim_wire::Zxid;
use zksim_zab::{Entry, Epochs, Snapshot};

use super::folder::Folder;
use super::manifest::Manifest;
use super::{StorageError, record, snapshot_file};

const MOST_RESERVED_BYTES: u64 = 1 << 20;

/// What is in the folder.
pub struct Writer {
    pub folder: Folder,
    pub log_file_bytes: u64,
    pub manifest: Manifest,
    pub snapshots: BTreeSet<Zxid>,
    /// Each log file, by the zxid that its first entry follows. There is always one.
    pub logs: BTreeSet<Zxid>,
    pub tail: Tail,
}

/// The end of the newest log file.
pub struct Tail {
    pub file: Arc<Path>,
    pub length: u64,
    pub zxid: Zxid,
    /// How far the file has been extended with zeros.
    reserved: u64,
}

impl Tail {
    /// The start of the file whose first entry follows `previous`.
    pub fn start(folder: &Folder, previous: Zxid) -> Self {
        Self { file: folder.log(previous), length: 0, zxid: previous, reserved: 0 }
    }

    /// Drops whatever follows, durably, so that nothing old can turn up behind new records.
    pub fn cut(&self) -> impl Iterator<Item = DiskStep> + use<> {
        let set_length = DiskStep::SetLength { file: self.file.clone(), length: self.length };
        [set_length].into_iter().chain(self.sync())
    }

    /// The seal needs no sync of its own: it is true whenever it reaches the disk.
    fn sync(&self) -> [DiskStep; 2] {
        let (file, offset) = (self.file.clone(), self.length);
        [DiskStep::Sync(file.clone()), DiskStep::Write { file, offset, bytes: record::seal(offset) }]
    }
}

impl Writer {
    /// Where the durable history ends.
    pub fn last_zxid(&self) -> Zxid {
        self.tail.zxid
    }

    pub fn newest_snapshot(&self) -> Zxid {
        self.snapshots.last().copied().unwrap_or_default()
    }

    /// Starts a log file for the entries after `previous`.
    pub async fn roll(&mut self, previous: Zxid) -> Result<(), StorageError> {
        assert!(self.logs.insert(previous), "the log after {previous} exists already");
        self.tail = Tail::start(&self.folder, previous);
        let steps =
            [DiskStep::Create(self.tail.file.clone()), DiskStep::SyncFolder(self.folder.logs.clone())];
        self.folder.run(steps.into()).await?;
        self.note_newest_log(previous).await
    }

    pub async fn note_newest_log(&mut self, previous: Zxid) -> Result<(), StorageError> {
        if mem::replace(&mut self.manifest.newest_log, previous) == previous {
            return Ok(());
        }
        self.manifest.save(&self.folder).await
    }

    /// One sync, however many entries there are.
    pub async fn append(mut self, entries: Vec<Entry>) -> Result<Self, StorageError> {
        if self.tail.length >= self.log_file_bytes.max(1) {
            self.roll(self.tail.zxid).await?;
        }
        let Tail { file, length, zxid, reserved } = &mut self.tail;
        for entry in &entries {
            assert!(entry.zxid > *zxid, "{} is logged after {zxid}", entry.zxid);
            *zxid = entry.zxid;
        }
        let (offset, bytes) = (*length, record::encode(&entries, *length));
        *length += bytes.len() as u64;
        let mut steps = Vec::with_capacity(4);
        // A sync is quicker when it has no new length to save.
        if *length > *reserved {
            *reserved = *length + (*length / 2).min(MOST_RESERVED_BYTES);
            steps.push(DiskStep::SetLength { file: file.clone(), length: *reserved });
        }
        steps.push(DiskStep::Write { file: file.clone(), offset, bytes });
        steps.extend(self.tail.sync());
        self.folder.run(steps).await?;
        Ok(self)
    }

    pub async fn truncate(mut self, last_kept: Zxid) -> Result<Self, StorageError> {
        let snapshot = self.newest_snapshot();
        assert!(last_kept >= snapshot, "truncating to {last_kept} would undo the snapshot at {snapshot}");
        let previous = log_from(&self.logs, last_kept).expect("the log reaches back to the snapshot");
        let file = self.folder.log(previous);
        let bytes = self.folder.read_whole(&file).await?;
        let records = record::scan(&bytes).map_err(|damage| StorageError::damaged(&file, damage))?;
        let length = match records.iter().find(|record| record.zxid == last_kept) {
            Some(record) => record.end as u64,
            None if previous == last_kept => 0,
            None => return Err(StorageError::damaged(&file, format!("entry {last_kept} is missing"))),
        };
        self.tail = Tail { file, length, zxid: last_kept, reserved: 0 };
        self.note_newest_log(previous).await?;

        // Newest first and one at a time, so that a crash leaves no gap.
        let mut steps = Vec::new();
        for later in self.logs.split_off(&Zxid(previous.0 + 1)).into_iter().rev() {
            steps.push(DiskStep::Remove(self.folder.log(later)));
            steps.push(DiskStep::SyncFolder(self.folder.logs.clone()));
        }
        steps.extend(self.tail.cut());
        self.folder.run(steps).await?;
        Ok(self)
    }

    /// The rename decides it: from then on recovery passes over the old log, which ends earlier.
    pub async fn install(
        mut self,
        Snapshot { zxid, chunks }: Snapshot,
        purges: bool,
    ) -> Result<Self, StorageError> {
        assert!(zxid > self.tail.zxid, "the snapshot at {zxid} is not past the log at {}", self.tail.zxid);
        snapshot_file::write(self.folder.clone(), zxid, chunks.into_iter()).await?;
        self.snapshots.insert(zxid);
        self.roll(zxid).await?;
        // With a gap after them, older files are of no use as a fall-back.
        if purges {
            let removals = self.purge(1);
            self.folder.run(removals).await?;
        }
        Ok(self)
    }

    pub async fn store_epochs(mut self, change: impl FnOnce(&mut Epochs)) -> Result<Self, StorageError> {
        change(&mut self.manifest.epochs);
        self.manifest.save(&self.folder).await?;
        Ok(self)
    }

    /// The steps that remove all but the newest snapshots, and the logs that end before those.
    /// Recovery reads none of these files, so it does not matter if power loss brings any back.
    pub fn purge(&mut self, snapshots_kept: usize) -> Vec<DiskStep> {
        let Some(&oldest) = self.snapshots.iter().nth_back(snapshots_kept.max(1) - 1) else {
            return Vec::new();
        };
        let first_log = log_from(&self.logs, oldest).unwrap_or_default();
        let snapshots = self.snapshots.extract_if(..oldest, |_| true).map(|zxid| self.folder.snapshot(zxid));
        let logs = self.logs.extract_if(..first_log, |_| true).map(|zxid| self.folder.log(zxid));
        snapshots.chain(logs).map(DiskStep::Remove).collect()
    }
}

/// The log file in which the entry after `zxid` belongs.
pub fn log_from(logs: &BTreeSet<Zxid>, zxid: Zxid) -> Option<Zxid> {
    logs.range(..=zxid).next_back().copied()
}
