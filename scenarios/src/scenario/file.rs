//! Scenarios to and from TOML, with errors that name the line.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::Scenario;
use super::limits::{self, Mistake};

const MAX_FILE_BYTES: u64 = 4 << 20;
/// TOML reads a bare `fair` as a misspelt `false`, and a bare `1..3` as a bad fraction.
const QUOTES_HINT: &str = "; words, durations and ranges go in straight quotes, as in \"fair\" or \"1..3\"";

/// Why a scenario cannot be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScenarioError {
    /// The file, or the scenario's name.
    pub origin: String,
    /// The line at fault, from 1, if there is one.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: String,
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}: {}", self.origin, self.cause),
            None => write!(formatter, "{}: {}", self.origin, self.cause),
        }
    }
}

impl std::error::Error for ScenarioError {}

impl Scenario {
    /// Reads and checks a scenario file.
    pub fn load(path: &Path) -> Result<Self, ScenarioError> {
        let origin = path.display().to_string();
        let error = |cause: String| ScenarioError { origin: origin.clone(), line: None, cause };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| error(format!("cannot read it: {cause}")))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(error(format!("a scenario file is at most {} MiB", MAX_FILE_BYTES >> 20)));
        }
        Self::parse(&origin, &encoding_rs::UTF_8.decode(&bytes).0)
    }

    /// Reads and checks a scenario's text. `name` is what results and errors call it.
    pub fn parse(name: &str, text: &str) -> Result<Self, ScenarioError> {
        let error = |offset: Option<usize>, cause: String| {
            let line =
                offset.map(|offset| 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count());
            ScenarioError { origin: name.to_owned(), line, cause }
        };
        let malformed =
            |cause: toml::de::Error| error(cause.span().map(|span| span.start), cause.message().to_owned());
        let document = DeTable::parse(text).map_err(|cause| {
            let offset = cause.span().map(|span| span.start);
            let line = offset.and_then(|offset| text.get(..offset)?.rsplit('\n').next());
            let hint = if line.is_some_and(|before| before.contains('=')) { QUOTES_HINT } else { "" };
            error(offset, format!("{}{hint}", cause.message()))
        })?;
        let mistaken = |mistake: Mistake| error(locate(document.get_ref(), &mistake), mistake.cause);

        // First the format alone, since a newer one may have keys that would be reported as misspelt.
        #[derive(serde::Deserialize)]
        struct Header {
            format: Option<u32>,
        }
        let header: Header = toml::from_str(text).map_err(malformed)?;
        header.format.map_or(Ok(()), limits::check_format).map_err(mistaken)?;

        check_brackets(document.get_ref()).map_err(mistaken)?;
        let scenario = Self { name: name.to_owned(), ..toml::from_str(text).map_err(malformed)? };
        limits::check(&scenario).map_err(mistaken)?;
        Ok(scenario)
    }

    /// Checks a scenario that was built or changed in code.
    pub(crate) fn validate(&self) -> Result<(), ScenarioError> {
        limits::check(self).map_err(|mistake| {
            let cause = match mistake.table {
                Some((table @ ("clients" | "faults"), place)) => {
                    format!("{table} {}: {}", place + 1, mistake.cause)
                }
                _ => mistake.cause,
            };
            ScenarioError { origin: self.name.clone(), line: None, cause }
        })
    }

    /// The text of a file that reads back as this scenario.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a scenario is plain tables")
    }
}

/// Says plainly which tables take one pair of brackets and which two.
fn check_brackets(document: &DeTable<'_>) -> Result<(), Mistake> {
    for key in ["clients", "faults"] {
        if document.get(key).is_some_and(|value| !value.get_ref().is_array()) {
            return Err(Mistake::of(
                key,
                format!("`{key}` is a list of tables: start each with the line [[{key}]]"),
            ));
        }
    }
    for key in ["cluster", "costs"] {
        if document.get(key).is_some_and(|value| !value.get_ref().is_table()) {
            return Err(Mistake::of(key, format!("`{key}` is one table: start it with the line [{key}]")));
        }
    }
    Ok(())
}

/// The offset of the mistaken key or, failing that, of its table.
fn locate(document: &DeTable<'_>, mistake: &Mistake) -> Option<usize> {
    let (table, start) = match mistake.table {
        None => (document, None),
        Some((name, place)) => {
            let value = document.get(name)?;
            let value = if let DeValue::Array(tables) = value.get_ref() { tables.get(place)? } else { value };
            (value.get_ref().as_table()?, Some(value.span().start))
        }
    };
    mistake.key.and_then(|key| table.get(key)).map(|value| value.span().start).or(start)
}

/// A seed as a number, or as text where it is too large for one.
pub(super) mod seed {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(seed: &Option<u64>, serializer: S) -> Result<S::Ok, S::Error> {
        let value =
            |seed: u64| i64::try_from(seed).map_or_else(|_| seed.to_string().into(), toml::Value::Integer);
        seed.map(value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text.parse()
            .map(Some)
            .map_err(|_| D::Error::custom(format!("a seed is a whole number from 0 to {}", u64::MAX)))
    }
}
