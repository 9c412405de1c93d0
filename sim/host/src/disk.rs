//! Files, with every durability step spelt out.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use crate::BoxFuture;

/// One change to the disk. Power can fail between any two, and nothing is durable until synced:
/// a file's bytes and length by `Sync`, and its name by `SyncFolder` on the folder that holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum DiskStep {
    /// Makes a folder and its parents, durably. It may exist already.
    CreateFolder(Arc<Path>),
    /// Makes an empty file, or empties one that exists.
    Create(Arc<Path>),
    /// Writes into an existing file. A gap before `offset` reads as zeros.
    Write { file: Arc<Path>, offset: u64, bytes: Bytes },
    /// Cuts a file, or extends it with zeros.
    SetLength { file: Arc<Path>, length: u64 },
    /// Makes a file's bytes and length durable, as they were when it began. If it fails, they may be
    /// lost while reads still show them, and only writing them again makes another sync count.
    Sync(Arc<Path>),
    /// Renames within a folder, replacing `to` atomically.
    Rename { from: Arc<Path>, to: Arc<Path> },
    /// Removes a file.
    Remove(Arc<Path>),
    /// Makes the creates, renames and removals in a folder durable.
    SyncFolder(Arc<Path>),
}

impl DiskStep {
    /// What the step does and to which path, for messages.
    pub fn describe(&self) -> (&'static str, &Path) {
        match self {
            Self::CreateFolder(path) | Self::Create(path) => ("create", path),
            Self::Write { file, .. } => ("write", file),
            Self::SetLength { file, .. } => ("resize", file),
            Self::Sync(path) | Self::SyncFolder(path) => ("sync", path),
            Self::Rename { from, .. } => ("rename", from),
            Self::Remove(path) => ("remove", path),
        }
    }

    /// The error for its failing with `cause`.
    pub fn failed(&self, cause: io::Error) -> DiskError {
        let (action, path) = self.describe();
        DiskError { action, path: path.to_owned(), cause }
    }
}

/// A disk operation that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub struct DiskError {
    /// What was tried.
    pub action: &'static str,
    /// On which file or folder.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

/// A process's files. An operation starts when its future is first polled, and several may overlap.
pub trait Disk: Send + Sync {
    /// Performs the steps in order, and stops at the first that fails.
    fn run(&self, steps: Vec<DiskStep>) -> BoxFuture<Result<(), DiskError>>;

    /// Reads `length` bytes from `offset`, or fewer at the end of the file.
    fn read(&self, file: &Path, offset: u64, length: usize) -> BoxFuture<Result<Bytes, DiskError>>;

    /// The names of a folder's files, sorted.
    fn list(&self, folder: &Path) -> BoxFuture<Result<Vec<String>, DiskError>>;

    /// Locks `file`, creating it if need be, until the returned value is dropped or the process
    /// stops. Fails with [`io::ErrorKind::WouldBlock`] if it is locked already.
    fn lock(&self, file: &Path) -> Result<Box<dyn Send + Sync>, DiskError>;
}
