//! The list of sockets that may have something to report.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use parking_lot::Mutex;

use crate::{ConnectionId, ListenerId};

#[derive(Clone, Copy)]
pub(super) enum Socket {
    Listener(ListenerId),
    Connection(ConnectionId),
}

/// Sockets take turns in the order in which they were woken, and each is listed at most once.
#[derive(Clone, Default)]
pub(super) struct ReadyList(Arc<Mutex<Waiting>>);

#[derive(Default)]
struct Waiting {
    sockets: VecDeque<Socket>,
    task: Option<Waker>,
}

impl ReadyList {
    /// Lists a new socket for its first turn.
    pub(super) fn add(&self, socket: Socket) -> Turn {
        let entry = Arc::new(Entry { list: self.clone(), socket, listed: AtomicBool::new(false) });
        entry.wake_by_ref();
        Turn { waker: entry.clone().into(), entry }
    }

    /// The next socket. If there is none, `task` is woken when there is.
    pub(super) fn next(&self, task: &Waker) -> Option<Socket> {
        let mut waiting = self.0.lock();
        let socket = waiting.sockets.pop_front();
        waiting.task = socket.is_none().then(|| task.clone());
        socket
    }
}

struct Entry {
    list: ReadyList,
    socket: Socket,
    listed: AtomicBool,
}

impl Wake for Entry {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.listed.swap(true, Ordering::AcqRel) {
            return;
        }
        let mut waiting = self.list.0.lock();
        waiting.sockets.push_back(self.socket);
        let task = waiting.task.take();
        drop(waiting);
        if let Some(task) = task {
            task.wake();
        }
    }
}

/// One socket's claim on the list.
pub(super) struct Turn {
    entry: Arc<Entry>,
    waker: Waker,
}

impl Turn {
    /// Begins the socket's turn, and gives the waker that asks for the next.
    pub(super) fn begin(&self) -> &Waker {
        self.entry.listed.swap(false, Ordering::AcqRel);
        &self.waker
    }

    /// Asks for a turn, behind the sockets that wait already.
    pub(super) fn request(&self) {
        self.entry.wake_by_ref();
    }
}
