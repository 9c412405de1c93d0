//! A host for one task, whose sockets and clock move only when told to.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use zksim_history::{Event, Time};
use zksim_host::{BoxFuture, ConnectionId, Disk, Host, ListenerId, Network, NetworkEvent};

use crate::MemoryDisk;

const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 1);

#[derive(Default)]
struct Wires {
    now: Time,
    listeners: u32,
    connections_made: u64,
    events: VecDeque<NetworkEvent>,
    /// What the server has sent on each connection that is open.
    open: BTreeMap<ConnectionId, Vec<u8>>,
    /// The same for the connection that it closed last.
    last_words: Vec<u8>,
}

#[derive(Clone, Default)]
struct SharedWires(Arc<Mutex<Wires>>);

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub struct PuppetHost {
    disk: MemoryDisk,
    wires: SharedWires,
    task: Mutex<Option<BoxFuture<()>>>,
}

impl PuppetHost {
    pub fn new(disk: MemoryDisk) -> Self {
        Self { disk, wires: SharedWires::default(), task: Mutex::new(None) }
    }

    /// Polls the task until it has nothing to do.
    pub fn run(&self) {
        let woken = Arc::new(Woken(true.into()));
        let (waker, mut task) = (Waker::from(woken.clone()), self.task.lock());
        while woken.0.swap(false, Ordering::Relaxed) {
            task.take_if(|task| task.as_mut().poll(&mut Context::from_waker(&waker)).is_ready());
        }
    }

    pub fn kill(&self) {
        self.task.lock().take();
    }

    pub fn wait(&self, duration: Duration) {
        let later = self.now() + duration;
        self.wires.0.lock().now = later;
        self.run();
    }

    /// The server binds its client port last.
    pub fn accept_client(&self) -> ConnectionId {
        let last = self.wires.0.lock().listeners - 1;
        self.accept(ListenerId(last))
    }

    pub fn accept_peer(&self) -> ConnectionId {
        self.accept(ListenerId(0))
    }

    /// Delivers bytes, and returns what the server has sent on that connection since the last call.
    pub fn exchange(&self, connection: ConnectionId, bytes: &[u8]) -> Bytes {
        if bytes.is_empty() || !self.wires.0.lock().open.contains_key(&connection) {
            return Bytes::new();
        }
        self.deliver(NetworkEvent::Received(connection, Bytes::copy_from_slice(bytes)));
        let wires = &mut *self.wires.0.lock();
        std::mem::take(wires.open.get_mut(&connection).unwrap_or(&mut wires.last_words)).into()
    }

    pub fn hang_up(&self, connection: ConnectionId) {
        if self.wires.0.lock().open.remove(&connection).is_some() {
            self.deliver(NetworkEvent::Closed(connection));
        }
    }

    fn accept(&self, listener: ListenerId) -> ConnectionId {
        let connection = self.wires.clone().connect("");
        self.deliver(NetworkEvent::Accepted { listener, connection, peer: ADDRESS });
        connection
    }

    fn deliver(&self, event: NetworkEvent) {
        self.wires.0.lock().events.push_back(event);
        self.run();
    }
}

impl Host for PuppetHost {
    fn now(&self) -> Time {
        self.wires.0.lock().now
    }

    fn wall_millis(&self) -> i64 {
        self.now().since_start().as_millis() as i64
    }

    fn random(&self) -> u64 {
        self.wires.0.lock().connections_made
    }

    fn sleep_until(&self, _deadline: Time) -> BoxFuture<()> {
        panic!("a server waits only on its network")
    }

    fn spawn(&self, task: BoxFuture<()>) {
        assert!(self.task.lock().replace(task).is_none(), "a server is one task");
    }

    fn network(&self) -> Box<dyn Network> {
        Box::new(self.wires.clone())
    }

    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(self.disk.clone())
    }

    fn is_observed(&self) -> bool {
        false
    }

    fn observe(&self, _event: Event) {}
}

impl Network for SharedWires {
    fn listen(&mut self, _address: &str) -> io::Result<(ListenerId, SocketAddr)> {
        let mut wires = self.0.lock();
        wires.listeners += 1;
        Ok((ListenerId(wires.listeners - 1), ADDRESS))
    }

    fn connect(&mut self, _address: &str) -> ConnectionId {
        let mut wires = self.0.lock();
        wires.connections_made += 1;
        let connection = ConnectionId(wires.connections_made);
        wires.open.insert(connection, Vec::new());
        connection
    }

    fn send(&mut self, connection: ConnectionId, bytes: Bytes) {
        self.0.lock().open.entry(connection).and_modify(|sent| sent.extend_from_slice(&bytes));
    }

    fn unsent(&self, _connection: ConnectionId) -> usize {
        0
    }

    fn report_drained(&mut self, connection: ConnectionId) {
        self.0.lock().events.push_back(NetworkEvent::Drained(connection));
    }

    fn set_reading(&mut self, _connection: ConnectionId, _reading: bool) {}

    fn close(&mut self, connection: ConnectionId) {
        let mut wires = self.0.lock();
        wires.last_words = wires.open.remove(&connection).unwrap_or_default();
    }

    fn poll_event(&mut self, _context: &mut Context<'_>, deadline: Time) -> Poll<NetworkEvent> {
        let mut wires = self.0.lock();
        let event =
            if deadline <= wires.now { Some(NetworkEvent::Deadline) } else { wires.events.pop_front() };
        event.map_or(Poll::Pending, Poll::Ready)
    }
}
