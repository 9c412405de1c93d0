//! Why a recipe failed.

use zksim_client::ErrorCode;

/// Why a recipe failed. Lost connections and sessions are not errors while waiting: recipes carry on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A request was bad or was refused, or the client is closed.
    #[error(transparent)]
    Client(#[from] zksim_client::Error),
    /// The guard had stopped being valid, so others may have held the lock meanwhile.
    #[error("the guard was lost before it was released")]
    Lost,
    /// An argument cannot work.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) const CLOSED: Self = Self::Client(zksim_client::Error::Closed);
}

impl From<ErrorCode> for Error {
    fn from(code: ErrorCode) -> Self {
        Self::Client(code.into())
    }
}
