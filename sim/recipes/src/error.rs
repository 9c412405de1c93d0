//! Why a recipe failed.

use zksim_client::ErrorCode;

use crate::machine::Refusal;

/// Why a recipe failed. Lost connections and sessions are not errors while waiting: recipes carry on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request was bad or was refused, or the client is closed.
    #[error(transparent)]
    Client(#[from] zksim_client::Error),
    /// The guard had stopped being valid, so others may have held the lock meanwhile.
    #[error("the guard was lost before it was released")]
    Lost,
    /// Every machine id is held, perhaps by sessions that have yet to expire.
    #[error("all {0} machine ids are in use")]
    MachineIdsExhausted(u16),
    /// A machine id's record of time is not a number, or has passed what an id can hold.
    #[error("the time for the machine id at {0} is unreadable or beyond the year 2089")]
    TimeExhausted(zksim_wire::Path),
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

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Server(code) => code.into(),
            Refusal::WatchConflict => Self::Client(zksim_client::Error::WatchConflict),
        }
    }
}
