//! Files in memory. Every step is durable at once: power loss is the simulator's job.

use std::collections::BTreeMap;
use std::future::ready;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use zksim_host::{BoxFuture, Disk, DiskError, DiskStep};

type Files = BTreeMap<Arc<Path>, Vec<u8>>;

/// One folder. Clones share it.
#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<Files>>);

impl MemoryDisk {
    pub fn files(&self) -> MutexGuard<'_, Files> {
        self.0.lock()
    }

    fn perform(&self, step: &DiskStep) -> Option<()> {
        let mut files = self.files();
        match step {
            DiskStep::CreateFolder(_) | DiskStep::SyncFolder(_) => {}
            DiskStep::Create(file) => _ = files.insert(file.clone(), Vec::new()),
            DiskStep::Write { file, offset, bytes } => {
                let (contents, start) = (files.get_mut(file)?, *offset as usize);
                contents.resize(contents.len().max(start + bytes.len()), 0);
                contents[start..][..bytes.len()].copy_from_slice(bytes);
            }
            DiskStep::SetLength { file, length } => files.get_mut(file)?.resize(*length as usize, 0),
            DiskStep::Sync(file) => _ = files.get(file)?,
            DiskStep::Rename { from, to } => {
                let contents = files.remove(from)?;
                files.insert(to.clone(), contents);
            }
            DiskStep::Remove(file) => _ = files.remove(file)?,
        }
        Some(())
    }
}

fn not_found((action, path): (&'static str, &Path)) -> DiskError {
    DiskError { action, path: path.to_owned(), cause: io::ErrorKind::NotFound.into() }
}

impl Disk for MemoryDisk {
    fn run(&self, steps: Vec<DiskStep>) -> BoxFuture<Result<(), DiskError>> {
        Box::pin(ready(
            steps.iter().try_for_each(|step| self.perform(step).ok_or_else(|| not_found(step.describe()))),
        ))
    }

    fn read(&self, file: &Path, offset: u64, length: usize) -> BoxFuture<Result<Bytes, DiskError>> {
        let part = |contents: &Vec<u8>| contents.iter().skip(offset as usize).take(length).copied().collect();
        Box::pin(ready(self.files().get(file).map(part).ok_or_else(|| not_found(("read", file)))))
    }

    fn list(&self, _folder: &Path) -> BoxFuture<Result<Vec<String>, DiskError>> {
        let names =
            self.files().keys().filter_map(|file| Some(file.file_name()?.to_str()?.to_owned())).collect();
        Box::pin(ready(Ok(names)))
    }

    fn lock(&self, _file: &Path) -> Result<Box<dyn Send + Sync>, DiskError> {
        Ok(Box::new(()))
    }
}
