//! The recipes' machines against a real store, with faults placed by script, and the handles on tokio.

mod bench;
mod handles;
mod ids;
mod locks;
mod registry;
