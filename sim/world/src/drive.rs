//! One machine's disk, under the faults in force.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rand::RngExt;
use zksim_faults::{Blow, Kind, Stream};
use zksim_host::DiskStep;

use crate::Costs;
use crate::files::{Files, PendingSync};

pub(crate) struct Drive {
    pub files: Files,
    /// The files that the running process has locked.
    pub locked: BTreeSet<PathBuf>,
    random: Stream,
    /// The faults in force, by their place in the plan, with what each adds to a sync.
    faults: BTreeMap<usize, (Kind, Duration)>,
    stalled: Vec<Waker>,
}

impl Drive {
    pub fn new(random: Stream) -> Self {
        Self {
            files: Files::default(),
            locked: BTreeSet::new(),
            random,
            faults: BTreeMap::new(),
            stalled: Vec::new(),
        }
    }

    pub fn afflict(&mut self, blow: &Blow) {
        self.faults.insert(blow.index, (blow.rule.kind, blow.rule.by));
    }

    pub fn relieve(&mut self, blow: &Blow) {
        self.faults.remove(&blow.index);
        self.stalled.drain(..).for_each(Waker::wake);
    }

    pub fn lose_power(&mut self) {
        self.files.lose_power(&mut self.random);
    }

    fn suffers(&self, kind: Kind) -> bool {
        self.faults.values().any(|(fault, _)| *fault == kind)
    }

    /// Performs any step but a sync.
    pub fn change(&mut self, step: &DiskStep) -> io::Result<()> {
        let full = self.suffers(Kind::DiskFull);
        match step {
            DiskStep::CreateFolder(folder) => self.files.create_folder(folder),
            DiskStep::Create(_) if full => return Err(ErrorKind::StorageFull.into()),
            DiskStep::Create(file) => self.files.create(file)?,
            DiskStep::Write { file, offset, bytes } => {
                let (file, offset) = (self.files.open(file)?, *offset as usize);
                if full && file.needs_space(offset + bytes.len()) {
                    file.write(offset, &bytes[..self.random.random_range(0..bytes.len().max(1))]);
                    return Err(ErrorKind::StorageFull.into());
                }
                file.write(offset, bytes);
            }
            DiskStep::SetLength { file, length } => self.files.open(file)?.set_length(*length as usize),
            DiskStep::Rename { from, to } => self.files.rename(from, to)?,
            DiskStep::Remove(file) => self.files.remove(file)?,
            DiskStep::Sync(_) | DiskStep::SyncFolder(_) => unreachable!("a sync takes time"),
        }
        Ok(())
    }

    pub fn draw_sync_time(&mut self, costs: &Costs) -> Duration {
        costs.draw_sync(&mut self.random) + self.faults.values().map(|(_, by)| *by).sum()
    }

    /// Ready once no fault stalls its syncs.
    pub fn poll_unstalled(&mut self, context: &Context<'_>) -> Poll<()> {
        if self.suffers(Kind::StalledDisk) {
            self.stalled.push(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    pub fn finish_sync(&mut self, path: &Path, sync: PendingSync) -> io::Result<()> {
        if self.suffers(Kind::DiskError) {
            self.files.fail_sync(sync, &mut self.random);
            return Err(io::Error::other("input/output error"));
        }
        self.files.finish_sync(path, sync)
    }
}
