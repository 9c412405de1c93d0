//! What a process has used, as Linux counts it.

use std::fs;

use anyhow::{Context, Result};

/// The unit of times in /proc, on every architecture in use.
const TICKS_PER_SECOND: f64 = 100.0;

/// User and system time so far, over all its threads.
pub fn cpu_seconds(process: u32) -> Result<f64> {
    let stat = read(process, "stat")?;
    // The name, in brackets, may hold spaces.
    let (_, fields) = stat.rsplit_once(')').context("a process has no name")?;
    let ticks = fields.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

/// The most memory that it has had resident.
pub fn peak_mebibytes(process: u32) -> Result<f64> {
    let status = read(process, "status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the process has ended")?.trim().parse::<f64>()? / 1024.0)
}

fn read(process: u32, file: &str) -> Result<String> {
    let path = format!("/proc/{process}/{file}");
    fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
}
