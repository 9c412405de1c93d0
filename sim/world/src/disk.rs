//! A process's side of its disk: each step takes time, can fail, and can be the last.

use std::future::{pending, poll_fn};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use zksim_faults::{Signal, stream};
use zksim_host::{BoxFuture, Disk, DiskError, DiskStep};

use crate::drive::Drive;
use crate::files::Files;
use crate::host::SimHost;
use crate::process::number;
use crate::state::State;
use crate::tally::Happening;

impl State {
    pub fn drive(&mut self, index: usize) -> &mut Drive {
        let process = &mut self.processes[index];
        process
            .drive
            .get_or_insert_with(|| Box::new(Drive::new(stream(self.seed, "disk", number(process.id)))))
    }

    fn hash_disk(&mut self, place: usize, bytes: &[u8]) {
        self.tally.hash(Happening::Disk, self.timers.now(), place, bytes);
    }

    fn hash_step(&mut self, index: usize, step: &DiskStep) {
        let (action, path) = step.describe();
        self.hash_disk(index, action.as_bytes());
        self.hash_disk(index, path.as_os_str().as_encoded_bytes());
        match step {
            DiskStep::Write { offset, bytes, .. } => self.hash_disk(*offset as usize, bytes),
            DiskStep::SetLength { length, .. } => self.hash_disk(*length as usize, &[]),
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
            let sync = match step {
                DiskStep::Sync(_) => drive.files.begin_file_sync(path)?,
                _ => drive.files.begin_folder_sync(path)?,
            };
            io::Result::Ok((sync, start + drive.draw_sync_time(&costs)))
        };
        let (sync, end) = self.with_state(begin).await?;
        self.shared.sleep_until(end).await;
        poll_fn(|context| self.shared.state.lock().drive(self.life.process).poll_unstalled(context)).await;
        self.with_state(|state, index| {
            state.hash_step(index, step);
            state.drive(index).finish_sync(path, sync)?;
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
                state.hash_disk(index, path.as_os_str().as_encoded_bytes());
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
                host.perform(step).await.map_err(|cause| step.failed(cause))?;
            }
            Ok(())
        })
    }

    fn read(&self, file: &Path, offset: u64, length: usize) -> BoxFuture<Result<Bytes, DiskError>> {
        self.look("read", file, move |files, file| {
            let rest = files.open(file)?.bytes().get(offset as usize..).unwrap_or_default();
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
