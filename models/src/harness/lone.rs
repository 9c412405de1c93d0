//! The shipped service and store over an abstract log, on which propose and commit are separate steps.

use std::collections::VecDeque;

use zksim_history::{Change, Event, Events, Role, ServerEvent};
use zksim_host::ConnectionId;
use zksim_server::{Proposal, Service, ToClient, ToLog, Turn};
use zksim_store::Store;
use zksim_wire::{ErrorCode, Zxid};

use super::Reductions;
use super::cluster::{Cluster, Input, Sent, Traffic, server_config};
use crate::check::{Id, Interner, Memo};

/// A renumbered zxid has three digits: creates, other changes since, and idle transactions since.
const CREATE: i64 = 1 << 16;
const CHANGE: i64 = 1 << 8;
const MOST_WRITES: i64 = 100;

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
    reductions: Reductions,
    dates_refusals: bool,
    servers: Interner<Server>,
    steps: Memo<(Id<Server>, Stimulus), (Id<Server>, Sent)>,
}

impl Lone {
    pub fn new(reductions: Reductions, dates_refusals: bool) -> Self {
        let (traffic, servers) = Default::default();
        Self { traffic, reductions, dates_refusals, servers, steps: Memo::new(reductions.memoise) }
    }

    fn step(&self, state: &mut Id<Server>, stimulus: Stimulus, mut sent: impl FnMut(&Sent)) {
        let (next, outcome) = self.steps.get((*state, stimulus), || {
            let (mut server, mut turn) = (self.servers[*state].clone(), Turn::new(Events::new(true)));
            match stimulus {
                Some(input) => self.traffic.inputs[input].give_to(&mut server.service, &mut turn),
                None => {
                    let proposal = server.proposed.pop_front().expect("only a proposal commits");
                    let zxid = self.number(server.service.store(), &proposal);
                    server.service.handle_commit(zxid, &proposal, &mut turn).expect("session ids are new");
                }
            }
            server.proposed.extend(turn.to_log.drain(..).map(|request| match request {
                ToLog::Propose(proposal) => proposal,
                _ => unreachable!("a lone server has no peer for {request:?}"),
            }));
            if self.reductions.renumber {
                turn.to_clients
                    .iter_mut()
                    .for_each(|(to, message)| self.backdate(&server.service, *to, message));
            }
            (self.servers.intern(server), self.traffic.collect(0, &mut turn))
        });
        *state = *next;
        sent(outcome);
    }

    /// Machines only compare zxids, so any rising numbers will do. These forget what left no trace.
    fn number(&self, store: &Store, proposal: &Proposal) -> Zxid {
        let last = store.zxid().max(Zxid::new(1, 0)).0;
        let mut trial = Events::new(self.reductions.renumber);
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
        // This turns a client that writes for ever into a counterexample.
        assert!(!self.reductions.renumber || last / digit % CHANGE < MOST_WRITES, "the writes never end");
        Zxid(last - last % digit + digit)
    }

    /// A client needs a reply's zxid only to restore its watches, and for that the last change to a
    /// watched node serves as well as any later zxid.
    fn backdate(&self, service: &Service, to: ConnectionId, message: &mut ToClient) {
        let ToClient::Reply(reply) = message else { return };
        if !(self.dates_refusals && reply.result == Err(ErrorCode::NodeExists)) {
            let watches = service.watches().into_iter();
            let own = watches.filter(|(session, _)| service.connection_of(*session) == Some(to));
            let stats = own.filter_map(|(_, path)| service.store().stat(&path));
            let changed = stats.map(|stat| stat.mzxid.max(stat.pzxid)).max();
            reply.zxid = reply.zxid.min(changed.unwrap_or(Zxid::ZERO));
        }
    }
}

impl Cluster for Lone {
    type State = Id<Server>;
    type Action = Commit;

    const SERVERS: usize = 1;
    const ASSUMPTION: &str = "there is one server, and it never fails";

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

    fn actions(&self, state: &Id<Server>, mut offer: impl FnMut(Commit)) {
        if !self.servers[*state].proposed.is_empty() {
            offer(Commit);
        }
    }

    fn is_busy(&self, state: &Id<Server>) -> bool {
        self.reductions.focus && !self.servers[*state].proposed.is_empty()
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
