//! Payment cards and bank accounts.

use std::ops::Range;

use super::check::{self, Digits};
use super::{Candidate, id, ordinary};
use crate::scan::{Scan, alnum, digit, letter};

/// The countries of the IBAN registry, by the length of their numbers.
#[rustfmt::skip]
const IBAN_LENGTHS: [(usize, &str); 18] = [
    (15, "NO"), (16, "BE"), (18, "DK FI FK FO GL NL SD"), (19, "MK SI"), (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"), (22, "BG BH CR DE GB GE IE ME RS VA"), (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"), (25, "LY PT ST"), (26, "IS TR"), (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"), (29, "BR EG PS QA UA"), (30, "JO KW MU YE"), (31, "MT SC"), (32, "LC"),
    (33, "RU"),
];

/// An IBAN whose check digits hold (ISO 13616), in one piece or in groups.
pub(super) fn iban(text: &[u8], start: usize) -> Option<Range<usize>> {
    let start = if text.has_at(start, "iban") { text.run(start + 4, 1, |byte| byte == b'-') } else { start };
    let head @ [a, b, c, d] = *text.get(start..start + 4)?.as_array::<4>()?;
    if !(letter(a) && letter(b) && digit(c) && digit(d)) {
        return None;
    }
    let is_country = |code: &str| code.as_bytes().eq_ignore_ascii_case(&[a, b]);
    let registered = IBAN_LENGTHS.iter().find(|(_, codes)| codes.split(' ').any(is_country)).map(|(length, _)| *length);
    // Other countries use the format too. A capital that is not hexadecimal keeps hashes out.
    let may_be_unregistered =
        a.is_ascii_uppercase() && b.is_ascii_uppercase() && text.cut(start, start + 9).iter().any(|byte| *byte > b'F');
    let append = |rest: u32, byte: &u8| {
        let value = char::from(*byte).to_digit(36).unwrap_or(0);
        (rest * if value < 10 { 10 } else { 100 } + value) % 97
    };
    let (mut at, mut rest, mut found) = (start + 4, 0, None);
    for length in 5..=34 {
        at = text.run(at, 2, |byte| b" -.".contains(&byte));
        if !alnum(text.at(at)) || (registered.is_none() && text.at(at).is_ascii_lowercase()) {
            break;
        }
        rest = append(rest, &text.at(at));
        at += 1;
        if length >= 15 && !alnum(text.at(at)) && head.iter().fold(rest, append) == 1 {
            if registered == Some(length) {
                return Some(start..at);
            }
            found = may_be_unregistered.then_some(start..at);
        }
    }
    // A wrong check digit gives as much away as a right one, if the rest is plainly an IBAN.
    found.or_else(|| mistyped(text, start, registered?))
}

fn mistyped(text: &[u8], start: usize, length: usize) -> Option<Range<usize>> {
    let is_spaced = text.at(start + 4) == b' ';
    let end = start + length + if is_spaced { (length - 1) / 4 } else { 0 };
    let fits = |(place, byte): (usize, &u8)| match is_spaced && place % 5 == 4 {
        true => *byte == b' ',
        false => digit(*byte) || byte.is_ascii_uppercase(),
    };
    let written = text.get(start..end)?;
    (written.iter().enumerate().all(fits) && written.count(u8::is_ascii_digit) >= 12 && !alnum(text.at(end)))
        .then_some(start..end)
}

/// A number that passes Luhn's check, begins as some network's cards do, and is grouped as cards are.
pub(super) fn card(candidate: &Candidate) -> Option<Range<usize>> {
    let digits = card_digits(candidate)?;
    let is_issued = matches!(
        (digits.as_slice(), digits.len()),
        ([4, ..], 13 | 16 | 19) // Visa
            | ([5, 1..=5, ..] | [2, 2..=7, ..], 16) // Mastercard
            | ([3, 4 | 7, ..], 15) // American Express
            | ([3, 0 | 6 | 8 | 9, ..], 14 | 16) // Diners Club
            | ([3, 5, ..] | [2, 2, 0, ..], 16..=19) // JCB, Mir
            | ([2, 1, 3, 1, ..] | [1, 8, 0, 0, ..], 15) // JCB's older cards
            | ([5, 0 | 6..=8, ..] | [6, ..] | [0, 6, 0, 4, ..], 12..=19) // Maestro, Discover, UnionPay
            | ([8, 1 | 2 | 6, ..] | [9, ..], 16) // National schemes
    );
    let is_grouped = candidate.parts().count() > 1;
    let stands_alone = if is_grouped {
        !ordinary::is_series(candidate)
            || (is_issued && candidate.parts().any(|part| !ordinary::is_round(ordinary::value(part))))
    } else {
        candidate.text.back(candidate.span.start, 1) != b'-'
    };
    let is_usual = candidate.is_whole && candidate.has_shape(&[4, 4, 4, 4]);
    ((is_issued || is_usual) && stands_alone && check::luhn(&digits) && !ordinary::has_unit(candidate))
        .then(|| candidate.span.clone())
}

/// After "card" a mistyped number gives as much away as a right one.
pub(super) fn cued_card(candidate: &Candidate) -> Option<Range<usize>> {
    card_digits(candidate).filter(|_| !ordinary::is_measure(candidate)).map(|_| candidate.span.clone())
}

pub(super) fn cued_account(candidate: &Candidate) -> Option<Range<usize>> {
    let is_long = candidate.written().count(u8::is_ascii_alphanumeric) > 12;
    let fits = candidate.digit_count() >= 6 && (is_long || candidate.written().count(u8::is_ascii_alphabetic) <= 4);
    (fits && !ordinary::is_measure(candidate)).then(|| id::with_letters(candidate))
}

fn card_digits(candidate: &Candidate) -> Option<Digits> {
    let written = candidate.written();
    if !(12..=31).contains(&written.len())
        || !(12..=19).contains(&candidate.digit_count())
        || candidate.has_letters()
        || written.contains(&b'(')
    {
        return None;
    }
    let count = candidate.parts().count();
    let is_grouped = count >= 3
        && candidate.parts().next().is_some_and(|first| first.len() == 4)
        && candidate.parts().take(count - 1).all(|part| (3..=6).contains(&part.len()));
    (count == 1
        || is_grouped
        || candidate.has_shape(&[6, 13])
        || candidate.has_shape(&[8, 8]) && !written.contains(&b'.'))
    .then(|| check::digits(written))
}
