//! What is on its way to one task's sockets, in order of arrival.

use std::collections::VecDeque;

use bytes::Bytes;
use zksim_history::Time;
use zksim_host::ListenerId;

use crate::alarm::Alarm;

/// Something for one end of a connection.
pub(crate) enum Packet {
    /// A request to connect to this port.
    Dial(u16),
    Accept(ListenerId),
    Connected,
    /// Bytes, and how many frames end in them.
    Data(Bytes, u32),
    Drained,
    Close,
}

pub(crate) struct Letter {
    pub arrival: Time,
    pub socket: usize,
    pub packet: Packet,
}

#[derive(Default)]
pub(crate) struct Mailbox {
    /// Nearly always added to at the back, which makes this cheaper than a heap.
    letters: VecDeque<Letter>,
    pub alarm: Alarm,
    /// Every socket that it has had.
    pub sockets: Vec<usize>,
    pub listeners: u32,
}

impl Mailbox {
    pub fn post(&mut self, letter: Letter) {
        if self.letters.back().is_none_or(|last| last.arrival <= letter.arrival) {
            self.letters.push_back(letter);
        } else {
            let place = self.letters.partition_point(|earlier| earlier.arrival <= letter.arrival);
            self.letters.insert(place, letter);
        }
    }

    /// Returns letters that were set aside. They come before any later one for their socket.
    pub fn put_back(&mut self, letters: Vec<Letter>) {
        for letter in letters.into_iter().rev() {
            let place = self.letters.partition_point(|earlier| earlier.arrival < letter.arrival);
            self.letters.insert(place, letter);
        }
    }

    pub fn next_arrival(&self) -> Time {
        self.letters.front().map_or(Time::NEVER, |letter| letter.arrival)
    }

    pub fn take_arrived(&mut self, now: Time) -> Option<Letter> {
        self.letters.pop_front_if(|letter| letter.arrival <= now)
    }

    pub fn discard_letters(&mut self) {
        self.letters = VecDeque::new();
    }
}
