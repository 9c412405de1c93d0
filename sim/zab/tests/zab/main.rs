//! Zab's promises, checked on ensembles in memory and on single servers fed by hand.

mod broadcast;
mod catch_up;
mod cluster;
mod elections;
mod handshake;
mod node;
mod random;
