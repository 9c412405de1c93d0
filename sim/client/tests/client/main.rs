//! The machines by script, and the handles against a real server.

mod handles;
mod lease;
mod script;
mod session;
mod watches;
