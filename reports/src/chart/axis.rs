//! An axis that fits its data and chooses round ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::number;

/// How values are placed.
#[derive(Clone, Debug)]
pub(crate) enum Scale {
    /// Evenly, from zero.
    Linear,
    /// By their logarithm. Zero lies on the edge.
    Log,
    /// By their logarithm, with a tick at each value.
    Sizes,
    /// Percentiles, with equal room for each nine.
    Nines,
    /// The values 0, 1, 2 and so on, by name.
    Names(Vec<String>),
}

impl Scale {
    fn stretch(&self, value: f64) -> f64 {
        match self {
            Self::Linear | Self::Names(_) => value,
            Self::Log | Self::Sizes => value.log10(),
            Self::Nines => -(100.0 - value).log10(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Axis {
    scale: Scale,
    ticks: Vec<f64>,
    range: Range<f64>,
}

/// 1, 2, 5, 10, 20 and so on, or fewer of them, from a billionth up.
fn round_numbers(factors: &[f64]) -> impl Iterator<Item = f64> {
    (-9..18).flat_map(move |power| factors.iter().map(move |factor| factor * 10_f64.powi(power)))
}

impl Axis {
    pub fn fit(scale: &Scale, values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.filter(|value| *value > 0.0).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let (least, most) = (*values.first().unwrap_or(&1.0), *values.last().unwrap_or(&1.0));
        let ticks: Vec<f64> = match scale {
            Scale::Linear => {
                let step = round_numbers(&[1.0, 2.0, 5.0]).find(|step| step * 7.0 >= most).unwrap_or(most);
                (0..=(most / step).ceil() as u32).map(|count| f64::from(count) * step).collect()
            }
            Scale::Log => {
                let factors: &[f64] = match most / least {
                    ..=30.0 => &[1.0, 2.0, 5.0],
                    ..=2000.0 => &[1.0, 3.0],
                    _ => &[1.0],
                };
                let all: Vec<_> = round_numbers(factors).collect();
                let first = all.partition_point(|tick| *tick < least).saturating_sub(1);
                all[first..=all.partition_point(|tick| *tick <= most).min(all.len() - 1)].to_vec()
            }
            Scale::Sizes => values,
            Scale::Nines => vec![0.0, 50.0, 90.0, 99.0, 99.9],
            Scale::Names(names) => (0..names.len()).map(|place| place as f64).collect(),
        };
        let range = match scale {
            Scale::Sizes => least / 1.25..most * 1.25,
            Scale::Names(names) => -0.5..names.len() as f64 - 0.5,
            _ => ticks[0]..ticks[ticks.len() - 1],
        };
        Self { scale: scale.clone(), ticks, range }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let [start, end, value] =
            [self.range.start, self.range.end, *value].map(|value| self.scale.stretch(value));
        from + (((value - start) / (end - start)).clamp(0.0, 1.0) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        match &self.scale {
            Scale::Names(names) => names[*value as usize].clone(),
            Scale::Nines => format!("p{value}"),
            _ => number(*value),
        }
    }
}
