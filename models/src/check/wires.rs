//! Links between three servers, as interned queues.

use std::hash::Hash;

use zksim_history::ServerId;

use super::{Id, Interner, Memo};

/// The servers of a model, as indexes.
pub(crate) const SERVERS: [usize; 3] = [0, 1, 2];
/// Every direction, as sender and receiver.
pub(crate) const DIRECTIONS: [(usize, usize); 6] = [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)];

/// What is on its way in one direction.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Wire<Message> {
    /// The receiver has closed its end, so whatever is sent is lost.
    Closed,
    Empty,
    /// The next message, and the wire once it has arrived.
    Carrying(Id<Message>, Id<Self>),
}

/// All wires of one state, by sender and then receiver.
pub(crate) type Links<Message> = [[Id<Wire<Message>>; 3]; 3];

type Sending<Message> = (Id<Wire<Message>>, Id<Message>);

/// Every message and wire that a model has seen.
pub(crate) struct Wires<Message> {
    pub messages: Interner<Message>,
    pub closed: Id<Wire<Message>>,
    pub empty: Id<Wire<Message>>,
    wires: Interner<Wire<Message>>,
    sendings: Memo<Sending<Message>, Id<Wire<Message>>>,
}

impl<Message: Eq + Hash> Wires<Message> {
    pub fn new(remembers: bool) -> Self {
        let wires = Interner::default();
        let (closed, empty) = (wires.intern(Wire::Closed), wires.intern(Wire::Empty));
        Self { messages: Interner::default(), closed, empty, wires, sendings: Memo::new(remembers) }
    }

    pub fn send(&self, wire: Id<Wire<Message>>, message: Id<Message>) -> Id<Wire<Message>> {
        *self.sendings.get((wire, message), || match self.wires[wire] {
            Wire::Closed => wire,
            Wire::Empty => self.wires.intern(Wire::Carrying(message, wire)),
            Wire::Carrying(first, rest) => self.wires.intern(Wire::Carrying(first, self.send(rest, message))),
        })
    }

    pub fn peek(&self, wire: Id<Wire<Message>>) -> Option<Id<Message>> {
        self.receive(&mut { wire })
    }

    pub fn receive(&self, wire: &mut Id<Wire<Message>>) -> Option<Id<Message>> {
        let Wire::Carrying(first, rest) = self.wires[*wire] else { return None };
        *wire = rest;
        Some(first)
    }

    /// A line for each direction in which something is on its way.
    pub fn describe(&self, links: &Links<Message>, word: impl Fn(&Message) -> String) -> Vec<String> {
        let line = |(from, to): (usize, usize)| {
            let mut wire = links[from][to];
            let words: Vec<_> =
                std::iter::from_fn(|| self.receive(&mut wire)).map(|id| word(&self.messages[id])).collect();
            (!words.is_empty()).then(|| format!("{} to {}: {}", server(from), server(to), words.join("; ")))
        };
        DIRECTIONS.into_iter().filter_map(line).collect()
    }
}

pub(crate) fn server(index: usize) -> ServerId {
    ServerId(index as u8 + 1)
}

pub(crate) fn index(server: ServerId) -> usize {
    usize::from(server.0) - 1
}
