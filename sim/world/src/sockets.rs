//! Connections between machines: how packets travel, wait and get lost.
//!
//! As in TCP, a connection never reorders or skips bytes. Across a cut they wait, closes included,
//! and a machine without power answers nothing.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::RngExt;
use zksim_faults::{Blow, Conversation, Kind, Passage, Stream, stream};
use zksim_history::{NodeId, Time};
use zksim_host::ListenerId;

use crate::mailbox::{Letter, Mailbox, Packet};
use crate::process::number;
use crate::state::State;

/// What the two kernels hold for a connection before the sender must queue.
const WINDOW_BYTES: usize = 1 << 20;

/// One end of a connection. The dialling end has an even number, and the other the next.
pub(crate) struct Socket {
    pub process: usize,
    /// `None` before it is accepted and once it is closed.
    pub mailbox: Option<usize>,
    /// Its direction of the link, in [`Sockets::routes`].
    route: usize,
    pub health: Health,
    /// What it sent that cannot travel yet.
    held: VecDeque<Packet>,
    last_arrival: Time,
    /// Bytes that it sent and its peer has not read.
    pub unread: usize,
    pub wants_drained: bool,
    /// What arrived while it was not reading.
    pub set_aside: Option<Vec<Letter>>,
    /// On a client's end, while faults wait for frames.
    pub conversation: Option<Box<Conversation>>,
}

pub(crate) fn other_end(socket: usize) -> usize {
    socket ^ 1
}

pub(crate) fn dialling_end(socket: usize) -> usize {
    socket & !1
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Health {
    Sound,
    /// This fault swallows whatever it sends.
    Swallowed(usize),
    /// The other end has forgotten it, and answers whatever it sends with a reset.
    Forgotten,
}

#[derive(Default)]
pub(crate) struct Sockets {
    pub all: Vec<Socket>,
    pub mailboxes: Vec<Mailbox>,
    /// The mailbox behind each process's port.
    pub listeners: BTreeMap<(usize, u16), (usize, ListenerId)>,
    routes: Vec<Stream>,
    route_numbers: BTreeMap<(usize, usize), usize>,
    /// The sockets with held packets.
    holding: Vec<usize>,
}

impl State {
    /// Makes both ends of a connection, and returns the dialling one.
    pub fn add_connection(&mut self, from: usize, mailbox: usize, to: usize) -> usize {
        let dialler = self.sockets.all.len();
        for (process, peer, mailbox) in [(from, to, Some(mailbox)), (to, from, None)] {
            let Sockets { routes, route_numbers, all, .. } = &mut self.sockets;
            let route = *route_numbers.entry((process, peer)).or_insert_with(|| {
                let link = number(self.processes[process].id) << 32 | number(self.processes[peer].id);
                routes.push(stream(self.seed, "link", link));
                routes.len() - 1
            });
            all.push(Socket {
                process,
                mailbox,
                route,
                health: Health::Sound,
                held: VecDeque::new(),
                last_arrival: Time::ZERO,
                unread: 0,
                wants_drained: false,
                set_aside: None,
                conversation: None,
            });
        }
        self.sockets.mailboxes[mailbox].sockets.push(dialler);
        dialler
    }

    fn ends(&self, socket: usize) -> (NodeId, NodeId) {
        let node = |socket: usize| self.processes[self.sockets.all[socket].process].id;
        (node(socket), node(other_end(socket)))
    }

    fn passage(&self, socket: usize) -> Passage {
        let (from, to) = self.ends(socket);
        let mut passage = self.links.passage(from, to);
        passage.cut |= self.processes[self.sockets.all[other_end(socket)].process].outages > 0;
        passage
    }

    /// Sends a packet from `socket` to the other end, now or once it can travel.
    pub fn transmit(&mut self, socket: usize, packet: Packet, now: Time) {
        let passage = self.passage(socket);
        let blocked = passage.cut
            || match packet {
                Packet::Dial(_) => passage.hangs_connects || self.passage(other_end(socket)).cut,
                Packet::Data(..) => passage.choked,
                _ => false,
            };
        let sender = &mut self.sockets.all[socket];
        if matches!(sender.health, Health::Swallowed(_)) {
            return;
        }
        if blocked || !sender.held.is_empty() {
            if sender.held.is_empty() {
                self.sockets.holding.push(socket);
            }
            sender.held.push_back(packet);
            return;
        }
        let forgotten =
            sender.health == Health::Forgotten || self.sockets.all[other_end(socket)].mailbox.is_none();
        match packet {
            Packet::Dial(port) => self.answer_dial(socket, port, passage, now),
            Packet::Data(..) if forgotten => self.answer_with_reset(socket, passage, now),
            _ if forgotten => {}
            Packet::Data(mut bytes, frames) => {
                while passage.splits && bytes.len() > 1 {
                    let random = &mut self.sockets.routes[self.sockets.all[socket].route];
                    // Mostly inside a length or header, where readers go wrong.
                    let most = if random.random_ratio(3, 4) { 9 } else { bytes.len() };
                    let length = random.random_range(1..most.min(bytes.len()));
                    self.carry(socket, Packet::Data(bytes.split_to(length), 0), passage, now);
                }
                self.carry(socket, Packet::Data(bytes, frames), passage, now);
            }
            packet => _ = self.carry(socket, packet, passage, now),
        }
    }

    fn arrival(&mut self, socket: usize, bytes: usize, passage: Passage, departure: Time) -> Time {
        let sender = &mut self.sockets.all[socket];
        let nic_free_at = &mut self.processes[sender.process].nic_free_at;
        *nic_free_at = departure.max(*nic_free_at) + self.costs.transmission(bytes);
        let latency = self.costs.draw_latency(&mut self.sockets.routes[sender.route]) + passage.delay;
        // Strictly later, so that split pieces are read apart.
        sender.last_arrival = (*nic_free_at + latency).max(sender.last_arrival + Duration::from_nanos(200));
        sender.last_arrival
    }

    fn carry(&mut self, socket: usize, packet: Packet, passage: Passage, now: Time) -> Time {
        let length = if let Packet::Data(bytes, _) = &packet { bytes.len() } else { 0 };
        let departure = now.max(self.processes[self.sockets.all[socket].process].cpu_free_at);
        let arrival = self.arrival(socket, length, passage, departure);
        self.post(other_end(socket), packet, arrival);
        arrival
    }

    /// Puts a packet in `socket`'s mailbox, if it still has one.
    pub fn post(&mut self, socket: usize, packet: Packet, arrival: Time) {
        let Socket { mailbox: Some(mailbox), process, .. } = self.sockets.all[socket] else { return };
        let mailbox = &mut self.sockets.mailboxes[mailbox];
        mailbox.post(Letter { arrival, socket, packet });
        mailbox.alarm.ring_by(arrival.max(self.processes[process].cpu_free_at), &mut self.timers);
    }

    /// The far kernel answers without its process, so neither a pause nor a busy CPU delays it.
    fn answer(&mut self, socket: usize, answer: Packet, asked_at: Time) {
        let delay = self.passage(other_end(socket)).delay;
        let far_end = &mut self.sockets.all[other_end(socket)];
        let latency = self.costs.draw_latency(&mut self.sockets.routes[far_end.route]) + delay;
        far_end.last_arrival = far_end.last_arrival.max(asked_at + latency);
        let arrival = far_end.last_arrival;
        self.post(socket, answer, arrival);
    }

    fn answer_dial(&mut self, socket: usize, port: u16, passage: Passage, now: Time) {
        let listener =
            self.sockets.listeners.get(&(self.sockets.all[other_end(socket)].process, port)).copied();
        match listener.filter(|_| !passage.refuses_connects) {
            Some((mailbox, listener)) => {
                self.sockets.all[other_end(socket)].mailbox = Some(mailbox);
                self.sockets.mailboxes[mailbox].sockets.push(other_end(socket));
                let arrival = self.carry(socket, Packet::Accept(listener), passage, now);
                self.answer(socket, Packet::Connected, arrival);
            }
            None => self.answer_with_reset(socket, passage, now),
        }
    }

    fn answer_with_reset(&mut self, socket: usize, passage: Passage, now: Time) {
        // Held packets on the way back include the close that ended the connection, if there was one.
        if !self.passage(other_end(socket)).cut && self.sockets.all[other_end(socket)].held.is_empty() {
            let arrival = self.arrival(socket, 0, passage, now);
            self.answer(socket, Packet::Close, arrival);
        }
    }

    pub fn unsent(&self, socket: usize) -> usize {
        let Socket { unread, held, .. } = &self.sockets.all[socket];
        if !held.is_empty() && self.passage(socket).choked {
            *unread
        } else {
            unread.saturating_sub(WINDOW_BYTES)
        }
    }

    pub fn report_if_drained(&mut self, socket: usize, now: Time) {
        if self.sockets.all[socket].wants_drained && self.unsent(socket) == 0 {
            self.sockets.all[socket].wants_drained = false;
            self.post(socket, Packet::Drained, now);
        }
    }

    /// Closes one end. The other hears of it after the bytes that the kernel had taken.
    pub fn close_socket(&mut self, socket: usize, now: Time) {
        let choked = self.passage(socket).choked;
        let closing = &mut self.sockets.all[socket];
        if closing.mailbox.take().is_some() {
            (closing.set_aside, closing.conversation) = (None, None);
            if choked || matches!(closing.held.front(), Some(Packet::Dial(_))) {
                closing.held.clear();
            }
            self.transmit(socket, Packet::Close, now);
        }
    }

    pub fn close_mailbox(&mut self, mailbox: usize) {
        let now = self.timers.now();
        self.sockets.listeners.retain(|_, (owner, _)| *owner != mailbox);
        self.sockets.mailboxes[mailbox].discard_letters();
        for socket in std::mem::take(&mut self.sockets.mailboxes[mailbox].sockets) {
            self.close_socket(socket, now);
        }
    }

    /// Closes a stopped process's sockets. Without power, nothing more leaves the machine.
    pub fn close_sockets_of(&mut self, process: usize, silently: bool) {
        if silently {
            for socket in self.sockets.all.iter_mut().filter(|socket| socket.process == process) {
                socket.mailbox = None;
                socket.held.clear();
            }
        }
        for mailbox in std::mem::take(&mut self.processes[process].mailboxes) {
            self.close_mailbox(mailbox);
        }
    }

    /// Lets go whatever can travel now that a fault is lifted.
    pub fn release_held_packets(&mut self) {
        let now = self.timers.now();
        for socket in std::mem::take(&mut self.sockets.holding) {
            for packet in std::mem::take(&mut self.sockets.all[socket].held) {
                self.transmit(socket, packet, now);
            }
            self.report_if_drained(socket, now);
        }
    }

    /// Breaks the open connections that a fault covers, if it is of such a kind.
    pub fn strike_connections(&mut self, blow: &Blow) {
        let kind = blow.rule.kind;
        if !matches!(
            kind,
            Kind::Reset | Kind::HalfOpen | Kind::LoseRequest | Kind::LoseReply | Kind::MoveSession
        ) {
            return;
        }
        for socket in 0..self.sockets.all.len() {
            let (from, to) = self.ends(socket);
            if self.sockets.all[socket].mailbox.is_some() && blow.rule.covers(from, to) {
                self.sockets.all[socket].health = Health::Swallowed(blow.index);
                self.sockets.all[socket].held.clear();
                if kind == Kind::Reset || (kind == Kind::MoveSession && blow.rule.targets.contains(&from)) {
                    self.reset(socket);
                }
            }
        }
    }

    /// Ends the silence of the connections that a fault broke. They stay broken.
    pub fn spare_connections(&mut self, blow: &Blow) {
        for socket in 0..self.sockets.all.len() {
            if self.sockets.all[socket].health == Health::Swallowed(blow.index) {
                self.sockets.all[socket].health = Health::Forgotten;
                if matches!(blow.rule.kind, Kind::LoseRequest | Kind::LoseReply) {
                    self.reset(socket);
                }
            }
        }
    }

    /// Tells one end that its connection is gone, after what is already on its way there.
    fn reset(&mut self, socket: usize) {
        let arrival = self.timers.now().max(self.sockets.all[other_end(socket)].last_arrival);
        self.post(socket, Packet::Close, arrival);
    }
}
