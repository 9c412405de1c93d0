//! The leader's view of the sessions: when each ends, and which server speaks for it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use zksim_history::{ServerId, Time};
use zksim_wire::SessionId;

/// The sessions whose end has not been proposed. None of this is replicated, so a new leader gives
/// every session a full timeout.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sessions {
    tick: Duration,
    tracked: BTreeMap<SessionId, Tracked>,
    deadlines: BTreeSet<(Time, SessionId)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Tracked {
    deadline: Time,
    /// Where the client last connected, unless that was under an earlier leader.
    owner: Option<ServerId>,
}

impl Sessions {
    pub fn new(tick: Duration) -> Self {
        Self { tick, tracked: BTreeMap::new(), deadlines: BTreeSet::new() }
    }

    pub fn track(&mut self, now: Time, session: SessionId, timeout: Duration, owner: Option<ServerId>) {
        let deadline = next_tick(now + timeout, self.tick);
        let earlier = self.tracked.insert(session, Tracked { deadline, owner });
        assert!(earlier.is_none(), "session {session} was opened twice");
        self.deadlines.insert((deadline, session));
    }

    /// Gives a session a full timeout from now. False if it is ending or has ended.
    pub fn touch(&mut self, now: Time, session: SessionId, timeout: Duration) -> bool {
        let Some(tracked) = self.tracked.get_mut(&session) else { return false };
        let deadline = next_tick(now + timeout, self.tick);
        // Another server may grant a shorter timeout, but a lease may rest on the longer one.
        if deadline > tracked.deadline {
            self.deadlines.remove(&(tracked.deadline, session));
            self.deadlines.insert((deadline, session));
            tracked.deadline = deadline;
        }
        true
    }

    /// False if the session was ending already.
    pub fn forget(&mut self, session: SessionId) -> bool {
        self.tracked
            .remove(&session)
            .is_some_and(|tracked| self.deadlines.remove(&(tracked.deadline, session)))
    }

    pub fn set_owner(&mut self, session: SessionId, owner: ServerId) {
        self.tracked.get_mut(&session).expect("only a live session is resumed").owner = Some(owner);
    }

    /// Whether the session is alive and `server` no longer speaks for it.
    pub fn has_left(&self, session: SessionId, server: ServerId) -> bool {
        self.tracked.get(&session).is_some_and(|tracked| tracked.owner != Some(server))
    }

    /// Soonest first.
    pub fn deadlines(&self) -> impl Iterator<Item = (Time, SessionId)> {
        self.deadlines.iter().copied()
    }
}

/// ZooKeeper ends sessions a tick's worth at a time, so most contact leaves a deadline where it is.
fn next_tick(time: Time, tick: Duration) -> Time {
    Time(time.0 - time.0 % tick.as_nanos() as u64) + tick
}
