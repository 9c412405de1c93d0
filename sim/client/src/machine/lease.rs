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
use zksim_wire::{ANY_VERSION, ErrorCode, Request, Response};

use super::requests::first_error;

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
    /// The ripe contact that it makes reported.
    reports: Option<Time>,
    /// The reported contact that it makes proven.
    proves: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Lease {
    /// The shortest timeout that any server granted the session.
    timeout: Duration,
    newest: Option<Contact>,
    /// The next to be ripe. Contacts between this and the newest are not kept.
    ripening: Option<Contact>,
    /// This and the next two are when the newest contact in that stage was sent.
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

    /// When the lease ends, or ended.
    pub fn until(&self) -> Option<Time> {
        self.proven.map(|contact| contact + self.length())
    }

    /// The same, if that leaves time to renew it.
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
        let worth = Worth::of(result);
        if worth >= Worth::Contact {
            self.ripen(now);
            self.newest = Some(Contact { sent: evidence.sent, answered: now });
            self.ripening = self.ripening.or(self.newest);
        }
        if worth < Worth::Full {
            return false;
        }
        self.reported = self.reported.max(evidence.reports);
        let grew = evidence.proves > self.proven;
        self.proven = self.proven.max(evidence.proves);
        grew
    }

    /// Forgets what a refused renewal was to show, so that the next waits for a newer contact and cannot spin.
    pub fn renewal_answered(&mut self, evidence: Evidence, result: &Result<Response, ErrorCode>) {
        if Worth::of(result) < Worth::Full {
            self.ripe.take_if(|ripe| Some(*ripe) == evidence.reports);
            self.reported.take_if(|reported| Some(*reported) == evidence.proves);
        }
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

/// How much of a request's [`Evidence`] its answer bears out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Nothing,
    /// The server noted the contact, but may have answered without the leader's check of the session.
    Contact,
    /// The request went as far as its kind goes. For a write, the leader found the session alive.
    Full,
}

impl Worth {
    fn of(result: &Result<Response, ErrorCode>) -> Self {
        use ErrorCode::{
            BadArguments, BadVersion, InvalidAcl, NoAuth, NoChildrenForEphemerals, NoNode, NoWatcher,
            NodeExists, NotEmpty, QuotaExceeded, Unimplemented,
        };
        match result {
            Ok(Response::Sasl(_)) => Self::Nothing,
            // The leader checks the session for each part, so here it never does.
            Ok(Response::Multi(results)) if results.is_empty() => Self::Contact,
            // With `enableEagerACLCheck`, a follower refuses any write but a multi by itself.
            Err(NoAuth) => Self::Contact,
            _ => match first_error(result) {
                None | Some(NoNode | NodeExists | NotEmpty | BadVersion | NoAuth | NoWatcher) => Self::Full,
                Some(BadArguments | InvalidAcl | NoChildrenForEphemerals | QuotaExceeded | Unimplemented) => {
                    Self::Contact
                }
                Some(_) => Self::Nothing,
            },
        }
    }
}
