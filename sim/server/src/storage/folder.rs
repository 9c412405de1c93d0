//! The names of a server's files, and its locks on them.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use zksim_host::{Disk, DiskStep};
use zksim_wire::Zxid;

use super::StorageError;
use crate::ServerConfig;

pub const FORMAT_FILE: &str = "format";
pub const ENSEMBLE_FILE: &str = "ensemble";
pub const MANIFEST_FILE: &str = "manifest";
pub const LOG_PREFIX: &str = "log.";
pub const SNAPSHOT_PREFIX: &str = "snapshot.";
const UNFINISHED_SUFFIX: &str = ".unfinished";

/// The data folder and the log folder, which may be one. They stay locked while any clone lives.
#[derive(Clone)]
pub struct Folder {
    pub disk: Arc<dyn Disk>,
    pub data: Arc<Path>,
    pub logs: Arc<Path>,
    _locks: Arc<[Box<dyn Send + Sync>]>,
}

impl Folder {
    pub async fn lock(disk: Arc<dyn Disk>, config: &ServerConfig) -> Result<Self, StorageError> {
        let data: Arc<Path> = config.data_dir.as_path().into();
        let logs = config.log_dir.as_deref().map_or_else(|| data.clone(), Arc::from);
        disk.run(vec![DiskStep::CreateFolder(data.clone()), DiskStep::CreateFolder(logs.clone())]).await?;
        let lock = |folder: &Path, name| {
            disk.lock(&folder.join(name)).map_err(|error| match error.cause.kind() {
                io::ErrorKind::WouldBlock => StorageError::InUse(folder.to_owned()),
                _ => error.into(),
            })
        };
        let locks = [lock(&data, "data.lock")?, lock(&logs, "logs.lock")?];
        Ok(Self { disk, data, logs, _locks: locks.into() })
    }

    pub fn file(&self, name: &str) -> Arc<Path> {
        self.data.join(name).into()
    }

    /// The log file whose first entry follows `previous`.
    pub fn log(&self, previous: Zxid) -> Arc<Path> {
        self.logs.join(numbered(LOG_PREFIX, previous)).into()
    }

    pub fn snapshot(&self, zxid: Zxid) -> Arc<Path> {
        self.file(&numbered(SNAPSHOT_PREFIX, zxid))
    }

    pub async fn run(&self, steps: Vec<DiskStep>) -> Result<(), StorageError> {
        if !steps.is_empty() {
            self.disk.run(steps).await?;
        }
        Ok(())
    }

    pub async fn list(&self, folder: &Path) -> Result<BTreeSet<String>, StorageError> {
        Ok(self.disk.list(folder).await?.into_iter().collect())
    }

    pub async fn read_whole(&self, file: &Path) -> Result<Bytes, StorageError> {
        Ok(self.disk.read(file, 0, isize::MAX as usize).await?)
    }

    /// Replaces a file of the data folder atomically, taking each piece only when the last is written.
    pub async fn replace(
        &self,
        file: Arc<Path>,
        pieces: impl Iterator<Item = Bytes>,
    ) -> Result<(), StorageError> {
        let mut name = file.as_os_str().to_owned();
        name.push(UNFINISHED_SUFFIX);
        let unfinished: Arc<Path> = Path::new(&name).into();

        let (mut steps, mut offset) = (vec![DiskStep::Create(unfinished.clone())], 0);
        for bytes in pieces {
            if offset > 0 {
                self.run(std::mem::take(&mut steps)).await?;
            }
            let length = bytes.len() as u64;
            steps.push(DiskStep::Write { file: unfinished.clone(), offset, bytes });
            offset += length;
        }
        steps.push(DiskStep::Sync(unfinished.clone()));
        steps.push(DiskStep::Rename { from: unfinished, to: file });
        steps.push(DiskStep::SyncFolder(self.data.clone()));
        self.run(steps).await
    }
}

fn numbered(prefix: &str, zxid: Zxid) -> String {
    format!("{prefix}{:016x}", zxid.0)
}

/// The zxid in a name that is exactly as this server would write it.
fn number(prefix: &str, name: &str) -> Option<Zxid> {
    let zxid = Zxid(i64::from_str_radix(name.strip_prefix(prefix)?, 16).ok()?);
    (numbered(prefix, zxid) == name).then_some(zxid)
}

pub fn numbers(prefix: &str, names: &BTreeSet<String>) -> BTreeSet<Zxid> {
    names.iter().filter_map(|name| number(prefix, name)).collect()
}

/// Whether it is what a crash left of [`Folder::replace`].
pub fn is_unfinished(name: &str) -> bool {
    name.strip_suffix(UNFINISHED_SUFFIX).is_some_and(|name| {
        [FORMAT_FILE, ENSEMBLE_FILE, MANIFEST_FILE].contains(&name) || number(SNAPSHOT_PREFIX, name).is_some()
    })
}
