//! Reading the folder back after a stop, a crash or a power loss.

use std::collections::BTreeSet;

use bytes::Bytes;
use zksim_host::DiskStep;
use zksim_store::Store;
use zksim_wire::Zxid;
use zksim_zab::{Durable, Entry};

use super::folder::{self, FORMAT_FILE, Folder, LOG_PREFIX, MANIFEST_FILE, SNAPSHOT_PREFIX};
use super::manifest::Manifest;
use super::writer::{Tail, Writer, log_from};
use super::{StorageError, labels, record, snapshot_file};
use crate::ServerConfig;

/// What a server starts from. All of it is synced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recovered {
    /// The newest snapshot, or a new tree.
    pub store: Store,
    /// The epochs, and the log after that state.
    pub durable: Durable,
}

/// How a log file ends.
struct Ending {
    tail: Tail,
    /// Writes the last batch again, just as it is.
    rewrite: Option<DiskStep>,
    /// Whether an unfinished write follows the last sound record.
    is_torn: bool,
}

/// Changes no file until everything has been read and found sound.
pub async fn recover(folder: &Folder, config: &ServerConfig) -> Result<(Writer, Recovered), StorageError> {
    let names = folder.list(&folder.data).await?;
    labels::check(folder, &names, config).await?;
    let has_manifest = names.contains(MANIFEST_FILE);
    let manifest = if has_manifest { Manifest::read(folder).await? } else { Manifest::default() };

    // An older snapshot is no fall-back: a server that doubts its disk stops, and says why.
    let snapshots = folder::numbers(SNAPSHOT_PREFIX, &names);
    let store = match snapshots.last() {
        Some(&zxid) => snapshot_file::read(folder, zxid).await?,
        None => Store::new(config.first_sequence),
    };
    let mut durable = Durable { epochs: manifest.epochs, snapshot: store.zxid(), entries: Vec::new() };

    let logs = folder::numbers(LOG_PREFIX, &folder.list(&folder.logs).await?);
    let is_new = logs.is_empty() && snapshots.is_empty() && !has_manifest && !names.contains(FORMAT_FILE);
    let ending = if is_new { None } else { Some(read_log(folder, &logs, &manifest, &mut durable).await?) };

    // After a kill, what was just read may be only in the page cache.
    let mut steps =
        vec![DiskStep::SyncFolder(folder.data.clone()), DiskStep::SyncFolder(folder.logs.clone())];
    let mut tail = Tail::start(folder, Zxid::ZERO);
    if let Some(ending) = ending {
        tail = ending.tail;
        if ending.is_torn {
            let file = tail.file.display();
            tracing::warn!("{file} ended in an unfinished write after {}, which is dropped", tail.zxid);
        }
        // After a failed sync Linux counts those pages as clean, so only writing them again makes a sync count.
        steps.extend(ending.rewrite);
        steps.extend(tail.cut());
    }
    let unfinished = names.iter().filter(|name| folder::is_unfinished(name));
    steps.extend(unfinished.map(|name| DiskStep::Remove(folder.file(name))));
    folder.run(steps).await?;

    let log_file_bytes = config.log_file_bytes;
    let mut writer = Writer { folder: folder.clone(), log_file_bytes, manifest, snapshots, logs, tail };
    match writer.logs.last() {
        Some(&newest) if writer.last_zxid() >= durable.snapshot => writer.note_newest_log(newest).await?,
        // A log that ends before the snapshot is the stale one that a leader's snapshot replaced.
        _ => writer.roll(durable.snapshot).await?,
    }
    labels::write_missing(folder, &names, config).await?;
    Ok((writer, Recovered { store, durable }))
}

/// Adds the entries that follow its snapshot to `durable`, and makes sure that no file is missing.
async fn read_log(
    folder: &Folder,
    logs: &BTreeSet<Zxid>,
    manifest: &Manifest,
    durable: &mut Durable,
) -> Result<Ending, StorageError> {
    if logs.last().is_none_or(|&newest| newest < manifest.newest_log) {
        return Err(StorageError::damaged(&folder.log(manifest.newest_log), "it is missing"));
    }
    let Some(first) = log_from(logs, durable.snapshot) else {
        let reason = format!("the log after {} is missing, or a later snapshot is", durable.snapshot);
        return Err(StorageError::damaged(&folder.logs, reason));
    };
    let mut ending = read_file(folder, first, durable).await?;
    for &previous in logs.range(first..).skip(1) {
        if previous != ending.tail.zxid {
            let reason = format!("it ends at {}, but the next log file follows {previous}", ending.tail.zxid);
            return Err(StorageError::damaged(&ending.tail.file, reason));
        }
        ending = read_file(folder, previous, durable).await?;
    }
    if durable.last_zxid().epoch() > manifest.epochs.accepted {
        let reason = format!("it is missing or old: the history reaches {}", durable.last_zxid());
        return Err(StorageError::damaged(&folder.file(MANIFEST_FILE), reason));
    }
    Ok(ending)
}

/// Reads the sound records of the file that follows `previous`.
async fn read_file(folder: &Folder, previous: Zxid, durable: &mut Durable) -> Result<Ending, StorageError> {
    let mut tail = Tail::start(folder, previous);
    let bytes = folder.read_whole(&tail.file).await?;
    let mut batch_start = 0;
    for record in record::scan(&bytes).map_err(|damage| StorageError::damaged(&tail.file, damage))? {
        if record.zxid <= tail.zxid {
            return Err(StorageError::damaged(&tail.file, format!("{} follows {}", record.zxid, tail.zxid)));
        }
        (tail.zxid, tail.length, batch_start) = (record.zxid, record.end as u64, record.synced);
        if record.zxid > durable.snapshot {
            let payload = Bytes::copy_from_slice(record.payload);
            durable.entries.push(Entry { zxid: record.zxid, payload });
        }
    }
    let end = tail.length as usize;
    let rewrite = (end > 0).then(|| DiskStep::Write {
        file: tail.file.clone(),
        offset: batch_start,
        bytes: bytes.slice(batch_start as usize..end),
    });
    Ok(Ending { tail, rewrite, is_torn: record::is_torn(&bytes, end) })
}
