//! One table of watches, indexed both ways.

use std::collections::BTreeMap;

use zksim_wire::{Path, path};

/// Recursive watches sort first, so that a change below a node passes over its other watchers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Mode {
    Recursive,
    Persistent,
    OneShot,
}

/// A watcher has at most one watch on a path: as in ZooKeeper 3.8, a later one replaces the earlier.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WatchTable<W> {
    /// Each list is sorted. Most have one watcher, for which a set would take ten times the room.
    by_path: BTreeMap<Path, Vec<(Mode, W)>>,
    by_watcher: BTreeMap<(W, Path), Mode>,
    recursive_count: usize,
}

impl<W> Default for WatchTable<W> {
    fn default() -> Self {
        Self { by_path: BTreeMap::new(), by_watcher: BTreeMap::new(), recursive_count: 0 }
    }
}

impl<W: Copy + Ord> WatchTable<W> {
    pub fn len(&self) -> usize {
        self.by_watcher.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &(W, Path)> {
        self.by_watcher.keys()
    }

    pub fn is_watched(&self, path: &str) -> bool {
        self.by_path.contains_key(path)
    }

    pub fn add(&mut self, watcher: W, path: &Path, mode: Mode) {
        match self.by_watcher.insert((watcher, path.clone()), mode) {
            Some(earlier) if earlier == mode => return,
            Some(earlier) => self.unlist(watcher, path, earlier),
            None => {}
        }
        let watchers = self.by_path.entry(path.clone()).or_insert_with(|| Vec::with_capacity(1));
        watchers.insert(watchers.partition_point(|&other| other < (mode, watcher)), (mode, watcher));
        self.recursive_count += usize::from(mode == Mode::Recursive);
    }

    /// Returns whether there was such a watch.
    pub fn remove(&mut self, watcher: W, path: &Path) -> bool {
        let Some(mode) = self.by_watcher.remove(&(watcher, path.clone())) else { return false };
        self.unlist(watcher, path, mode);
        true
    }

    pub fn remove_all(&mut self, watcher: W) {
        let from_first = self.by_watcher.range((watcher, Path::default())..).map(|(key, _)| key);
        let held: Vec<_> = from_first.take_while(|(other, _)| *other == watcher).cloned().collect();
        for (watcher, path) in held {
            self.remove(watcher, &path);
        }
    }

    fn unlist(&mut self, watcher: W, path: &str, mode: Mode) {
        let watchers = self.by_path.get_mut(path).expect("both indexes hold every watch");
        watchers.remove(watchers.partition_point(|&other| other < (mode, watcher)));
        if watchers.is_empty() {
            self.by_path.remove(path);
        }
        self.recursive_count -= usize::from(mode == Mode::Recursive);
    }

    /// Collects the watchers of this very path, bar recursive ones, and uses up the one-shot watches.
    pub fn fire_direct(&mut self, path: &Path, fired: &mut Vec<W>) {
        let Some(watchers) = self.by_path.get_mut(path) else { return };
        watchers.retain(|&(mode, watcher)| {
            if mode != Mode::Recursive {
                fired.push(watcher);
            }
            if mode == Mode::OneShot {
                self.by_watcher.remove(&(watcher, path.clone()));
            }
            mode != Mode::OneShot
        });
        if watchers.is_empty() {
            self.by_path.remove(path);
        }
    }

    /// Collects the recursive watchers of the path and of its ancestors.
    pub fn fire_recursive(&self, path: &str, fired: &mut Vec<W>) {
        if self.recursive_count == 0 {
            return;
        }
        let lineage = std::iter::successors(Some(path), |&path| {
            path::split(path).filter(|_| path != "/").map(|(parent, _)| parent)
        });
        for watchers in lineage.filter_map(|path| self.by_path.get(path)) {
            let recursive = watchers.iter().take_while(|(mode, _)| *mode == Mode::Recursive);
            fired.extend(recursive.map(|&(_, watcher)| watcher));
        }
    }
}
