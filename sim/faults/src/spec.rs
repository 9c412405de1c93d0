//! Faults as a scenario writes them, and their expansion into a plan.

use std::time::Duration;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::{Aim, Between, Direction, Fault, Kind, OneOrMore, Operation, Signal, Stream, Target, stream};

/// The most that a clock may drift, in parts per million. Guards allow for this much.
pub const MAX_DRIFT_PPM: u32 = 10_000;
const MAX_COUNT: u32 = 10_000;
/// A multiple of every number of candidates up to 10, so that small choices are even.
const PICKS: u32 = 2520;

/// One `[[faults]]` table. Any number or duration may be a range for the seed to draw from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FaultSpec {
    /// What happens. The seed picks one of a list.
    pub kind: OneOrMore<Kind>,
    /// To whom. A list strikes them all.
    pub target: OneOrMore<Target>,
    /// The other end of the links concerned.
    pub peers: Option<OneOrMore<Target>>,
    /// Which way a link fault acts.
    pub direction: Option<Direction>,
    /// Which candidate a role such as `follower` means. By default the seed picks.
    pub pick: Option<u32>,
    /// When it strikes or, with `on`, starts to wait. It also waits until its target exists.
    pub at: Option<Between<Duration>>,
    /// The event that it waits for. The seed picks one of a list.
    pub on: Option<OneOrMore<Signal>>,
    /// Where that event must happen.
    pub source: Option<Target>,
    /// The family of the request or reply that it waits for. The seed picks one of a list.
    pub operation: Option<OneOrMore<Operation>>,
    /// What that request's path starts with.
    pub path: Option<String>,
    /// Which of the matching events, from 1.
    pub nth: Option<Between<u32>>,
    /// How long after that event it strikes.
    pub after: Option<Between<Duration>>,
    /// How long it lasts. By default, until healing.
    #[serde(rename = "for")]
    pub lasts: Option<Between<Duration>>,
    /// The size of a delay or clock step.
    pub by: Option<Between<Duration>>,
    /// The size of a drift, in parts per million.
    pub ppm: Option<Between<u32>>,
    /// How many such faults there are, each drawn afresh.
    pub count: Option<Between<u32>>,
    /// The share of seeds, from 0 to 1, whose runs have these faults at all.
    pub chance: Option<f64>,
}

macro_rules! setters {
    ($($(#[$meta:meta])* $field:ident: $type:ty,)*) => {$(
        $(#[$meta])*
        #[must_use]
        pub fn $field(self, $field: impl Into<$type>) -> Self {
            Self { $field: Some($field.into()), ..self }
        }
    )*};
}

impl FaultSpec {
    /// A fault that strikes as soon as its target exists and lasts until healing.
    pub fn new(kind: Kind, target: Target) -> Self {
        Self {
            kind: kind.into(),
            target: target.into(),
            peers: None,
            direction: None,
            pick: None,
            at: None,
            on: None,
            source: None,
            operation: None,
            path: None,
            nth: None,
            after: None,
            lasts: None,
            by: None,
            ppm: None,
            count: None,
            chance: None,
        }
    }

    setters! {
        /// Sets the other end of the links concerned.
        peers: OneOrMore<Target>,
        /// Sets which way a link fault acts.
        direction: Direction,
        /// Sets which candidate a role means.
        pick: u32,
        /// Sets when it strikes, or starts to wait for its event.
        at: Between<Duration>,
        /// Sets the event that it waits for.
        on: OneOrMore<Signal>,
        /// Sets where that event must happen.
        source: Target,
        /// Sets the family of the request or reply that it waits for.
        operation: OneOrMore<Operation>,
        /// Sets what that request's path starts with.
        path: String,
        /// Sets which of the matching events, from 1.
        nth: Between<u32>,
        /// Sets how long after that event it strikes.
        after: Between<Duration>,
        /// Sets how long it lasts.
        lasts: Between<Duration>,
        /// Sets the size of a delay or clock step.
        by: Between<Duration>,
        /// Sets the size of a drift, in parts per million.
        ppm: Between<u32>,
        /// Sets how many such faults there are.
        count: Between<u32>,
        /// Sets the share of seeds whose runs have them at all.
        chance: f64,
    }

    /// Says why it makes no sense in a run with at least so many servers and clients.
    pub fn validate(&self, servers: u32, clients: u32) -> Result<(), String> {
        self.validate_keys()?;
        let peers = self.peers.iter().flat_map(|peers| &peers.0);
        for target in self.target.0.iter().chain(peers).chain(&self.source) {
            if let Some(reason) = target.absence(servers, clients) {
                return Err(format!("there is no `{target}`: {reason}"));
            }
            if *target == Target::Source && self.on.is_none() {
                return Err(
                    "`source` means the process in which an event happened, so it needs `on`".to_owned()
                );
            }
        }
        if let Some(source) = self.source
            && let Some(at_clients) = source.is_client()
            && let Some(signal) = self.signals().find(|signal| signal.is_at_clients() == Some(!at_clients))
        {
            return Err(format!("`{signal}` never happens at `{source}`"));
        }
        self.kind.0.iter().try_for_each(|kind| self.validate_kind(*kind, servers))
    }

    fn signals(&self) -> impl Iterator<Item = Signal> {
        self.on.iter().flat_map(|signals| signals.0.iter().copied())
    }

    /// A key that would do nothing is a mistake, and a fault that silently differs from its text hides bugs.
    fn validate_keys(&self) -> Result<(), String> {
        let any_kind = |test: fn(Kind) -> bool| self.kind.0.iter().copied().any(test);
        let aimed = any_kind(|kind| kind.own_signal().is_some());
        let framed = aimed || self.signals().any(Signal::is_frame);
        let keys = [
            ("peers", self.peers.is_some(), any_kind(Kind::takes_peers), "a fault of links"),
            ("direction", self.direction.is_some(), any_kind(Kind::takes_direction), "a fault of links"),
            ("for", self.lasts.is_some(), any_kind(Kind::lasts), "a fault that lasts"),
            ("by", self.by.is_some(), any_kind(Kind::takes_amount), "a delay, slow disk or clock step"),
            ("ppm", self.ppm.is_some(), any_kind(Kind::is_drift), "a fast or slow clock"),
            ("source", self.source.is_some(), self.on.is_some(), "a fault with `on`"),
            ("after", self.after.is_some(), self.on.is_some(), "a fault with `on`"),
            ("nth", self.nth.is_some(), self.on.is_some() || aimed, "a fault that waits for an event"),
            ("operation", self.operation.is_some(), framed, "a fault that waits for a request or reply"),
            ("path", self.path.is_some(), framed, "a fault that waits for a request or reply"),
        ];
        if let Some((key, _, _, owner)) = keys.iter().find(|(_, given, applies, _)| *given && !applies) {
            return Err(format!("`{key}` applies only to {owner}"));
        }
        let limits = [
            (
                self.chance.is_some_and(|chance| !(0.0..=1.0).contains(&chance)),
                "`chance` is from 0 to 1".to_owned(),
            ),
            (self.nth.is_some_and(|nth| nth.low == 0), "`nth` counts from 1".to_owned()),
            (
                self.count.is_some_and(|count| count.high > MAX_COUNT),
                format!("`count` is at most {MAX_COUNT}"),
            ),
            (
                self.ppm.is_some_and(|ppm| ppm.high > MAX_DRIFT_PPM),
                format!("`ppm` is at most {MAX_DRIFT_PPM}"),
            ),
            (
                self.path.as_ref().is_some_and(|path| !path.starts_with('/')),
                "`path` must start with '/'".to_owned(),
            ),
        ];
        limits.into_iter().find(|(broken, _)| *broken).map_or(Ok(()), |(_, message)| Err(message))
    }

    fn validate_kind(&self, kind: Kind, servers: u32) -> Result<(), String> {
        let strikes = |clients: bool| {
            self.target.0.iter().any(|target| match target.is_client() {
                Some(is_client) => is_client == clients,
                None => self.signals().any(|signal| signal.is_at_clients() != Some(!clients)),
            })
        };
        let mistakes = [
            (kind.needs_server() && strikes(true), "can only strike a server"),
            (kind.needs_client() && strikes(false), "can only strike a client"),
            (kind == Kind::Bridge && servers < 3, "needs at least 3 servers"),
            (kind.takes_amount() && self.by.is_none(), "needs `by`, such as by = \"200ms\""),
            (kind.is_drift() && self.ppm.is_none(), "needs `ppm`, such as ppm = 500"),
            (
                kind.is_drift() && (self.at.is_some() || self.on.is_some()),
                "lasts the whole run: drop `at` and `on`",
            ),
            (
                kind.is_drift() && !self.target.0.iter().all(|target| target.exists_from_the_start()),
                "lasts the whole run, so its target cannot be a role",
            ),
            (
                kind.own_signal().is_some() && self.on.is_some(),
                "waits for its own frame: use `operation`, not `on`",
            ),
        ];
        mistakes.iter().find(|(made, _)| *made).map_or(Ok(()), |(_, rule)| Err(format!("`{kind}` {rule}")))
    }

    fn draw(&self, random: &mut Stream) -> Fault {
        let kind = self.kind.draw(random);
        let on = self.on.as_ref().map(|signals| signals.draw(random));
        let operation = self.operation.as_ref().map(|operations| operations.draw(random));
        let waits = self.on.is_some() || kind.own_signal().is_some();
        let framed = kind.own_signal().or(on).is_some_and(Signal::is_frame);
        let pick = self.pick.unwrap_or_else(|| random.random_range(0..PICKS));
        let nth = self.nth.filter(|_| waits).map_or(1, |nth| nth.draw(random));
        let ppm = self.ppm.filter(|_| kind.is_drift()).map_or(0, |ppm| ppm.draw(random));
        let mut draw = |range: Option<Between<Duration>>| range.map(|range| range.draw(random));
        Fault {
            kind,
            target: self.target.0.clone(),
            peers: self.peers.clone().filter(|_| kind.takes_peers()).map_or_else(Vec::new, |peers| peers.0),
            direction: self.direction.filter(|_| kind.takes_direction()).unwrap_or(Direction::Both),
            pick,
            at: draw(self.at).unwrap_or_default(),
            on,
            source: self.source,
            aim: if framed { Aim { operation, path: self.path.clone() } } else { Aim::default() },
            nth,
            after: draw(self.after).unwrap_or_default(),
            lasts: draw(self.lasts.filter(|_| kind.lasts())),
            by: draw(self.by.filter(|_| kind.takes_amount())).unwrap_or_default(),
            ppm,
        }
    }
}

/// The table that expands to this fault under any seed.
impl From<&Fault> for FaultSpec {
    fn from(fault: &Fault) -> Self {
        let unless_zero = |duration: Duration| (!duration.is_zero()).then(|| duration.into());
        let chooses = fault.target.iter().chain(&fault.peers).any(|target| target.is_a_choice());
        Self {
            kind: fault.kind.into(),
            target: OneOrMore(fault.target.clone()),
            peers: (!fault.peers.is_empty()).then(|| OneOrMore(fault.peers.clone())),
            direction: (fault.direction != Direction::Both).then_some(fault.direction),
            pick: (chooses || fault.kind == Kind::Bridge).then_some(fault.pick),
            at: unless_zero(fault.at),
            on: fault.on.map(OneOrMore::from),
            source: fault.source,
            operation: fault.aim.operation.map(OneOrMore::from),
            path: fault.aim.path.clone(),
            nth: (fault.nth > 1).then(|| fault.nth.into()),
            after: unless_zero(fault.after),
            lasts: fault.lasts.map(Between::from),
            by: fault.kind.takes_amount().then(|| fault.by.into()),
            ppm: fault.kind.is_drift().then(|| fault.ppm.into()),
            count: None,
            chance: None,
        }
    }
}

/// The plan that `seed` makes of a scenario's faults.
pub fn expand<'a>(specs: impl IntoIterator<Item = &'a FaultSpec>, seed: u64) -> Vec<Fault> {
    let mut plan = Vec::new();
    for (spec, place) in specs.into_iter().zip(0..) {
        let random = &mut stream(seed, "fault", place);
        if spec.chance.is_some_and(|chance| !random.random_bool(chance)) {
            continue;
        }
        let count = spec.count.map_or(1, |count| count.draw(random));
        plan.extend((0..count).map(|_| spec.draw(random)));
    }
    plan
}
