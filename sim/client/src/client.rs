//! The handle that programs hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, oneshot};
use zksim_host::Env;
use zksim_wire::{Path, Request, Response, SessionId};

use crate::call::{Answer, Call, Caller, MAX_UNANSWERED_CALLS};
use crate::chroot::{self, Chroot};
use crate::driver::{AnyRecipe, Boxed, Command, Driver};
use crate::machine::RecipeId;
use crate::state::{SessionState, StateKeeper};
use crate::watcher::WatchFeed;
use crate::{Config, ConnectionState, Error, Pending, StateChanges, Watcher, check_request};

/// A session with a ZooKeeper ensemble, replaced by a new one whenever it is lost.
///
/// Clones share the session, which is closed in the background when the last clone, watcher and guard is
/// dropped. A program that is about to exit should [`close`](Client::close) it, or its ephemeral nodes stay
/// until the session expires.
///
/// A call is queued when it is made, not when it is awaited, so calls pipeline in the order made.
#[derive(Clone, Debug)]
pub struct Client {
    shared: Arc<Shared>,
    chroot: Chroot,
}

#[derive(Debug)]
struct Shared {
    env: Env,
    config: Config,
    commands: mpsc::UnboundedSender<Command>,
    state: Arc<Mutex<SessionState>>,
    next_recipe: AtomicU64,
    places_for_calls: Arc<Semaphore>,
}

impl Client {
    /// Opens a session, or fails with [`Error::Unreachable`] after the connection timeout.
    pub async fn connect(env: &Env, config: Config) -> Result<Self, Error> {
        let client = Self::new(env, config)?;
        let connected = env.timeout(client.config().connection_timeout, client.connected()).await;
        connected.unwrap_or(Err(Error::Unreachable))?;
        Ok(client)
    }

    /// A client that connects in the background, for as long as that takes.
    pub fn new(env: &Env, config: Config) -> Result<Self, Error> {
        let (servers, chroot) = config.endpoints(env)?;
        let session = config.session(servers.len(), env)?;
        let (commands, inbox) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            env: env.clone(),
            config,
            commands,
            state: Arc::default(),
            next_recipe: AtomicU64::new(0),
            places_for_calls: Arc::new(Semaphore::new(MAX_UNANSWERED_CALLS)),
        });
        let client = Self { shared, chroot };
        client.start(StateKeeper(client.shared.state.clone()));
        env.spawn(Driver::run(env.clone(), servers, session, inbox));
        Ok(client)
    }

    /// Waits until there is a connection.
    pub async fn connected(&self) -> Result<(), Error> {
        let mut changes = self.state_changes();
        while changes.next().await.ok_or(Error::Closed)? != ConnectionState::Connected {}
        Ok(())
    }

    /// Voids every guard, fails every call and ends the session, within the close timeout.
    pub async fn close(&self) {
        self.command(Command::Close);
        self.shared.commands.closed().await;
    }

    /// The clock, tasks and randomness that the client runs on.
    pub fn env(&self) -> &Env {
        &self.shared.env
    }

    /// The settings that it was made with.
    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// The state of the connection.
    pub fn state(&self) -> ConnectionState {
        self.shared.state.lock().state
    }

    /// The state now, and every change from now on.
    pub fn state_changes(&self) -> StateChanges {
        self.shared.state.lock().follow()
    }

    /// The present session, connected or suspended.
    pub fn session_id(&self) -> Option<SessionId> {
        self.shared.state.lock().session
    }

    /// A valid path as the server knows it, with the chroot in front.
    pub fn server_path(&self, path: &str) -> Result<Path, Error> {
        chroot::validate(path)?;
        let mut path = path.into();
        self.chroot.add(&mut path);
        Ok(path)
    }

    /// Sends any request, under the chroot and the retry policy. A watch that it sets is removed at once.
    pub fn call(&self, request: Request) -> impl Pending<Response> + use<> {
        self.submit(request, None).1
    }

    /// Sends a request that sets a watch. The watcher is live if the answer is `Ok`, or `NoNode` to an exists.
    pub fn call_watching(&self, request: Request) -> (impl Pending<Response> + use<>, Watcher) {
        let (feed, updates) = WatchFeed::new();
        let (id, answer) = self.submit(request, Some(feed));
        (answer, Watcher { client: self.clone(), id, updates })
    }

    fn submit(
        &self,
        request: Request,
        feed: Option<WatchFeed>,
    ) -> (RecipeId, impl Pending<Response> + use<>) {
        let id = self.next_id();
        let queued = self.queue_call(id, request, feed);
        let client = self.clone();
        let answer = async move {
            let mut response = queued?.await.unwrap_or(Err(Error::Closed))?;
            client.chroot.strip_from_response(&mut response);
            Ok(response)
        };
        (id, answer)
    }

    fn queue_call(
        &self,
        id: RecipeId,
        mut request: Request,
        feed: Option<WatchFeed>,
    ) -> Result<oneshot::Receiver<Answer>, Error> {
        self.chroot.add_to_request(&mut request)?;
        check_request(&request)?;
        let (caller, answer) = Caller::admit(&self.shared.places_for_calls)?;
        let call = Call::new(request, caller, feed, self.config());
        self.command(Command::Start(id, Boxed(Box::new(call))));
        Ok(answer)
    }

    pub(crate) fn chroot(&self) -> &Chroot {
        &self.chroot
    }

    /// The same session, taking paths as the server knows them.
    pub(crate) fn without_chroot(&self) -> Self {
        Self { shared: self.shared.clone(), chroot: Chroot::default() }
    }

    fn next_id(&self) -> RecipeId {
        RecipeId(self.shared.next_recipe.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn start(&self, recipe: impl AnyRecipe) -> RecipeId {
        let id = self.next_id();
        self.command(Command::Start(id, Boxed(Box::new(recipe))));
        id
    }

    /// Once the task has gone the command is dropped, which tells whoever waits on it.
    pub(crate) fn command(&self, command: Command) {
        _ = self.shared.commands.send(command);
    }
}
