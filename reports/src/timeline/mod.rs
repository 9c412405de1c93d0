//! One history as a page: a lane for each process, and the events.

mod cast;
mod events;
mod spans;

use std::path::Path;
use std::{fs, io};

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use zksim_history::{NodeId, Record, Time};

use self::cast::Cast;
use self::events::Events;
use self::spans::Span;
use crate::faults::{Band, bands};
use crate::number;

/// The fastest level of deflate: histories are large, and very repetitive.
const COMPRESSION_LEVEL: u8 = 1;

/// What a history's times mean.
#[derive(Clone, Copy, Debug)]
pub enum Clock<'a> {
    /// The simulator's true time.
    Simulated,
    /// Time on a real machine.
    Real,
    /// A model's steps, in words. The records of step N, from 1, are stamped N milliseconds.
    Steps(&'a [String]),
}

/// A moment at which a promise broke.
#[derive(Clone, Copy, Debug)]
pub struct Violation<'a> {
    /// What was promised.
    pub property: &'a str,
    /// When it broke.
    pub time: Time,
    /// The processes involved.
    pub nodes: &'a [NodeId],
    /// What happened.
    pub message: &'a str,
}

/// One history, to be shown as a page that needs no other file and no network.
#[derive(Clone, Debug)]
pub struct Timeline<'a> {
    /// The page's heading.
    pub title: &'a str,
    /// The command that repeats the run, or nothing.
    pub command: &'a str,
    /// What the times mean.
    pub clock: Clock<'a>,
    /// The history, in order.
    pub records: &'a [Record],
    /// What broke. The page opens at the first.
    pub violations: Vec<Violation<'a>>,
}

/// What the page's script draws.
#[derive(Serialize)]
struct Data<'a> {
    in_steps: bool,
    end: Time,
    lanes: Vec<Lane>,
    faults: Vec<Band>,
    violations: Vec<Mark<'a>>,
    events: Events,
}

#[derive(Serialize)]
struct Lane {
    name: String,
    spans: Vec<Span>,
}

#[derive(Serialize)]
struct Mark<'a> {
    property: &'a str,
    time: Time,
    lanes: Vec<u32>,
}

#[derive(Template)]
#[template(path = "timeline.html")]
struct Page<'a> {
    timeline: &'a Timeline<'a>,
    left_out: usize,
    /// Deflated JSON in base 64, which has no character that could end its element.
    data: String,
}

impl Timeline<'_> {
    /// The page.
    pub fn to_html(&self) -> String {
        let cast = Cast::of(self.records);
        let steps = if let Clock::Steps(steps) = self.clock { Some(steps) } else { None };
        let last_times = self.records.last().map(|record| record.time).into_iter();
        let last_times = last_times.chain(self.violations.iter().map(|violation| violation.time));
        let end = last_times
            .chain(steps.map(|steps| Self::time_of_step(steps.len() + 1)))
            .max()
            .unwrap_or_default();

        let focus = self.violations.first().map_or(Time::ZERO, |violation| violation.time);
        let (events, left_out) = Events::of(self.records, steps.unwrap_or_default(), &cast, focus);
        let lanes = cast.names().zip(spans::of(self.records, &cast, end, steps.is_none()));
        let marks = self.violations.iter().map(|&Violation { property, time, nodes, .. }| {
            let processes = nodes.iter().filter(|node| **node != NodeId::World);
            Mark { property, time, lanes: processes.filter_map(|node| cast.lane_of(*node)).collect() }
        });
        let data = Data {
            in_steps: steps.is_some(),
            end,
            lanes: lanes.map(|(name, spans)| Lane { name, spans }).collect(),
            faults: bands(self.records),
            violations: marks.collect(),
            events,
        };
        let json = serde_json::to_vec(&data).expect("the data has no map");
        let data =
            BASE64_STANDARD.encode(miniz_oxide::deflate::compress_to_vec_zlib(&json, COMPRESSION_LEVEL));
        Page { timeline: self, left_out, data }.render().expect("a string takes any text")
    }

    /// Writes the page, and creates its folder if need be.
    pub fn write(&self, file: &Path) -> io::Result<()> {
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(file, self.to_html())
    }

    /// The time that stands for a step of a model, from 1.
    pub fn time_of_step(step: usize) -> Time {
        Time(step as u64 * 1_000_000)
    }
}

impl Page<'_> {
    fn clock(&self) -> &'static str {
        match self.timeline.clock {
            Clock::Simulated => "simulated time",
            Clock::Real => "real time",
            Clock::Steps(_) => "steps of a model, which has no clock",
        }
    }

    fn count(&self, events: usize) -> String {
        number(events as f64)
    }

    fn moment(&self, time: &Time) -> String {
        match self.timeline.clock {
            Clock::Steps(_) => format!("step {}", time.0 / Timeline::time_of_step(1).0),
            Clock::Simulated | Clock::Real => time.to_string(),
        }
    }
}
