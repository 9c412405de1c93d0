//! The order of a lock's children.

use std::cmp::Ordering;

use zksim_wire::Children;

pub(crate) const MUTEX: &str = "lock-";
pub(crate) const READER: &str = "__READ__";
pub(crate) const WRITER: &str = "__WRIT__";
pub(crate) const LEASE: &str = "lease-";
pub(crate) const LATCH: &str = "latch-";
pub(crate) const ID: &str = "id-";

const DIGITS: usize = 10;

/// Splits a name before its sequence number, which a server prints from a signed 32-bit counter as `%010d`.
pub(crate) fn split_sequence(name: &[u8]) -> Option<(&[u8], i32)> {
    let (start, digits) = name.split_last_chunk::<DIGITS>()?;
    // Every marker ends in '-' or '_', so a further '-' is a sign.
    let (start, digits, sign) = match (start, &digits[..]) {
        (_, [b'-', digits @ ..]) => (start, digits, -1),
        ([.., b'-' | b'_', b'-'], digits) => (&start[..start.len() - 1], digits, -1),
        (_, digits) => (start, digits, 1),
    };
    let magnitude = digits.iter().try_fold(0, |number: i64, digit| {
        digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'))
    })?;
    Some((start, i32::try_from(sign * magnitude).ok()?))
}

/// Which of two sequence numbers was given out first, even if the counter wrapped in between.
fn order(one: i32, other: i32) -> Ordering {
    one.wrapping_sub(other).cmp(&0)
}

/// What a listing shows from one node's place.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct View<'a> {
    /// Whether the node itself is there.
    pub listed: bool,
    /// How many of the nodes ahead stand in its way.
    pub blockers: u32,
    /// The last of those.
    pub nearest: Option<&'a str>,
}

/// Scans a listing once. A `shared` node has no quarrel with readers.
pub(super) fn view<'a>(children: &'a Children, own_name: &str, shared: bool) -> View<'a> {
    let own_name = own_name.as_bytes();
    let Some((_, own)) = split_sequence(own_name) else {
        return View { listed: false, blockers: 0, nearest: None };
    };
    let (mut listed, mut blockers, mut nearest) = (false, 0, None);
    for name in children.iter_bytes() {
        let Some((start, sequence)) = split_sequence(name) else { continue };
        if sequence == own && name == own_name {
            listed = true;
        // An equal number blocks too: a server whose counter is stuck must not let two in.
        } else if order(sequence, own).is_le() && !(shared && start.ends_with(READER.as_bytes())) {
            blockers += 1;
            if nearest.is_none_or(|(nearest, _)| order(sequence, nearest).is_gt()) {
                nearest = Some((sequence, name));
            }
        }
    }
    View { listed, blockers, nearest: nearest.and_then(|(_, name)| str::from_utf8(name).ok()) }
}

/// The names that have a sequence number, first in line first.
pub(crate) fn in_order(children: &Children) -> Vec<&str> {
    let mut queue: Vec<_> =
        children.iter().filter_map(|name| Some((split_sequence(name.as_bytes())?.1, name))).collect();
    let origin = queue.first().map_or(0, |(sequence, _)| *sequence);
    queue.sort_unstable_by_key(|(sequence, name)| (sequence.wrapping_sub(origin), *name));
    queue.into_iter().map(|(_, name)| name).collect()
}
