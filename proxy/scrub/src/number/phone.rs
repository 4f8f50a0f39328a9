//! Phone numbers. Numbering plans change and differ, so this goes by how people write numbers, not by which exist.

use std::ops::Range;

use super::ordinary::{self, value};
use super::{Candidate, check};
use crate::scan::{Scan, alnum, digit, letter};

const EXTENSION_MARKS: [&str; 9] = ["extension", "ext.", "ext=", "ext", "x", "#", "poste", "ramal", "доб."];

/// With `+` and a country code.
pub(super) fn international(candidate: &Candidate) -> Option<Range<usize>> {
    if !candidate.text.cut(candidate.span.start.saturating_sub(3), candidate.span.start).contains(&b'+') {
        return None;
    }
    let number = Number::read(candidate)?;
    let is_signed_amount =
        number.body.parts().count() == 1 && (number.digits < 9 || number.body.written().ends_with(b"0000"));
    let is_decimal =
        number.body.has_shape(&[1, number.digits - 1]) && number.body.written().at(1) == b'.' && number.digits != 11;
    let has_tail = number.digits > 12 && number.body.parts().last().is_some_and(|last| last.len() == 1);
    (number.has_plus
        && (8..=17).contains(&number.digits)
        && !is_signed_amount
        && !is_decimal
        && !has_tail
        && !ordinary::has_unit(&number.body))
    .then_some(number.span)
}

/// After a word such as "phone".
pub(super) fn cued(candidate: &Candidate) -> Option<Range<usize>> {
    let number = Number::read(candidate)?;
    let (body, written) = (&number.body, number.body.written());
    let is_plain = written.len() == number.digits;
    let is_timestamp = matches!(written, [b'1', b'5'..=b'9', ..]) && matches!(number.digits, 10 | 13);
    let is_day =
        number.digits == 8 && written.starts_with(b"20") && check::has_year_first(&check::digits(written.tail(2)));
    let is_other = is_plain && (is_timestamp || is_day || (written.ends_with(b"0000") && number.digits < 10));
    let is_measure = ordinary::is_measure(body) && !body.has_shape(&[3, 7]);
    ((6..=15).contains(&number.digits) && !is_measure && !is_other).then_some(number.span)
}

/// `1-800-FLOWERS`.
pub(super) fn vanity(text: &[u8], start: usize) -> Option<Range<usize>> {
    let [b'1', b'-', b'8', _, _, b'-'] = text.cut(start, start + 6) else { return None };
    let end = text.run(start + 6, 12, |byte| byte.is_ascii_uppercase() || digit(byte) || byte == b'-');
    let name = text.cut(start + 6, end);
    (name.len() >= 7 && name.iter().any(u8::is_ascii_uppercase) && !alnum(text.at(end))).then_some(start..end)
}

/// `415-555-0132`.
pub(super) fn north_american(candidate: &Candidate) -> Option<Range<usize>> {
    national(candidate).filter(|_| candidate.has_shape(&[3, 3, 4]) && !candidate.written().contains(&b' '))
}

/// A phone number even after a word such as "order".
pub(super) fn unmistakable(candidate: &Candidate) -> Option<Range<usize>> {
    international(candidate).or_else(|| national(candidate).filter(|_| candidate.written().contains(&b')')))
}

/// By its shape alone.
pub(super) fn national(candidate: &Candidate) -> Option<Range<usize>> {
    let number = Number::read(candidate)?;
    let (body, digits) = (&number.body, number.digits);
    let written = body.written();
    if !(7..=15).contains(&digits) || (written.contains(&b'.') && written.contains(&b'/')) || ordinary::is_measure(body)
    {
        return None;
    }
    let is_north_american = body.has_shape(&[3, 3, 4]) || (body.has_shape(&[1, 3, 3, 4]) && written.at(0) == b'1');
    let has_area_code = written.contains(&b')')
        && body.parts().all(|part| part.len() > 1 || part.as_ptr() == written.as_ptr() || part == b"0" || digits > 9);
    let is_phone = if is_north_american && !written.contains(&b'/') && !written.contains(&b' ') {
        true
    } else if ordinary::is_embedded(body) || ordinary::is_series(body) && body.parts().count() > 1 && !has_area_code {
        false
    } else if has_area_code || (number.has_extension && digits >= 10) {
        !letter(body.text.back(number.span.start, 1))
    } else if !candidate.is_whole {
        is_north_american && written.contains(&b'-')
    } else if written.at(0) == b'0' {
        has_trunk_prefix(body, digits)
    } else {
        is_north_american || is_grouped(body, digits)
    };
    is_phone.then_some(number.span)
}

/// Most countries dial 0 before an area code and 00 before a country code, and few other numbers begin so.
fn has_trunk_prefix(body: &Candidate, digits: usize) -> bool {
    let (written, parts) = (body.written(), body.parts().count());
    let is_pattern = written.iter().all(|byte| !(b'2'..=b'9').contains(byte)) || written.starts_with(b"012345678");
    let is_byte_dump = parts > 3
        && body.parts().all(|part| part.len() == 2)
        && body.parts().filter(|part| part.at(0) == b'0').count() > parts.div_ceil(2);
    let is_spaced_bytes = body.parts().all(|part| part.len() == 2);
    let is_isbn = body.parts().last().is_some_and(|last| last.len() == 1);
    let fits = match (written.at(1), parts) {
        (b'0', _) => digits >= 11 && written.at(2) != b'0' && !is_spaced_bytes,
        (_, 1) => (9..=12).contains(&digits),
        (second, _) => (8..=13).contains(&digits) && (digit(second) || (second != b'.' && digits >= 9)),
    };
    fits && !is_pattern && !is_byte_dump && !is_isbn
}

/// Without a prefix only the grouping speaks for a phone number.
fn is_grouped(body: &Candidate, digits: usize) -> bool {
    let (written, text) = (body.written(), body.text);
    let is_round = |part: &[u8]| ordinary::is_round(value(part));
    let is_year = |part: &[u8]| part.len() == 4 && (1900..2100).contains(&value(part));
    let is_status = |part: &[u8]| matches!(value(part), 200..=206 | 301..=308 | 400..=431 | 500..=504);
    let is_listed = b"[{".contains(&text.back(body.span.start, 1));
    if written.contains(&b'.') || is_listed || body.parts().next().is_some_and(is_year) {
        return false;
    }
    match body.parts().count() {
        // A Chinese mobile number, in Chinese text.
        1 => {
            digits == 11
                && matches!(written, [b'1', b'3'..=b'9', ..])
                && !text.cut(body.span.start.saturating_sub(6), body.span.end + 6).is_ascii()
        }
        // Two parts are also a range or a ratio, whose ends tend to be round and in order.
        2 => {
            let mut parts = body.parts();
            let (first, second) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            let is_range = first.len() == second.len() && first < second && written.contains(&b'-');
            let is_chosen = |part| is_round(part) && (!part.ends_with(b"0") || part.ends_with(b"00"));
            let is_zip_code = body.has_shape(&[5, 4]) && written.contains(&b'-') && written.at(0) != b'9';
            first.len() >= 2
                && second.len() >= 4
                && !is_zip_code
                && digits <= 11
                && !is_range
                && !written.contains(&b'/')
                && !is_chosen(first)
                && !is_chosen(second)
        }
        _ => {
            let values = || body.parts().map(value);
            let is_sorted = values().count() > 3
                && !written.contains(&b'-')
                && (values().is_sorted() || values().is_sorted_by(|this, next| this >= next));
            let is_thousands = body.parts().skip(1).all(|part| part.len() == 3)
                && (digits != 9 || written.ends_with(b"00"))
                && body.parts().next().is_some_and(|first| first.len() <= 3);
            let is_trunk_eight = written.starts_with(b"8 ") || written.starts_with(b"8-") || written.starts_with(b"9 ");
            let slashes = written.count(|byte| *byte == b'/');
            (8 - usize::from(body.has_shape(&[3, 2, 2]))..=12).contains(&digits)
                && body.parts().skip(usize::from(is_trunk_eight)).all(|part| part.len() >= 2)
                && !(is_thousands && !(digits == 8 && written.contains(&b'-')))
                && slashes <= 1
                && !is_sorted
                && !body.parts().all(is_status)
                && !body.has_shape(&[4, 4, 4])
        }
    }
}

/// A candidate with its `+`, its brackets and its extension.
struct Number<'t> {
    body: Candidate<'t>,
    span: Range<usize>,
    digits: usize,
    has_plus: bool,
    has_extension: bool,
}

impl<'t> Number<'t> {
    fn read(candidate: &Candidate<'t>) -> Option<Number<'t>> {
        let (text, first) = (candidate.text, candidate.span.start);
        let body_end = text.run(first, candidate.span.len(), |byte| !letter(byte));
        let body = Candidate { span: first..text.run_back(body_end, 1, |byte| !digit(byte)), ..*candidate };
        let end = extension(text, body.span.end).unwrap_or(body.span.end);
        let digits = body.digit_count();
        // A slash follows an area code. After a whole number it begins the next.
        let is_two = memchr::memrchr(b'/', body.written())
            .is_some_and(|slash| body.written().cut(0, slash).count(u8::is_ascii_digit) > 8);
        if end < candidate.span.end || digits < 6 || is_two {
            return None;
        }
        let closes = body.written().iter().find(|byte| b"()".contains(byte)) == Some(&b')');
        let mut start = first - usize::from(closes && text.back(first, 1) == b'(');
        let sign = text.run_back(start, 1, |byte| byte == b' ');
        // `1.0.0+20240101` and `a + 12345678` have no sign.
        let is_sum = sign < start && (text.back(sign, 2) == b' ' && body.parts().count() == 1);
        let has_plus =
            text.back(sign, 1) == b'+' && !is_sum && (!alnum(text.back(sign, 2)) || text.has_before(sign, "tel+"));
        if has_plus {
            start = sign - 1 - usize::from(closes && text.back(sign, 2) == b'(');
        }
        let is_unopened = closes && !text.cut(start, first).contains(&b'(');
        (!is_unopened).then_some(Number {
            span: start..end,
            digits,
            has_plus,
            has_extension: end > body.span.end,
            body,
        })
    }
}

fn extension(text: &[u8], from: usize) -> Option<usize> {
    let at = text.run(from, 2, |byte| b" ,;".contains(&byte));
    let mark = EXTENSION_MARKS.iter().find(|mark| text.has_at(at, mark))?;
    let start = text.run(at + mark.len(), 2, |byte| b" :".contains(&byte));
    let end = text.run(start, 6, digit);
    (end > start && !alnum(text.at(end))).then_some(end)
}
