//! Clocks, sockets, disks and tasks behind one trait, with its tokio implementation.
