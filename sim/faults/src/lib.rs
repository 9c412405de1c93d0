//! Fault plans, triggers and link state, with no runtime.
