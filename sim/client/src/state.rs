//! The state of the connection, for programs to read and follow.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use zksim_wire::SessionId;

use crate::machine::{Context, Input, Recipe};

const MAX_UNREAD_CHANGES: usize = 1024;

/// What the client knows of its session. No state proves that a lock is still held: ask its guard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ConnectionState {
    /// There has been no session yet.
    #[default]
    Connecting,
    /// A server is answering.
    Connected,
    /// The connection is gone, and the session may be.
    Suspended,
    /// The session is gone. The client is opening a new one.
    Lost,
    /// The client was closed.
    Closed,
}

#[derive(Debug, Default)]
pub(crate) struct SessionState {
    pub state: ConnectionState,
    pub session: Option<SessionId>,
    followers: Vec<mpsc::Sender<ConnectionState>>,
}

impl SessionState {
    pub fn follow(&mut self) -> StateChanges {
        let (follower, changes) = mpsc::channel(MAX_UNREAD_CHANGES);
        self.followers.retain(|follower| !follower.is_closed());
        if follower.try_send(self.state).is_ok() && self.state != ConnectionState::Closed {
            self.followers.push(follower);
        }
        StateChanges(changes)
    }

    fn enter(&mut self, state: ConnectionState, session: Option<SessionId>) {
        (self.state, self.session) = (state, session);
        self.followers
            .retain(|follower| follower.try_send(state).is_ok() && state != ConnectionState::Closed);
    }
}

/// Keeps a [`SessionState`] current for as long as the client runs.
pub(crate) struct StateKeeper(pub Arc<Mutex<SessionState>>);

impl Recipe for StateKeeper {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        let mut shared = self.0.lock();
        let session = shared.session;
        match input {
            Input::Connected => shared.enter(ConnectionState::Connected, context.connection()),
            Input::Suspended => shared.enter(ConnectionState::Suspended, session),
            Input::SessionLost => shared.enter(ConnectionState::Lost, None),
            _ => {}
        }
    }

    fn is_finished(&self) -> bool {
        false
    }
}

impl Drop for StateKeeper {
    fn drop(&mut self) {
        self.0.lock().enter(ConnectionState::Closed, None);
    }
}

/// The state at the time of asking, then every change.
#[derive(Debug)]
pub struct StateChanges(mpsc::Receiver<ConnectionState>);

impl StateChanges {
    /// The next state. It ends after `Closed`, or early for a reader that fell 1,024 changes behind.
    pub async fn next(&mut self) -> Option<ConnectionState> {
        self.0.recv().await
    }
}
