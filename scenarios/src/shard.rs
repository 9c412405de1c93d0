//! One machine's share of a sweep.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Every Nth seed of a sweep, starting with the Ith. It reads and displays as `I/N`.
///
/// ```
/// let shard: zksim_scenarios::Shard = "2/8".parse().unwrap();
/// assert_eq!((shard.part(), shard.parts()), (2, 8));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    part: u64,
    parts: u64,
}

impl Shard {
    /// All of the seeds.
    pub const WHOLE: Self = Self { part: 1, parts: 1 };

    /// Which one it is, from 1.
    pub fn part(self) -> u64 {
        self.part
    }

    /// How many there are.
    pub fn parts(self) -> u64 {
        self.parts
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(part, parts)| (part.parse(), parts.parse())) {
            Some((Ok(part), Ok(parts))) if (1..=parts).contains(&part) => Ok(Self { part, parts }),
            _ => Err("write I/N, with I from 1 to N, such as 2/8"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.part, self.parts)
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
