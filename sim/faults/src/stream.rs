//! Independent random streams from one seed.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// One source of randomness in a run.
pub type Stream = ChaCha8Rng;

/// The stream for one `purpose` and `member` of the run with this `seed`.
///
/// Every link, disk, process and fault has its own, so removing one leaves the others' draws alike.
/// Panics if `purpose` is longer than 16 bytes.
pub fn stream(seed: u64, purpose: &str, member: u64) -> Stream {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&member.to_le_bytes());
    key[16..][..purpose.len()].copy_from_slice(purpose.as_bytes());
    Stream::from_seed(key)
}
