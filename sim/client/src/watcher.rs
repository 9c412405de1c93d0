//! Receiving a watch's events.

use tokio::sync::mpsc;
use zksim_wire::WatchEvent;

use crate::driver::Command;
use crate::machine::RecipeId;
use crate::{Client, Error};

const MAX_UNREAD_EVENTS: usize = 65_536;
/// Places kept free to say that events were missed, and why the watch ended.
const RESERVED: usize = 2;

type Update = Result<WatchEvent, Error>;

/// The task's half of a watcher.
pub(crate) struct WatchFeed(mpsc::Sender<Update>);

impl WatchFeed {
    pub fn new() -> (Self, mpsc::Receiver<Update>) {
        let (feed, updates) = mpsc::channel(MAX_UNREAD_EVENTS + RESERVED);
        (Self(feed), updates)
    }

    pub fn push(&self, update: Update) {
        match self.0.capacity() {
            ..RESERVED => {}
            RESERVED => _ = self.0.try_send(Err(Error::EventsMissed)),
            _ => _ = self.0.try_send(update),
        }
    }

    pub fn end(self, reason: Error) {
        _ = self.0.try_send(Err(reason));
    }
}

/// A watch. It outlasts connections but not the session, and dropping it removes it from the server.
#[derive(Debug)]
pub struct Watcher {
    pub(crate) client: Client,
    pub(crate) id: RecipeId,
    pub(crate) updates: mpsc::Receiver<Update>,
}

impl Watcher {
    /// The next event. A one-shot watch has only one. Cancelling the wait loses nothing.
    ///
    /// Every error but [`Error::EventsMissed`] is final.
    pub async fn next(&mut self) -> Result<WatchEvent, Error> {
        let mut event = self.updates.recv().await.unwrap_or(Err(Error::WatchEnded))?;
        self.client.chroot().strip(&mut event.path);
        Ok(event)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if !self.updates.is_closed() {
            self.client.command(Command::Stop(self.id));
        }
    }
}
