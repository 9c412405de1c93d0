//! The one copy of the code in which every bug is planted. It is kept, so that builds are incremental.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::ops::Add;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wait4::{ResUse, Wait4};
use walkdir::WalkDir;

use super::mutation::Changes;

const PROFILE: &str = "mutant";
const PROGRAM: &str = "zksim-hunt";
const NOT_SOURCE: [&str; 4] = ["target", ".git", "zksim-out", "zksim-data"];

/// Real time, and the time on all cores together, which other work on the machine affects less.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { seconds: self.seconds + other.seconds, cpu_seconds: self.cpu_seconds + other.cpu_seconds }
    }
}

pub struct Scratch {
    pub checkout: PathBuf,
    copy: PathBuf,
    target: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Two runs at once would each search the other's bug.
    pub fn lock(checkout: &Path) -> Result<Self> {
        let folder = checkout.join("target/bugs");
        let (copy, target) = (folder.join("checkout"), folder.join("target"));
        fs::create_dir_all(&copy).with_context(|| format!("cannot create {}", copy.display()))?;
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock().with_context(|| format!("another `bugs` is using {}", folder.display()))?;
        Ok(Self { checkout: checkout.to_owned(), copy, target, _lock: lock })
    }

    /// Builds the searches from the checkout as it is now, with these changes and no others.
    pub fn build(&self, changes: &Changes) -> Result<Cost> {
        self.mirror(changes).with_context(|| format!("cannot copy the code to {}", self.copy.display()))?;
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.args(["build", "--quiet", "--profile", PROFILE, "--package", PROGRAM, "--target-dir"]);
        // CI often turns incremental builds off, since it builds only once.
        cargo.arg(&self.target).current_dir(&self.copy).env_remove("CARGO_INCREMENTAL");
        Ok(run(&mut cargo).context("it does not compile")?.1)
    }

    /// Runs one search of the latest build.
    pub fn hunt<T: DeserializeOwned>(&self, words: &[&str]) -> Result<(T, Cost)> {
        let mut hunt = Command::new(self.target.join(PROFILE).join(PROGRAM));
        let (json, cost) = run(hunt.args(words).current_dir(&self.copy))?;
        Ok((serde_json::from_str(&json)?, cost))
    }

    /// Cargo goes by modification times, so only a file that differs is written.
    fn mirror(&self, changes: &Changes) -> Result<()> {
        let files = source_files(&self.checkout)?;
        for gone in source_files(&self.copy)?.difference(&files) {
            fs::remove_file(self.copy.join(gone))?;
        }
        for file in &files {
            let wanted = match changes.get(file) {
                Some(text) => text.clone().into_bytes(),
                None => fs::read(self.checkout.join(file))?,
            };
            let twin = self.copy.join(file);
            if !fs::read(&twin).is_ok_and(|present| present == wanted) {
                fs::create_dir_all(twin.parent().expect("it is inside the copy"))?;
                fs::write(twin, wanted)?;
            }
        }
        Ok(())
    }
}

fn source_files(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    let is_source = |entry: &walkdir::DirEntry| !NOT_SOURCE.iter().any(|name| entry.file_name() == *name);
    for entry in WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_source) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.insert(entry.path().strip_prefix(root)?.to_owned());
        }
    }
    Ok(files)
}

/// Its standard output, if it succeeds.
fn run(command: &mut Command) -> Result<(String, Cost)> {
    let program = Path::new(command.get_program()).display().to_string();
    let (output, complaints, started) = (tempfile::tempfile()?, tempfile::tempfile()?, Instant::now());
    let child = command.stdout(output.try_clone()?).stderr(complaints.try_clone()?).spawn();
    let ResUse { status, rusage } = child.with_context(|| format!("cannot start {program}"))?.wait4()?;
    let (seconds, cpu_seconds) =
        (started.elapsed().as_secs_f64(), (rusage.utime + rusage.stime).as_secs_f64());
    let text = |mut file: File| file.rewind().and_then(|()| io::read_to_string(file));
    ensure!(status.success(), "{program} ended with {status}\n{}", text(complaints)?);
    Ok((text(output)?, Cost { seconds, cpu_seconds }))
}
