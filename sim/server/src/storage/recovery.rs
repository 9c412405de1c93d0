//! Reading the folder back after a stop, a crash or a power loss.

use std::iter;
use std::path::Path;

use bytes::Bytes;
use zksim_host::DiskStep;
use zksim_store::Store;
use zksim_wire::Zxid;
use zksim_zab::{Durable, Entry};

use super::folder::{
    self, ENSEMBLE_FILE, FORMAT, FORMAT_FILE, Folder, LOG_PREFIX, MANIFEST_FILE, SNAPSHOT_PREFIX,
};
use super::writer::{Manifest, Tail, Writer, log_from};
use super::{StorageError, frame, record, snapshot_file};
use crate::ServerConfig;

/// What a server starts from. All of it is synced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recovered {
    /// The newest snapshot, or a new tree.
    pub store: Store,
    /// The epochs, and the log after that state.
    pub durable: Durable,
}

/// Changes no file until everything has been read and found sound.
pub async fn recover(folder: &Folder, config: &ServerConfig) -> Result<(Writer, Recovered), StorageError> {
    let names = folder.disk.list(&folder.data).await?;
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let (format_file, manifest_file) = (folder.file(FORMAT_FILE), folder.file(MANIFEST_FILE));
    if has(FORMAT_FILE) {
        check_format(&format_file, &folder.read_whole(&format_file).await?)?;
    }
    // Epochs and zxids are unique only among one set of voters. Under another, committed writes could be lost.
    let (ensemble_file, ensemble) = (folder.file(ENSEMBLE_FILE), describe_ensemble(config));
    if has(ENSEMBLE_FILE) {
        let found = String::from_utf8_lossy(&folder.read_whole(&ensemble_file).await?).trim().to_owned();
        if found != ensemble {
            return Err(StorageError::OtherEnsemble {
                file: ensemble_file.to_path_buf(),
                found,
                wanted: ensemble,
            });
        }
    }
    let mut manifest = Manifest::default();
    if has(MANIFEST_FILE) {
        manifest = decode_manifest(&manifest_file, &folder.read_whole(&manifest_file).await?)?;
    }

    // An older snapshot is no fall-back: a server that doubts its disk stops, and says why.
    let snapshots = folder::numbers(SNAPSHOT_PREFIX, &names);
    let store = match snapshots.last() {
        Some(&zxid) => snapshot_file::read(folder, zxid).await?,
        None => Store::new(config.first_sequence),
    };
    let mut durable = Durable { epochs: manifest.epochs, snapshot: store.zxid(), entries: Vec::new() };

    let logs = folder::numbers(LOG_PREFIX, &folder.disk.list(&folder.logs).await?);
    let is_new = logs.is_empty() && snapshots.is_empty() && !has(FORMAT_FILE) && !has(MANIFEST_FILE);
    if !is_new && logs.last().is_none_or(|&newest| newest < manifest.newest_log) {
        return Err(StorageError::damaged(&folder.log(manifest.newest_log), "it is missing"));
    }
    let first = log_from(&logs, durable.snapshot).or(is_new.then_some(Zxid::ZERO)).ok_or_else(|| {
        let reason = format!("the log after {} is missing, or a later snapshot is", durable.snapshot);
        StorageError::damaged(&folder.logs, reason)
    })?;
    let mut tail = Tail::start(folder, first);
    let mut last_batch = None;
    for &previous in logs.range(first..) {
        if previous != tail.zxid {
            let reason = format!("it ends at {}, but the next log file follows {previous}", tail.zxid);
            return Err(StorageError::damaged(&tail.file, reason));
        }
        tail = Tail::start(folder, previous);
        let bytes = folder.read_whole(&tail.file).await?;
        let offset = replay(&bytes, &mut tail, &mut durable)?;
        let bytes = bytes.slice(offset as usize..tail.length as usize);
        last_batch = (!bytes.is_empty()).then(|| DiskStep::Write { file: tail.file.clone(), offset, bytes });
    }
    if durable.last_zxid().epoch() > durable.epochs.accepted {
        let reason = format!("it is missing or old: the history reaches {}", durable.last_zxid());
        return Err(StorageError::damaged(&manifest_file, reason));
    }

    // After a kill, what was just read may be only in the page cache.
    let mut steps =
        vec![DiskStep::SyncFolder(folder.data.clone()), DiskStep::SyncFolder(folder.logs.clone())];
    // After a failed sync Linux counts those pages as clean, so only writing them again makes a sync count.
    steps.extend(last_batch);
    steps.extend(tail.cut().into_iter().filter(|_| !is_new));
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
    if !has(ENSEMBLE_FILE) {
        folder.replace(ensemble_file, iter::once(format!("{ensemble}\n").into())).await?;
    }
    if !has(FORMAT_FILE) {
        folder.replace(format_file, iter::once(format!("{FORMAT}\n").into())).await?;
    }
    Ok((writer, Recovered { store, durable }))
}

fn describe_ensemble(config: &ServerConfig) -> String {
    let ids: Vec<_> = config.peers.keys().map(|id| id.0.to_string()).collect();
    if ids.len() > 1 { format!("servers {}", ids.join(" ")) } else { "one server".to_owned() }
}

fn check_format(file: &Path, bytes: &[u8]) -> Result<(), StorageError> {
    match String::from_utf8_lossy(bytes).trim().parse() {
        Ok(FORMAT) => Ok(()),
        Ok(found) if found > FORMAT => Err(StorageError::NewerFormat { file: file.to_owned(), found }),
        _ => Err(StorageError::damaged(file, "it does not hold a format version")),
    }
}

fn decode_manifest(file: &Path, bytes: &[u8]) -> Result<Manifest, StorageError> {
    let manifest = frame::decode(bytes).and_then(|body| postcard::from_bytes(body).ok());
    manifest.ok_or_else(|| StorageError::damaged(file, "it fails its checksum"))
}

/// Moves `tail` to the end of its file's sound records, and keeps those that follow the snapshot.
/// Returns where the last batch starts.
fn replay(bytes: &[u8], tail: &mut Tail, durable: &mut Durable) -> Result<u64, StorageError> {
    let mut last_batch = 0;
    for record in record::scan(bytes).map_err(|damage| StorageError::damaged(&tail.file, damage))? {
        if record.zxid <= tail.zxid {
            return Err(StorageError::damaged(&tail.file, format!("{} follows {}", record.zxid, tail.zxid)));
        }
        (tail.zxid, tail.length, last_batch) = (record.zxid, record.end as u64, record.synced);
        if record.zxid > durable.snapshot {
            durable
                .entries
                .push(Entry { zxid: record.zxid, payload: Bytes::copy_from_slice(record.payload) });
        }
    }
    Ok(last_batch)
}
