//! Values that a scenario may leave to the seed.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use rand::{Rng, RngExt};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A number or duration, written `4s`, or a range to draw one from, written `1s..3s`, ends included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Between<T> {
    /// The least.
    pub low: T,
    /// The most.
    pub high: T,
}

/// What a [`Between`] can hold.
pub trait Drawable: Copy + Ord {
    /// How one is written, for messages.
    const EXAMPLE: &str;
    /// Reads one.
    fn parse(text: &str) -> Result<Self, String>;
    /// Writes one so that `parse` gives it back.
    fn show(self) -> String;
    /// Draws one evenly.
    fn draw(range: RangeInclusive<Self>, random: &mut impl Rng) -> Self;
}

impl Drawable for u32 {
    const EXAMPLE: &str = "a whole number such as 3, or a range such as \"1..5\"";

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| format!("`{text}` is not a whole number from 0 to {}", u32::MAX))
    }

    fn show(self) -> String {
        self.to_string()
    }

    fn draw(range: RangeInclusive<Self>, random: &mut impl Rng) -> Self {
        random.random_range(range)
    }
}

impl Drawable for Duration {
    const EXAMPLE: &str = "a duration with its unit such as \"250ms\", or a range such as \"1s..3s\"";

    fn parse(text: &str) -> Result<Self, String> {
        humantime::parse_duration(text).map_err(|cause| format!("`{text}` is not a duration: {cause}"))
    }

    fn show(self) -> String {
        humantime::format_duration(self).to_string()
    }

    /// Whole microseconds above the low end, so that a written plan stays readable.
    fn draw(range: RangeInclusive<Self>, random: &mut impl Rng) -> Self {
        let spread = u64::try_from((*range.end() - *range.start()).as_micros()).unwrap_or(u64::MAX);
        *range.start() + Duration::from_micros(random.random_range(0..=spread))
    }
}

impl<T: Drawable> Between<T> {
    /// A value in the range. An exact value draws nothing.
    pub fn draw(self, random: &mut impl Rng) -> T {
        if self.low == self.high { self.low } else { T::draw(self.low..=self.high, random) }
    }
}

impl<T: Drawable> From<T> for Between<T> {
    fn from(exact: T) -> Self {
        Self { low: exact, high: exact }
    }
}

impl<T: Drawable> From<RangeInclusive<T>> for Between<T> {
    fn from(range: RangeInclusive<T>) -> Self {
        assert!(!range.is_empty(), "the range {}..={} is empty", range.start().show(), range.end().show());
        Self { low: *range.start(), high: *range.end() }
    }
}

impl<T: Drawable> FromStr for Between<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (low, high) = text.split_once("..").unwrap_or((text, text));
        let (low, high) = (T::parse(low.trim())?, T::parse(high.trim())?);
        if low > high { Err(format!("the range `{text}` runs backwards")) } else { Ok(Self { low, high }) }
    }
}

impl<T: Drawable> fmt::Display for Between<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.low.show())?;
        if self.low == self.high { Ok(()) } else { write!(formatter, "..{}", self.high.show()) }
    }
}

impl<T: Drawable> Serialize for Between<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = self.to_string();
        match text.parse() {
            Ok(number) => serializer.serialize_u32(number),
            Err(_) => serializer.serialize_str(&text),
        }
    }
}

impl<'de, T: Drawable> Deserialize<'de> for Between<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Value<T>(PhantomData<T>);

        impl<T: Drawable> Visitor<'_> for Value<T> {
            type Value = Between<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(T::EXAMPLE)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(Value(PhantomData))
    }
}
