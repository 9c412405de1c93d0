//! `lab`: real sockets, with faults on demand.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Child;
use zksim_lab::{Lab, LabConfig, LockSummary, Outcome};
use zksim_reports::{Clock, Timeline, Violation};

use crate::exit::Exit;
use crate::stop_signals::StopSignals;
use crate::terminal::{print_json, print_lines, remark};

const CONNECT: &str = "ZKSIM_CONNECT";
const CONTROL: &str = "ZKSIM_CONTROL";
/// How long a command has to end by itself once we have been asked to stop.
const GRACE: Duration = Duration::from_secs(5);
const LOCKS_SHOWN: usize = 10;

/// Run servers on real sockets, with faults on demand, for a client in any language
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  zksim lab -- pytest\n  zksim lab ctl crash leader"
)]
pub struct Arguments {
    #[command(subcommand)]
    ctl: Option<Ctl>,
    /// How many servers
    #[arg(long, default_value = "3", value_parser = PossibleValuesParser::new(["1", "3", "5"]).try_map(|count| count.parse::<u8>()))]
    servers: u8,
    /// tickTime. Sessions last from 2 to 20 ticks
    #[arg(long, default_value = "2s", value_parser = parse_tick)]
    tick: Duration,
    /// syncLimit: ticks for which a server that is cut off goes on answering
    #[arg(long, default_value_t = LabConfig::default().sync_limit, value_parser = clap::value_parser!(u32).range(1..=1000))]
    sync_limit: u32,
    /// Write the timeline page here [default: only if a property breaks, to a temporary file]
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// What to run with ZKSIM_CONNECT and ZKSIM_CONTROL set [default: print both and stay up]
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(clap::Subcommand)]
enum Ctl {
    /// Send a command to the lab that ZKSIM_CONTROL names, and print its JSON answer
    #[command(subcommand)]
    Ctl(zksim_lab::Command),
}

fn parse_tick(text: &str) -> Result<Duration> {
    let tick = humantime::parse_duration(text)?;
    let is_in_range = (Duration::from_millis(10)..=Duration::from_secs(60)).contains(&tick);
    is_in_range.then_some(tick).context("a tick lasts from 10ms to 60s")
}

/// Fails if the command did, a property broke, or nothing was exercised.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    if let Some(Ctl::Ctl(command)) = &arguments.ctl {
        let url =
            std::env::var(CONTROL).map_err(|_| anyhow!("{CONTROL} is not set: `lab` prints its value"))?;
        print_json(&zksim_lab::send(&url, command)?)?;
        return Ok(Exit::Held.into());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (status, outcome) = runtime.block_on(serve(&arguments))?;
    summarise(&outcome);
    let failure = status.filter(|status| !status.success());
    if let Some(status) = failure {
        remark(format_args!("  the command FAILED ({status})"));
    }
    write_timeline(&arguments, &outcome)?;
    if failure.is_some() || !outcome.judgement.passed() || !outcome.breakdowns.is_empty() {
        return Ok(Exit::Broken.into());
    }
    if let Some(reason) = why_unexercised(&outcome) {
        remark(format_args!("  INCOMPLETE: {reason}"));
        return Ok(Exit::Incomplete.into());
    }
    Ok(Exit::Held.into())
}

/// Why a run in which nothing broke is still no pass.
fn why_unexercised(outcome: &Outcome) -> Option<String> {
    if outcome.sessions == 0 {
        Some(format!("no client connected, so nothing was tested. Give yours the servers in {CONNECT}"))
    } else if outcome.faults_fired == 0 && !outcome.faults_missed.is_empty() {
        Some("faults were asked for, and none fired".to_owned())
    } else {
        None
    }
}

async fn serve(arguments: &Arguments) -> Result<(Option<ExitStatus>, Outcome)> {
    let mut stop = StopSignals::listen()?;
    let &Arguments { servers, tick, sync_limit, .. } = arguments;
    let lab = Lab::start(LabConfig { servers, tick, sync_limit }).await?;
    let variables = [(CONNECT, lab.connect_string().to_owned()), (CONTROL, lab.control_url())];
    let status = match arguments.command.split_first() {
        None => {
            print_lines(variables.iter().map(|(name, value)| format!("export {name}={value}")))?;
            stop.next().await;
            None
        }
        Some((program, rest)) => {
            let child = tokio::process::Command::new(program).args(rest).envs(variables).spawn();
            let child = child.with_context(|| format!("cannot run {}", program.display()))?;
            Some(supervise(child, &mut stop).await?)
        }
    };
    Ok((status, lab.finish().await))
}

/// Waits for the command. If we are asked to stop, it is asked too, and killed if it lingers.
async fn supervise(mut child: Child, stop: &mut StopSignals) -> Result<ExitStatus> {
    let signal = tokio::select! {
        biased;
        status = child.wait() => return Ok(status?),
        signal = stop.next() => signal,
    };
    // The terminal has sent it Ctrl-C already, and a second would cut its own clean-up short.
    if signal != Signal::INT
        && let Some(id) = child.id().and_then(|id| Pid::from_raw(id.cast_signed()))
    {
        kill_process(id, signal)?;
    }
    if tokio::time::timeout(GRACE, child.wait()).await.is_err() {
        child.kill().await?;
    }
    Ok(child.wait().await?)
}

/// On standard error, since standard output is the command's.
fn summarise(outcome: &Outcome) {
    let Outcome { judgement, sessions, faults_fired, .. } = outcome;
    remark(format_args!("lab: sessions {sessions}, faults fired {faults_fired}"));
    for fault in &outcome.faults_missed {
        remark(format_args!("  never fired: {fault}"));
    }
    summarise_locks(&outcome.locks);
    for (property, verdict) in judgement.verdicts.iter().filter(|_| *sessions > 0) {
        remark(format_args!("  {property:<18} {}", verdict.status));
    }
    if judgement.excused_guards > 0 {
        remark(format_args!(
            "  overlaps excused by a forced expiry or a deleted node: {}",
            judgement.excused_guards
        ));
    }
    judgement.violations.iter().for_each(|violation| remark(format_args!("  {violation}")));
    outcome.breakdowns.iter().for_each(|breakdown| remark(format_args!("  {breakdown}")));
}

/// The largest herds first.
fn summarise_locks(locks: &[LockSummary]) {
    let mut locks: Vec<_> = locks.iter().filter(|lock| lock.releases > 0).collect();
    locks.sort_by(|one, other| other.wake_ups_per_release.total_cmp(&one.wake_ups_per_release));
    for lock in locks.iter().take(LOCKS_SHOWN) {
        let (path, releases, each) = (lock.lock.escape_debug(), lock.releases, lock.wake_ups_per_release);
        remark(format_args!("  {path}: releases {releases}, wake-ups per release {each:.1}"));
    }
    if locks.len() > LOCKS_SHOWN {
        remark(format_args!("  and {} more locks", locks.len() - LOCKS_SHOWN));
    }
}

fn write_timeline(arguments: &Arguments, outcome: &Outcome) -> Result<()> {
    let path = match &arguments.timeline {
        Some(path) => path.clone(),
        None if outcome.judgement.passed() => return Ok(()),
        None => tempfile::Builder::new().prefix("zksim-lab-").suffix(".html").tempfile()?.keep()?.1,
    };
    let violations = outcome.judgement.violations.iter().map(|violation| Violation {
        property: violation.property.name(),
        time: violation.time,
        nodes: &violation.nodes,
        message: &violation.message,
    });
    let title = match outcome.records_left_out {
        0 => "Lab run".to_owned(),
        count => format!("Lab run, without its last {count} events"),
    };
    let (records, violations) = (&outcome.records, violations.collect());
    let timeline = Timeline { title: &title, command: "", clock: Clock::Real, records, violations };
    timeline.write(&path).with_context(|| format!("cannot write {}", path.display()))?;
    remark(format_args!("  timeline: {}", path.display()));
    Ok(())
}
