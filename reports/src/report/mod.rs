//! The files of a report.

mod sections;

use std::collections::BTreeMap;

use askama::Template;

use self::sections::Section;
use crate::chart::{Chart, to_svg};
use crate::table::counted;
use crate::{Comparison, Metric, Results, Study, Table};

/// The figures of `herd.svg`.
const HEADLINE: [Metric; 2] = [Metric::WakeUps, Metric::Throughput];

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    results: &'a Results,
    comparison: Option<&'a Comparison>,
    sections: &'a [Section],
    files: &'a BTreeMap<String, String>,
}

impl Page<'_> {
    fn svg(&self, chart: &Chart) -> &str {
        &self.files[&format!("charts/{}.svg", chart.name)]
    }

    fn runs(&self, count: usize) -> String {
        counted(count as f64, "run")
    }

    fn set_range_apart(cell: &str) -> (&str, &str) {
        cell.split_at(cell.find(" (").filter(|_| cell.contains('–')).unwrap_or(cell.len()))
    }
}

impl Results {
    /// The text of each file of the report, by its path. The page is `index.html`.
    pub fn files(&self, comparison: Option<&Comparison>) -> BTreeMap<String, String> {
        let sections: Vec<_> = Study::ALL.into_iter().filter_map(|study| Section::of(study, self)).collect();
        let mut files =
            BTreeMap::from([("results.json".into(), self.to_json()), ("results.csv".into(), self.to_csv())]);
        for chart in sections.iter().flat_map(|section| &section.charts) {
            files.insert(format!("charts/{}.svg", chart.name), to_svg(&[chart], self));
            files.insert(format!("charts/{}.csv", chart.name), chart.to_csv());
        }
        files.extend(self.headline().into_iter().flatten());
        let page = Page { results: self, comparison, sections: &sections, files: &files };
        let page = page.render().expect("a string takes any text");
        files.insert("index.html".into(), page);
        files
    }

    /// The herd effect in one picture, and a baseline of just the figures in it.
    fn headline(&self) -> Option<[(String, String); 2]> {
        let mut shown =
            Self { points: self.of_study(Study::Herd).into_iter().cloned().collect(), ..self.clone() };
        for run in shown.points.iter_mut().flat_map(|point| &mut point.runs) {
            run.figures.retain(|metric, _| HEADLINE.contains(metric));
        }
        let charts = Section::of(Study::Herd, &shown)?.charts;
        let charts = Vec::from_iter(&charts);
        (!charts.is_empty())
            .then(|| [("herd.svg".into(), to_svg(&charts, self)), ("herd.json".into(), shown.to_json())])
    }

    /// A row for each figure of each run.
    fn to_csv(&self) -> String {
        let mut table =
            Table::new(["scenario", "study", "variant", "clients", "servers", "seed", "figure", "value"]);
        for point in &self.points {
            let case = &point.case;
            for run in &point.runs {
                for (metric, value) in &run.figures {
                    let cells: [&dyn ToString; _] = [
                        &self.title,
                        &case.study.name(),
                        &case.variant,
                        &case.clients,
                        &case.servers,
                        &run.seed,
                        &metric.key(),
                        value,
                    ];
                    table.push(cells.map(ToString::to_string));
                }
            }
        }
        table.to_csv()
    }
}
