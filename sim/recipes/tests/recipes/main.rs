//! The recipes' machines against a real store, with faults placed by script.

mod bench;
mod ids;
mod locks;
mod registry;
