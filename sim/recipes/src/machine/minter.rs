//! Making snowflake ids out of reserved time.

const SEQUENCE_BITS: u32 = 12;
const MACHINE_BITS: u32 = 10;
const TIME_BITS: u32 = 41;
/// The start of 2020, in milliseconds since 1970.
const EPOCH: i64 = 1_577_836_800_000;

/// How many machine ids there are.
pub const MAX_MACHINES: u16 = 1 << MACHINE_BITS;
pub(super) const LAST_TIMESTAMP: i64 = (1 << TIME_BITS) - 1;

pub(super) fn timestamp(wall_millis: i64) -> i64 {
    wall_millis.saturating_sub(EPOCH).max(0)
}

/// Timestamps that nobody else has used, or will use, with this machine id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reservation {
    /// The machine id.
    pub machine: u16,
    pub(super) first: i64,
    pub(super) last: i64,
}

/// Hands out the ids of one reservation, each greater than the one before.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Minter {
    reservation: Reservation,
    /// The timestamp and sequence number of the latest id, as one number.
    latest: Option<i64>,
}

impl Minter {
    /// Starts on a reservation that no other minter has.
    pub fn new(reservation: Reservation) -> Self {
        Self { reservation, latest: None }
    }

    /// What it mints from.
    pub fn reservation(&self) -> Reservation {
        self.reservation
    }

    /// The next id, unless the reservation is used up. It runs ahead of a clock that is slow or steps back.
    pub fn mint(&mut self, wall_millis: i64) -> Option<i64> {
        let Reservation { machine, first, last } = self.reservation;
        let now = timestamp(wall_millis);
        let next = match self.latest {
            // However late a reservation came it gives one id, or a slow server would starve its user.
            None => now.clamp(first, last) << SEQUENCE_BITS,
            Some(latest) => (latest + 1).max(now.min(last + 1) << SEQUENCE_BITS),
        };
        let (time, sequence) = (next >> SEQUENCE_BITS, next % (1 << SEQUENCE_BITS));
        (time <= last).then(|| {
            self.latest = Some(next);
            (time << MACHINE_BITS | i64::from(machine)) << SEQUENCE_BITS | sequence
        })
    }
}
