//! Check digits and birth dates, as each issuer defines them. Callers pass as many digits as the number has.

use crate::scan::Scan;

/// Values from 0 to 9.
pub(super) type Digits = Vec<u8>;

pub(super) fn digits(written: &[u8]) -> Digits {
    written.iter().filter(|byte| byte.is_ascii_digit()).map(|byte| byte - b'0').collect()
}

pub(super) fn luhn(digits: &[u8]) -> bool {
    let doubled = |(place, digit): (usize, &u8)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { *digit };
    digits.iter().rev().enumerate().map(doubled).map(u32::from).sum::<u32>() % 10 == 0
}

/// Brazil's CPF.
pub(super) fn cpf(digits: &[u8]) -> bool {
    let holds = |at: usize| weigh(digits, (2..at as u64 + 2).rev()) * 10 % 11 % 10 == number(digits, at, at + 1);
    holds(9) && holds(10)
}

/// Poland's PESEL, which adds twenties to the month for the century.
pub(super) fn pesel(digits: &[u8]) -> bool {
    is_date(number(digits, 4, 6), number(digits, 2, 4) % 20)
        && weigh(digits, [1, 3, 7, 9, 1, 3, 7, 9, 1, 3, 1]).is_multiple_of(10)
}

/// Turkey's T.C. Kimlik No.
pub(super) fn turkish(digits: &[u8]) -> bool {
    weigh(digits, [7, 9, 7, 9, 7, 9, 7, 9, 7]) % 10 == number(digits, 9, 10)
        && weigh(digits, [1; 10]) % 10 == number(digits, 10, 11)
}

/// Norway's fødselsnummer.
pub(super) fn norwegian(digits: &[u8]) -> bool {
    weigh(digits, [3, 7, 6, 1, 8, 9, 4, 5, 2, 1]).is_multiple_of(11)
        && weigh(digits, [5, 4, 3, 2, 7, 6, 5, 4, 3, 2, 1]).is_multiple_of(11)
}

/// Belgium's national number, which counts a 2 in front for those born since 2000.
pub(super) fn belgian(digits: &[u8]) -> bool {
    let holds = |century| 97 - (century + number(digits, 0, 9)) % 97 == number(digits, 9, 11);
    number(digits, 2, 4) <= 12 && (holds(0) || holds(2_000_000_000))
}

/// Estonia's and Lithuania's personal codes.
pub(super) fn baltic(digits: &[u8]) -> bool {
    let first = weigh(digits, [1, 2, 3, 4, 5, 6, 7, 8, 9, 1]) % 11;
    let check = if first < 10 { first } else { weigh(digits, [3, 4, 5, 6, 7, 8, 9, 1, 2, 3]) % 11 % 10 };
    (3..=6).contains(&digits.at(0)) && has_year_first(digits.tail(1)) && check == number(digits, 10, 11)
}

/// Greece's AMKA.
pub(super) fn greek(digits: &[u8]) -> bool {
    has_day_first(digits) && luhn(digits)
}

/// Sweden's personnummer, and the first digits of South Africa's identity number.
pub(super) fn dated_luhn(digits: &[u8]) -> bool {
    is_date(number(digits, 4, 6) % 60, number(digits, 2, 4)) && luhn(digits)
}

/// Sweden's personnummer with its century.
pub(super) fn long_swedish(digits: &[u8]) -> bool {
    matches!(number(digits, 0, 2), 19 | 20) && dated_luhn(digits.tail(2))
}

/// Romania's CNP.
pub(super) fn romanian(digits: &[u8]) -> bool {
    let check = weigh(digits, [2, 7, 9, 1, 4, 6, 3, 5, 8, 2, 7, 9]) % 11;
    has_year_first(digits.tail(1)) && number(digits, 12, 13) == if check == 10 { 1 } else { check }
}

/// The JMBG of the countries of former Yugoslavia.
pub(super) fn jmbg(digits: &[u8]) -> bool {
    let check = 11 - weigh(digits, [7, 6, 5, 4, 3, 2, 7, 6, 5, 4, 3, 2]) % 11;
    has_day_first(digits)
        && matches!(digits.at(4), 0 | 9)
        && number(digits, 12, 13) == if check > 9 { 0 } else { check }
}

/// Switzerland's AHV number, an EAN-13.
pub(super) fn swiss(digits: &[u8]) -> bool {
    number(digits, 0, 3) == 756 && weigh(digits, [1, 3].into_iter().cycle()).is_multiple_of(10)
}

/// France's NIR.
pub(super) fn french(digits: &[u8]) -> bool {
    matches!(digits.at(0), 1 | 2) && 97 - number(digits, 0, 13) % 97 == number(digits, 13, 15)
}

/// China's resident identity number. Its date alone is telling, and the last character may be an X.
pub(super) fn chinese(digits: &[u8]) -> bool {
    let check = (12 - weigh(digits, [7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2]) % 11) % 11;
    matches!(number(digits, 6, 8), 19 | 20)
        && has_year_first(digits.tail(8))
        && check == digits.get(17).map_or(10, |last| u64::from(*last))
}

/// Indonesia's NIK: a province, and a birth date with 40 added to a woman's day.
pub(super) fn indonesian(digits: &[u8]) -> bool {
    matches!(number(digits, 0, 2), 11..=13 | 19..=21 | 31..=36 | 51..=53 | 61..=65 | 71..=76 | 81 | 82 | 91..=96)
        && number(digits, 2, 4) < 80
        && is_date(number(digits, 6, 8) % 40, number(digits, 8, 10))
}

/// India's Aadhaar, by Verhoeff's scheme: a product in the dihedral group of order 10.
pub(super) fn aadhaar(digits: &[u8]) -> bool {
    const STEP: [u8; 10] = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];
    let product = digits.iter().rev().enumerate().fold(0, |left: u8, (place, digit)| {
        let right = (0..place % 8).fold(*digit, |digit, _| STEP.at(usize::from(digit)));
        let turn = if left < 5 { left + right } else { left + 10 - right } % 5;
        turn + if (left < 5) == (right < 5) { 0 } else { 5 }
    });
    digits.at(0) >= 2 && product == 0
}

/// Spain's DNI and NIE, whose letter checks the number.
pub(super) fn spanish(written: &[u8]) -> bool {
    let lead = memchr::memchr(written.at(0).to_ascii_uppercase(), b"XYZ").unwrap_or(0) as u64;
    let digits = digits(written);
    let rest = (lead * 10_000_000 + number(&digits, 0, 8)) % 23;
    b"TRWAGMYFPDXBNJZSQVHLCKE".at(rest as usize) == written.back(written.len(), 1).to_ascii_uppercase()
}

/// Chile's RUT.
pub(super) fn chilean(written: &[u8]) -> bool {
    let mut digits = digits(written.cut(0, written.len().saturating_sub(1)));
    digits.reverse();
    let rest = weigh(&digits, (2..=7).cycle()) % 11;
    b"0K987654321".at(rest as usize) == written.back(written.len(), 1).to_ascii_uppercase()
}

pub(super) fn has_day_first(digits: &[u8]) -> bool {
    is_date(number(digits, 0, 2), number(digits, 2, 4))
}

pub(super) fn has_year_first(digits: &[u8]) -> bool {
    is_date(number(digits, 4, 6), number(digits, 2, 4))
}

/// The Czech and Slovak birth number.
pub(super) fn czech(digits: &[u8]) -> bool {
    is_date(number(digits, 4, 6), number(digits, 2, 4) % 50 % 20)
        && number(digits, 0, 9) % 11 % 10 == number(digits, 9, 10)
}

fn is_date(day: u64, month: u64) -> bool {
    (1..=31).contains(&day) && (1..=12).contains(&month)
}

fn number(digits: &[u8], from: usize, to: usize) -> u64 {
    digits.cut(from, to).iter().fold(0, |sum, digit| sum * 10 + u64::from(*digit))
}

fn weigh(digits: &[u8], weights: impl IntoIterator<Item = u64>) -> u64 {
    digits.iter().zip(weights).map(|(digit, weight)| u64::from(*digit) * weight).sum()
}
