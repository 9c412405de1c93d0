//! The data folder: it carries out Zab's disk steps, and takes snapshots in the background.
//!
//! `docs/server.md` describes the files.

mod error;
mod folder;
mod frame;
mod labels;
mod manifest;
mod record;
mod recovery;
mod snapshot_file;
#[cfg(test)]
mod tests;
mod writer;

use std::mem;
use std::task::{Context, Poll};

use zksim_host::{BoxFuture, Env};
use zksim_store::Store;
use zksim_wire::Zxid;
use zksim_zab::{DiskOp, Entry};

pub use self::error::StorageError;
use self::folder::Folder;
pub use self::recovery::Recovered;
use self::writer::Writer;
use crate::ServerConfig;

/// A restart holds the log since the last snapshot in memory, so a few large entries count as many.
const LONG_LOG_BYTES: u64 = 128 << 20;

type Job<T> = BoxFuture<Result<T, StorageError>>;

/// Work that has become durable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Done {
    /// The step that Zab is waiting for.
    Step,
    /// A snapshot of this server's own state, through this zxid.
    Snapshot(Zxid),
}

/// One server's files, locked for as long as this lives. After an error the server must stop.
pub struct Storage {
    folder: Folder,
    config: ServerConfig,
    /// Appended, and to be written with the next sync.
    batch: Vec<Entry>,
    /// The writer is here between steps, and inside `step` during one.
    idle: Option<Writer>,
    step: Option<Job<Writer>>,
    background: Background,
    /// The snapshot that it started from. The log after it is delivered only once there is a leader.
    recovered_zxid: Zxid,
    /// What a restart would have to replay.
    entries_since_snapshot: u64,
    bytes_since_snapshot: u64,
}

/// The work that no reply waits for.
enum Background {
    Idle,
    /// A majority may be ahead of our own log. Waiting for it keeps the log free of gaps.
    AwaitingLog(Store),
    Saving(Zxid, Job<()>),
    Saved(Zxid),
    Purging(Job<()>),
}

impl Storage {
    /// Locks the data folder, making it if need be, and recovers what it holds.
    pub async fn open(env: &Env, config: &ServerConfig) -> Result<(Self, Recovered), StorageError> {
        Self::recover(Folder::lock(env.disk(), config).await?, config).await
    }

    async fn recover(folder: Folder, config: &ServerConfig) -> Result<(Self, Recovered), StorageError> {
        let (writer, recovered) = recovery::recover(&folder, config).await?;
        let mut storage = Self {
            folder,
            config: config.clone(),
            batch: Vec::new(),
            idle: Some(writer),
            step: None,
            background: Background::Idle,
            recovered_zxid: recovered.store.zxid(),
            entries_since_snapshot: 0,
            bytes_since_snapshot: 0,
        };
        storage.count(&recovered.durable.entries);
        Ok((storage, recovered))
    }

    /// Takes Zab's next step. Nothing happens until [`Storage::poll_done`] is called.
    pub fn submit(&mut self, op: DiskOp) {
        match op {
            DiskOp::Append(entries) => {
                self.count(&entries);
                self.batch.extend(entries);
            }
            DiskOp::Sync => {
                let batch = mem::take(&mut self.batch);
                self.start(|writer| writer.append(batch));
            }
            DiskOp::Truncate(last_kept) => self.start(|writer| writer.truncate(last_kept)),
            DiskOp::InstallSnapshot(snapshot) => {
                (self.entries_since_snapshot, self.bytes_since_snapshot) = (0, 0);
                if matches!(self.background, Background::AwaitingLog(_)) {
                    self.background = Background::Idle;
                }
                let purges = self.config.snapshots_kept.is_some();
                self.start(|writer| writer.install(snapshot, purges));
            }
            DiskOp::StoreAcceptedEpoch(epoch) => {
                self.start(|writer| writer.store_epochs(move |epochs| epochs.accepted = epoch));
            }
            DiskOp::StoreCurrentEpoch(epoch) => {
                self.start(|writer| writer.store_epochs(move |epochs| epochs.current = epoch));
            }
        }
    }

    /// Starts a snapshot of `store`, which holds only committed transactions, if one is due.
    pub fn snapshot_if_due(&mut self, store: &Store) {
        let is_long = self.entries_since_snapshot >= self.config.snapshot_count
            || self.bytes_since_snapshot >= LONG_LOG_BYTES;
        // Saving a large tree to spare a short replay would cost more than it gains.
        let enough_entries = is_long && self.bytes_since_snapshot >= store.data_size() as u64 / 2;
        let is_due = enough_entries || self.bytes_since_snapshot >= self.config.snapshot_log_bytes;
        if is_due && store.zxid() > self.recovered_zxid && matches!(self.background, Background::Idle) {
            (self.entries_since_snapshot, self.bytes_since_snapshot) = (0, 0);
            self.background = Background::AwaitingLog(store.clone());
        }
    }

    /// Drives the work, and reports the next piece to finish. Poll again after any other call.
    pub fn poll_done(&mut self, context: &mut Context<'_>) -> Poll<Result<Done, StorageError>> {
        if let Some(step) = &mut self.step
            && let Poll::Ready(result) = step.as_mut().poll(context)
        {
            self.step = None;
            self.idle = Some(result?);
            // Under load Zab's next step follows at once, so this is the only chance.
            self.plan_background();
            return Poll::Ready(Ok(Done::Step));
        }
        loop {
            self.plan_background();
            let (Background::Saving(_, job) | Background::Purging(job)) = &mut self.background else {
                return Poll::Pending;
            };
            let result = std::task::ready!(job.as_mut().poll(context));
            let finished = mem::replace(&mut self.background, Background::Idle);
            result?;
            if let Background::Saving(zxid, _) = finished {
                self.background = Background::Saved(zxid);
                return Poll::Ready(Ok(Done::Snapshot(zxid)));
            }
        }
    }

    /// Finishes the work that has begun, so that none of it lands after the locks have gone.
    pub async fn close(self) {
        // Nobody is told of this work, so its failure is no worse than a crash before it.
        if let Some(step) = self.step {
            _ = step.await;
        }
        if let Background::Saving(_, job) | Background::Purging(job) = self.background {
            _ = job.await;
        }
    }

    fn start<F>(&mut self, step: impl FnOnce(Writer) -> F)
    where
        F: Future<Output = Result<Writer, StorageError>> + Send + 'static,
    {
        let writer = self.idle.take().expect("a disk step was submitted before the last was done");
        self.step = Some(Box::pin(step(writer)));
    }

    /// Decides only between steps, when all that the writer knows is durable.
    fn plan_background(&mut self) {
        let Some(writer) = &mut self.idle else { return };
        match self.background {
            Background::AwaitingLog(ref store) if store.zxid() <= writer.newest_snapshot() => {
                self.background = Background::Idle;
            }
            Background::AwaitingLog(ref store) if store.zxid() <= writer.last_zxid() => {
                let (zxid, chunks) = (store.zxid(), store.snapshot(self.config.snapshot_chunk_bytes));
                let job = snapshot_file::write(self.folder.clone(), zxid, chunks);
                self.background = Background::Saving(zxid, Box::pin(job));
            }
            Background::Saved(zxid) => {
                writer.snapshots.insert(zxid);
                let removals = self.config.snapshots_kept.map(|kept| writer.purge(kept)).unwrap_or_default();
                let folder = self.folder.clone();
                self.background = Background::Purging(Box::pin(async move { folder.run(removals).await }));
            }
            _ => {}
        }
    }

    fn count(&mut self, entries: &[Entry]) {
        self.entries_since_snapshot += entries.len() as u64;
        self.bytes_since_snapshot += record::size(entries) as u64;
    }
}
