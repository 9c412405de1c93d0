//! The server as its clients and peers meet it: scripted on the machines, then on real sockets.

mod ensemble;
mod format;
mod pipeline;
mod process;
mod script;
mod sessions;
mod sockets;
