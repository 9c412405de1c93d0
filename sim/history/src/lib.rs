//! The events that make up the record of a zksim run.
