//! Each request of the protocol as a method.

use std::time::Duration;

use bytes::Bytes;
use zksim_wire::{
    AclList, AddWatchMode, Children, Create, CreateForm, CreateMode, Data, ErrorCode, Identity, OpResult,
    Path, Request, Response, Stat, WatcherType,
};

use crate::{Client, Error, Watcher};

/// The answer to a call that is already queued. Dropping it does not take the call back.
pub trait Pending<T>: Future<Output = Result<T, Error>> + Send + 'static {}

impl<T, F: Future<Output = Result<T, Error>> + Send + 'static> Pending<T> for F {}

/// Awaits an answer and takes it apart. The decoder picks its shape from the request, so no other can come.
macro_rules! unpack {
    ($answer:expr, $shape:pat => $value:expr) => {{
        let answer = $answer;
        async move {
            match answer.await? {
                $shape => Ok::<_, Error>($value),
                other => unreachable!("a request was decoded as {other:?}"),
            }
        }
    }};
}
pub(crate) use unpack;

/// Turns one error into `None`.
async fn unless<T>(absent: ErrorCode, answer: impl Pending<T>) -> Result<Option<T>, Error> {
    match answer.await {
        Err(Error::Server(code)) if code == absent => Ok(None),
        other => other.map(Some),
    }
}

/// Writes. A `version` is the one that the node must have, or [`ANY_VERSION`](crate::ANY_VERSION).
impl Client {
    /// A create with the default data and the provider's ACL, to adjust and pass to [`Client::create_node`].
    pub fn node(&self, path: &str, mode: CreateMode) -> Create {
        let mut on_server = path.into();
        self.chroot().add(&mut on_server);
        let acl = (self.config().acl_provider)(&on_server);
        Create::new(path.into(), self.config().default_data.clone(), acl, mode)
    }

    /// Creates a node exactly as described, and returns its path and Stat.
    pub fn create_node(&self, mut create: Create) -> impl Pending<(Path, Stat)> + use<> {
        if create.form == CreateForm::Plain {
            create.form = CreateForm::WithStat;
        }
        unpack!(self.call(Request::Create(create)), Response::Created { path, stat: Some(stat) } => (path, stat))
    }

    /// Creates a node of any kind but TTL, and returns its path and Stat.
    pub fn create<D: Into<Bytes>>(
        &self,
        path: &str,
        data: D,
        mode: CreateMode,
    ) -> impl Pending<(Path, Stat)> + use<D> {
        self.create_node(Create { data: Some(data.into()), ..self.node(path, mode) })
    }

    /// Creates a node in one of the two TTL modes, which goes once childless and unchanged for `ttl`.
    pub fn create_with_ttl<D: Into<Bytes>>(
        &self,
        path: &str,
        data: D,
        mode: CreateMode,
        ttl: Duration,
    ) -> impl Pending<(Path, Stat)> + use<D> {
        let form = CreateForm::Ttl(i64::try_from(ttl.as_millis()).unwrap_or(i64::MAX));
        self.create_node(Create { form, data: Some(data.into()), ..self.node(path, mode) })
    }

    /// Makes sure that `path` and its ancestors exist, the chroot's too. Missing ones are made persistent.
    pub async fn ensure_path(&self, path: &str) -> Result<(), Error> {
        let (path, client) = (self.server_path(path)?, self.without_chroot());
        let ancestors = path.match_indices('/').skip(1).map(|(end, _)| &path[..end]);
        for node in ancestors.chain([&*path]) {
            // Looking first spares the permission to create where nothing is missing.
            match client.exists(node).await {
                // Releases after 3.8.0 may refuse to show a node, which is then there.
                Ok(Some(_)) | Err(Error::Server(ErrorCode::NoAuth)) => {}
                Ok(None) => {
                    let created = client.create_node(client.node(node, CreateMode::Persistent));
                    unless(ErrorCode::NodeExists, created).await?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Deletes a childless node.
    pub fn delete(&self, path: &str, version: i32) -> impl Pending<()> + use<> {
        unpack!(self.call(Request::Delete { path: path.into(), version }), Response::Empty => ())
    }

    /// Replaces a node's data.
    pub fn set_data<D: Into<Bytes>>(&self, path: &str, data: D, version: i32) -> impl Pending<Stat> + use<D> {
        let request = Request::SetData { path: path.into(), data: Some(data.into()), version };
        unpack!(self.call(request), Response::Stat(stat) => stat)
    }

    /// Replaces a node's ACL. The version is the ACL's own.
    pub fn set_acl(&self, path: &str, acl: AclList, version: i32) -> impl Pending<Stat> + use<> {
        unpack!(self.call(Request::SetAcl { path: path.into(), acl, version }), Response::Stat(stat) => stat)
    }

    /// Presents credentials on this connection and, once they are accepted, on every later one.
    pub fn add_auth<D: Into<Bytes>>(&self, scheme: &str, credentials: D) -> impl Pending<()> + use<D> {
        let request = Request::Auth { scheme: scheme.into(), credentials: Some(credentials.into()) };
        unpack!(self.call(request), Response::Empty => ())
    }
}

/// Reads. They show the connected server's state, which may lag: see [`Client::sync`].
impl Client {
    /// A node's Stat, if it exists.
    pub fn exists(&self, path: &str) -> impl Pending<Option<Stat>> + use<> {
        let answer = self.call(Request::Exists { path: path.into(), watch: false });
        unless(ErrorCode::NoNode, unpack!(answer, Response::Stat(stat) => stat))
    }

    /// A node's data and Stat.
    pub fn get_data(&self, path: &str) -> impl Pending<(Data, Stat)> + use<> {
        let answer = self.call(Request::GetData { path: path.into(), watch: false });
        unpack!(answer, Response::Data { data, stat } => (data, stat))
    }

    /// The names of a node's children, in no order, and its Stat.
    pub fn get_children(&self, path: &str) -> impl Pending<(Children, Stat)> + use<> {
        let answer = self.call(Request::GetChildren { path: path.into(), watch: false, with_stat: true });
        unpack!(answer, Response::Children { children, stat: Some(stat) } => (children, stat))
    }

    /// A node's ACL and Stat.
    pub fn get_acl(&self, path: &str) -> impl Pending<(AclList, Stat)> + use<> {
        unpack!(self.call(Request::GetAcl { path: path.into() }), Response::Acl { acl, stat } => (acl, stat))
    }

    /// Several `GetData` requests, and `GetChildren` without a Stat, against one state. They fail one by one.
    pub fn multi_read(&self, reads: Vec<Request>) -> impl Pending<Vec<OpResult>> + use<> {
        unpack!(self.call(Request::MultiRead(reads)), Response::Multi(results) => results)
    }

    /// Waits until the connected server has applied what its leader had committed.
    pub fn sync(&self, path: &str) -> impl Pending<()> + use<> {
        unpack!(self.call(Request::Sync { path: path.into() }), Response::Synced(_) => ())
    }

    /// The session's ephemeral nodes whose paths start with `prefix`.
    pub fn get_ephemerals(&self, prefix: &str) -> impl Pending<Vec<Path>> + use<> {
        unpack!(self.call(Request::GetEphemerals { prefix: prefix.into() }), Response::Ephemerals(paths) => paths)
    }

    /// How many descendants a node has.
    pub fn count_descendants(&self, path: &str) -> impl Pending<i32> + use<> {
        unpack!(self.call(Request::GetAllChildrenNumber { path: path.into() }), Response::Count(count) => count)
    }

    /// The identities that the server grants this connection.
    pub fn who_am_i(&self) -> impl Pending<Vec<Identity>> + use<> {
        unpack!(self.call(Request::WhoAmI), Response::Identities(identities) => identities)
    }
}

/// Watches.
impl Client {
    /// [`Client::exists`], and a one-shot watcher for the node's creation, change or deletion.
    pub fn watch_exists(&self, path: &str) -> impl Pending<(Option<Stat>, Watcher)> + use<> {
        let (answer, watcher) = self.call_watching(Request::Exists { path: path.into(), watch: true });
        let stat = unless(ErrorCode::NoNode, unpack!(answer, Response::Stat(stat) => stat));
        async { Ok((stat.await?, watcher)) }
    }

    /// [`Client::get_data`], and a one-shot watcher for the node's change or deletion.
    pub fn watch_data(&self, path: &str) -> impl Pending<(Data, Stat, Watcher)> + use<> {
        let (answer, watcher) = self.call_watching(Request::GetData { path: path.into(), watch: true });
        unpack!(answer, Response::Data { data, stat } => (data, stat, watcher))
    }

    /// [`Client::get_children`], and a one-shot watcher for a child coming or going, or the node's deletion.
    pub fn watch_children(&self, path: &str) -> impl Pending<(Children, Stat, Watcher)> + use<> {
        let request = Request::GetChildren { path: path.into(), watch: true, with_stat: true };
        let (answer, watcher) = self.call_watching(request);
        unpack!(answer, Response::Children { children, stat: Some(stat) } => (children, stat, watcher))
    }

    /// A watcher that outlasts its events, on one node or on a whole subtree.
    pub fn add_watch(&self, path: &str, mode: AddWatchMode) -> impl Pending<Watcher> + use<> {
        let (answer, watcher) = self.call_watching(Request::AddWatch { path: path.into(), mode });
        unpack!(answer, Response::WatchAdded => watcher)
    }

    /// Whether the server has such a watch for this connection.
    pub fn has_watch(&self, path: &str, watcher: WatcherType) -> impl Pending<bool> + use<> {
        let answer = self.call(Request::CheckWatches { path: path.into(), watcher });
        async { Ok(unless(ErrorCode::NoWatcher, answer).await?.is_some()) }
    }
}
