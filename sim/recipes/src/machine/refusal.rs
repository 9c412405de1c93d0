//! Why a recipe cannot go on.

use zksim_client::machine::WatchConflict;
use zksim_wire::ErrorCode;

/// A refusal that asking again would not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    /// A server refused a request.
    Server(ErrorCode),
    /// The session refused a watch, since it has one of another mode on that path.
    WatchConflict,
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Self {
        Self::Server(code)
    }
}

impl From<WatchConflict> for Refusal {
    fn from(WatchConflict: WatchConflict) -> Self {
        Self::WatchConflict
    }
}
