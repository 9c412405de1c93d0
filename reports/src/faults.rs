//! When each fault of a history was in force.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use zksim_history::{Event, Record, Time, WorldEvent};

/// A fault that struck. One that was never lifted, such as a reset, ends where it starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Band {
    pub start: Time,
    pub end: Time,
    pub kind: String,
    pub description: String,
}

/// The faults, in the order in which they struck.
pub(crate) fn bands(records: &[Record]) -> Vec<Band> {
    let mut bands = Vec::new();
    let mut places = FxHashMap::default();
    for Record { time, event, .. } in records {
        match event {
            Event::World(WorldEvent::FaultBegan { index, kind, description }) => {
                places.insert(index, bands.len());
                let (kind, description) = ((*kind).to_owned(), description.clone());
                bands.push(Band { start: *time, end: *time, kind, description });
            }
            Event::World(WorldEvent::FaultEnded { index }) => {
                if let Some(place) = places.remove(index) {
                    bands[place].end = *time;
                }
            }
            _ => {}
        }
    }
    bands
}
