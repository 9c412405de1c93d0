//! A process's side of its disk: each step takes time, can fail, and can be the last.

use std::collections::{BTreeMap, BTreeSet};
use std::future::{pending, poll_fn};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use rand::RngExt;
use zksim_faults::{Blow, Kind, Signal, Stream, stream};
use zksim_host::{BoxFuture, Disk, DiskError, DiskStep};

use crate::files::{Files, SyncPoint};
use crate::host::SimHost;
use crate::process::number;
use crate::state::State;
use crate::tally::Happening;

/// One machine's disk.
pub(crate) struct Drive {
    files: Files,
    random: Stream,
    /// The faults in force, by their place in the plan.
    faults: BTreeMap<usize, (Kind, Duration)>,
    stalled: Vec<Waker>,
    locked: BTreeSet<PathBuf>,
}

impl Drive {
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

    pub fn release_locks(&mut self) {
        self.locked.clear();
    }

    fn suffers(&self, kind: Kind) -> bool {
        self.faults.values().any(|(fault, _)| *fault == kind)
    }

    fn change(&mut self, step: &DiskStep) -> io::Result<()> {
        let full = self.suffers(Kind::DiskFull);
        match step {
            DiskStep::CreateFolder(folder) => self.files.create_folder(folder),
            DiskStep::Create(_) if full => return Err(ErrorKind::StorageFull.into()),
            DiskStep::Create(file) => self.files.create(file)?,
            DiskStep::Write { file, offset, bytes } => {
                let (file, offset) = (self.files.open(file)?, *offset as usize);
                if full && offset + bytes.len() > file.cached.len() {
                    file.write(offset, &bytes[..self.random.random_range(0..bytes.len().max(1))]);
                    return Err(ErrorKind::StorageFull.into());
                }
                file.write(offset, bytes);
            }
            DiskStep::SetLength { file, length } => self.files.open(file)?.set_length(*length as usize),
            DiskStep::Rename { from, to } => self.files.rename(from, Some(to))?,
            DiskStep::Remove(file) => self.files.rename(file, None)?,
            DiskStep::Sync(_) | DiskStep::SyncFolder(_) => unreachable!("a sync takes time"),
        }
        Ok(())
    }

    fn finish_sync(&mut self, path: &Path, file: Option<(usize, SyncPoint)>) -> io::Result<()> {
        let fails = self.suffers(Kind::DiskError);
        match file.map(|(number, point)| (self.files.files.get_mut(&number), point)) {
            // As on Linux, trying again would not bring the pages back.
            Some((Some(file), _)) if fails => file.drop_cache(&mut self.random),
            Some((Some(file), point)) => file.sync(point),
            None if !fails => self.files.sync_folder(path)?,
            _ => {}
        }
        if fails { Err(io::Error::other("input/output error")) } else { Ok(()) }
    }
}

impl State {
    pub fn drive(&mut self, index: usize) -> &mut Drive {
        let process = &mut self.processes[index];
        process.drive.get_or_insert_with(|| {
            let random = stream(self.seed, "disk", number(process.id));
            let (files, faults, stalled, locked) = Default::default();
            Box::new(Drive { files, random, faults, stalled, locked })
        })
    }

    fn hash_step(&mut self, index: usize, step: &DiskStep) {
        let (now, (action, path)) = (self.timers.now(), step.describe());
        self.tally.hash(Happening::Disk, now, index, action.as_bytes());
        self.tally.hash(Happening::Disk, now, index, path.as_os_str().as_encoded_bytes());
        match step {
            DiskStep::Write { offset, bytes, .. } => {
                self.tally.hash(Happening::Disk, now, *offset as usize, bytes)
            }
            DiskStep::SetLength { length, .. } => {
                self.tally.hash(Happening::Disk, now, *length as usize, &[])
            }
            _ => {}
        }
    }
}

impl SimHost {
    /// Never returns to a dead process, which would go on to the next step.
    async fn with_state<T>(&self, act: impl FnOnce(&mut State, usize) -> T) -> T {
        let output = self.lock_if_alive().map(|mut state| act(&mut state, self.life.process));
        match output.filter(|_| self.life.is_alive()) {
            Some(output) => output,
            None => pending().await,
        }
    }

    async fn perform(&self, step: &DiskStep) -> io::Result<()> {
        match step {
            DiskStep::Sync(path) | DiskStep::SyncFolder(path) => self.sync(step, path).await,
            _ => {
                let is_write = matches!(step, DiskStep::Write { .. });
                self.with_state(|state, index| {
                    state.hash_step(index, step);
                    state.drive(index).change(step)?;
                    state.signal(if is_write { Signal::DiskWrite } else { Signal::DiskChange }, index, None);
                    Ok(())
                })
                .await
            }
        }
    }

    async fn sync(&self, step: &DiskStep, path: &Path) -> io::Result<()> {
        let begin = |state: &mut State, index: usize| {
            let (costs, start) = (state.costs, state.timers.now().max(state.processes[index].cpu_free_at));
            let drive = state.drive(index);
            let file = match step {
                DiskStep::Sync(_) => {
                    let number = drive.files.find(path)?;
                    Some((number, drive.files.files[&number].sync_point()))
                }
                _ => None,
            };
            let slowness = drive.faults.values().map(|(_, by)| *by).sum();
            io::Result::Ok((file, start + costs.draw_sync(&mut drive.random) + slowness))
        };
        let (file, end) = self.with_state(begin).await?;
        self.shared.sleep_until(end).await;
        poll_fn(|context| {
            let mut state = self.shared.state.lock();
            let drive = state.drive(self.life.process);
            if drive.suffers(Kind::StalledDisk) {
                drive.stalled.push(context.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(())
        })
        .await;
        self.with_state(|state, index| {
            state.hash_step(index, step);
            state.drive(index).finish_sync(path, file)?;
            state.tally.syncs += 1;
            state.signal(Signal::DiskSync, index, None);
            Ok(())
        })
        .await
    }

    fn look<T: Send + 'static>(
        &self,
        action: &'static str,
        path: &Path,
        look: impl FnOnce(&mut Files, &Path) -> io::Result<T> + Send + 'static,
    ) -> BoxFuture<Result<T, DiskError>> {
        let (host, path) = (self.clone(), path.to_owned());
        Box::pin(async move {
            let found = host.with_state(|state, index| {
                state.tally.hash(
                    Happening::Disk,
                    state.timers.now(),
                    index,
                    path.as_os_str().as_encoded_bytes(),
                );
                look(&mut state.drive(index).files, &path)
            });
            found.await.map_err(|cause| DiskError { action, path, cause })
        })
    }
}

impl Disk for SimHost {
    fn run(&self, steps: Vec<DiskStep>) -> BoxFuture<Result<(), DiskError>> {
        let host = self.clone();
        Box::pin(async move {
            for step in &steps {
                host.perform(step).await.map_err(|cause| {
                    let (action, path) = step.describe();
                    DiskError { action, path: path.to_owned(), cause }
                })?;
            }
            Ok(())
        })
    }

    fn read(&self, file: &Path, offset: u64, length: usize) -> BoxFuture<Result<Bytes, DiskError>> {
        self.look("read", file, move |files, file| {
            let rest = files.open(file)?.cached.get(offset as usize..).unwrap_or_default();
            Ok(Bytes::copy_from_slice(&rest[..length.min(rest.len())]))
        })
    }

    fn list(&self, folder: &Path) -> BoxFuture<Result<Vec<String>, DiskError>> {
        self.look("list", folder, Files::list)
    }

    fn lock(&self, file: &Path) -> Result<Box<dyn Send + Sync>, DiskError> {
        let take = |state: &mut State| state.drive(self.life.process).locked.insert(file.to_owned());
        if self.lock_if_alive().is_some_and(|mut state| take(&mut state)) {
            Ok(Box::new(FileLock(self.clone(), file.to_owned())))
        } else {
            Err(DiskError { action: "lock", path: file.to_owned(), cause: ErrorKind::WouldBlock.into() })
        }
    }
}

struct FileLock(SimHost, PathBuf);

impl Drop for FileLock {
    fn drop(&mut self) {
        if let Some(mut state) = self.0.lock_if_alive() {
            state.drive(self.0.life.process).locked.remove(&self.1);
        }
    }
}
