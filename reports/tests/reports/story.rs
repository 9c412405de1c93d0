//! Builds a history, with times in milliseconds.

use std::time::Duration;

use zksim_history::{
    Access, Applied, AttemptId, Cause, Change, ClientEvent, ClientId, Ending, Event, NodeId, RecipeEvent,
    Record, ServerEvent, ServerId, Time,
};
use zksim_wire::{SessionId, Zxid};

/// Text that would run as a script or a formula, or end its element or cell, if it were not escaped.
pub const HOSTILE: &str = "=1+1,\"</script></text><img src=x onerror=alert(1)>&";
const ATTEMPT: AttemptId = AttemptId(0);

pub fn at(millis: u64) -> Time {
    Time(millis * 1_000_000)
}

pub fn client(number: u32) -> NodeId {
    NodeId::Client(ClientId(number))
}

pub fn server(number: u8) -> NodeId {
    NodeId::Server(ServerId(number))
}

#[derive(Default)]
pub struct Story(pub Vec<Record>);

impl Story {
    pub fn add(&mut self, millis: u64, node: NodeId, event: impl Into<Event>) -> &mut Self {
        self.0.push(Record { time: at(millis), local_time: at(millis), node, event: event.into() });
        self
    }

    /// Client N has session N.
    pub fn connects(&mut self, millis: u64, number: u32) -> &mut Self {
        let (session, timeout) = (SessionId(number.into()), Duration::from_secs(4));
        self.commits(millis, Cause::OpenSession { session, timeout }, Vec::new());
        self.add(millis, client(number), ClientEvent::Connected { session, timeout })
    }

    pub fn asks(&mut self, millis: u64, number: u32) -> &mut Self {
        let event =
            RecipeEvent::Requested { attempt: ATTEMPT, lock: "/lock".into(), access: Access::Exclusive };
        self.add(millis, client(number), event)
    }

    pub fn holds(&mut self, millis: u64, number: u32, until: u64) -> &mut Self {
        self.add(
            millis,
            client(number),
            RecipeEvent::Granted { attempt: ATTEMPT, token: Zxid(7), until: at(until) },
        )
    }

    pub fn ends(&mut self, millis: u64, number: u32, ending: Ending) -> &mut Self {
        self.add(millis, client(number), RecipeEvent::Ended { attempt: ATTEMPT, ending })
    }

    /// Two replicas apply the transaction.
    pub fn commits(&mut self, millis: u64, cause: Cause, changes: Vec<Change>) -> &mut Self {
        let applied =
            Applied { zxid: Zxid(self.0.len() as i64 + 1), wall_millis: 0, cause, changes, digest: 0 };
        self.add(millis, server(1), ServerEvent::Applied(applied.clone()));
        self.add(millis, server(2), ServerEvent::Applied(applied))
    }

    pub fn queues(&mut self, millis: u64, number: u32) -> &mut Self {
        let session = SessionId(number.into());
        let created = Change::Created { path: format!("/lock/n{number}").into(), owner: session };
        self.commits(millis, Cause::Request { session, xid: 1, error: None }, vec![created])
    }

    pub fn expires(&mut self, millis: u64, number: u32) -> &mut Self {
        let session = SessionId(number.into());
        let deleted = Change::Deleted { path: format!("/lock/n{number}").into() };
        self.commits(
            millis,
            Cause::Expiry { session, forced: false },
            vec![deleted, Change::SessionEnded { session }],
        )
    }
}
