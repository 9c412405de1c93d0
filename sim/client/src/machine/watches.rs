//! Which watches the server has for the session, and which recipes want them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use zksim_wire::{
    AddWatchMode, ErrorCode, Path, Request, Response, SetWatches, WatchEvent, WatchEventKind, WatcherType,
    Zxid, path,
};

use super::{Input, Output, RecipeId};

/// Keeps each restoring request far below the longest that a server accepts.
const RESTORE_BATCH_LEN: usize = 128 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    Data,
    Exist,
    Children,
    Persistent,
    Recursive,
}

impl Kind {
    fn asked_by(request: &Request) -> Option<(&Path, Self)> {
        match request {
            Request::GetData { path, watch: true } => Some((path, Self::Data)),
            Request::Exists { path, watch: true } => Some((path, Self::Exist)),
            Request::GetChildren { path, watch: true, .. } => Some((path, Self::Children)),
            Request::AddWatch { path, mode: AddWatchMode::Persistent } => Some((path, Self::Persistent)),
            Request::AddWatch { path, mode: AddWatchMode::Recursive } => Some((path, Self::Recursive)),
            _ => None,
        }
    }

    fn set_by(self, result: &Result<Response, ErrorCode>) -> Option<Self> {
        match (self, result) {
            (Self::Exist, Ok(_)) => Some(Self::Data),
            (Self::Exist, Err(ErrorCode::NoNode)) | (_, Ok(_)) => Some(self),
            (_, Err(_)) => None,
        }
    }

    fn is_one_shot(self) -> bool {
        self < Self::Persistent
    }

    fn hears(self, event: WatchEventKind) -> bool {
        match self {
            Self::Data | Self::Exist | Self::Recursive => event != WatchEventKind::ChildrenChanged,
            Self::Children => matches!(event, WatchEventKind::ChildrenChanged | WatchEventKind::Deleted),
            Self::Persistent => true,
        }
    }

    fn watcher_type(self) -> WatcherType {
        match self {
            Self::Data | Self::Exist => WatcherType::Data,
            Self::Children => WatcherType::Children,
            Self::Persistent | Self::Recursive => WatcherType::Any,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct OnPath {
    /// Watches whose requests are unanswered, oldest first.
    asked: VecDeque<Kind>,
    /// Watches that the server has. One that no recipe wants is waiting to be removed.
    set: BTreeMap<Kind, BTreeSet<RecipeId>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Watches {
    by_path: BTreeMap<Path, OnPath>,
    by_recipe: BTreeMap<RecipeId, BTreeSet<Path>>,
}

impl Watches {
    /// ZooKeeper 3.8 keeps one mode for each connection and path, so the later would replace the earlier.
    pub fn conflicts(&self, request: &Request) -> bool {
        let Some((path, kind)) = Kind::asked_by(request) else { return false };
        let differs = |other: &Kind| *other != kind && !(other.is_one_shot() && kind.is_one_shot());
        self.by_path
            .get(path)
            .is_some_and(|on_path| on_path.asked.iter().chain(on_path.set.keys()).any(differs))
    }

    /// Notes a request that goes out, and returns the path if it asks for a watch.
    pub fn asking(&mut self, request: &Request) -> Option<Path> {
        let (path, kind) = Kind::asked_by(request)?;
        self.by_path.entry(path.clone()).or_default().asked.push_back(kind);
        Some(path.clone())
    }

    /// Notes the answer to the oldest request for a watch on `path`. Call [`Watches::tidy`] next.
    pub fn answered(&mut self, path: &Path, recipe: RecipeId, result: &Result<Response, ErrorCode>) {
        let on_path = self.by_path.get_mut(path).expect("an entry outlives its unanswered requests");
        if let Some(kind) = on_path.asked.pop_front().expect("a watch was asked for").set_by(result) {
            on_path.set.entry(kind).or_default().insert(recipe);
            self.by_recipe.entry(recipe).or_default().insert(path.clone());
        }
    }

    /// Takes a recipe off its watches, and returns the paths to [`Watches::tidy`].
    pub fn unwatch(&mut self, recipe: RecipeId) -> BTreeSet<Path> {
        let paths = self.by_recipe.remove(&recipe).unwrap_or_default();
        for path in &paths {
            let on_path = self.by_path.get_mut(path).expect("an entry outlives its watchers");
            on_path.set.values_mut().for_each(|watchers| _ = watchers.remove(&recipe));
        }
        paths
    }

    /// Forgets the watches on `path` that nobody wants, and returns the requests that remove them.
    pub fn tidy(&mut self, path: &Path) -> Vec<Request> {
        let mut removals = Vec::new();
        // A removal would overtake the answer to an earlier request, and take its watch too.
        if let Some(on_path) = self.by_path.get_mut(path).filter(|on_path| on_path.asked.is_empty()) {
            let unwanted = on_path.set.extract_if(.., |_, watchers| watchers.is_empty());
            removals.extend(unwanted.map(|(kind, _)| Request::RemoveWatches {
                path: path.clone(),
                watcher: kind.watcher_type(),
            }));
            if on_path.set.is_empty() {
                self.by_path.remove(path);
            }
        }
        removals
    }

    /// Passes an event to each recipe that watches for it, once.
    pub fn fire(&mut self, event: &WatchEvent, output: &mut Output) {
        let mut woken = self.fire_on_path(event);
        let mut below = &*event.path;
        while let Some((ancestor, _)) = path::split(below).filter(|_| below != "/") {
            let recursive = self.by_path.get(ancestor).and_then(|on_path| on_path.set.get(&Kind::Recursive));
            woken.extend(recursive.into_iter().flatten().filter(|_| Kind::Recursive.hears(event.kind)));
            below = ancestor;
        }
        woken.sort_unstable();
        woken.dedup();
        woken.into_iter().for_each(|recipe| output.tell(recipe, Input::Watch(event.clone())));
    }

    fn fire_on_path(&mut self, event: &WatchEvent) -> Vec<RecipeId> {
        let mut woken = Vec::new();
        let Some(on_path) = self.by_path.get_mut(&event.path) else { return woken };
        on_path.set.retain(|kind, watchers| {
            let hears = kind.hears(event.kind);
            woken.extend(watchers.iter().filter(|_| hears));
            !(hears && kind.is_one_shot())
        });
        for recipe in &woken {
            if !on_path.set.values().any(|watchers| watchers.contains(recipe))
                && let Some(paths) = self.by_recipe.get_mut(recipe)
                && paths.remove(&event.path)
                && paths.is_empty()
            {
                self.by_recipe.remove(recipe);
            }
        }
        if on_path.set.is_empty() && on_path.asked.is_empty() {
            self.by_path.remove(&event.path);
        }
        woken
    }

    /// Watches go with their connection, so only those that are wanted are worth remembering.
    pub fn disconnected(&mut self) {
        self.by_path.retain(|_, on_path| {
            on_path.asked.clear();
            on_path.set.retain(|_, watchers| !watchers.is_empty());
            !on_path.set.is_empty()
        });
    }

    /// The requests that set every watch again, and fire those whose nodes changed after `since`.
    pub fn restore(&self, since: Zxid) -> Vec<Request> {
        let mut batches: Vec<SetWatches> = Vec::new();
        let mut room = 0;
        for (path, kind) in
            self.by_path.iter().flat_map(|(path, on)| on.set.keys().map(move |kind| (path, kind)))
        {
            let len = path.len() + size_of::<i32>();
            if room < len {
                batches.push(SetWatches { since, ..SetWatches::default() });
                room = RESTORE_BATCH_LEN;
            }
            room = room.saturating_sub(len);
            let batch = batches.last_mut().expect("there was no room without a batch");
            let paths = match kind {
                Kind::Data => &mut batch.data,
                Kind::Exist => &mut batch.exist,
                Kind::Children => &mut batch.children,
                Kind::Persistent => &mut batch.persistent,
                Kind::Recursive => &mut batch.recursive,
            };
            paths.push(path.clone());
        }
        batches.into_iter().map(|batch| Request::SetWatches(Box::new(batch))).collect()
    }
}
