//! A file system with a page cache, and what a loss of power leaves of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;

use rand::RngExt;
use zksim_faults::Stream;

const SECTOR: usize = 512;

#[derive(Default)]
pub(crate) struct File {
    pub cached: Vec<u8>,
    durable: Vec<u8>,
    /// Where the two may differ, oldest first.
    dirty: Vec<Range<usize>>,
}

/// What a sync that began at some moment has to save.
#[derive(Clone, Copy)]
pub(crate) struct SyncPoint {
    writes: usize,
    length: usize,
}

impl File {
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        self.dirty.push(offset.min(self.cached.len())..end);
        if end > self.cached.len() {
            self.cached.resize(end, 0);
        }
        self.cached[offset..end].copy_from_slice(bytes);
    }

    pub fn set_length(&mut self, length: usize) {
        self.dirty.push(length.min(self.cached.len())..length.max(self.cached.len()));
        self.cached.resize(length, 0);
    }

    pub fn sync_point(&self) -> SyncPoint {
        SyncPoint { writes: self.dirty.len(), length: self.cached.len() }
    }

    /// Writes made while the sync ran are not covered by it.
    pub fn sync(&mut self, point: SyncPoint) {
        self.durable.resize(point.length, 0);
        let shared = point.length.min(self.cached.len());
        for range in self.dirty.drain(..point.writes.min(self.dirty.len())) {
            let range = range.start.min(shared)..range.end.min(shared);
            self.durable[range.clone()].copy_from_slice(&self.cached[range]);
        }
    }

    /// Keeps any subset of the unsynced sectors, and any length between the old and the new.
    pub fn drop_cache(&mut self, random: &mut Stream) {
        if self.dirty.is_empty() {
            return;
        }
        let (old, new) = (self.durable.len(), self.cached.len());
        let lengths = [old, new, new, random.random_range(old.min(new)..=old.max(new))];
        self.durable.resize(lengths[random.random_range(0..lengths.len())], 0);
        let shared = self.durable.len().min(new);
        let sectors: BTreeSet<_> =
            self.dirty.drain(..).flat_map(|range| range.start / SECTOR..range.end.div_ceil(SECTOR)).collect();
        let survival = draw_survival(random);
        for sector in sectors.into_iter().filter(|_| random.random_bool(survival)) {
            let range = (sector * SECTOR).min(shared)..((sector + 1) * SECTOR).min(shared);
            self.durable[range.clone()].copy_from_slice(&self.cached[range]);
        }
        self.cached.clone_from(&self.durable);
    }
}

/// Losing everything and keeping everything are common, and even odds would almost never give them.
fn draw_survival(random: &mut Stream) -> f64 {
    [0.0, 0.5, 0.5, 1.0][random.random_range(0..4)]
}

/// A change to a folder: one name goes, another now means a file, or both at once.
struct Renaming {
    removed: Option<OsString>,
    added: Option<(OsString, usize)>,
}

#[derive(Default)]
struct Folder {
    names: BTreeMap<OsString, usize>,
    durable: BTreeMap<OsString, usize>,
    unsynced: Vec<Renaming>,
}

impl Renaming {
    fn apply(&self, names: &mut BTreeMap<OsString, usize>) {
        if let Some(name) = &self.removed {
            names.remove(name);
        }
        names.extend(self.added.clone());
    }
}

/// Folders are keyed by their text: comparing paths by component would be the main cost of a write.
#[derive(Default)]
pub(crate) struct Files {
    folders: BTreeMap<OsString, Folder>,
    pub files: BTreeMap<usize, File>,
    created: usize,
}

impl Files {
    pub fn create_folder(&mut self, folder: &Path) {
        for ancestor in folder.ancestors() {
            self.folders.entry(ancestor.as_os_str().to_owned()).or_default();
        }
    }

    fn folder(&mut self, folder: &Path) -> io::Result<&mut Folder> {
        Ok(self.folders.get_mut(folder.as_os_str()).ok_or(ErrorKind::NotFound)?)
    }

    fn folder_of<'a>(&mut self, file: &'a Path) -> io::Result<(&mut Folder, &'a std::ffi::OsStr)> {
        let (folder, name) = file.parent().zip(file.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.folder(folder)?, name))
    }

    pub fn find(&mut self, file: &Path) -> io::Result<usize> {
        let (folder, name) = self.folder_of(file)?;
        Ok(*folder.names.get(name).ok_or(ErrorKind::NotFound)?)
    }

    pub fn open(&mut self, file: &Path) -> io::Result<&mut File> {
        let number = self.find(file)?;
        Ok(self.files.get_mut(&number).expect("a name keeps its file"))
    }

    pub fn list(&mut self, folder: &Path) -> io::Result<Vec<String>> {
        Ok(self.folder(folder)?.names.keys().map(|name| name.to_string_lossy().into_owned()).collect())
    }

    pub fn create(&mut self, file: &Path) -> io::Result<()> {
        if let Ok(existing) = self.open(file) {
            existing.set_length(0);
            return Ok(());
        }
        self.created += 1;
        self.rename_in_folder(None, Some((file, self.created)))?;
        self.files.insert(self.created, File::default());
        Ok(())
    }

    /// Renames `from`, or with no `to` removes it.
    pub fn rename(&mut self, from: &Path, to: Option<&Path>) -> io::Result<()> {
        let number = self.find(from)?;
        self.rename_in_folder(Some(from), to.map(|to| (to, number)))
    }

    fn rename_in_folder(&mut self, removed: Option<&Path>, added: Option<(&Path, usize)>) -> io::Result<()> {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_owned();
        let path = removed.or(added.map(|(path, _)| path)).expect("a renaming has a path");
        let renaming =
            Renaming { removed: removed.map(name), added: added.map(|(path, file)| (name(path), file)) };
        let (folder, _) = self.folder_of(path)?;
        renaming.apply(&mut folder.names);
        folder.unsynced.push(renaming);
        Ok(())
    }

    pub fn sync_folder(&mut self, folder: &Path) -> io::Result<()> {
        let Folder { durable, unsynced, .. } = self.folder(folder)?;
        unsynced.drain(..).for_each(|renaming| renaming.apply(durable));
        self.forget_nameless();
        Ok(())
    }

    pub fn lose_power(&mut self, random: &mut Stream) {
        for Folder { names, durable, unsynced } in self.folders.values_mut() {
            let survival = draw_survival(random);
            unsynced
                .drain(..)
                .filter(|_| random.random_bool(survival))
                .for_each(|renaming| renaming.apply(durable));
            names.clone_from(durable);
        }
        self.forget_nameless();
        self.files.values_mut().for_each(|file| file.drop_cache(random));
    }

    fn forget_nameless(&mut self) {
        let mut named = BTreeSet::new();
        for Folder { durable, unsynced, .. } in self.folders.values() {
            named.extend(durable.values());
            named.extend(unsynced.iter().filter_map(|renaming| Some(renaming.added.as_ref()?.1)));
        }
        self.files.retain(|number, _| named.contains(number));
    }
}
