//! The whole world behind one lock, and the history that flows out of it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Waker;

use parking_lot::Mutex;
use zksim_faults::{Asked, Director, Links, Signal};
use zksim_history::{ClientId, Event, NodeId, Record, ServerId, Time, WorldEvent};
use zksim_wire::SessionId;

use crate::alarm::{Alarm, Timers};
use crate::process::{Life, Process};
use crate::sockets::Sockets;
use crate::tally::Happening;
use crate::{Breakdown, Costs, Setup, Tally};

/// A run is one thread. The lock is there because host futures are `Send`.
pub(crate) struct Shared {
    pub state: Mutex<State>,
    pub polls: Arc<AtomicU64>,
}

/// Work that runs processes' code, their destructors included, and so must wait for the lock to be free.
pub(crate) enum Chore {
    Boot(Arc<Life>),
    Bury(Arc<Life>),
    Expire(ServerId, SessionId),
}

pub(crate) struct State {
    pub seed: u64,
    pub costs: Costs,
    pub timers: Timers,
    pub servers: usize,
    /// The servers, then the clients.
    pub processes: Vec<Process>,
    pub sockets: Sockets,
    pub links: Links,
    pub director: Director,
    /// Set while cues are carried out, since what they record must not start the next one.
    pub striking: bool,
    pub chores: VecDeque<Chore>,
    pub supervisor: Alarm,
    /// The runner, while it waits for a [`WorldEvent`].
    pub runner: Option<Waker>,
    /// The clients that have work left and are running or will be.
    pub working: BTreeSet<ClientId>,
    pub breakdown: Option<Breakdown>,
    pub tally: Tally,
    observer: Box<dyn FnMut(&Record) + Send>,
}

impl State {
    pub fn new(seed: u64, setup: Setup) -> Self {
        let director = Director::new(setup.plan, setup.servers, setup.clients);
        let nodes = director.roster().servers().chain(director.roster().clients());
        Self {
            seed,
            costs: setup.costs,
            timers: Timers::new(),
            servers: setup.servers.into(),
            processes: nodes.map(|node| Process::new(node, seed)).collect(),
            sockets: Sockets::default(),
            links: Links::default(),
            director,
            striking: false,
            chores: VecDeque::new(),
            supervisor: Alarm::default(),
            runner: None,
            working: BTreeSet::new(),
            breakdown: None,
            tally: Tally::default(),
            observer: setup.observer,
        }
    }

    pub fn index_of(&self, node: NodeId) -> usize {
        match node {
            NodeId::Server(server) => usize::from(server.0) - 1,
            NodeId::Client(client) => self.servers + client.0 as usize - 1,
            NodeId::World => panic!("the world is not a process"),
        }
    }

    /// Adds an event to the history. A fault that waits for it strikes before this returns.
    pub fn record(&mut self, process: Option<usize>, mut event: Event) {
        let time = self.timers.now();
        let (node, local_time) = match process.map(|index| &self.processes[index]) {
            None => (NodeId::World, time),
            Some(Process { id, clock, .. }) => {
                if let Event::Recipe(event) = &mut event
                    && let Some(deadline) = event.deadline_mut()
                {
                    *deadline = clock.moment_of(*deadline);
                }
                (*id, clock.reading(time))
            }
        };
        if let Event::World(event) = &event {
            if let (NodeId::Client(client), WorldEvent::Finished) = (node, event) {
                self.working.remove(&client);
            }
            self.runner.take().into_iter().for_each(Waker::wake);
        }
        self.tally.events += 1;
        self.tally.hash(Happening::Event, time, process.map_or(0, |index| index + 1), &[]);
        let record = Record { time, local_time, node, event };
        (self.observer)(&record);
        self.director.observe(&record);
        self.obey_director(time);
    }

    /// Reports a frame or disk step. A fault that waits for it strikes before this returns.
    pub fn signal(&mut self, signal: Signal, process: usize, asked: Option<&Asked>) {
        if self.director.awaits(signal) {
            let now = self.timers.now();
            self.director.signal(now, signal, self.processes[process].id, asked);
            self.obey_director(now);
        }
    }

    pub fn obey_director(&mut self, now: Time) {
        if !std::mem::replace(&mut self.striking, true) {
            while let Some(cue) = self.director.next_cue(now) {
                self.carry_out(cue);
            }
            self.striking = false;
            self.supervisor.ring_by(self.director.deadline(), &mut self.timers);
        }
    }

    pub fn add_chore(&mut self, chore: Chore) {
        self.chores.push_back(chore);
        self.call_supervisor();
    }

    pub fn break_down(&mut self, breakdown: Breakdown) {
        self.breakdown.get_or_insert(breakdown);
        self.call_supervisor();
    }

    fn call_supervisor(&mut self) {
        self.supervisor.ring_by(self.timers.now(), &mut self.timers);
    }
}
