//! What the machines ask of whoever drives them.

use std::collections::VecDeque;

use zksim_history::Events;
use zksim_wire::{ConnectRequest, Request};

use super::{Input, RecipeId};

/// Something to do on the one connection that a client has at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// Open a connection, then call `handle_connected` or `handle_disconnected`.
    Connect {
        /// The server's place in the list.
        server: usize,
    },
    /// Send the opening frame.
    Handshake(ConnectRequest),
    /// Send a request. The driver picks its xid.
    Send(Request),
    /// Close the connection and report nothing more from it.
    Disconnect,
}

/// A reusable buffer for one step's results. Record the events, then perform the effects in order.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// What to do.
    pub effects: Vec<Effect>,
    /// What happened. Requests, replies and notifications are recorded by the driver, which has the xids.
    pub events: Events,
    /// Inputs on their way to one recipe, or to all. Empty between steps.
    pub(super) deliveries: VecDeque<(Option<RecipeId>, Input)>,
}

impl Output {
    /// An empty buffer that emits into `events`.
    pub fn new(events: Events) -> Self {
        Self { events, ..Self::default() }
    }

    pub(super) fn tell(&mut self, recipe: RecipeId, input: Input) {
        self.deliveries.push_back((Some(recipe), input));
    }

    pub(super) fn tell_all(&mut self, input: Input) {
        self.deliveries.push_back((None, input));
    }
}
