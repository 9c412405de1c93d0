//! The handle that programs hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use bytes::BytesMut;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use zksim_host::Env;
use zksim_wire::{MAX_REQUEST_LEN, Path, Request, Response, SessionId};

use crate::call::{Call, Caller};
use crate::chroot::{self, Chroot};
use crate::driver::{AnyRecipe, Boxed, Command, Driver};
use crate::machine::RecipeId;
use crate::state::{SessionState, StateKeeper};
use crate::watcher::WatchFeed;
use crate::{Config, ConnectionState, Error, Pending, StateChanges, Watcher};

/// A session with a ZooKeeper ensemble, replaced by a new one whenever it is lost.
///
/// Clones share the session, which is closed when the last clone, watcher and guard is dropped.
/// A call is queued when it is made, not when it is awaited, so calls pipeline in the order made.
#[derive(Clone, Debug)]
pub struct Client(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    env: Env,
    config: Config,
    chroot: Chroot,
    commands: mpsc::UnboundedSender<Command>,
    state: Arc<Mutex<SessionState>>,
    next_recipe: AtomicU64,
    unanswered: Arc<AtomicUsize>,
}

impl Client {
    /// Opens a session, or fails with [`Error::Unreachable`] after the connection timeout.
    pub async fn connect(env: &Env, config: Config) -> Result<Self, Error> {
        let client = Self::new(env, config)?;
        let connected = env.timeout(client.config().connection_timeout, client.connected()).await;
        connected.unwrap_or(Err(Error::Unreachable)).map(|()| client)
    }

    /// A client that connects in the background, for as long as that takes.
    pub fn new(env: &Env, config: Config) -> Result<Self, Error> {
        let (servers, chroot) = config.endpoints(env)?;
        let session = config.session(servers.len(), env)?;
        let (commands, inbox) = mpsc::unbounded_channel();
        let client = Self(Arc::new(Shared {
            env: env.clone(),
            config,
            chroot,
            commands,
            state: Arc::default(),
            next_recipe: AtomicU64::new(0),
            unanswered: Arc::default(),
        }));
        client.start(StateKeeper(client.0.state.clone()));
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
        self.0.commands.closed().await;
    }

    /// The clock, tasks and randomness that the client runs on.
    pub fn env(&self) -> &Env {
        &self.0.env
    }

    /// The settings that it was made with.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The state of the connection.
    pub fn state(&self) -> ConnectionState {
        self.0.state.lock().state
    }

    /// The state now, and every change from now on.
    pub fn state_changes(&self) -> StateChanges {
        self.0.state.lock().follow()
    }

    /// The present session, connected or suspended.
    pub fn session_id(&self) -> Option<SessionId> {
        self.0.state.lock().session
    }

    /// A valid path as the server knows it, with the chroot in front.
    pub fn server_path(&self, path: &str) -> Result<Path, Error> {
        chroot::validate(path)?;
        let mut path = path.into();
        self.chroot().add(&mut path);
        Ok(path)
    }

    /// Refuses a request that a server would answer by closing the connection.
    pub fn check_length(request: &Request) -> Result<(), Error> {
        let mut frame = BytesMut::with_capacity(256);
        request.encode(0, &mut frame);
        let len = frame.len() - size_of::<i32>();
        if len > MAX_REQUEST_LEN { Err(Error::TooLarge(len)) } else { Ok(()) }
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
        mut request: Request,
        feed: Option<WatchFeed>,
    ) -> (RecipeId, impl Pending<Response> + use<>) {
        let id = self.next_id();
        let checked = self.chroot().add_to_request(&mut request).and_then(|()| Self::check_length(&request));
        let answer = checked.and_then(|()| Caller::admit(&self.0.unanswered)).map(|(caller, answer)| {
            self.command(Command::Start(
                id,
                Boxed(Box::new(Call::new(request, caller, feed, self.config()))),
            ));
            answer
        });
        let client = self.clone();
        (id, async move {
            let mut response = answer?.await.unwrap_or(Err(Error::Closed))?;
            client.chroot().strip_from_response(&mut response);
            Ok(response)
        })
    }

    pub(crate) fn chroot(&self) -> &Chroot {
        &self.0.chroot
    }

    fn next_id(&self) -> RecipeId {
        RecipeId(self.0.next_recipe.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn start(&self, recipe: impl AnyRecipe) -> RecipeId {
        let id = self.next_id();
        self.command(Command::Start(id, Boxed(Box::new(recipe))));
        id
    }

    /// Once the task has gone the command is dropped, which tells whoever waits on it.
    pub(crate) fn command(&self, command: Command) {
        _ = self.0.commands.send(command);
    }
}
