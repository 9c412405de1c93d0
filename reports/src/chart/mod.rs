//! A chart as data, which becomes both its SVG and its CSV.

mod axis;
mod draw;

pub(crate) use self::axis::Scale;
pub(crate) use self::draw::to_svg;
use crate::{Spread, Table};

#[derive(Clone, Debug)]
pub(crate) struct Chart {
    /// Its files are named after it.
    pub name: String,
    pub title: String,
    pub x: (String, Scale),
    pub y: (String, Scale),
    pub series: Vec<Series>,
    /// Named stretches of x.
    pub bands: Vec<(String, f64, f64)>,
    /// Those of the runs that it shows, in words.
    pub seeds: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Series {
    pub name: String,
    pub style: Style,
    pub points: Vec<(f64, Spread)>,
}

/// The number picks a colour, and with it a marker and a dash, so that colour is never the only cue.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Style {
    /// Markers with whiskers, joined by a line.
    Trend(usize),
    /// Markers with whiskers.
    Marks(usize),
    /// A line alone.
    Curve(usize),
    /// Many small dots.
    Cloud(usize),
    /// A grey line that is no measurement.
    Guide,
}

impl Series {
    /// One whose points have no spread.
    pub fn exact(
        name: impl Into<String>,
        style: Style,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let points = points.into_iter().map(|(x, y)| (x, Spread { median: y, least: y, most: y })).collect();
        Self { name: name.into(), style, points }
    }
}

impl Chart {
    pub fn is_empty(&self) -> bool {
        self.measured().all(|series| series.points.is_empty())
    }

    fn measured(&self) -> impl Iterator<Item = &Series> {
        self.series.iter().filter(|series| !matches!(series.style, Style::Guide))
    }

    pub fn to_csv(&self) -> String {
        let mut table = Table::new(["series", &self.x.0, &self.y.0, "least", "most"]);
        for Series { name, points, .. } in self.measured() {
            for (x, y) in points {
                let x = if let Scale::Names(names) = &self.x.1 {
                    names[*x as usize].clone()
                } else {
                    x.to_string()
                };
                table.push(
                    [name.clone(), x].into_iter().chain([y.median, y.least, y.most].map(|y| y.to_string())),
                );
            }
        }
        table.to_csv()
    }
}
