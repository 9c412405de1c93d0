//! A disk in memory that fails after a set number of steps, and forgets what a real one may.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use proptest::prelude::Rng;
use proptest::test_runner::TestRng;
use zksim_host::{BoxFuture, Disk, DiskError, DiskStep};

/// Small, so that a record spans several.
const SECTOR: usize = 16;

#[derive(Default)]
pub struct MemoryDisk(Mutex<State>);

#[derive(Default)]
pub struct State {
    pub steps_left: Option<usize>,
    files: Vec<File>,
    names: BTreeMap<Arc<Path>, usize>,
    synced_names: BTreeMap<Arc<Path>, usize>,
    /// Each takes effect whole or not at all.
    unsynced_names: Vec<Vec<(Arc<Path>, Option<usize>)>>,
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    synced: Vec<u8>,
    /// The offsets that the next sync saves. One that fails forgets them, as on Linux.
    dirty: Vec<usize>,
}

fn rebind(names: &mut BTreeMap<Arc<Path>, usize>, change: &[(Arc<Path>, Option<usize>)]) {
    for (name, file) in change {
        match file {
            Some(file) => names.insert(name.clone(), *file),
            None => names.remove(name),
        };
    }
}

impl MemoryDisk {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl State {
    pub fn names(&self) -> Vec<String> {
        self.names.keys().map(|name| name.display().to_string()).collect()
    }

    pub fn bytes(&mut self, file: impl AsRef<Path>) -> &mut Vec<u8> {
        &mut self.files[self.names[file.as_ref()]].bytes
    }

    pub fn remove(&mut self, file: &str) {
        self.names.remove(Path::new(file)).unwrap();
    }

    pub fn lose_power(&mut self, random: &mut TestRng) {
        let mut toss = || random.next_u32().is_multiple_of(2);
        for change in self.unsynced_names.drain(..).filter(|_| toss()) {
            rebind(&mut self.synced_names, &change);
        }
        self.names = self.synced_names.clone();
        for File { bytes, synced, .. } in &mut self.files {
            if toss() {
                synced.resize(bytes.len(), 0);
            }
            for (old, new) in synced.chunks_mut(SECTOR).zip(bytes.chunks(SECTOR)).filter(|_| toss()) {
                old.iter_mut().zip(new).for_each(|(old, new)| *old = *new);
            }
            bytes.clone_from(synced);
        }
    }

    fn rename(&mut self, change: Vec<(Arc<Path>, Option<usize>)>) {
        rebind(&mut self.names, &change);
        self.unsynced_names.push(change);
    }

    fn perform(&mut self, step: &DiskStep) -> Result<(), DiskError> {
        if let (Some(0), DiskStep::Sync(file)) = (self.steps_left, step) {
            self.files[self.names[file]].dirty.clear();
        }
        if let Some(left) = &mut self.steps_left {
            *left = left.checked_sub(1).ok_or_else(|| step.failed(io::ErrorKind::StorageFull.into()))?;
        }
        match step {
            DiskStep::CreateFolder(_) => {}
            DiskStep::Create(file) if self.names.contains_key(file) => self.bytes(file).clear(),
            DiskStep::Create(file) => {
                self.files.push(File::default());
                self.rename(vec![(file.clone(), Some(self.files.len() - 1))]);
            }
            DiskStep::Write { file, offset, bytes } => {
                let (file, range) =
                    (&mut self.files[self.names[file]], *offset as usize..*offset as usize + bytes.len());
                file.bytes.resize(file.bytes.len().max(range.end), 0);
                file.bytes[range.clone()].copy_from_slice(bytes);
                file.dirty.extend(range);
            }
            DiskStep::SetLength { file, length } => self.bytes(file).resize(*length as usize, 0),
            DiskStep::Sync(file) => {
                let File { bytes, synced, dirty } = &mut self.files[self.names[file]];
                synced.resize(bytes.len(), 0);
                dirty.drain(..).filter(|&at| at < bytes.len()).for_each(|at| synced[at] = bytes[at]);
            }
            DiskStep::Rename { from, to } => {
                self.rename(vec![(from.clone(), None), (to.clone(), Some(self.names[from]))]);
            }
            DiskStep::Remove(file) => {
                assert!(self.names.contains_key(file), "{file:?} is removed twice");
                self.rename(vec![(file.clone(), None)]);
            }
            DiskStep::SyncFolder(folder) => {
                for change in self.unsynced_names.extract_if(.., |change| change[0].0.starts_with(folder)) {
                    rebind(&mut self.synced_names, &change);
                }
            }
        }
        Ok(())
    }
}

impl Disk for MemoryDisk {
    fn run(&self, steps: Vec<DiskStep>) -> BoxFuture<Result<(), DiskError>> {
        Box::pin(std::future::ready(steps.iter().try_for_each(|step| self.state().perform(step))))
    }

    fn read(&self, file: &Path, offset: u64, length: usize) -> BoxFuture<Result<Bytes, DiskError>> {
        let bytes = self.state().bytes(file).iter().skip(offset as usize).take(length).copied().collect();
        Box::pin(std::future::ready(Ok(bytes)))
    }

    fn list(&self, folder: &Path) -> BoxFuture<Result<Vec<String>, DiskError>> {
        let name = |path: &Arc<Path>| Some(path.strip_prefix(folder).ok()?.display().to_string());
        Box::pin(std::future::ready(Ok(self.state().names.keys().filter_map(name).collect())))
    }

    fn lock(&self, _file: &Path) -> Result<Box<dyn Send + Sync>, DiskError> {
        Ok(Box::new(()))
    }
}
