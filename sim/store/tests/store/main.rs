//! The store through its public interface. The comparison with the reference tree is in `zksim-models`.

mod access;
mod lifetimes;
mod snapshots;
mod watches;
mod writes;

use std::time::Duration;

use bytes::Bytes;
use zksim_history::Events;
use zksim_store::{Identities, Operation, Store, Transaction, Trigger};
use zksim_wire::{
    Acl, Create, CreateForm, CreateMode, ErrorCode, Password, Request, Response, SessionId, Zxid,
};

type Outcome = Result<Response, ErrorCode>;

/// A store with one open session.
struct Client {
    store: Store,
    session: SessionId,
    identities: Identities,
    wall_millis: i64,
    triggers: Vec<Trigger>,
}

impl Client {
    fn new() -> Self {
        Self::on(Store::default())
    }

    fn on(store: Store) -> Self {
        let identities = Identities::new([10, 1, 2, 3].into());
        let mut client =
            Self { store, session: SessionId::NONE, identities, wall_millis: 1000, triggers: Vec::new() };
        client.open_next_session();
        client
    }

    fn open_next_session(&mut self) {
        self.session.0 += 1;
        let (timeout, password) = (Duration::from_secs(4), Password([1; 16]));
        self.apply(Operation::OpenSession { session: self.session, timeout, password }).unwrap();
    }

    fn apply(&mut self, operation: Operation) -> Outcome {
        let (zxid, transaction) =
            (Zxid(self.store.zxid().0 + 1), Transaction { wall_millis: self.wall_millis, operation });
        self.store.apply(zxid, &transaction, &mut self.triggers, &mut Events::default())
    }

    fn ask(&mut self, request: Request) -> Outcome {
        if !request.is_write() {
            return self.store.read(&request, self.session, &self.identities);
        }
        self.apply(Transaction::request(self.session, 1, &request, &self.identities, 0).operation)
    }

    /// The path of the new node.
    fn make(&mut self, path: &str, mode: CreateMode) -> String {
        match self.ask(create_as(path, mode)) {
            Ok(Response::Created { path, .. }) => path.to_string(),
            other => panic!("creating {path} gave {other:?}"),
        }
    }

    fn children(&mut self, path: &str) -> Vec<String> {
        match self.ask(Request::GetChildren { path: path.into(), watch: false, with_stat: false }) {
            Ok(Response::Children { children, .. }) => children.iter().map(String::from).collect(),
            other => panic!("listing {path} gave {other:?}"),
        }
    }
}

fn create(path: &str) -> Request {
    create_as(path, CreateMode::Persistent)
}

/// A TTL node lives for 100 ms.
fn create_as(path: &str, mode: CreateMode) -> Request {
    let create = Create::new(path.into(), None, Acl::open(), mode);
    Request::Create(Create {
        form: if mode.has_ttl() { CreateForm::Ttl(100) } else { create.form },
        ..create
    })
}

fn delete(path: &str) -> Request {
    Request::Delete { path: path.into(), version: -1 }
}

fn set(path: &str) -> Request {
    Request::SetData { path: path.into(), data: Some(Bytes::from_static(b"new")), version: -1 }
}

fn get(path: &str, watch: bool) -> Request {
    Request::GetData { path: path.into(), watch }
}
