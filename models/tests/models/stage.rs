//! Writes histories by hand. A real store plays the server, so they are right until a test tampers.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use zksim_history::{
    Access, AttemptId, ClientEvent, ClientId, Ending, Event, Events, NodeId, RecipeEvent, Record, Role,
    ServerEvent, ServerId, Time, WorldEvent,
};
use zksim_models::{Bounds, Judge, JudgeConfig, Judgement, Probe, Property};
use zksim_store::{Identities, Operation, Store, Transaction, Watches};
use zksim_wire::{
    ANY_VERSION, Acl, Create, CreateMode, ErrorCode, Password, Reply, Request, Response, SessionId, Xid,
    Zxid, xid,
};

pub const LEADER: NodeId = server(1);
pub const TIMEOUT: Duration = Duration::from_secs(4);
pub const LOCK: &str = "/lock";
const ATTEMPT: AttemptId = AttemptId(0);

pub const fn server(id: u8) -> NodeId {
    NodeId::Server(ServerId(id))
}

pub fn client(id: u32) -> NodeId {
    NodeId::Client(ClientId(id))
}

/// Client N has session N.
pub fn session(id: u32) -> SessionId {
    SessionId(id.into())
}

pub fn create(path: &str, mode: CreateMode) -> Request {
    Request::Create(Create::new(path.into(), None, Acl::open(), mode))
}

pub fn delete(path: &str) -> Request {
    Request::Delete { path: path.into(), version: ANY_VERSION }
}

pub fn set(path: &str) -> Request {
    Request::SetData { path: path.into(), data: Some("new".into()), version: ANY_VERSION }
}

pub fn get(path: &str, watch: bool) -> Request {
    Request::GetData { path: path.into(), watch }
}

#[derive(Clone)]
pub struct Stage {
    pub config: JudgeConfig,
    pub records: Vec<Record>,
    pub store: Store,
    pub now: Time,
    watches: Watches<u32>,
    identities: BTreeMap<u32, Identities>,
    last_xid: Xid,
}

impl Stage {
    /// One server, which leads, and clients numbered from 1.
    pub fn new(clients: u32) -> Self {
        Self::numbering_from(0, clients)
    }

    pub fn numbering_from(first_sequence: i32, clients: u32) -> Self {
        let mut stage = Self {
            config: JudgeConfig {
                servers: 1,
                session_timeout: TIMEOUT,
                first_sequence,
                ..JudgeConfig::default()
            },
            records: Vec::new(),
            store: Store::new(first_sequence),
            now: Time::ZERO,
            watches: Watches::default(),
            identities: BTreeMap::new(),
            last_xid: 0,
        };
        stage.emit(LEADER, ServerEvent::Became(Role::Leading { epoch: 1 }));
        (1..=clients).for_each(|id| stage.open(id));
        stage
    }

    pub fn emit(&mut self, node: NodeId, event: impl Into<Event>) {
        self.records.push(Record { time: self.now, local_time: self.now, node, event: event.into() });
    }

    pub fn wait(&mut self, duration: Duration) {
        self.now = self.now + duration;
    }

    /// Waits until just after a bound.
    pub fn outwait(&mut self, bound: impl Fn(Bounds) -> Duration) {
        self.wait(bound(self.config.bounds()) + Duration::from_millis(1));
    }

    pub fn fault(&mut self) {
        self.emit(
            NodeId::World,
            WorldEvent::FaultBegan { index: 0, kind: "delay", description: String::new() },
        );
    }

    pub fn wall_millis(&self) -> i64 {
        self.now.since_start().as_millis() as i64
    }

    pub fn open(&mut self, id: u32) {
        let open =
            Operation::OpenSession { session: session(id), timeout: TIMEOUT, password: Password([0; 16]) };
        self.commit(open);
        self.connect(id);
    }

    pub fn connect(&mut self, id: u32) {
        self.identities.insert(id, Identities::new(Ipv4Addr::new(10, 0, 0, id as u8).into()));
        self.emit(client(id), ClientEvent::Connected { session: session(id), timeout: TIMEOUT });
    }

    pub fn suspend(&mut self, id: u32) {
        self.watches.remove_watcher(id);
        self.emit(client(id), ClientEvent::Suspended { session: session(id) });
    }

    pub fn lose(&mut self, id: u32) {
        self.watches.remove_watcher(id);
        self.emit(client(id), ClientEvent::Lost { session: session(id) });
    }

    pub fn expire(&mut self, id: u32, forced: bool) {
        self.emit(LEADER, ServerEvent::Expiring { session: session(id), forced });
        self.commit(Operation::Expire { session: session(id), forced });
    }

    pub fn commit(&mut self, operation: Operation) {
        let result = self.apply(&Transaction { wall_millis: self.wall_millis(), operation });
        assert_ne!(result, Err(ErrorCode::BadArguments));
    }

    pub fn apply(&mut self, transaction: &Transaction) -> Result<Response, ErrorCode> {
        let zxid = Zxid::new(1, self.store.zxid().counter() + 1);
        let (mut triggers, mut events) = (Vec::new(), Events::new(true));
        self.emit(LEADER, ServerEvent::Logged { zxid });
        let result = self.store.apply(zxid, transaction, &mut triggers, &mut events);
        events.drain().for_each(|event| self.emit(LEADER, event));
        for trigger in triggers {
            for id in self.watches.fire(&trigger) {
                if trigger.is_visible_to(&self.identities[&id]) {
                    self.emit(
                        client(id),
                        ClientEvent::Notified { session: session(id), event: trigger.event.clone() },
                    );
                }
            }
        }
        result
    }

    /// Sends a request that gets no reply for now.
    pub fn send(&mut self, id: u32, request: &Request) -> Xid {
        self.last_xid += 1;
        let xid = if matches!(request, Request::Auth { .. }) { xid::AUTH } else { self.last_xid };
        self.emit(client(id), ClientEvent::Invoked { session: session(id), xid, request: request.clone() });
        xid
    }

    /// Sends a write, and gives the transaction that would carry it out.
    pub fn send_write(&mut self, id: u32, request: &Request) -> Transaction {
        let xid = self.send(id, request);
        Transaction::request(session(id), xid, request, &self.identities[&id], self.wall_millis())
    }

    pub fn ask(&mut self, id: u32, request: Request) {
        let (xid, result) = if request.is_write() {
            let transaction = self.send_write(id, &request);
            (self.last_xid, self.apply(&transaction))
        } else {
            (self.send(id, &request), self.answer(id, &request))
        };
        let reply = Reply { xid, zxid: self.store.zxid(), result };
        self.emit(client(id), ClientEvent::Replied { session: session(id), reply });
    }

    fn answer(&mut self, id: u32, request: &Request) -> Result<Response, ErrorCode> {
        let (identities, mut missed) = (self.identities.get_mut(&id).unwrap(), Vec::new());
        let result = match request {
            Request::Sync { path } => Ok(Response::Synced(path.clone())),
            Request::Auth { scheme, credentials } => {
                identities.authenticate(scheme, credentials.as_ref().unwrap()).map(|()| Response::Empty)
            }
            _ => self.watches.answer(id, request, &self.store, session(id), identities, &mut missed),
        };
        missed
            .into_iter()
            .for_each(|event| self.emit(client(id), ClientEvent::Notified { session: session(id), event }));
        result
    }

    /// Answers from an earlier state, as a lagging follower would.
    pub fn ask_laggard(&mut self, id: u32, earlier: &Store, request: Request) {
        let present = std::mem::replace(&mut self.store, earlier.clone());
        self.ask(id, request);
        self.store = present;
    }

    pub fn request(&mut self, id: u32, access: Access) {
        self.emit(client(id), RecipeEvent::Requested { attempt: ATTEMPT, lock: LOCK.into(), access });
    }

    /// Asks for the lock and creates the node `/lock/N`.
    pub fn enqueue(&mut self, id: u32) -> Zxid {
        let node = format!("{LOCK}/{id}");
        self.request(id, Access::Exclusive);
        self.ask(id, create(LOCK, CreateMode::Persistent));
        self.ask(id, create(&node, CreateMode::Ephemeral));
        let token = self.store.zxid();
        self.emit(
            client(id),
            RecipeEvent::Queued { attempt: ATTEMPT, session: session(id), node: node.into(), token },
        );
        token
    }

    /// Gives a guard that is valid for a second.
    pub fn grant(&mut self, id: u32, token: Zxid) {
        let until = self.now + Duration::from_secs(1);
        self.emit(client(id), RecipeEvent::Granted { attempt: ATTEMPT, token, until });
    }

    pub fn extend(&mut self, id: u32) {
        self.emit(
            client(id),
            RecipeEvent::Extended { attempt: ATTEMPT, until: self.now + Duration::from_secs(1) },
        );
    }

    pub fn end(&mut self, id: u32, ending: Ending) {
        self.emit(client(id), RecipeEvent::Ended { attempt: ATTEMPT, ending });
    }

    /// The latest event that `pick` accepts, to tamper with.
    pub fn latest<T>(&mut self, pick: impl Fn(&mut Event) -> Option<&mut T>) -> &mut T {
        self.records.iter_mut().rev().find_map(|record| pick(&mut record.event)).unwrap()
    }

    pub fn latest_applied(&mut self) -> &mut zksim_history::Applied {
        self.latest(|event| {
            if let Event::Server(ServerEvent::Applied(applied)) = event { Some(applied) } else { None }
        })
    }

    pub fn latest_reply(&mut self) -> &mut Reply {
        self.latest(|event| {
            if let Event::Client(ClientEvent::Replied { reply, .. }) = event { Some(reply) } else { None }
        })
    }

    pub fn judge(&self) -> Judge {
        let mut judge = Judge::new(self.config.clone());
        self.records.iter().for_each(|record| judge.observe(record));
        judge
    }

    pub fn judgement(&self) -> Judgement {
        self.judge().finish(self.now)
    }

    #[track_caller]
    pub fn holds(&self, reaching: &[Probe]) {
        let judgement = self.judgement();
        assert_eq!(judgement.violations, []);
        assert!(reaching.iter().all(|probe| judgement.probes.contains(probe)), "{:?}", judgement.probes);
    }

    #[track_caller]
    pub fn breaks(&self, property: Property, saying: &str) {
        let violations = self.judgement().violations;
        let is_it = |it: &zksim_models::Violation| it.property == property && it.message.contains(saying);
        assert!(violations.iter().any(is_it), "{violations:#?}");
    }

    /// A copy that goes on differently.
    pub fn fork(&self, go_on: impl FnOnce(&mut Self)) -> Self {
        let mut fork = self.clone();
        go_on(&mut fork);
        fork
    }
}
