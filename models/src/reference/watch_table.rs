//! The watches of one connection, and the events that they are owed.

use zksim_history::Change;
use zksim_wire::WatchEventKind::{ChildrenChanged, Created, DataChanged, Deleted};
use zksim_wire::{
    AddWatchMode, ErrorCode, Path, Request, SetWatches, WatchEvent, WatchEventKind, WatcherType,
};

use super::Answer;
use super::tree::{View, parent_of};
use crate::judge::is_within;

/// ZooKeeper keeps data watches and child watches apart. A persistent watch is one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Data,
    Children,
}

#[derive(Clone, Debug)]
struct Watch {
    path: Path,
    side: Side,
    /// `None` for a one-shot watch.
    mode: Option<AddWatchMode>,
}

/// One connection's watches.
#[derive(Clone, Debug, Default)]
pub struct WatchTable(Vec<Watch>);

impl WatchTable {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the request can set, check or remove a watch.
    pub fn is_concerned_by(request: &Request) -> bool {
        match request {
            Request::Exists { watch, .. }
            | Request::GetData { watch, .. }
            | Request::GetChildren { watch, .. } => *watch,
            Request::AddWatch { .. }
            | Request::SetWatches(_)
            | Request::CheckWatches { .. }
            | Request::RemoveWatches { .. } => true,
            _ => false,
        }
    }

    /// Sets the watches that a request leaves, given its answer. A multiRead ignores its parts' flags.
    pub fn register(&mut self, request: &Request, answer: &Answer) {
        match (request, answer) {
            (Request::Exists { path, watch: true }, Ok(_) | Err(ErrorCode::NoNode))
            | (Request::GetData { path, watch: true }, Ok(_)) => self.set(path, Side::Data, None),
            (Request::GetChildren { path, watch: true, .. }, Ok(_)) => self.set(path, Side::Children, None),
            (Request::AddWatch { path, mode }, Ok(_)) => self.set_persistent(path, *mode),
            _ => {}
        }
    }

    /// Whether it has a watch of that type on `path`.
    pub fn contains(&self, path: &str, watcher: WatcherType) -> bool {
        self.0.iter().any(|watch| watch.is(path, watcher))
    }

    /// Removes the watches of that type on `path`, and says whether there were any.
    pub fn remove(&mut self, path: &str, watcher: WatcherType) -> bool {
        self.0.extract_if(.., |watch| watch.is(path, watcher)).count() > 0
    }

    /// Takes back an earlier connection's watches, and returns the events for those already overtaken.
    pub fn restore(&mut self, watches: &SetWatches, view: View<'_>) -> Vec<WatchEvent> {
        let mut events = Vec::new();
        let mut settle = |path: &Path, side, missed: Option<WatchEventKind>| match missed {
            Some(kind) => events.push(WatchEvent { kind, path: path.clone() }),
            None => self.set(path, side, None),
        };
        for path in &watches.data {
            let changed =
                view.node(path).map(|node| (node.stat.mzxid > watches.since).then_some(DataChanged));
            settle(path, Side::Data, changed.unwrap_or(Some(Deleted)));
        }
        for path in &watches.exist {
            settle(path, Side::Data, view.node(path).ok().map(|_| Created));
        }
        for path in &watches.children {
            let changed =
                view.node(path).map(|node| (node.stat.pzxid > watches.since).then_some(ChildrenChanged));
            settle(path, Side::Children, changed.unwrap_or(Some(Deleted)));
        }
        watches.persistent.iter().for_each(|path| self.set_persistent(path, AddWatchMode::Persistent));
        watches.recursive.iter().for_each(|path| self.set_persistent(path, AddWatchMode::Recursive));
        events
    }

    /// Uses up the one-shot watches that a change fires, and passes on its events in order.
    pub fn fire(&mut self, change: &Change, mut notify: impl FnMut(WatchEvent)) {
        let (kind, path) = match change {
            Change::Created { path, .. } => (Created, path),
            Change::Deleted { path } => (Deleted, path),
            Change::DataSet { path } => (DataChanged, path),
            Change::AclSet { .. } | Change::SessionEnded { .. } => return,
        };
        if self.trigger(kind, path) {
            notify(WatchEvent { kind, path: path.clone() });
        }
        let lists_anything = self.0.iter().any(|watch| watch.side == Side::Children);
        if kind != DataChanged && lists_anything && self.trigger(ChildrenChanged, parent_of(path)) {
            notify(WatchEvent { kind: ChildrenChanged, path: parent_of(path).into() });
        }
    }

    fn trigger(&mut self, kind: WatchEventKind, path: &str) -> bool {
        let mut fired = false;
        self.0.retain(|watch| {
            let hears = kind == Deleted || (kind == ChildrenChanged) == (watch.side == Side::Children);
            let fires = hears
                && match watch.mode {
                    Some(AddWatchMode::Recursive) => kind != ChildrenChanged && is_within(path, &watch.path),
                    _ => *watch.path == *path,
                };
            fired |= fires;
            !fires || watch.mode.is_some()
        });
        fired
    }

    fn set_persistent(&mut self, path: &Path, mode: AddWatchMode) {
        self.set(path, Side::Data, Some(mode));
        self.set(path, Side::Children, Some(mode));
    }

    /// A connection has one watch on each side of a path, so the later replaces the earlier.
    fn set(&mut self, path: &Path, side: Side, mode: Option<AddWatchMode>) {
        self.0.retain(|watch| watch.side != side || watch.path != *path);
        self.0.push(Watch { path: path.clone(), side, mode });
    }
}

impl Watch {
    fn is(&self, path: &str, watcher: WatcherType) -> bool {
        let other = if self.side == Side::Data { WatcherType::Children } else { WatcherType::Data };
        *self.path == *path && watcher != other
    }
}
