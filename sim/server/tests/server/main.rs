//! The server as its clients and peers meet it: scripted on the machines, then on real sockets.

#[cfg(target_os = "linux")]
mod abuse;
mod ensemble;
mod format;
mod pipeline;
mod process;
mod script;
mod sessions;
mod sockets;
