//! One machine and the process that runs on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;

use madsim::runtime::NodeHandle;
use rand::RngExt;
use zksim_faults::{Stream, stream};
use zksim_history::{NodeId, Time};

use crate::clock::Clock;
use crate::drive::Drive;

/// One life of a process, from a start to a stop. Its tasks check it before every poll.
pub(crate) struct Life {
    pub process: usize,
    pub node: NodeHandle,
    alive: AtomicBool,
    paused: AtomicBool,
}

impl Life {
    pub fn new(process: usize, node: NodeHandle) -> Self {
        Self { process, node, alive: true.into(), paused: false.into() }
    }

    /// Once false, the world discards whatever the process still does: madsim's kill runs
    /// destructors, and a crashed holder must not release its lock.
    pub fn is_alive(&self) -> bool {
        self.alive.load(Relaxed)
    }

    pub fn end(&self) {
        self.alive.store(false, Relaxed);
    }

    pub fn is_paused(&self) -> bool {
        self.paused.load(Relaxed)
    }

    /// Returns whether that changed anything.
    pub fn set_paused(&self, paused: bool) -> bool {
        self.paused.swap(paused, Relaxed) != paused
    }
}

/// A machine, which outlasts the lives of its process.
pub(crate) struct Process {
    pub id: NodeId,
    pub life: Option<Arc<Life>>,
    pub clock: Clock,
    pub random: Stream,
    /// Made at first use, since clients have no files.
    pub drive: Option<Box<Drive>>,
    /// How many faults in force keep the process down, keep the machine off, and pause it.
    pub kills: u32,
    pub outages: u32,
    pub pauses: u32,
    pub parked: Vec<Waker>,
    pub cut_off: bool,
    pub cpu_free_at: Time,
    /// When it began the batch of events that it is now working through.
    pub batch_time: Time,
    pub nic_free_at: Time,
    pub mailboxes: Vec<usize>,
}

impl Process {
    pub fn new(id: NodeId, seed: u64) -> Self {
        const DAY_NANOS: u64 = 86_400_000_000_000;
        let mut random = stream(seed, "process", number(id));
        Self {
            id,
            life: None,
            clock: Clock::new(Time(random.random_range(0..DAY_NANOS))),
            random,
            drive: None,
            kills: 0,
            outages: 0,
            pauses: 0,
            parked: Vec::new(),
            cut_off: false,
            cpu_free_at: Time::ZERO,
            batch_time: Time::ZERO,
            nic_free_at: Time::ZERO,
            mailboxes: Vec::new(),
        }
    }

    pub fn is_client(&self) -> bool {
        matches!(self.id, NodeId::Client(_))
    }
}

/// Names a process's random streams, whatever the number of other processes.
pub(crate) fn number(id: NodeId) -> u64 {
    match id {
        NodeId::World => 0,
        NodeId::Server(server) => server.0.into(),
        NodeId::Client(client) => 256 + u64::from(client.0),
    }
}
