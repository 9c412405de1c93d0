//! The order of grants against the order of requests.

use super::{Content, Points, first_seed, said, worst};
use crate::Metric::{AcquireP50, LongestWait, PlacesLost};
use crate::chart::{Chart, Scale, Series, Style};
use crate::results::places;
use crate::table::counted;
use crate::{Point, number};

pub const METHOD: &str = "Each dot is a grant of the busiest lock, with no faults. One above the diagonal was \
    overtaken. The order of asking is that in which clients called acquire; the fair lock keeps the order in which \
    their nodes were committed, so calls made close together may change places.";

pub fn content(points: Points<'_>) -> Content {
    let sentence = |point: &&Point| {
        Some(format!(
            "The {} lock sets a request back by at most {}; its longest wait is {} ms, against a median of {} ms.",
            point.case.variant,
            counted(worst(point, PlacesLost)?, "place"),
            number(worst(point, LongestWait)?),
            said(point, AcquireP50)?,
        ))
    };
    let finding =
        points.iter().map(sentence).collect::<Option<Vec<_>>>().map(|sentences| sentences.join(" "));
    Content { finding, charts: points.iter().copied().enumerate().map(order).collect(), table: None }
}

fn order((look, point): (usize, &Point)) -> Chart {
    let (lock, places) = (&point.case.variant, places(&point.grants));
    let last = places.len() as f64;
    let dots = places.into_iter().map(|(asked, granted)| (asked as f64, granted as f64));
    Chart {
        name: format!("fairness-{lock}"),
        title: format!("Order of grants, {lock} lock"),
        x: ("Place in the order of asking".to_owned(), Scale::Linear),
        y: ("Place in the order of grants".to_owned(), Scale::Linear),
        series: vec![
            Series::exact("a grant", Style::Cloud(look), dots),
            Series::exact("first come, first served", Style::Guide, [(0.0, 0.0), (last, last)]),
        ],
        bands: Vec::new(),
        seeds: first_seed(point),
    }
}
