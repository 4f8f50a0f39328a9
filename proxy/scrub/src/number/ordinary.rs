//! The numbers of everyday engineering: dates, times, decimals, quantities and series.

use super::Candidate;
use crate::scan::{Scan, alnum, digit, letter};

#[rustfmt::skip]
const UNITS: &[&str] = &[
    "b", "kb", "mb", "gb", "tb", "kib", "mib", "gib", "byte", "bytes", "bits", "ns", "ms", "sec", "secs", "seconds",
    "milliseconds", "microseconds", "nanoseconds", "minutes", "hours", "days", "years", "hz", "khz", "mhz", "px", "km",
    "times", "rows", "records", "requests", "tokens", "items", "entries", "lines", "files", "users", "events", "ops",
    "iterations", "cycles", "messages", "elements", "objects", "packets", "samples", "usd", "eur", "gbp", "dollars",
    "euros", "calls", "queries", "parameters", "steps", "people", "points", "downloads", "transactions", "documents",
];

/// Whether the group at `start` goes on from a time, a decimal, an amount or a name.
pub(super) fn is_fragment(text: &[u8], start: usize) -> bool {
    match text.back(start, 1) {
        b':' => digit(text.back(start, 2)) && !digit(text.at(start + 2)),
        b'.' => digit(text.back(start, 2)),
        b'$' | b'^' | b'\\' => true,
        _ => false,
    }
}

/// A UUID or an ISO 8601 date. Logs are full of them, so they are set aside before any cue is looked for.
pub(super) fn is_stamp(group: &[u8]) -> bool {
    let is_date = matches!(group.cut(0, 10), [b'1' | b'2', _, _, _, b'-', b'0' | b'1', _, b'-', b'0'..=b'3', _])
        && matches!(group.at(10), 0 | b'T');
    is_date || (group.len() == 36 && [8, 13, 18, 23].iter().all(|at| group.at(*at) == b'-'))
}

/// Whether the candidate stops in the middle of a time or a name, or inside brackets that it opened.
pub(super) fn is_cut_short(candidate: &Candidate) -> bool {
    let (text, end) = (candidate.text, candidate.span.end);
    let last_bracket = candidate.written().iter().rev().find(|byte| b"()".contains(byte));
    (text.at(end) == b':' && digit(text.at(end + 1))) || text.at(end) == b'%' || last_bracket == Some(&b'(')
}

/// Whether a number that nothing vouches for is better explained as part of a path, a name or a sum.
pub(super) fn is_embedded(candidate: &Candidate) -> bool {
    let (text, span) = (candidate.text, &candidate.span);
    let (before, after) = (text.back(span.start, 1), text.at(span.end));
    let is_file = after == b'.' && letter(text.at(span.end + 1));
    b"/_#@-".contains(&before) && !(before == b'-' && !alnum(text.back(span.start, 2)) && candidate.parts().count() > 2)
        || (before == b'.' && alnum(text.back(span.start, 2)))
        || after == b'_'
        || is_file
        || [" * ", " + ", " / ", " % "].iter().any(|sum| text.has_at(span.end, sum) || text.has_before(span.start, sum))
}

/// Whether it is a date, a decimal or a quantity, which no cue overrules.
pub(super) fn is_measure(candidate: &Candidate) -> bool {
    let written = candidate.written();
    let is_decimal = written.count(|byte| !digit(*byte)) == 1 && written.contains(&b'.') && written.at(0) != b'0';
    is_decimal
        || written.starts_with(b"0.")
        || written.has_at(0, "0x")
        || has_unit(candidate)
        || starts_with_date(candidate)
}

pub(super) fn has_unit(candidate: &Candidate) -> bool {
    let unit = candidate.text.word_after(candidate.span.end);
    unit.is_in(UNITS) && !(unit.len() == 1 && candidate.written().contains(&b' '))
}

fn starts_with_date(candidate: &Candidate) -> bool {
    let mut parts = candidate.parts();
    let (Some(first), Some(second), Some(third)) = (parts.next(), parts.next(), parts.next()) else { return false };
    let written = candidate.written();
    let mark = written.at(first.len());
    let is_year = |part: &[u8]| part.len() == 4 && (1900..2200).contains(&value(part));
    let up_to = |part: &[u8], most| part.len() <= 2 && (1..=most).contains(&value(part));
    let is_day_and_month = |day, month| up_to(day, 31) && up_to(month, 12);
    let is_iso = first.len() == 4 && second.len() == 2 && third.len() == 2 && first.at(0) != b'0';
    // `01 05 2024` is a date, but with more after it, it may be anything.
    (b"-/.".contains(&mark) || (mark == b' ' && parts.next().is_none()))
        && written.at(first.len() + 1 + second.len()) == mark
        && (((is_year(first) || is_iso) && is_day_and_month(third, second))
            || (is_year(third) && (is_day_and_month(first, second) || is_day_and_month(second, first))))
}

/// `100 200 300`, `1024 2048`, `10 11 12 13`: numbers that somebody chose, which a subscriber's never all are.
pub(super) fn is_series(candidate: &Candidate) -> bool {
    let values = candidate.parts().map(value);
    let steps = || values.clone().zip(values.clone().skip(1)).map(|(this, next)| next.wrapping_sub(this));
    let is_even = steps().count() >= 2 && steps().all(|step| Some(step) == steps().next());
    is_even || values.clone().all(is_round)
}

pub(super) fn is_round(value: u64) -> bool {
    value.is_multiple_of(10)
        || value.is_multiple_of(64)
        || value.is_power_of_two()
        || value.wrapping_add(1).is_power_of_two()
        || matches!(value, 443 | 8443 | 999 | 9999 | 1990..=2039)
}

pub(super) fn value(digits: &[u8]) -> u64 {
    digits.iter().take(18).fold(0, |sum, byte| sum * 10 + u64::from(byte & 0xF))
}
