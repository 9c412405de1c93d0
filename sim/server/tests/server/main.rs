//! The server as its clients and peers meet it: scripted on the machines, then on real sockets.

mod ensemble;
mod pipeline;
mod script;
mod sessions;
mod sockets;
