//! Runs and sweeps in words.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;
use zksim_models::{Probe, Property, Status, Verdict};
use zksim_scenarios::{Percentiles, RunResult, Summary, SweepResult};

use crate::choice::Overrides;

const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 14;
const FAULTS_SHOWN: usize = 12;

/// One run.
pub struct RunText<'a> {
    pub run: &'a RunResult,
    pub overrides: &'a Overrides,
}

/// One sweep.
pub struct SweepText<'a> {
    pub title: String,
    pub result: &'a SweepResult,
    pub overrides: &'a Overrides,
}

/// A label and its items, joined by commas and wrapped. Nothing if there are no items.
fn row(out: &mut Formatter<'_>, label: &str, items: impl IntoIterator<Item = impl Display>) -> fmt::Result {
    let mut column = 0;
    for item in items.into_iter().map(|item| item.to_string()) {
        if column == 0 {
            write!(out, "  {label:LABEL_WIDTH$}")?;
            column = LABEL_WIDTH + 2;
        } else if column + item.len() + 3 > WIDTH {
            write!(out, ",\n  {:LABEL_WIDTH$}", "")?;
            column = LABEL_WIDTH + 2;
        } else {
            out.write_str(", ")?;
            column += 2;
        }
        out.write_str(&item)?;
        column += item.len();
    }
    if column > 0 { writeln!(out) } else { Ok(()) }
}

pub fn count(number: u64, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}ies", HumanCount(number)),
        (_, None) => format!("{} {noun}s", HumanCount(number)),
    }
}

fn latency(percentiles: Option<Percentiles>) -> Option<String> {
    let Percentiles { p50_ms, p99_ms, max_ms } = percentiles?;
    Some(format!("p50 {p50_ms:.1} ms, p99 {p99_ms:.1} ms, longest {max_ms:.1} ms"))
}

fn verdicts(
    out: &mut Formatter<'_>,
    properties: &BTreeMap<String, Verdict>,
    excused_guards: u64,
) -> fmt::Result {
    for status in [Status::Held, Status::NotPromised, Status::Broken] {
        // A run without a registry or ids has nothing to say of their properties.
        let is_moot = |name: &str| {
            status == Status::NotPromised
                && matches!(name.parse(), Ok(Property::Discovery | Property::UniqueIds))
        };
        let named = properties
            .iter()
            .filter(|(name, verdict)| verdict.status == status && !is_moot(name))
            .map(|(name, verdict)| match (verdict.broken, verdict.unpromised) {
                (0, 0) => name.clone(),
                (0, times) if status == Status::Held => {
                    format!("{name} (failed {} in recipes that do not promise it)", count(times, "time"))
                }
                (0, times) => format!("{name} (failed {})", count(times, "time")),
                (times, _) => format!("{name} ({})", count(times, "time")),
            });
        row(out, &status.to_string(), named)?;
    }
    let excused = format!(
        "{} that overlapped after a forced expiry or a delete by an outsider",
        count(excused_guards, "guard")
    );
    row(out, "excused", (excused_guards > 0).then_some(excused))
}

fn how_to_go_on(out: &mut Formatter<'_>, run: &RunResult, overrides: &Overrides) -> fmt::Result {
    row(out, "replay", [overrides.command("sim", &run.scenario, run.seed) + " --trace"])?;
    row(out, "shrink", [overrides.command("shrink", &run.scenario, run.seed)])
}

impl Display for RunText<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (run, measures) = (self.run, &self.run.measures);
        let verdict = match (run.violations.is_empty(), run.exercised) {
            (false, _) => "FAILED",
            (true, true) => "passed",
            (true, false) if measures.operations == 0 => "INCOMPLETE: no operation completed",
            (true, false) => "INCOMPLETE: none of its faults struck",
        };
        writeln!(out, "{}, seed {}: {verdict}", run.scenario, run.seed)?;
        row(
            out,
            "run",
            [
                count(run.servers.into(), "server"),
                count(run.clients.into(), "client"),
                format!("{} costs", run.profile),
                format!("{:.1} simulated seconds", run.simulated_seconds),
                count(run.events, "event"),
            ],
        )?;
        row(
            out,
            "faults",
            (run.faults_planned > 0)
                .then(|| format!("{} of {} struck", run.faults_fired, run.faults_planned)),
        )?;
        for fault in run.faults.iter().take(FAULTS_SHOWN) {
            row(out, "", [format_args!("{:>10} {}", fault.time, fault.description)])?;
        }
        row(
            out,
            "",
            (run.faults.len() > FAULTS_SHOWN)
                .then(|| format!("and {} more", run.faults.len() - FAULTS_SHOWN)),
        )?;
        row(
            out,
            "servers",
            [
                count(measures.elections, "election"),
                format!("{:.2} s between leaders", measures.leaderless_seconds),
                count(measures.expiries, "session expiry"),
            ],
        )?;
        let lost =
            (measures.lost_guards > 0).then(|| format!("{} lost", count(measures.lost_guards, "guard")));
        let work =
            [Some(count(measures.grants, "grant")), lost, Some(count(measures.operations, "operation"))];
        row(out, "clients", work.into_iter().flatten())?;
        let handed_on = measures.releases + measures.lost_guards;
        let wake_ups = (handed_on > 0).then(|| {
            let each = measures.notifications as f64 / handed_on as f64;
            format!("{each:.2} per release, at most {} at once", measures.most_woken_at_once)
        });
        row(out, "wake-ups", wake_ups)?;
        row(out, "acquire", latency(measures.acquire))?;
        row(out, "hand-over", latency(measures.handover))?;
        verdicts(out, &run.properties, run.excused_guards)?;
        row(out, "trace hash", [&run.trace_hash])?;
        run.violations.iter().try_for_each(|violation| row(out, "violation", [violation]))?;
        if run.violations.is_empty() { Ok(()) } else { how_to_go_on(out, run, self.overrides) }
    }
}

impl Display for SweepText<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let summary = &self.result.summary;
        writeln!(out, "{}: {}", self.title, closing_line(summary))?;
        row(
            out,
            "runs",
            [
                format!("{:.0} a second", summary.runs as f64 / summary.wall_seconds),
                format!("{:.1} simulated hours", summary.simulated_seconds / 3600.0),
                count(summary.events, "event"),
                format!("{} run twice", HumanCount(summary.run_twice)),
            ],
        )?;
        row(
            out,
            "faults",
            summary.faults_fired.iter().map(|(kind, times)| format!("{} {kind}", HumanCount(*times))),
        )?;
        row(
            out,
            "happened",
            [
                count(summary.elections, "election"),
                count(summary.expiries, "session expiry"),
                count(summary.grants, "grant"),
                format!("at most {} woken at once", summary.most_woken_at_once),
            ],
        )?;
        verdicts(out, &summary.properties, summary.excused_guards)?;
        let hit = summary.probes.iter().map(|(probe, runs)| format!("{probe} ({})", HumanCount(*runs)));
        row(out, &format!("probes {}/{}", summary.probes.len(), Probe::ALL.len()), hit)?;
        row(out, "never hit", summary.probes_missed())?;
        row(out, "trace hash", [format_args!("{:016x}", summary.trace_hash)])?;
        for (name, cause) in &summary.causes {
            let example = self.result.example_of(name);
            let description = example.map_or_else(|| name.clone(), |run| run.violations[0].to_string());
            writeln!(out)?;
            row(out, &count(cause.runs, "failure"), [description])?;
            row(out, "seeds", &cause.seeds)?;
            example.map_or(Ok(()), |run| how_to_go_on(out, run, self.overrides))?;
        }
        Ok(())
    }
}

pub fn closing_line(summary: &Summary) -> String {
    let passed = summary.runs - summary.failed - summary.unexercised;
    let mut line = format!("{} of {} passed", HumanCount(passed), count(summary.runs, "run"));
    for (number, what) in [(summary.failed, "FAILED"), (summary.unexercised, "exercised nothing")] {
        if number > 0 {
            line += &format!(", {} {what}", HumanCount(number));
        }
    }
    line += &format!(" in {:.2} s of real time", summary.wall_seconds);
    if summary.interrupted { line + "; INCOMPLETE, since some seeds were not run" } else { line }
}
