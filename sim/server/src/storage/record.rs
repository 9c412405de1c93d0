//! The records of a log file, and the rule that tells a torn tail from damage.
//!
//! Power loss keeps any subset of the unsynced sectors, so sound records can follow a hole. Each record
//! therefore says how much of the file had been synced when it was written. A hole that some later
//! record vouches for is damage. Any other hole starts a tail that nobody was told was safe.
//!
//! Nothing later vouches for the last batch, so a seal is written behind it once it is synced. The next
//! batch overwrites the seal.

use bytes::{Buf, BufMut, Bytes};
use zksim_wire::Zxid;
use zksim_zab::Entry;

/// The zxid, the synced length, the payload's length and CRC-32, and a CRC-32 of those and the offset.
const HEADER_LEN: usize = 28;
const CHECKED_LEN: usize = HEADER_LEN - size_of::<u32>();
/// The zxid of a seal, which is a record with no payload. No entry gets that far.
const SEAL: Zxid = Zxid(i64::MAX);

/// One entry, as found in a file.
#[derive(Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub zxid: Zxid,
    pub payload: &'a [u8],
    /// The offset just past it.
    pub end: usize,
    /// Where its batch starts: all before had been synced.
    pub synced: u64,
}

/// Synced bytes are not what was written.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the record at byte {offset} fails its checksum, though it had been synced")]
pub struct Damage {
    pub offset: usize,
}

/// How many bytes the entries take in a file.
pub fn size(entries: &[Entry]) -> usize {
    entries.iter().map(|entry| HEADER_LEN + entry.payload.len()).sum()
}

/// The bytes to append to a file whose `synced` bytes are all that it holds.
pub fn encode(entries: &[Entry], synced: u64) -> Bytes {
    let mut out = Vec::with_capacity(size(entries));
    for Entry { zxid, payload } in entries {
        let start = out.len();
        out.put_i64_le(zxid.0);
        out.put_u64_le(synced);
        out.put_u32_le(payload.len().try_into().expect("a transaction is far below 4 GiB"));
        out.put_u32_le(crc32fast::hash(payload));
        out.put_u32_le(header_checksum(&out[start..], synced + start as u64));
        out.put_slice(payload);
    }
    out.into()
}

/// The bytes that vouch for the `synced` bytes before them.
pub fn seal(synced: u64) -> Bytes {
    encode(&[Entry { zxid: SEAL, payload: Bytes::new() }], synced)
}

/// Whether anything but a seal and zeros follows the records, which stop at `end`.
pub fn is_torn(file: &[u8], end: usize) -> bool {
    let rest = file[end..].strip_prefix(&*seal(end as u64)).unwrap_or(&file[end..]);
    rest.iter().any(|&byte| byte != 0)
}

/// Covers the offset, so that a copy of a record inside some node's data is not taken for one.
fn header_checksum(checked: &[u8], offset: u64) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(offset as u32);
    hasher.update(checked);
    hasher.finalize()
}

fn decode(file: &[u8], offset: usize) -> Option<Record<'_>> {
    let (header, rest) = file[offset..].split_at_checked(HEADER_LEN)?;
    let mut fields = header;
    let (zxid, synced, length) = (Zxid(fields.get_i64_le()), fields.get_u64_le(), fields.get_u32_le());
    let (payload_checksum, checksum) = (fields.get_u32_le(), fields.get_u32_le());
    let payload = rest.get(..length as usize)?;
    // The cheap checks come first, since a search past a hole tries every offset.
    let is_sound = zxid > Zxid::ZERO
        && synced <= offset as u64
        && checksum == header_checksum(&header[..CHECKED_LEN], offset as u64)
        && payload_checksum == crc32fast::hash(payload);
    is_sound.then_some(Record { zxid, payload, end: offset + HEADER_LEN + payload.len(), synced })
}

/// The records before the torn tail, if there is one.
pub fn scan(file: &[u8]) -> Result<Vec<Record<'_>>, Damage> {
    let sound = std::iter::successors(decode(file, 0), |last| decode(file, last.end));
    let records: Vec<_> = sound.take_while(|record| record.zxid != SEAL).collect();
    let hole = records.last().map_or(0, |last| last.end);
    let mut survivors = (hole..file.len()).filter_map(|offset| decode(file, offset));
    let hole_was_synced = survivors.any(|record| record.synced > hole as u64);
    if hole_was_synced { Err(Damage { offset: hole }) } else { Ok(records) }
}
