//! Zab as a state machine: election, catch-up and broadcast.
