//! Folders, the names in them, and what a loss of power leaves of those.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;

use zksim_faults::Stream;

use crate::file::File;
use crate::unsynced::{Mark, Unsynced, survivors};

/// Stands for a file, whatever its name.
type Inode = usize;

/// A change to a folder: one name goes, another now means a file, or both at once.
struct Renaming {
    removed: Option<OsString>,
    added: Option<(OsString, Inode)>,
}

impl Renaming {
    fn apply(&self, names: &mut BTreeMap<OsString, Inode>) {
        if let Some(name) = &self.removed {
            names.remove(name);
        }
        names.extend(self.added.clone());
    }
}

#[derive(Default)]
struct Folder {
    names: BTreeMap<OsString, Inode>,
    durable: BTreeMap<OsString, Inode>,
    unsynced: Unsynced<Renaming>,
}

impl Folder {
    fn change(&mut self, renaming: Renaming) {
        renaming.apply(&mut self.names);
        self.unsynced.push(renaming);
    }
}

/// A sync that has begun, and what it has to save.
#[derive(Clone, Copy)]
pub(crate) enum PendingSync {
    File { inode: Inode, mark: Mark, length: usize },
    Folder(Mark),
}

/// Folders are keyed by their text: comparing paths by component would be the main cost of a write.
#[derive(Default)]
pub(crate) struct Files {
    folders: BTreeMap<OsString, Folder>,
    files: BTreeMap<Inode, File>,
    last_inode: Inode,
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

    /// The folder that holds `file`, and its name there.
    fn locate<'a>(&mut self, file: &'a Path) -> io::Result<(&mut Folder, &'a OsStr)> {
        let (folder, name) = file.parent().zip(file.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.folder(folder)?, name))
    }

    fn find(&mut self, file: &Path) -> io::Result<Inode> {
        let (folder, name) = self.locate(file)?;
        Ok(*folder.names.get(name).ok_or(ErrorKind::NotFound)?)
    }

    pub fn open(&mut self, file: &Path) -> io::Result<&mut File> {
        let inode = self.find(file)?;
        Ok(self.files.get_mut(&inode).expect("a name keeps its file"))
    }

    pub fn list(&mut self, folder: &Path) -> io::Result<Vec<String>> {
        Ok(self.folder(folder)?.names.keys().map(|name| name.to_string_lossy().into_owned()).collect())
    }

    pub fn create(&mut self, file: &Path) -> io::Result<()> {
        if let Ok(existing) = self.open(file) {
            existing.set_length(0);
            return Ok(());
        }
        self.last_inode += 1;
        let inode = self.last_inode;
        let (folder, name) = self.locate(file)?;
        folder.change(Renaming { removed: None, added: Some((name.to_owned(), inode)) });
        self.files.insert(inode, File::default());
        Ok(())
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let inode = self.find(from)?;
        let new_name =
            to.file_name().filter(|_| to.parent() == from.parent()).ok_or(ErrorKind::InvalidInput)?;
        let (folder, name) = self.locate(from)?;
        folder.change(Renaming { removed: Some(name.to_owned()), added: Some((new_name.to_owned(), inode)) });
        Ok(())
    }

    pub fn remove(&mut self, file: &Path) -> io::Result<()> {
        self.find(file)?;
        let (folder, name) = self.locate(file)?;
        folder.change(Renaming { removed: Some(name.to_owned()), added: None });
        Ok(())
    }

    pub fn begin_file_sync(&mut self, file: &Path) -> io::Result<PendingSync> {
        let inode = self.find(file)?;
        let file = &self.files[&inode];
        Ok(PendingSync::File { inode, mark: file.mark(), length: file.bytes().len() })
    }

    pub fn begin_folder_sync(&mut self, folder: &Path) -> io::Result<PendingSync> {
        Ok(PendingSync::Folder(self.folder(folder)?.unsynced.mark()))
    }

    pub fn finish_sync(&mut self, path: &Path, sync: PendingSync) -> io::Result<()> {
        match sync {
            PendingSync::File { inode, mark, length } => {
                // It may have been removed meanwhile.
                if let Some(file) = self.files.get_mut(&inode) {
                    file.sync(mark, length);
                }
            }
            PendingSync::Folder(mark) => {
                let Folder { durable, unsynced, .. } = self.folder(path)?;
                unsynced.take_before(mark).into_iter().flatten().for_each(|renaming| renaming.apply(durable));
                self.forget_nameless();
            }
        }
        Ok(())
    }

    /// A folder's changes stay unsynced.
    pub fn fail_sync(&mut self, sync: PendingSync, random: &mut Stream) {
        if let PendingSync::File { inode, .. } = sync
            && let Some(file) = self.files.get_mut(&inode)
        {
            file.fail_sync(random);
        }
    }

    pub fn lose_power(&mut self, random: &mut Stream) {
        for Folder { names, durable, unsynced } in self.folders.values_mut() {
            survivors(unsynced.take_all(), random).for_each(|renaming| renaming.apply(durable));
            names.clone_from(durable);
        }
        self.forget_nameless();
        self.files.values_mut().for_each(|file| file.lose_power(random));
    }

    fn forget_nameless(&mut self) {
        let mut named = BTreeSet::new();
        for Folder { durable, unsynced, .. } in self.folders.values() {
            named.extend(durable.values());
            named.extend(unsynced.changes().iter().filter_map(|renaming| Some(renaming.added.as_ref()?.1)));
        }
        self.files.retain(|inode, _| named.contains(inode));
    }
}
