//! Proof that the session cannot expire before some time. `docs/recipes.md` has the argument.
//!
//! A contact is a request that the server answered, known by the time at which it was sent. A follower
//! keeps contacts to itself until the leader's next ping, so each goes through three stages:
//!
//! 1. *Ripe*: so long has passed since its answer that the leader has sent a ping.
//! 2. *Reported*: a request sent after that has been to the leader and back, behind the ping. So the
//!    follower has sent its report. A handshake starts here, since the leader itself accepts it.
//! 3. *Proven*: a write sent after that has committed, behind the report. So the leader has restarted
//!    the session's timeout, and any later leader took office later still.

use std::time::Duration;

use zksim_history::Time;
use zksim_wire::{ANY_VERSION, ErrorCode, OpResult, Request, Response};

/// How far the rate of any clock, a client's or a server's, may be from true time.
pub const MAX_CLOCK_DRIFT: f64 = 0.02;

/// A write that changes nothing. Once it is answered, the server has applied every earlier write.
pub fn barrier() -> Request {
    Request::Multi(vec![Request::Check { path: "/".into(), version: ANY_VERSION }])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Contact {
    sent: Time,
    answered: Time,
}

/// What a request's answer will show, fixed when it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Evidence {
    sent: Time,
    reports: Option<Time>,
    proves: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Lease {
    /// The shortest timeout that any server granted the session.
    timeout: Duration,
    newest: Option<Contact>,
    ripening: Option<Contact>,
    ripe: Option<Time>,
    reported: Option<Time>,
    proven: Option<Time>,
}

impl Lease {
    /// The timeout, less what a fast leader and a slow client can drift apart in it.
    fn length(&self) -> Duration {
        self.timeout - self.timeout / 20
    }

    /// A leader pings twice a tick and a timeout is at least two ticks, so a quarter would do but for drift.
    fn ripening_time(&self) -> Duration {
        self.timeout / 3
    }

    pub fn until(&self) -> Option<Time> {
        self.proven.map(|contact| contact + self.length())
    }

    pub fn ample(&self, now: Time) -> Option<Time> {
        self.until().filter(|_| self.is_ample(self.proven, now))
    }

    fn is_ample(&self, contact: Option<Time>, now: Time) -> bool {
        contact.is_some_and(|contact| contact + self.length() > now + self.timeout / 8)
    }

    pub fn connected(&mut self, handshake_sent: Time, timeout: Duration) {
        self.timeout = if self.timeout.is_zero() { timeout } else { self.timeout.min(timeout) };
        self.reported = Some(handshake_sent);
    }

    /// What one server has not reported, the next will not.
    pub fn disconnected(&mut self) {
        *self = Self { timeout: self.timeout, proven: self.proven, ..Self::default() };
    }

    pub fn sending(&mut self, request: &Request, now: Time) -> Evidence {
        self.ripen(now);
        let reaches_leader = request.is_write() || matches!(request, Request::Sync { .. });
        Evidence {
            sent: now,
            reports: self.ripe.filter(|_| reaches_leader),
            proves: self.reported.filter(|_| request.is_write()),
        }
    }

    /// Takes in an answer, and says whether the lease grew.
    pub fn answered(&mut self, evidence: Evidence, result: &Result<Response, ErrorCode>, now: Time) -> bool {
        if !was_admitted(result) {
            // Forgetting this makes a refused renewal wait for a newer contact instead of spinning.
            self.ripe.take_if(|ripe| Some(*ripe) == evidence.reports);
            self.reported.take_if(|reported| Some(*reported) == evidence.proves);
            return false;
        }
        self.ripen(now);
        self.newest = Some(Contact { sent: evidence.sent, answered: now });
        self.ripening = self.ripening.or(self.newest);
        self.reported = self.reported.max(evidence.reports);
        let grew = evidence.proves > self.proven;
        self.proven = self.proven.max(evidence.proves);
        grew
    }

    fn ripen(&mut self, now: Time) {
        while let Some(contact) = self.ripening
            && contact.answered + self.ripening_time() <= now
        {
            self.ripe = Some(contact.sent);
            self.ripening = self.newest.filter(|newest| *newest != contact);
        }
    }

    /// The lease has run out, and so has any that an unanswered write would prove from no later.
    pub fn lapse<'a>(&mut self, unanswered: impl Iterator<Item = &'a mut Evidence>) {
        let lapsed = self.proven.take().unwrap_or(Time::NEVER);
        for evidence in unanswered {
            evidence.proves.take_if(|contact| *contact <= lapsed);
        }
    }

    fn renewal_due(&self) -> Time {
        self.proven.map_or(Time::ZERO, |contact| contact + (self.length() - self.timeout / 2))
    }

    /// The request that brings a longer lease a step nearer, if one is due and possible.
    pub fn renewal(&mut self, now: Time) -> Option<Request> {
        self.ripen(now);
        let improves = |contact| contact > self.proven && self.is_ample(contact, now);
        if now < self.renewal_due() {
            None
        } else if improves(self.reported) {
            Some(barrier())
        } else if improves(self.ripe) {
            Some(Request::Sync { path: "/".into() })
        } else {
            None
        }
    }

    /// When to ask again, given that [`Lease::renewal`] had nothing at `now`.
    pub fn next_renewal(&self, now: Time) -> Option<Time> {
        let ripens = self.ripening.map(|contact| contact.answered + self.ripening_time());
        Some(self.renewal_due()).filter(|due| now < *due).or(ripens)
    }
}

/// Whether the answer is one that a server gives only after finding the session alive.
fn was_admitted(result: &Result<Response, ErrorCode>) -> bool {
    use ErrorCode::{BadVersion, NoAuth, NoNode, NoWatcher, NodeExists, NotEmpty};
    let error = match result {
        Ok(Response::Multi(results)) => match results.first() {
            Some(OpResult::Failed(error)) => error,
            first => return first.is_some(),
        },
        Ok(_) => return true,
        Err(error) => error,
    };
    matches!(error, BadVersion | NoAuth | NoNode | NoWatcher | NodeExists | NotEmpty)
}
