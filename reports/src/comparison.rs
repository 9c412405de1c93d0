//! What changed between two reports.

use std::fmt;

use crate::table::counted;
use crate::{Metric, Results, Spread, Table, number};

/// How far a median may move.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// The most, as a percentage of the old median.
    pub percent: f64,
    /// Whether a move for the better fails too, as it must for figures that are published.
    pub either_way: bool,
}

/// New results held against old ones.
#[derive(Clone, Debug)]
pub struct Comparison {
    tolerance: Tolerance,
    /// How many figures both have.
    pub compared: usize,
    /// How many of the changes are failures.
    pub failed: usize,
    /// How many of those are figures, and not whole cases that were left out.
    figures_failed: usize,
    /// How many old cases were not run again.
    cases_left_out: usize,
    /// The figures that moved past the threshold, failures first.
    pub(crate) changes: Table,
}

impl Comparison {
    /// Compares the median of each figure of each case that both have.
    pub fn new(old: &Results, new: &Results, tolerance: Tolerance) -> Self {
        let (mut compared, mut cases_left_out, mut cases_failed, mut moves) = (0, 0, 0, Vec::new());
        for before in &old.points {
            let name = before.case.to_string();
            let Some(after) = new.points.iter().find(|point| point.case.to_string() == name) else {
                cases_left_out += 1;
                if tolerance.either_way && !new.of_study(before.case.study).is_empty() {
                    let cells = [&name, "all", "", "", "FAILED: not run again"];
                    moves.push((true, cells.map(String::from)));
                    cases_failed += 1;
                }
                continue;
            };
            for &metric in before.case.study.metrics() {
                let Some(was) = before.spread(metric) else { continue };
                let is = after.spread(metric);
                compared += 1;
                moves.extend(tolerance.judge(metric, was, is).map(|(fails, verdict)| {
                    let is = is.map_or_else(String::new, |is| is.to_string());
                    (fails, [name.clone(), metric.to_string(), was.to_string(), is, verdict])
                }));
            }
        }
        moves.sort_by_key(|(fails, _)| !fails);
        let failed = moves.partition_point(|(fails, _)| *fails);
        let mut changes = Table::new(["Case", "Figure", "Baseline", "Now", "Change"]);
        moves.into_iter().for_each(|(_, row)| changes.push(row));
        Self { tolerance, compared, failed, figures_failed: failed - cases_failed, cases_left_out, changes }
    }

    pub(crate) fn summary(&self) -> String {
        let Self { compared, figures_failed, cases_left_out, tolerance, .. } = self;
        let how = if tolerance.either_way { "moved" } else { "got worse" };
        let mut text =
            format!("{figures_failed} of {compared} figures {how} by more than {}%.", tolerance.percent);
        if *cases_left_out > 0 {
            text += &format!(" Not run again: {} of the baseline.", counted(*cases_left_out as f64, "case"));
        }
        text
    }
}

impl Tolerance {
    /// Whether a move fails, and the move in words. Nothing if it is within the threshold.
    fn judge(self, metric: Metric, was: Spread, is: Option<Spread>) -> Option<(bool, String)> {
        let Some(is) = is else { return Some((true, "FAILED: no longer measured".to_owned())) };
        if (is.median - was.median).abs() <= was.median * self.percent / 100.0 {
            return None;
        }
        let has_risen = is.median > was.median;
        let is_worse = has_risen != (metric == Metric::Throughput);
        // Any change to the code deals every seed a new hand, so a figure that varies widely moves by chance.
        let is_chance =
            (was.least..=was.most).contains(&is.median) && (is.least..=is.most).contains(&was.median);
        let fails = self.either_way || (is_worse && !is_chance);
        let size = match (is.median / was.median - 1.0).abs() * 100.0 {
            percent if percent.is_finite() => {
                format!("{} {}%", if has_risen { "up" } else { "down" }, number(percent))
            }
            _ => "up from nothing".to_owned(),
        };
        let verdict = match (fails, is_chance) {
            (true, _) => "FAILED",
            (false, true) => "within the spread of seeds",
            (false, false) => "better",
        };
        Some((fails, format!("{verdict}: {size}")))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.changes.is_empty() {
            writeln!(formatter, "{}", self.changes)?;
        }
        formatter.write_str(&self.summary())
    }
}
