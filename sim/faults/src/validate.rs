//! Refusing a fault that cannot do what its text says.

use crate::{FaultSpec, Kind, Signal, Target, check_path};

/// The most that a clock may drift, in parts per million. Guards allow for this much.
const MAX_DRIFT_PPM: u32 = 10_000;
const MAX_COUNT: u32 = 10_000;

impl FaultSpec {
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
            ("peers", self.peers.is_some(), any_kind(Kind::takes_peers), "a fault between two chosen sides"),
            (
                "direction",
                self.direction.is_some(),
                any_kind(Kind::takes_direction),
                "a fault that can be one-way",
            ),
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
        if let Some(path) = &self.path {
            check_path(path, self.operation.iter().flat_map(|operations| operations.0.iter().copied()))?;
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
}
