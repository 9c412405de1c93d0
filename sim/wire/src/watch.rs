//! Watches and what they report.

use serde::{Deserialize, Serialize};

use crate::Path;
use crate::jute::numbered;

numbered! {
    /// What happened to a watched node.
    WatchEventKind {
        /// It was created.
        Created = 1,
        /// It was deleted.
        Deleted = 2,
        /// Its data was set.
        DataChanged = 3,
        /// A child was created or deleted.
        ChildrenChanged = 4,
    }
}

numbered! {
    /// Which watches to check or remove.
    WatcherType {
        /// Child watches.
        Children = 1,
        /// Data and exist watches.
        Data = 2,
        /// Watches of any kind.
        Any = 3,
    }
}

numbered! {
    /// How far a persistent watch reaches.
    AddWatchMode {
        /// The node's data and its child list.
        Persistent = 0,
        /// The node and all below it, without child-list events.
        Recursive = 1,
    }
}

/// A notification from the server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WatchEvent {
    /// What happened.
    pub kind: WatchEventKind,
    /// To which node.
    pub path: Path,
}
