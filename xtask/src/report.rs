//! `report`: runs the studies, and writes what they show as a page.

mod measure;
mod plan;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use zksim_reports::{Comparison, Results, Study, Tolerance};
use zksim_scenarios::{MAX_CLIENTS, Profile};

use self::measure::measure;
use self::plan::Plan;
use crate::choice::{find_scenario, quoted};
use crate::exit::Exit;
use crate::sim::summary::count;
use crate::terminal::{print, print_lines};

const USUAL_RUNS: u32 = 3;
const FAILURES_SHOWN: usize = 10;

/// Measure herd effect, latency, fairness and faults, and write a page of charts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zksim report --out report
  zksim report leader-crash --only faults --out old
  zksim report leader-crash --only faults --out new --baseline old --threshold 5

Exit codes: 0 all held, 1 a property broke or a figure is past the threshold, 2 bad input,
3 most runs exercised nothing.")]
pub struct Arguments {
    /// A built-in name or the path of a .toml file, to study in place of the standard workloads
    scenario: Option<String>,
    /// Write index.html and the rest in this folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The first seed [default: the file's own, or 42]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run each case under this many seeds
    #[arg(long, value_name = "N", default_value_t = USUAL_RUNS, value_parser = value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// The numbers of clients for the herd and latency studies [default: 10 to 1000, or around the file's own]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=i64::from(MAX_CLIENTS)))]
    clients: Vec<u32>,
    /// Use these costs
    #[arg(long, value_name = "lan|wan|slow-disk")]
    profile: Option<Profile>,
    /// Make only these studies
    #[arg(long, value_name = "STUDY,..", value_delimiter = ',', value_parser = studies())]
    only: Vec<Study>,
    /// Compare with an earlier report: its folder, or its JSON
    #[arg(long, value_name = "OLD")]
    baseline: Option<PathBuf>,
    /// Fail if a median is worse than the baseline's by more than this
    #[arg(long, value_name = "PERCENT", default_value = "10", requires = "baseline", value_parser = parse_percent)]
    threshold: f64,
    /// Fail on any move past the threshold, for better or worse
    #[arg(long, requires = "baseline")]
    either_way: bool,
}

fn studies() -> impl TypedValueParser<Value = Study> {
    PossibleValuesParser::new(Study::ALL.map(Study::name))
        .try_map(|name| Study::ALL.into_iter().find(|study| study.name() == name).ok_or("unknown study"))
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent =
        text.trim_end_matches('%').parse().ok().filter(|percent| (0.0..f64::INFINITY).contains(percent));
    percent.ok_or("a threshold is a percentage of 0 or more, such as 10")
}

impl Arguments {
    /// All that decides the results. Where they are written does not.
    fn command(&self, seed: u64) -> String {
        let list =
            |flag, items: Vec<String>| (!items.is_empty()).then(|| format!("{flag} {}", items.join(",")));
        let words = [
            Some("zksim report".to_owned()),
            self.scenario.as_deref().map(quoted),
            Some(format!("--seed {seed}")),
            (self.runs != USUAL_RUNS).then(|| format!("--runs {}", self.runs)),
            list("--clients", self.clients.iter().map(u32::to_string).collect()),
            self.profile.map(|profile| format!("--profile {profile}")),
            list("--only", self.only.iter().map(|study| study.name().to_owned()).collect()),
            Some("--out DIR".to_owned()),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { out, only, threshold, either_way, .. } = &arguments;
    let baseline = arguments.baseline.as_deref().map(|path| read_baseline(path, out)).transpose()?;
    let scenario = arguments.scenario.as_deref().map(find_scenario).transpose()?;
    let seed = arguments.seed.or(scenario.as_ref().and_then(|scenario| scenario.seed)).unwrap_or(42);
    let seeds =
        seed..seed.checked_add(arguments.runs.into()).context("there are too few seeds above that one")?;

    let plan = Plan::new(scenario, seed, &arguments.clients, arguments.profile);
    let studies = Study::ALL.into_iter().filter(|study| only.is_empty() || only.contains(study));
    let cases = plan.cases(studies)?;
    ensure!(!cases.is_empty(), "those studies need a lock that `{}` does not take", plan.title);
    for (case, experiment) in &cases {
        write(&out.join(format!("scenarios/{case}.toml")), &experiment.scenario().to_toml())?;
    }

    let points = measure(&cases, seeds);
    let results =
        Results { command: arguments.command(seed), profile: plan.profile(), title: plan.title, points };
    let tolerance = Tolerance { percent: *threshold, either_way: *either_way };
    let comparison = baseline.map(|baseline| Comparison::new(&baseline, &results, tolerance));
    results.files(comparison.as_ref()).iter().try_for_each(|(name, text)| write(&out.join(name), text))?;
    if let Some((case, experiment)) = cases.iter().find(|(case, _)| case.study == Study::Faults) {
        let replay = format!("zksim sim scenarios/{case}.toml --seed {seed}");
        let (run, file) = (experiment.record(seed), out.join("timeline.html"));
        run.write_timeline(&file, &replay).with_context(|| format!("cannot write {}", file.display()))?;
    }

    let failures = results.failures();
    print_lines(failures.iter().take(FAILURES_SHOWN).map(|failure| format!("FAILED: {failure}")))?;
    print_lines(&comparison)?;
    let (runs, unexercised) = (results.runs(), results.unexercised());
    let idle = if unexercised > 0 { format!(", {unexercised} exercised nothing") } else { String::new() };
    let (made, page) = (count(runs as u64, "run"), out.join("index.html"));
    print(format_args!("{made}, {} failed{idle}: {}", failures.len(), page.display()))?;
    let exit = if !failures.is_empty() || comparison.as_ref().is_some_and(|changes| changes.failed > 0) {
        Exit::Broken
    } else if zksim_scenarios::Summary::is_mostly_idle(runs as u64, unexercised as u64) {
        Exit::Incomplete
    } else {
        ensure!(
            comparison.is_none_or(|changes| changes.compared > 0),
            "the baseline has none of this report's cases"
        );
        Exit::Held
    };
    Ok(exit.into())
}

fn read_baseline(path: &Path, out: &Path) -> Result<Results> {
    let file = if path.is_dir() { path.join("results.json") } else { path.to_owned() };
    let json =
        fs::read_to_string(&file).with_context(|| format!("cannot read the baseline {}", file.display()))?;
    let real = file.canonicalize().ok();
    let is_in_the_way = |name| out.join(name).canonicalize().is_ok_and(|written| Some(written) == real);
    ensure!(
        !Results::BASELINES.into_iter().any(is_in_the_way),
        "the report would replace its baseline: give another --out"
    );
    Results::from_json(&json).with_context(|| format!("cannot use {} as a baseline", file.display()))
}

fn write(file: &Path, text: &str) -> Result<()> {
    let folder = file.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(file, text)).with_context(|| format!("cannot write {}", file.display()))
}
