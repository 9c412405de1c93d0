//! The shipped service and store over an abstract log, on which propose and commit are separate steps.

use std::collections::VecDeque;

use zksim_history::{Change, Event, Events, Role, ServerEvent};
use zksim_server::{Proposal, Service, ToClient, ToLog, Turn};
use zksim_store::Store;
use zksim_wire::{ErrorCode, Zxid};

use super::Reductions;
use super::cluster::{Cluster, Input, Sent, Traffic, server_config};
use crate::check::{Id, Interner, Memo};

/// A renumbered zxid has three digits: creates, other changes since, and idle transactions since.
const CREATE: i64 = 1 << 16;
const CHANGE: i64 = 1 << 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Server {
    service: Service,
    proposed: VecDeque<Proposal>,
}

/// The oldest proposal commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Commit;

/// An input, or none for a commit.
type Stimulus = Option<Id<Input>>;

pub(super) struct Lone {
    traffic: Traffic,
    renumbers: bool,
    servers: Interner<Server>,
    steps: Memo<(Id<Server>, Stimulus), (Id<Server>, Sent)>,
}

impl Lone {
    pub fn new(reductions: Reductions) -> Self {
        let (traffic, servers) = Default::default();
        Self { traffic, renumbers: reductions.renumber, servers, steps: Memo::new(reductions.memoise) }
    }

    fn step(&self, state: &mut Id<Server>, stimulus: Stimulus, mut sent: impl FnMut(&Sent)) {
        let (next, outcome) = self.steps.get((*state, stimulus), || {
            let (mut server, mut turn) = (self.servers[*state].clone(), Turn::new(Events::new(true)));
            match stimulus {
                Some(input) => self.traffic.inputs[input].give_to(&mut server.service, &mut turn),
                None => {
                    let proposal = server.proposed.pop_front().expect("only a proposal commits");
                    let zxid = self.number(server.service.store(), &proposal);
                    server.service.handle_commit(zxid, &proposal, &mut turn);
                }
            }
            server.proposed.extend(turn.to_log.drain(..).map(|request| match request {
                ToLog::Propose(proposal) => proposal,
                _ => unreachable!("a lone server has no peer for {request:?}"),
            }));
            if self.renumbers {
                turn.to_clients.iter_mut().for_each(|(_, message)| forget_idle_transactions(message));
            }
            (self.servers.intern(server), self.traffic.collect(0, &mut turn))
        });
        *state = *next;
        sent(outcome);
    }

    /// Machines only compare zxids, so any rising numbers will do. These forget what left no trace.
    fn number(&self, store: &Store, proposal: &Proposal) -> Zxid {
        let last = store.zxid().max(Zxid::new(1, 0)).0;
        let mut trial = Events::new(self.renumbers);
        _ = store.clone().apply(Zxid(last + 1), &proposal.transaction, &mut Vec::new(), &mut trial);
        let mut digit = 1;
        for event in trial.drain() {
            let Event::Server(ServerEvent::Applied(applied)) = event else { continue };
            for change in applied.changes {
                digit = digit.max(match change {
                    Change::Created { .. } => CREATE,
                    Change::SessionEnded { .. } => 1,
                    _ => CHANGE,
                });
            }
        }
        Zxid(last - last % digit + digit)
    }
}

/// Makes a reply name the last change instead, which is the same state of the tree.
fn forget_idle_transactions(message: &mut ToClient) {
    // The naive lock takes its place in line from the zxid of a failed create.
    if let ToClient::Reply(reply) = message
        && reply.zxid > Zxid::ZERO
        && reply.result != Err(ErrorCode::NodeExists)
    {
        reply.zxid.0 -= reply.zxid.0 % CHANGE;
    }
}

impl Cluster for Lone {
    type State = Id<Server>;
    type Action = Commit;

    const SERVERS: usize = 1;

    fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    fn start(&self, sent: &mut dyn FnMut(&Sent)) -> Id<Server> {
        let mut turn = Turn::new(Events::new(true));
        let mut service = Service::new(&server_config(0), Store::default(), &mut turn);
        service.take_role(Role::Leading { epoch: 1 }, &mut turn);
        sent(&self.traffic.collect(0, &mut turn));
        self.servers.intern(Server { service, proposed: VecDeque::new() })
    }

    fn actions(&self, state: &Id<Server>, mut offer: impl FnMut(Commit)) -> bool {
        if !self.servers[*state].proposed.is_empty() {
            offer(Commit);
        }
        false
    }

    fn act(&self, state: &mut Id<Server>, _: Commit, sent: impl FnMut(&Sent)) {
        self.step(state, None, sent);
    }

    fn give(&self, state: &mut Id<Server>, _: usize, input: Id<Input>, sent: impl FnMut(&Sent)) {
        self.step(state, Some(input), sent);
    }

    fn service(&self, state: &Id<Server>, _: usize) -> Option<&Service> {
        Some(&self.servers[*state].service)
    }

    fn tell(&self, _: &Id<Server>, _: Commit) -> String {
        "the oldest proposal commits".into()
    }
}
