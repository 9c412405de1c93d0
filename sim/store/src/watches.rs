//! The watches of one server's connections.

use std::collections::BTreeSet;

use zksim_wire::WatchEventKind::{ChildrenChanged, Created, DataChanged, Deleted};
use zksim_wire::{AclList, AddWatchMode, ErrorCode, Path, Permissions, Request, Response, SessionId};
use zksim_wire::{SetWatches, WatchEvent, WatcherType, Zxid};

use crate::watch_table::{Mode, WatchTable};
use crate::{Identities, Store};

/// A change that watchers may be waiting for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trigger {
    /// What to tell them.
    pub event: WatchEvent,
    pub(crate) acl: AclList,
}

impl Trigger {
    /// Whether a watcher may be told. Otherwise a recursive watch would list nodes that it cannot read.
    pub fn is_visible_to(&self, identities: &Identities) -> bool {
        identities.require(&self.acl, Permissions::READ).is_ok()
    }
}

/// Who waits for what. `W` names a connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Watches<W> {
    /// Data and exist watches. A persistent watch is in both tables.
    data: WatchTable<W>,
    children: WatchTable<W>,
}

impl<W> Default for Watches<W> {
    fn default() -> Self {
        Self { data: WatchTable::default(), children: WatchTable::default() }
    }
}

impl<W: Copy + Ord> Watches<W> {
    /// Answers a request about watches, or anything that [`Store::read`] does, leaving the watch that it
    /// asks for. Events that restored watches have `missed` must be sent before the reply.
    pub fn answer(
        &mut self,
        watcher: W,
        request: &Request,
        store: &Store,
        session: SessionId,
        identities: &Identities,
        missed: &mut Vec<WatchEvent>,
    ) -> Result<Response, ErrorCode> {
        match request {
            Request::SetWatches(watches) => {
                self.restore(watcher, watches, store, missed);
                Ok(Response::Empty)
            }
            Request::AddWatch { path, mode } => {
                self.add_lasting(watcher, path, *mode);
                Ok(Response::WatchAdded)
            }
            // ZooKeeper 3.8 says yes if any connection has such a watch, not only the one that asks.
            Request::CheckWatches { path, watcher: kind } => {
                self.in_tables(*kind, |table| table.is_watched(path))
            }
            Request::RemoveWatches { path, watcher: kind } => {
                self.in_tables(*kind, |table| table.remove(watcher, path))
            }
            _ => {
                let result = store.read(request, session, identities);
                match (request, &result) {
                    (Request::Exists { path, watch: true }, Ok(_) | Err(ErrorCode::NoNode))
                    | (Request::GetData { path, watch: true }, Ok(_)) => {
                        self.data.add(watcher, path, Mode::OneShot)
                    }
                    (Request::GetChildren { path, watch: true, .. }, Ok(_)) => {
                        self.children.add(watcher, path, Mode::OneShot);
                    }
                    _ => {}
                }
                result
            }
        }
    }

    /// Uses up the one-shot watches that `trigger` sets off, and names each of its watchers once, in
    /// order. Tell those to whom it [is visible](Trigger::is_visible_to).
    pub fn fire(&mut self, trigger: &Trigger) -> Vec<W> {
        let (WatchEvent { kind, path }, mut fired) = (&trigger.event, Vec::new());
        if *kind != ChildrenChanged {
            self.data.fire_direct(path, &mut fired);
            self.data.fire_recursive(path, &mut fired);
        }
        if matches!(kind, ChildrenChanged | Deleted) {
            self.children.fire_direct(path, &mut fired);
        }
        if *kind == Deleted {
            self.children.fire_recursive(path, &mut fired);
        }
        fired.sort_unstable();
        fired.dedup();
        fired
    }

    /// Forgets the watches of a connection that has closed.
    pub fn remove_watcher(&mut self, watcher: W) {
        self.data.remove_all(watcher);
        self.children.remove_all(watcher);
    }

    /// How many watches there are, as ZooKeeper counts them: a persistent one counts twice.
    pub fn count(&self) -> usize {
        self.data.len() + self.children.len()
    }

    /// Each watcher with each path that it watches in any way.
    pub fn census(&self) -> BTreeSet<(W, Path)> {
        self.data.iter().chain(self.children.iter()).cloned().collect()
    }

    /// Visits each table of that type, and succeeds if any visit finds a watch.
    fn in_tables(
        &mut self,
        kind: WatcherType,
        mut visit: impl FnMut(&mut WatchTable<W>) -> bool,
    ) -> Result<Response, ErrorCode> {
        let in_data = kind != WatcherType::Children && visit(&mut self.data);
        let in_children = kind != WatcherType::Data && visit(&mut self.children);
        if in_data || in_children { Ok(Response::Empty) } else { Err(ErrorCode::NoWatcher) }
    }

    fn add_lasting(&mut self, watcher: W, path: &Path, mode: AddWatchMode) {
        let mode = match mode {
            AddWatchMode::Persistent => Mode::Persistent,
            AddWatchMode::Recursive => Mode::Recursive,
        };
        self.data.add(watcher, path, mode);
        self.children.add(watcher, path, mode);
    }

    /// A one-shot watch whose change has happened fires at once. Persistent watches replay nothing.
    fn restore(&mut self, watcher: W, watches: &SetWatches, store: &Store, missed: &mut Vec<WatchEvent>) {
        let mut fire_or_add = |table: &mut WatchTable<W>, path: &Path, happened| match happened {
            Some(kind) => missed.push(WatchEvent { kind, path: path.clone() }),
            None => table.add(watcher, path, Mode::OneShot),
        };
        let change = |zxid: Option<Zxid>, kind| match zxid {
            Some(zxid) => (zxid > watches.since).then_some(kind),
            None => Some(Deleted),
        };
        for path in &watches.data {
            let mzxid = store.stat(path).map(|stat| stat.mzxid);
            fire_or_add(&mut self.data, path, change(mzxid, DataChanged));
        }
        for path in &watches.exist {
            fire_or_add(&mut self.data, path, store.stat(path).map(|_| Created));
        }
        for path in &watches.children {
            let pzxid = store.stat(path).map(|stat| stat.pzxid);
            fire_or_add(&mut self.children, path, change(pzxid, ChildrenChanged));
        }
        watches.persistent.iter().for_each(|path| self.add_lasting(watcher, path, AddWatchMode::Persistent));
        watches.recursive.iter().for_each(|path| self.add_lasting(watcher, path, AddWatchMode::Recursive));
    }
}
