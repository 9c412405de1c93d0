//! The scenarios that ship inside the program.

use crate::Scenario;

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../", $name, ".toml"))),)*] };
}

/// The name and text of each.
pub const BUILT_IN: &[(&str, &str)] = files![
    "leader-crash",
    "session-expiry",
    "network-partition",
    "lock-storm",
    "read-write-lock",
    "semaphore",
    "leader-latch",
    "registry",
    "ids",
    "chaos",
    "pitfall-ignored-timeout",
    "pitfall-paused-holder",
    "pitfall-cut-off-follower",
];

/// Those that run when none is named.
pub const HEADLINE: [&str; 4] = ["leader-crash", "session-expiry", "network-partition", "lock-storm"];

/// The built-in scenario of that name.
pub fn built_in(name: &str) -> Option<Scenario> {
    let (name, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
    Some(Scenario::parse(name, text).expect("built-in scenarios are valid"))
}
