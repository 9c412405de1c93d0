//! Three services over a log that a test moves by hand. Server 1 leads.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use zksim_history::{Events, Role, ServerId};
use zksim_host::ConnectionId;
use zksim_server::{Proposal, Question, ServerConfig, Service, ToClient, ToLog, Turn};
use zksim_wire::{
    Acl, ConnectRequest, ConnectResponse, Create, CreateMode, Password, Request, Response, SessionId, Zxid,
};

pub const LEADER: u8 = 1;

pub fn create(path: &str, mode: CreateMode) -> Request {
    Request::Create(Create::new(path.into(), None, Acl::open(), mode))
}

pub fn set(path: &str) -> Request {
    Request::SetData { path: path.into(), data: None, version: -1 }
}

pub fn get(path: &str, watch: bool) -> Request {
    Request::GetData { path: path.into(), watch }
}

pub fn new_session(timeout_millis: i32) -> ConnectRequest {
    ConnectRequest {
        last_zxid_seen: Zxid::ZERO,
        timeout_millis,
        session: SessionId::NONE,
        password: Password::default(),
    }
}

pub fn resume(granted: &ConnectResponse) -> ConnectRequest {
    ConnectRequest {
        session: granted.session,
        password: granted.password,
        ..new_session(granted.timeout_millis)
    }
}

#[derive(Clone, Copy)]
pub struct Link {
    server: u8,
    connection: ConnectionId,
}

pub struct Script {
    pub turn: Turn,
    services: BTreeMap<u8, Service>,
    last_zxid: Zxid,
    proposed: VecDeque<Proposal>,
    /// What each follower has sent and the leader has not read.
    asked: BTreeMap<u8, Vec<Question>>,
    heard: Vec<Vec<ToClient>>,
}

impl Script {
    pub fn new() -> Self {
        let mut turn = Turn::new(Events::new(true));
        let mut service = |id| {
            let config = ServerConfig { id: ServerId(id), ..ServerConfig::default() };
            (id, Service::new(&config, Default::default(), &mut turn))
        };
        let services = [1, 2, 3].map(&mut service).into();
        let mut script = Self {
            turn,
            services,
            last_zxid: Zxid::ZERO,
            proposed: VecDeque::new(),
            asked: BTreeMap::new(),
            heard: Vec::new(),
        };
        script.elect();
        script
    }

    /// Starts the next epoch. Whatever had not committed is lost.
    pub fn elect(&mut self) {
        let epoch = self.last_zxid.epoch() + 1;
        (self.last_zxid, self.proposed, self.asked) = (Zxid::new(epoch, 0), VecDeque::new(), BTreeMap::new());
        for id in 1..=3 {
            let following = Role::Following { leader: ServerId(LEADER), epoch };
            let role = if id == LEADER { Role::Leading { epoch } } else { following };
            self.on(id, |service, turn| service.take_role(role, turn));
        }
    }

    pub fn on<T>(&mut self, id: u8, input: impl FnOnce(&mut Service, &mut Turn) -> T) -> T {
        let output = input(self.services.get_mut(&id).unwrap(), &mut self.turn);
        self.route(id);
        output
    }

    fn route(&mut self, id: u8) {
        for (connection, effect) in self.turn.to_clients.drain(..) {
            self.heard[connection.0 as usize].push(effect);
        }
        for request in std::mem::take(&mut self.turn.to_log) {
            match request {
                ToLog::Propose(proposal) => self.proposed.push_back(proposal),
                ToLog::Ask(question) => self.asked.entry(id).or_default().push(question),
                ToLog::Answer(to, answer) => {
                    self.on(to.0, |service, turn| service.handle_answer(answer, turn))
                }
            }
        }
    }

    /// The leader reads what a follower has sent.
    pub fn forward(&mut self, follower: u8) {
        for question in self.asked.remove(&follower).unwrap_or_default() {
            self.on(LEADER, |service, turn| service.handle_question(ServerId(follower), question, turn));
        }
    }

    pub fn ping(&mut self, follower: u8) {
        let report = self.on(follower, |service, _| service.take_contact_report());
        self.asked.entry(follower).or_default().push(report);
        self.forward(follower);
    }

    /// Commits the oldest proposal. The leader applies it last, so that its answers follow the commit.
    pub fn commit(&mut self) {
        let proposal = self.proposed.pop_front().expect("nothing is proposed");
        self.last_zxid.0 += 1;
        let zxid = self.last_zxid;
        for id in [3, 2, LEADER] {
            self.on(id, |service, turn| service.handle_commit(zxid, &proposal, turn)).unwrap();
        }
    }

    pub fn settle(&mut self) {
        self.forward(2);
        self.forward(3);
        while !self.proposed.is_empty() {
            self.commit();
        }
    }

    /// Lets time pass, fires the leader's timers that are due, and returns how many proposals wait.
    pub fn wait(&mut self, millis: u64) -> usize {
        self.turn.now = self.turn.now + Duration::from_millis(millis);
        while let Some((timer, _)) =
            self.services[&LEADER].next_timer().filter(|&(_, due)| due <= self.turn.now)
        {
            self.on(LEADER, |service, turn| service.handle_timer(timer, turn));
        }
        self.proposed.len()
    }

    pub fn connect(&mut self, server: u8, request: &ConnectRequest) -> Link {
        let connection = ConnectionId(self.heard.len() as u64);
        self.heard.push(Vec::new());
        let password = Password([self.heard.len() as u8; 16]);
        let address = Ipv4Addr::LOCALHOST.into();
        self.on(server, |service, turn| service.handle_connect(connection, address, request, password, turn));
        Link { server, connection }
    }

    /// A new session with a timeout of 4 s.
    pub fn open(&mut self, server: u8) -> (Link, ConnectResponse) {
        let link = self.connect(server, &new_session(4000));
        self.settle();
        (link, self.greeting(link))
    }

    pub fn greeting(&mut self, link: Link) -> ConnectResponse {
        match self.heard[link.connection.0 as usize].remove(0) {
            ToClient::Greet(response) => response,
            other => panic!("expected a greeting, not {other:?}"),
        }
    }

    pub fn send(&mut self, link: Link, xid: i32, request: Request) {
        self.on(link.server, |service, turn| service.handle_request(link.connection, xid, request, turn));
    }

    pub fn send_malformed(&mut self, link: Link, xid: i32) {
        self.on(link.server, |service, turn| {
            service.handle_malformed(link.connection, xid, zksim_wire::OpCode::GetData, turn)
        });
    }

    /// Commits a write, and forgets its reply.
    pub fn write(&mut self, link: Link, request: Request) {
        self.send(link, 99, request);
        self.settle();
        assert!(self.heard(link).contains("#99 ok"));
    }

    pub fn version(&self, path: &str) -> Option<i32> {
        self.services[&LEADER].store().stat(path).map(|stat| stat.version)
    }

    /// What a client has been sent since the last call.
    pub fn heard(&mut self, link: Link) -> String {
        let effects = self.heard[link.connection.0 as usize].drain(..).map(|effect| match effect {
            ToClient::Greet(response) if response.is_expired() => "expired".into(),
            ToClient::Greet(_) => "greeted".into(),
            ToClient::Close => "closed".into(),
            ToClient::Reply(reply) => match reply.result {
                Ok(Response::Notification(event)) => format!("{:?} {}", event.kind, event.path),
                Ok(Response::Data { stat, .. }) => format!("#{} version {}", reply.xid, stat.version),
                Ok(_) => format!("#{} ok", reply.xid),
                Err(error) => format!("#{} {error:?}", reply.xid),
            },
        });
        effects.collect::<Vec<String>>().join(", ")
    }
}
