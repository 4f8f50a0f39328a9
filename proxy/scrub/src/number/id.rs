//! National identity, tax and passport numbers.

use std::ops::Range;

use super::{Candidate, check, ordinary};
use crate::scan::{Scan, alnum, digit, letter};

type Test = fn(&[u8]) -> bool;

enum Proof {
    /// Nothing else is written this way.
    Shape,
    Digits(Test),
    Written(Test),
}

/// `#` is a digit, `A` a letter, `X` either, `_` a space, dot or hyphen that may be left out, and a small letter
/// stands for itself in either case.
const SHAPES: &[(&str, Proof)] = &[
    ("###-##-####", Proof::Shape), // United States: SSN, ITIN
    ("### ## ####", Proof::Shape),
    ("##-#######", Proof::Shape),                // United States: EIN
    ("### ### ###", Proof::Digits(check::luhn)), // Canada
    ("###-###-###", Proof::Digits(check::luhn)),
    ("AAAA######AAAAAAX#", Proof::Shape),                    // Mexico: CURP
    ("AAAA######XXX", Proof::Digits(check::has_year_first)), // Mexico: RFC
    ("###.###.###-##", Proof::Shape),                        // Brazil: CPF
    ("##.###.###/####-##", Proof::Shape),                    // Brazil: CNPJ
    ("##.###.###-X", Proof::Shape),                          // Chile; Brazil: RG
    ("#.###.###-X", Proof::Shape),
    ("########-X", Proof::Written(check::chilean)),
    ("#######-X", Proof::Written(check::chilean)),
    ("##-########-#", Proof::Shape), // Argentina
    ("v-#######", Proof::Shape),     // Venezuela
    ("v-########", Proof::Shape),
    ("A-########-#", Proof::Shape),
    ("AA_##_##_##_A", Proof::Written(is_british)), // United Kingdom
    ("#######A", Proof::Written(is_irish)),        // Ireland
    ("#######AA", Proof::Written(is_irish)),
    ("########_A", Proof::Written(check::spanish)), // Spain
    ("A_#######_A", Proof::Written(is_spanish_or_singaporean)),
    ("AAAAAA##A##A###A", Proof::Shape),                      // Italy
    ("#_##_##_##_###_###_##", Proof::Digits(check::french)), // France
    ("#_##_##_#A_###_###_##", Proof::Written(is_corsican)),
    ("##_######_A_###", Proof::Digits(is_german_pension_number)), // Germany
    ("756.####.####.##", Proof::Shape),                           // Switzerland
    ("##.##.##-###.##", Proof::Shape),                            // Belgium
    ("######-####", Proof::Digits(is_dated)),                     // Sweden, Denmark, Iceland
    ("########-####", Proof::Digits(check::long_swedish)),
    ("######-###X", Proof::Digits(check::has_day_first)), // Finland
    ("######+###X", Proof::Digits(check::has_day_first)),
    ("######a###X", Proof::Written(is_finnish)),
    ("######-#####", Proof::Digits(check::has_day_first)), // Latvia
    ("###### #####", Proof::Digits(check::norwegian)),     // Norway
    ("######/####", Proof::Digits(check::czech)),          // Czechia, Slovakia
    ("###-###-### ##", Proof::Shape),                      // Russia
    ("784-####-#######-#", Proof::Shape),                  // United Arab Emirates
    ("#####-#######-#", Proof::Shape),                     // Pakistan
    ("#### #### ####", Proof::Digits(check::aadhaar)),     // India
    ("####-####-####", Proof::Digits(check::aadhaar)),
    ("AAAAA####A", Proof::Written(is_in_capitals)),        // India: PAN
    ("##AAAAA####AXzX", Proof::Shape),                     // India: GSTIN
    ("#################x", Proof::Digits(check::chinese)), // China
    ("A#########", Proof::Written(is_taiwanese)),          // Taiwan
    ("A######(X)", Proof::Shape),                          // Hong Kong
    ("AA######(X)", Proof::Shape),
    ("######-#######", Proof::Digits(check::has_year_first)), // South Korea
    ("######-##-####", Proof::Digits(check::has_year_first)), // Malaysia
    ("#-####-#####-##-#", Proof::Shape),                      // Thailand
    ("####-#######-#", Proof::Shape),                         // Philippines
    ("##-#######-#", Proof::Shape),
];

const VAT_COUNTRIES: &str = "AT BE BG CH CY CZ DE DK EE EL ES FI FR GB HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK";

/// Plain strings of digits, by their length. Few strings pass one of these by chance; schemes with a single check
/// digit and no date would take one ordinary number in ten, so they need a cue.
const PLAIN: [(usize, Test); 15] = [
    (11, check::cpf),
    (11, check::pesel),
    (11, check::turkish),
    (11, check::norwegian),
    (11, check::belgian),
    (11, check::baltic),
    (11, check::greek),
    (12, check::long_swedish),
    (13, check::dated_luhn),
    (13, check::romanian),
    (13, check::jmbg),
    (13, check::swiss),
    (15, check::french),
    (16, check::indonesian),
    (18, check::chinese),
];

/// An id of a known shape at `start`, or from the letters just before it: `AB 12 34 56 C`.
pub(super) fn by_shape(text: &[u8], start: usize) -> Option<Range<usize>> {
    let at = |start: usize| {
        let ends = SHAPES.iter().filter_map(|(shape, proof)| {
            let end = matches(shape.as_bytes(), text, start)?;
            let goes_on = alnum(text.at(end)) || (b"-.".contains(&text.at(end)) && digit(text.at(end + 1)));
            let holds = || match proof {
                Proof::Shape => true,
                Proof::Digits(test) => test(&check::digits(text.cut(start, end))),
                Proof::Written(test) => test(text.cut(start, end)),
            };
            (!goes_on && holds()).then_some(end)
        });
        ends.max().or_else(|| vat_number(text, start)).map(|end| start..end)
    };
    at(start).or_else(|| at(letters_before(text, start)?))
}

/// The end of a European VAT number: a country's capitals, then 8 to 12 characters that are nearly all digits.
fn vat_number(text: &[u8], start: usize) -> Option<usize> {
    let prefix = text.cut(start, start + 2);
    if !prefix.iter().all(u8::is_ascii_uppercase) || !VAT_COUNTRIES.split(' ').any(|code| code.as_bytes() == prefix) {
        return None;
    }
    let end = text.run(start + 2, 16, |byte| alnum(byte) || (text.has_at(start, "CHE-") && b"-.".contains(&byte)));
    let end = text.run_back(end, 1, |byte| !alnum(byte));
    let body = text.cut(start + 2, end);
    let fits = body.len() >= 8
        && (7..=12).contains(&body.count(u8::is_ascii_digit))
        && body.count(u8::is_ascii_alphabetic) <= 2;
    (fits && text.at(end) != b'-').then_some(end)
}

pub(super) fn by_check_digits(candidate: &Candidate) -> Option<Range<usize>> {
    let written = candidate.written();
    if written.len() < 11 || !written.iter().all(u8::is_ascii_digit) {
        return None;
    }
    // Milliseconds since 1970, for the years 2014 to 2033.
    let is_timestamp = matches!(written, [b'1', b'4'..=b'9', ..]) && matches!(written.len(), 13 | 16);
    let digits = check::digits(written);
    let holds = PLAIN.iter().any(|(length, test)| *length == digits.len() && test(&digits));
    (holds && !is_timestamp && !ordinary::is_embedded(candidate) && !ordinary::has_unit(candidate))
        .then(|| candidate.span.clone())
}

/// Anything of an id's length after a word such as "passport".
pub(super) fn cued(candidate: &Candidate) -> Option<Range<usize>> {
    let (written, digits) = (candidate.written(), candidate.digit_count());
    let is_code = digits >= 1
        && candidate.has_letters()
        && !written.iter().any(u8::is_ascii_lowercase)
        && !written.contains(&b'-');
    let fits = (6..=20).contains(&written.count(u8::is_ascii_alphanumeric)) && (digits >= 5 || is_code);
    (fits && !ordinary::is_measure(candidate)).then(|| with_letters(candidate))
}

/// The candidate with the capitals that stand apart from it: `FR 12 345678901`, `12345678 Z`, `NL12 ABNA 0123 45`.
pub(super) fn with_letters(candidate: &Candidate) -> Range<usize> {
    let (text, span) = (candidate.text, &candidate.span);
    let start = letters_before(text, span.start)
        .filter(|start| !text.cut(*start, span.start - 1).is_in(&["id", "no", "nr", "ni", "is", "cc", "rg"]));
    let letter_after = text.at(span.end + 1);
    let is_lone_letter = text.at(span.end) == b' '
        && letter_after.is_ascii_uppercase()
        && letter_after != b'I'
        && !alnum(text.at(span.end + 2));
    let end = match is_lone_letter {
        true if text.at(span.end + 2) == b' ' && digit(text.at(span.end + 3)) => text.run(span.end + 3, 4, digit),
        true => span.end + 2,
        false => span.end,
    };
    // Greek and Cyrillic capitals, which are two bytes each.
    let is_capital = |at| matches!((text.back(at, 2), text.back(at, 1)), (0xCE, 0x91..=0xA9) | (0xD0, 0x90..=0xAF));
    let has_series = is_capital(span.start) && is_capital(span.start - 2) && text.back(span.start, 5).is_ascii();
    start.unwrap_or(span.start - if has_series { 4 } else { 0 })..end
}

fn letters_before(text: &[u8], start: usize) -> Option<usize> {
    let end = start.checked_sub(1).filter(|end| text.at(*end) == b' ')?;
    let letters = text.run_back(end, 2, |byte| byte.is_ascii_uppercase());
    (letters < end && !alnum(text.back(letters, 1))).then_some(letters)
}

fn matches(shape: &[u8], text: &[u8], start: usize) -> Option<usize> {
    shape.iter().try_fold(start, |at, symbol| {
        let byte = text.at(at);
        let fits = match symbol {
            b'_' => return Some(at + usize::from(b" .-".contains(&byte))),
            b'#' => digit(byte),
            b'A' => letter(byte),
            b'X' => alnum(byte),
            _ => byte.to_ascii_lowercase() == *symbol,
        };
        fits.then_some(at + 1)
    })
}

fn is_in_capitals(written: &[u8]) -> bool {
    !written.iter().any(u8::is_ascii_lowercase)
}

/// Not the abbreviated hash that `ab123456c` might be.
fn is_no_hash(written: &[u8]) -> bool {
    !written.iter().all(u8::is_ascii_hexdigit) || is_in_capitals(written)
}

fn is_british(written: &[u8]) -> bool {
    is_no_hash(written) && b"ABCDT".contains(&written.back(written.len(), 1).to_ascii_uppercase())
}

fn is_irish(written: &[u8]) -> bool {
    let sum: usize = written.iter().zip((2..=8).rev()).map(|(byte, weight)| usize::from(byte & 0xF) * weight).sum();
    let second = if written.at(8) == b'W' { 0 } else { usize::from(written.at(8) & 0x1F) * 9 };
    b"WABCDEFGHIJKLMNOPQRSTUV".at((sum + second) % 23) == written.at(7)
}

fn is_spanish_or_singaporean(written: &[u8]) -> bool {
    match written.at(0).to_ascii_uppercase() {
        b'X' | b'Y' | b'Z' => check::spanish(written),
        b'S' | b'T' | b'F' | b'G' | b'M' => written.len() == 9 && is_no_hash(written),
        _ => false,
    }
}

fn is_corsican(written: &[u8]) -> bool {
    is_in_capitals(written) && (written.holds("2A") || written.holds("2B"))
}

fn is_german_pension_number(digits: &[u8]) -> bool {
    check::has_day_first(digits.tail(2))
}

fn is_dated(digits: &[u8]) -> bool {
    check::has_day_first(digits) || check::dated_luhn(digits)
}

fn is_finnish(written: &[u8]) -> bool {
    is_in_capitals(written) && check::has_day_first(&check::digits(written))
}

fn is_taiwanese(written: &[u8]) -> bool {
    let Some(place) = memchr::memchr(written.at(0), b"ABCDEFGHJKLMNPQRSTUVXYWZIO") else { return false };
    let weighed =
        written.tail(1).iter().zip([8, 7, 6, 5, 4, 3, 2, 1, 1]).map(|(byte, weight)| usize::from(byte & 0xF) * weight);
    (place / 10 + 1 + place % 10 * 9 + weighed.sum::<usize>()).is_multiple_of(10)
}
