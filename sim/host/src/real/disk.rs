//! Real files, reached from blocking threads.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};

use crate::{BoxFuture, Disk, DiskError, DiskStep};

/// Enough for a log, its successor, a snapshot and the small files beside them.
const FILES_KEPT_OPEN: usize = 8;

#[derive(Default)]
pub(super) struct TokioDisk {
    files: Arc<OpenFiles>,
    batches: Arc<Batches>,
}

/// How many batches of steps are under way. One goes on even if its future is dropped.
#[derive(Default)]
struct Batches {
    count: Mutex<usize>,
    ended: Condvar,
}

struct UnderWay(Arc<Batches>);

impl UnderWay {
    fn begin(batches: Arc<Batches>) -> Self {
        *batches.count.lock() += 1;
        Self(batches)
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        *self.0.count.lock() -= 1;
        self.0.ended.notify_all();
    }
}

struct Lock {
    _file: File,
    batches: Arc<Batches>,
}

/// Waits for the holder's last writes, which would otherwise land under the feet of the next.
impl Drop for Lock {
    fn drop(&mut self) {
        self.batches.ended.wait_while(&mut self.batches.count.lock(), |count| *count > 0);
    }
}

/// The files written lately, with the least recent first.
#[derive(Default)]
struct OpenFiles(Mutex<VecDeque<(Arc<Path>, Arc<File>)>>);

impl OpenFiles {
    fn open(&self, path: &Arc<Path>, create: bool) -> io::Result<Arc<File>> {
        let mut files = self.0.lock();
        let place = files.iter().rposition(|(open, _)| open == path);
        let file = match place.and_then(|place| files.remove(place)) {
            Some((_, file)) if !create => file,
            _ => Arc::new(File::options().write(true).create(create).truncate(create).open(path)?),
        };
        if files.len() == FILES_KEPT_OPEN {
            files.pop_front();
        }
        files.push_back((path.clone(), file.clone()));
        Ok(file)
    }

    fn forget(&self, path: &Path) {
        self.0.lock().retain(|(open, _)| **open != *path);
    }

    fn perform(&self, step: &DiskStep) -> io::Result<()> {
        match step {
            DiskStep::CreateFolder(path) => create_folder(&std::path::absolute(path)?),
            DiskStep::Create(path) => self.open(path, true).map(drop),
            DiskStep::Write { file, offset, bytes } => self.open(file, false)?.write_all_at(bytes, *offset),
            DiskStep::SetLength { file, length } => self.open(file, false)?.set_len(*length),
            DiskStep::Sync(file) => self.open(file, false)?.sync_data(),
            DiskStep::Rename { from, to } => {
                self.forget(from);
                self.forget(to);
                fs::rename(from, to)
            }
            DiskStep::Remove(file) => {
                self.forget(file);
                fs::remove_file(file)
            }
            DiskStep::SyncFolder(path) => sync_folder(path),
        }
    }
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// A folder's name is durable once its parent is synced.
fn create_folder(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(path)?;
    let mut parents = path.ancestors().skip(1);
    parents.by_ref().take(missing).try_for_each(sync_folder)?;
    // Whoever made the others, such as a run of ours that was killed here, may not have synced them.
    // One that we may not read, or that is mounted read-only, is no reason to fail.
    parents.for_each(|parent| _ = sync_folder(parent));
    Ok(())
}

fn read(path: &Path, offset: u64, length: usize) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len().saturating_sub(offset).min(length as u64);
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

fn list(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.try_lock()?;
    Ok(file)
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> DiskError {
    move |cause| DiskError { action, path: path.to_owned(), cause }
}

fn off_task<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> BoxFuture<T> {
    Box::pin(async {
        match tokio::task::spawn_blocking(work).await {
            Ok(output) => output,
            // The runtime is shutting down, and is about to drop the waiting task too.
            Err(error) if error.is_cancelled() => std::future::pending().await,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    })
}

impl Disk for TokioDisk {
    fn run(&self, steps: Vec<DiskStep>) -> BoxFuture<Result<(), DiskError>> {
        let (files, batches) = (self.files.clone(), self.batches.clone());
        Box::pin(async {
            let under_way = UnderWay::begin(batches);
            let perform = move || {
                let _under_way = under_way;
                steps.iter().try_for_each(|step| files.perform(step).map_err(|cause| step.failed(cause)))
            };
            off_task(perform).await
        })
    }

    fn read(&self, file: &Path, offset: u64, length: usize) -> BoxFuture<Result<Bytes, DiskError>> {
        let file = file.to_owned();
        off_task(move || read(&file, offset, length).map_err(failed("read", &file)))
    }

    fn list(&self, folder: &Path) -> BoxFuture<Result<Vec<String>, DiskError>> {
        let folder = folder.to_owned();
        off_task(move || list(&folder).map_err(failed("list", &folder)))
    }

    fn lock(&self, file: &Path) -> Result<Box<dyn Send + Sync>, DiskError> {
        let _file = lock(file).map_err(failed("lock", file))?;
        // The folder may have been replaced since this process last had it.
        self.files.0.lock().retain(|(open, _)| open.parent() != file.parent());
        Ok(Box::new(Lock { _file, batches: self.batches.clone() }))
    }
}
