//! Curator-compatible locks, latch, registry and ids, with guards that are leases.
