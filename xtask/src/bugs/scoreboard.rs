//! The scores together, in words and as a table.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::score::{Checked, Score, Shrunk, Swept};
use super::scratch::Cost;
use crate::exit::Exit;

/// What the simulator and the model checker call a panic.
const PANICS: [&str; 2] = ["no-panic", "assertions"];
const HEADER: &str = "| Bug | Caught by | Simulator: what broke | Seeds | Seconds | CPU seconds | \
                      Shrunk: clients, faults | Model checker |\n|---|---|---|--:|--:|--:|---|---|\n";

#[derive(Serialize)]
pub struct Scoreboard {
    bugs: Vec<Score>,
    pub summary: Summary,
}

#[derive(Serialize)]
pub struct Summary {
    bugs: usize,
    caught: usize,
    caught_by_simulator: usize,
    caught_by_model_checker: usize,
    errors: usize,
    /// Of the simulator's searches, where a miss counts for its whole budget.
    median: Cost,
    slowest: Cost,
    shrunk: usize,
    shrunk_to_readable: usize,
    builds: Cost,
}

impl Scoreboard {
    /// `asked` is more than were scored if the run was interrupted.
    pub fn new(bugs: Vec<Score>, asked: usize) -> Self {
        let count = |test: fn(&Score) -> bool| bugs.iter().filter(|score| test(score)).count();
        let quantile = |share: f64| {
            let of = |part: fn(Cost) -> f64| {
                let sweeps = bugs.iter().filter_map(|score| score.simulator.as_ref());
                let mut times: Vec<_> = sweeps.map(|swept| part(swept.cost)).collect();
                times.sort_by(f64::total_cmp);
                times.get(((times.len() as f64 - 1.0) * share).ceil() as usize).copied().unwrap_or_default()
            };
            Cost { seconds: of(|cost| cost.seconds), cpu_seconds: of(|cost| cost.cpu_seconds) }
        };
        let summary = Summary {
            bugs: asked,
            caught: count(|score| score.is_caught_by_simulator() || score.is_caught_by_model()),
            caught_by_simulator: count(Score::is_caught_by_simulator),
            caught_by_model_checker: count(Score::is_caught_by_model),
            errors: count(|score| score.error.is_some()),
            median: quantile(0.5),
            slowest: quantile(1.0),
            shrunk: count(|score| score.shrunk.is_some()),
            shrunk_to_readable: count(|score| {
                score
                    .shrunk
                    .as_ref()
                    .is_some_and(|it| zksim_scenarios::Shrunk::is_readable(it.clients, it.faults))
            }),
            builds: bugs.iter().fold(Cost::default(), |sum, score| sum + score.build),
        };
        Self { bugs, summary }
    }

    pub fn exit(&self) -> Exit {
        match self.summary {
            Summary { errors: 1.., .. } => Exit::BadInput,
            Summary { bugs, caught, .. } if caught < bugs => Exit::Incomplete,
            _ => Exit::Held,
        }
    }

    pub fn table(&self) -> String {
        self.bugs.iter().fold(HEADER.to_owned(), |table, score| table + &row(score))
    }
}

fn row(score: &Score) -> String {
    let mark = if score.relative.is_some() { " †" } else { "" };
    let cells = [
        format!("[{}]({}){mark}", score.name, score.sources[0]),
        verdict(score).to_owned(),
        cell(&score.simulator, |swept| broken(&swept.properties)),
        cell(&score.simulator, |swept| swept.seeds.to_string()),
        cell(&score.simulator, |swept| format!("{:.2}", swept.cost.seconds)),
        cell(&score.simulator, |swept| format!("{:.2}", swept.cost.cpu_seconds)),
        cell(&score.shrunk, |shrunk| format!("{}, {}", shrunk.clients, shrunk.faults)),
        cell(&score.model_checker, finding),
    ];
    format!("| {} |\n", cells.join(" | "))
}

fn cell<T>(part: &Option<T>, text: impl Fn(&T) -> String) -> String {
    part.as_ref().map(text).unwrap_or_default()
}

fn verdict(score: &Score) -> &'static str {
    match (score.is_caught_by_simulator(), score.is_caught_by_model()) {
        _ if score.error.is_some() => "ERROR",
        (true, true) => "both",
        (true, false) => "simulator",
        (false, true) => "model checker",
        (false, false) => "MISSED",
    }
}

fn broken(properties: &[String]) -> String {
    let names =
        properties.iter().map(|name| if PANICS.contains(&&**name) { "an internal assertion" } else { name });
    if properties.is_empty() { "nothing".to_owned() } else { names.collect::<Vec<_>>().join(", ") }
}

fn finding(Checked { model, properties, .. }: &Checked) -> String {
    cell(model, |model| format!("`{model}`: ")) + &broken(properties)
}

impl Display for Cost {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{:.1} s ({:.1} CPU s)", self.seconds, self.cpu_seconds)
    }
}

impl Display for Score {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}\n  build      {}", self.name, verdict(self), self.build)?;
        if let Some(Swept { seeds, cost, properties, violation }) = &self.simulator {
            write!(out, "\n  simulator  broke {} in {seeds} seed(s) and {cost}", broken(properties))?;
            violation.iter().try_for_each(|violation| write!(out, "\n             {violation}"))?;
        }
        if let Some(Shrunk { file, servers, clients, faults, cost }) = &self.shrunk {
            let size = format!("{servers} server(s), {clients} client(s) and {faults} fault(s)");
            write!(out, "\n  shrunk     to {size} in {cost}: {}", file.display())?;
        }
        if let Some(checked) = &self.model_checker {
            write!(out, "\n  models     broke {} in {}", finding(checked), checked.cost)?;
        }
        self.error.iter().try_for_each(|error| write!(out, "\n  error      {error}"))
    }
}

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Self { bugs, caught, caught_by_simulator, caught_by_model_checker, errors, .. } = self;
        let Self { median, slowest, shrunk, shrunk_to_readable, builds, .. } = self;
        write!(
            out,
            "{caught} of {bugs} caught: {caught_by_simulator} by the simulator and {caught_by_model_checker} by the \
             model checker, with {errors} error(s).\nThe median sweep took {median}, and the slowest {slowest}.\n\
             {shrunk_to_readable} of {shrunk} shrank to at most 3 clients and 4 faults.\nBuilds took {builds}."
        )
    }
}
