//! Samples, and the Markdown tables that show them.

use std::cell::Cell;
use std::fmt;

use anyhow::Result;

use crate::terminal;

/// Repeated measurements of one thing. They show as their median, with the least and the greatest.
#[derive(Clone, Debug, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, sample: f64) {
        self.0.insert(self.0.partition_point(|lesser| *lesser < sample), sample);
    }

    pub fn median(&self) -> f64 {
        self.0[(self.0.len() - 1) / 2].midpoint(self.0[self.0.len() / 2])
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut samples = Self::default();
        values.into_iter().for_each(|value| samples.push(value));
        samples
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", figure(self.median()))?;
        match self.0[..] {
            [least, .., greatest] => write!(formatter, " ({}–{})", figure(least), figure(greatest)),
            _ => Ok(()),
        }
    }
}

/// Three significant digits, which is more than repeats agree on.
pub fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0 } else { 2 - value.log10().floor() as i32 };
    if decimals > 0 {
        return format!("{value:.*}", decimals as usize);
    }
    let step = 10f64.powi(-decimals);
    indicatif::HumanCount(((value / step).round() * step) as u64).to_string()
}

/// What a line should show. A bound on a ratio is on the ratio of the medians.
#[derive(Clone, Copy)]
pub enum Target {
    /// Ours is at least so many times the baseline.
    Times(f64),
    /// The baseline is at least so many times ours.
    TimesLess(f64),
    /// Ours is at most so many times the baseline.
    Within(f64),
    /// Ours is below this, whatever the baseline.
    Below(f64),
}

impl Target {
    /// The ratio, the target and whether it is met.
    fn judge(self, baseline: Option<f64>, ours: f64) -> (Option<f64>, String, bool) {
        let more = baseline.map(|baseline| ours / baseline);
        let less = more.map(f64::recip);
        match self {
            Self::Times(least) => (more, format!("{least}x"), more >= Some(least)),
            Self::TimesLess(least) => (less, format!("{least}x"), less >= Some(least)),
            Self::Within(most) => (more, format!("at most {most}x"), more.is_some_and(|more| more <= most)),
            Self::Below(most) => (less, format!("under {most}"), ours < most),
        }
    }
}

/// Standard output, as one table after another.
pub struct Tables {
    /// Whether the samples are good enough to hold against a target.
    gives_verdicts: bool,
    heading: Cell<&'static [&'static str]>,
}

impl Tables {
    pub fn new(gives_verdicts: bool) -> Self {
        Self { gives_verdicts, heading: Cell::new(&[]) }
    }

    /// Prints a line, and first its heading if the last line had another.
    pub fn line(&self, heading: &'static [&'static str], cells: &[String]) -> Result<()> {
        assert_eq!(heading.len(), cells.len(), "{cells:?} does not fit {heading:?}");
        if self.heading.replace(heading) != heading {
            terminal::print(format_args!("\n| {} |\n|{}", heading.join(" | "), "---|".repeat(cells.len())))?;
        }
        terminal::print(format_args!("| {} |", cells.join(" | ")))
    }

    pub fn verdict(&self, is_met: bool) -> String {
        match (self.gives_verdicts, is_met) {
            (false, _) => "short run",
            (true, true) => "met",
            (true, false) => "**missed**",
        }
        .to_owned()
    }

    /// Prints a line of the table of speeds. `row` is the name that measures it again.
    pub fn compare(
        &self,
        row: &str,
        work: &str,
        baseline: Option<&Samples>,
        ours: &Samples,
        target: Target,
    ) -> Result<()> {
        let (ratio, target, is_met) = target.judge(baseline.map(Samples::median), ours.median());
        let cells = [
            format!("`{row}`"),
            work.to_owned(),
            baseline.map(Samples::to_string).unwrap_or_default(),
            ours.to_string(),
            ratio.map(|ratio| format!("{}x", figure(ratio))).unwrap_or_default(),
            target,
            self.verdict(is_met),
        ];
        self.line(&["Row", "Work", "Baseline", "zksim", "Ratio", "Target", "Verdict"], &cells)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_show_their_median_and_spread() {
        let show = |values: &[f64]| values.iter().copied().collect::<Samples>().to_string();
        assert_eq!(show(&[104_449.0, 0.012_34, 7.0]), "7.00 (0.0123–104,000)");
        assert_eq!(show(&[40.0, 10.0, 20.0, 0.0]), "15.0 (0–40.0)");
        assert_eq!(show(&[371.4]), "371");
    }

    #[test]
    fn a_target_is_met_only_on_its_own_side() {
        let met = |target: Target| [4.0, 10.0, 25.0].map(|ours| target.judge(Some(10.0), ours).2);
        assert_eq!(met(Target::Times(2.0)), [false, false, true]);
        assert_eq!(met(Target::TimesLess(2.0)), [true, false, false]);
        assert_eq!(met(Target::Within(1.1)), [true, true, false]);
        assert_eq!(met(Target::Below(10.0)), [true, false, false]);
    }
}
