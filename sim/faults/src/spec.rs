//! Faults as a scenario writes them, and their expansion into a plan.

use std::time::Duration;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::{Aim, Between, Direction, Fault, Kind, OneOrMore, Operation, Signal, Stream, Target, stream};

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
