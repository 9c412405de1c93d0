//! The exit codes, which scripts rely on.

use std::process::ExitCode;

/// How a command ended. A later variant outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// Everything held.
    Held,
    /// A budget ran out, or nothing was exercised.
    Incomplete,
    /// A property broke.
    Broken,
    /// The command could not do what was asked.
    BadInput,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Held => 0,
            Exit::Broken => 1,
            Exit::BadInput => 2,
            Exit::Incomplete => 3,
        })
    }
}
