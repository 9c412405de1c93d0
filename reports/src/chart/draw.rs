//! Charts as SVG. No font is read: text is given room by its length.

use std::collections::BTreeSet;
use std::error::Error;

use plotters::coord::Shift;
use plotters::coord::ranged1d::Ranged;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::{Chart, Scale, Series, Style};
use crate::Results;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn Error>>;
type Pixel = (i32, i32);

const PANEL: (u32, u32) = (560, 350);
const NOTE_LINE: u32 = 14;
/// The width of a letter of the legend, and of the notes. Most are narrower.
const LETTER: i32 = 7;
const NOTE_LETTER: u32 = 6;
const INK: RGBColor = RGBColor(0x1b, 0x1f, 0x24);
const QUIET: RGBColor = RGBColor(0x57, 0x60, 0x6a);
const GRID: RGBColor = RGBColor(0xe3, 0xe6, 0xea);
/// Okabe and Ito's blue, vermilion and green, and their purple for faults.
const COLOURS: [RGBColor; 3] =
    [RGBColor(0x00, 0x72, 0xb2), RGBColor(0xd5, 0x5e, 0x00), RGBColor(0x00, 0x9e, 0x73)];
const FAULT: RGBColor = RGBColor(0xcc, 0x79, 0xa7);

/// Charts side by side, above a note of where they came from.
pub(crate) fn to_svg(charts: &[&Chart], results: &Results) -> String {
    let mut svg = String::new();
    draw(&mut svg, charts, results).expect("a string takes any drawing");
    svg
}

fn draw(svg: &mut String, charts: &[&Chart], results: &Results) -> Drawn {
    let is_wide = |chart: &&&Chart| !chart.bands.is_empty();
    let width = PANEL.0 * (charts.len() + charts.iter().filter(is_wide).count()) as u32;
    let notes =
        [&format!("Simulated time · {} costs · {}", results.profile, charts[0].seeds), &results.command];
    // XML has no way to write most control characters.
    let notes = notes.map(|note| Vec::from_iter(note.chars().filter(|letter| !letter.is_control())));
    let lines: Vec<_> =
        notes.iter().flat_map(|note| note.chunks(((width - 20) / NOTE_LETTER) as usize)).collect();

    let height = PANEL.1 + NOTE_LINE * lines.len() as u32 + 4;
    let root = SVGBackend::with_string(svg, (width, height)).into_drawing_area();
    root.fill(&WHITE)?;
    let (panels, foot) = root.split_vertically(PANEL.1);
    for (panel, chart) in panels.split_evenly((1, charts.len())).iter().zip(charts) {
        draw_panel(panel, chart)?;
    }
    for (place, line) in (0..).zip(lines) {
        foot.draw_text(&String::from_iter(line), &font(13, &QUIET), (10, place * NOTE_LINE as i32 + 7))?;
    }
    Ok(root.present()?)
}

fn font(size: u32, colour: &RGBColor) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(colour).pos(Pos::new(HPos::Left, VPos::Center))
}

fn draw_panel(panel: &Area<'_>, chart: &Chart) -> Drawn {
    let points = || chart.series.iter().flat_map(|series| &series.points);
    let band_starts = chart.bands.iter().map(|(_, start, _)| *start);
    let x = Axis::fit(&chart.x.1, points().map(|(x, _)| *x).chain(band_starts));
    let y = Axis::fit(&chart.y.1, points().flat_map(|(_, y)| [y.least, y.most]));
    let y_range = y.range();
    let describe = |(label, scale): &(String, Scale)| match scale {
        Scale::Log | Scale::Sizes => format!("{label}, log scale"),
        _ => label.clone(),
    };
    let mut builder = ChartBuilder::on(panel);
    builder.margin_top(58).margin_left(6).margin_right(24).margin_bottom(6);
    let mut plot = builder.x_label_area_size(42).y_label_area_size(72).build_cartesian_2d(x, y)?;
    let text = ("sans-serif", 15).into_font().color(&INK);
    let mut mesh = plot.configure_mesh();
    mesh.bold_line_style(GRID).axis_style(QUIET).label_style(text.clone()).axis_desc_style(text);
    mesh.x_desc(describe(&chart.x)).y_desc(describe(&chart.y)).draw()?;

    let origin = panel.get_base_pixel();
    let pixel = |x: f64, y: f64| {
        let (x, y) = plot.backend_coord(&(x, y));
        (x - origin.0, y - origin.1)
    };
    let mut free_from = 0;
    for (name, start, end) in &chart.bands {
        let (corner, (right, bottom)) = (pixel(*start, y_range.end), pixel(*end, y_range.start));
        panel.draw(&Rectangle::new([corner, (right, bottom)], FAULT.mix(0.2).filled()))?;
        panel.draw(&PathElement::new([corner, (corner.0, bottom)], FAULT))?;
        let label_end = corner.0 + LETTER * name.len() as i32;
        if free_from <= corner.0 && label_end < panel.dim_in_pixel().0 as i32 {
            panel.draw_text(name, &font(14, &INK), (corner.0, corner.1 - 8))?;
            free_from = label_end;
        }
    }

    let title = ("sans-serif", 18, FontStyle::Bold).into_font().color(&INK);
    panel.draw_text(&chart.title, &title, (10, 8))?;
    let mut legend = 10;
    for (place, Series { name, style, points }) in (0..).zip(&chart.series) {
        // Marks of one name stand side by side.
        let shift =
            if let Style::Marks(_) = style { 16 * place - 8 * (chart.series.len() as i32 - 1) } else { 0 };
        let locate = |x: f64, y: f64| (pixel(x, y).0 + shift, pixel(x, y).1);
        let whiskers: Vec<_> =
            points.iter().map(|(x, y)| [y.median, y.least, y.most].map(|y| locate(*x, y))).collect();
        draw_line(panel, *style, whiskers.iter().map(|[middle, ..]| *middle).collect())?;
        // However many points there are, there are only so many pixels.
        BTreeSet::from_iter(whiskers)
            .into_iter()
            .try_for_each(|whisker| draw_mark(panel, *style, whisker))?;

        draw_line(panel, *style, vec![(legend, 36), (legend + 30, 36)])?;
        draw_mark(panel, *style, [(legend + 15, 36); 3])?;
        panel.draw_text(name, &font(15, &INK), (legend + 35, 36))?;
        legend += 48 + LETTER * name.len() as i32;
    }
    Ok(())
}

fn draw_line(panel: &Area<'_>, style: Style, path: Vec<Pixel>) -> Drawn {
    let (stroke, dashes) = match style {
        Style::Trend(look) | Style::Curve(look) => {
            (COLOURS[look].stroke_width(2), [None, Some((8, 4)), Some((2, 3))][look])
        }
        Style::Guide => (QUIET.stroke_width(1), Some((4, 4))),
        Style::Marks(_) | Style::Cloud(_) => return Ok(()),
    };
    match dashes {
        Some((dash, gap)) => {
            panel.draw(&plotters::element::DashedPathElement::new(path, dash, gap, stroke))?
        }
        None => panel.draw(&PathElement::new(path, stroke))?,
    }
    Ok(())
}

fn draw_mark(panel: &Area<'_>, style: Style, [(x, y), (_, low), (_, high)]: [Pixel; 3]) -> Drawn {
    let (look, size) = match style {
        Style::Trend(look) | Style::Marks(look) => (look, 4),
        Style::Cloud(look) => (look, 2),
        Style::Curve(_) | Style::Guide => return Ok(()),
    };
    if low != high {
        let whisker = [(x - 4, low), (x + 4, low), (x, low), (x, high), (x - 4, high), (x + 4, high)];
        panel.draw(&PathElement::new(whisker, COLOURS[look]))?;
    }
    let fill = COLOURS[look].filled();
    match look {
        0 => panel.draw(&Circle::new((x, y), size, fill))?,
        1 => panel.draw(&TriangleMarker::new((x, y), size + 2, fill))?,
        _ => panel.draw(&Rectangle::new([(x - size, y - size), (x + size, y + size)], fill))?,
    }
    Ok(())
}
