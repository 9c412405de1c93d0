//! The events of a history as columns, sorted into the kinds that a reader can hide.

use serde::Serialize;
use zksim_history::{Applied, Cause, Change, ClientEvent, Event, RecipeEvent, Record, ServerEvent, Time};
use zksim_wire::{SessionId, Zxid};

use super::Timeline;
use super::cast::Cast;

/// A browser holds this many with ease. Past it, requests and replication far from the focus are left out.
const MOST_DETAILS: usize = 1_500_000;
const WORLD_LANE: u32 = 0;

/// In the order of `KINDS` in the page's script.
#[derive(Clone, Copy)]
enum Kind {
    World,
    Role,
    Session,
    Recipe,
    Node,
    Request,
    Replication,
}

#[derive(Default, Serialize)]
pub(super) struct Events {
    /// Nanoseconds since the event before.
    delays: Vec<u64>,
    lanes: Vec<u32>,
    /// The lane of the session that a server's event is about, or else the event's own.
    subjects: Vec<u32>,
    kinds: Vec<u8>,
    texts: Vec<String>,
    #[serde(skip)]
    now: Time,
}

impl Events {
    /// The events, each step before its own, and how many were left out.
    pub fn of(records: &[Record], steps: &[String], cast: &Cast<'_>, focus: Time) -> (Self, usize) {
        let after_focus = records.partition_point(|record| record.time <= focus) + MOST_DETAILS / 10;
        let first_detail = after_focus.min(records.len()).saturating_sub(MOST_DETAILS);
        let details = first_detail..first_detail + MOST_DETAILS;

        let (mut events, mut left_out, mut applied) = (Self::default(), 0, Zxid::ZERO);
        let mut steps = (1..).map(Timeline::time_of_step).zip(steps).peekable();
        let mut tell_steps = |events: &mut Self, now: Time| {
            while let Some((time, step)) = steps.next_if(|(time, _)| *time <= now) {
                events.push(time, [WORLD_LANE; 2], Kind::World, step.clone());
            }
        };
        for (place, record) in records.iter().enumerate() {
            tell_steps(&mut events, record.time);
            let (kind, session) = classify(&record.event, &mut applied);
            if matches!(kind, Kind::Request | Kind::Replication) && !details.contains(&place) {
                left_out += 1;
                continue;
            }
            let lane = cast.lane_of_record(record);
            let subject = session.and_then(|session| cast.lane_of_session(session)).unwrap_or(lane);
            events.push(record.time, [lane, subject], kind, record.event.to_string());
        }
        tell_steps(&mut events, Time::NEVER);
        (events, left_out)
    }

    fn push(&mut self, time: Time, [lane, subject]: [u32; 2], kind: Kind, text: String) {
        self.delays.push(time.0.saturating_sub(self.now.0));
        self.now = self.now.max(time);
        self.lanes.push(lane);
        self.subjects.push(subject);
        self.kinds.push(kind as u8);
        self.texts.push(text);
    }
}

/// `newest` is the newest transaction so far: only the first replica to apply one brings news.
fn classify(event: &Event, newest: &mut Zxid) -> (Kind, Option<SessionId>) {
    match event {
        Event::World(_) => (Kind::World, None),
        Event::Recipe(RecipeEvent::Extended { .. })
        | Event::Client(ClientEvent::Invoked { .. } | ClientEvent::Replied { .. }) => (Kind::Request, None),
        Event::Recipe(_) | Event::Client(ClientEvent::Notified { .. }) => (Kind::Recipe, None),
        Event::Client(_) => (Kind::Session, None),
        Event::Server(ServerEvent::Applied(applied)) => {
            let kind = if applied.zxid > *newest { kind_of_news(applied) } else { Kind::Replication };
            *newest = applied.zxid.max(*newest);
            match applied.cause {
                Cause::OpenSession { session, .. }
                | Cause::Request { session, .. }
                | Cause::Expiry { session, .. } => (kind, Some(session)),
                Cause::Reap { .. } => (kind, None),
            }
        }
        Event::Server(ServerEvent::Expiring { session, .. }) => (Kind::Session, Some(*session)),
        Event::Server(ServerEvent::Contact { session }) => (Kind::Replication, Some(*session)),
        Event::Server(
            ServerEvent::Became(_)
            | ServerEvent::CatchingUp { .. }
            | ServerEvent::Restored { .. }
            | ServerEvent::Halted { .. },
        ) => (Kind::Role, None),
        Event::Server(_) => (Kind::Replication, None),
    }
}

fn kind_of_news(Applied { cause, changes, .. }: &Applied) -> Kind {
    let has = |test: fn(&Change) -> bool| changes.iter().any(test);
    if matches!(cause, Cause::OpenSession { .. })
        || has(|change| matches!(change, Change::SessionEnded { .. }))
    {
        Kind::Session
    } else if has(|change| matches!(change, Change::Created { .. } | Change::Deleted { .. })) {
        Kind::Node
    } else {
        Kind::Request
    }
}
