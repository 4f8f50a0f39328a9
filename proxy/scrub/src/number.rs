//! Phone numbers, cards, accounts and national ids.
//!
//! These share their digits with sizes, dates and build numbers, so one reader cuts the text into runs of groups,
//! and each run is judged by its shape, its check digits and the words around it.

mod bank;
mod check;
mod cue;
mod id;
mod ordinary;
mod phone;

use std::ops::Range;

use crate::scan::{Scan, UNLIMITED, alnum, digit, position};
use crate::{Finds, Kind};
use cue::Cue;
pub(crate) use cue::prepare;

/// No number that we look for is written in more groups, or in more bytes.
const MAX_GROUPS: usize = 9;
const MAX_LENGTH: usize = 44;

type Found = Option<(Kind, Range<usize>)>;

pub(crate) fn find(text: &[u8], finds: &mut Finds) {
    let (mut from, mut run, mut last) = (0, Vec::new(), None);
    while let Some(at) = position(text, from, digit) {
        run.clear();
        let mut next = Some(group_start(text, at, from)..group_end(text, at));
        while let Some(group) = next {
            from = group.end;
            next = next_group(text, group.end);
            run.push(group);
        }
        let mut rest = run.as_slice();
        while let Some((first, others)) = rest.split_first() {
            let is_first = rest.len() == run.len() || last.as_ref().is_some_and(|(_, end)| end + 3 >= first.start);
            let listed = last.filter(|(_, end)| cue::continues_list(text.cut(*end, first.start))).map(|(kind, _)| kind);
            rest = match identify(text, rest, is_first, listed) {
                Some((kind, span)) => {
                    (last, from) = (Some((kind, span.end)), from.max(span.end));
                    let taken = others.iter().take_while(|group| group.start < span.end).count();
                    finds.push(kind, span);
                    others.get(taken..).unwrap_or_default()
                }
                None => others,
            };
        }
    }
}

/// One reading of a run: some of its groups, and what stands around them.
struct Candidate<'t> {
    text: &'t [u8],
    span: Range<usize>,
    /// It leaves out no group on either side.
    is_whole: bool,
}

impl Candidate<'_> {
    fn written(&self) -> &[u8] {
        self.text.cut(self.span.start, self.span.end)
    }

    /// Its stretches of digits.
    fn parts(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.written().split(|byte| !digit(*byte)).filter(|part| !part.is_empty())
    }

    fn has_shape(&self, lengths: &[usize]) -> bool {
        self.parts().map(<[u8]>::len).eq(lengths.iter().copied())
    }

    fn digit_count(&self) -> usize {
        self.written().count(u8::is_ascii_digit)
    }

    fn has_letters(&self) -> bool {
        self.written().iter().any(u8::is_ascii_alphabetic)
    }
}

/// What `run` begins with. `listed` is the kind of the number before it, if the two are items of one list.
fn identify(text: &[u8], run: &[Range<usize>], is_first: bool, listed: Option<Kind>) -> Found {
    let run_end = run.last()?.end;
    let run = run.get(..MAX_GROUPS).unwrap_or(run);
    let first = run.first()?;
    if ordinary::is_stamp(text.cut(first.start, first.end)) {
        return None;
    }
    if let Some(span) = bank::iban(text, first.start) {
        return Some((Kind::Account, span));
    }
    if let Some(span) = phone::vanity(text, first.start) {
        return Some((Kind::Phone, span));
    }
    let reach = text.cut(first.start, run.last()?.end.min(first.start + MAX_LENGTH));
    let is_code = reach.len() >= 6 && reach.iter().any(u8::is_ascii_uppercase);
    let is_short = reach.count(u8::is_ascii_digit) < 6 && !is_code && !matches!(reach.len(), 10 | 16);
    if is_short || first.len() > MAX_LENGTH || ordinary::is_fragment(text, first.start) {
        return None;
    }
    // Among other numbers, only one that holds together by itself stands out.
    if !is_first && first.len() < 7 && text.back(first.start, 1) != b'(' {
        let run = Run { text, groups: run, start: first.start, end: run_end, is_first };
        return (first.len() == 4).then(|| run.card())?;
    }
    let start = cue::skip_label(text, first.start);
    let run = Run { text, groups: run, start, end: run_end, is_first };
    match is_first.then(|| cue::around(text, start..run_end).or(listed.map(Cue::Listed))).flatten() {
        Some(Cue::Reference) => run.unmistakable(),
        Some(Cue::Quantity) => {
            run.unmistakable().or_else(|| run.shaped_id()).or_else(|| run.longest(Kind::Phone, phone::north_american))
        }
        Some(Cue::For(kind @ (Kind::Card | Kind::Account))) => {
            run.card().or_else(|| run.by_cue(kind)).or_else(|| run.by_shape())
        }
        Some(Cue::For(kind)) => {
            run.longest(Kind::Phone, phone::international).or_else(|| run.by_cue(kind)).or_else(|| run.by_shape())
        }
        Some(Cue::Listed(kind)) => run.by_shape().or_else(|| run.by_cue(kind)),
        None => run.by_shape(),
    }
}

/// Groups that follow one another, from the one being judged.
struct Run<'t> {
    text: &'t [u8],
    groups: &'t [Range<usize>],
    start: usize,
    end: usize,
    /// No unexplained group comes before it.
    is_first: bool,
}

impl Run<'_> {
    fn by_shape(&self) -> Found {
        self.longest(Kind::Phone, phone::international)
            .or_else(|| self.card())
            .or_else(|| self.shaped_id())
            .or_else(|| self.longest(Kind::NationalId, id::by_check_digits))
            .or_else(|| self.longest(Kind::Phone, phone::national))
    }

    fn by_cue(&self, kind: Kind) -> Found {
        match kind {
            Kind::Phone => self.longest(kind, phone::cued),
            Kind::Card => self.longest(kind, bank::cued_card),
            Kind::Account => self.longest(kind, bank::cued_account),
            _ => self.shaped_id().filter(|(_, span)| span.end >= self.end).or_else(|| self.longest(kind, id::cued)),
        }
    }

    /// What no word before it explains away.
    fn unmistakable(&self) -> Found {
        let grouped_card = |candidate: &Candidate| bank::card(candidate).filter(|_| candidate.parts().count() > 1);
        self.longest(Kind::Phone, phone::unmistakable).or_else(|| self.longest(Kind::Card, grouped_card))
    }

    fn card(&self) -> Found {
        self.longest(Kind::Card, bank::card)
    }

    /// An id that is the whole run, or one long group of it.
    fn shaped_id(&self) -> Found {
        let span = id::by_shape(self.text, self.start)?;
        let is_one_group = span.len() >= 9 && span.end <= self.groups.first()?.end;
        ((self.is_first && span.end >= self.end) || is_one_group).then_some((Kind::NationalId, span))
    }

    /// The longest beginning of the run that passes `test`.
    fn longest(&self, kind: Kind, test: impl Fn(&Candidate) -> Option<Range<usize>>) -> Found {
        let ends =
            self.groups.iter().rev().map(|last| last.end).filter(|end| (6..=MAX_LENGTH).contains(&(end - self.start)));
        ends.map(|end| Candidate { text: self.text, span: self.start..end, is_whole: self.is_first && end == self.end })
            .find_map(|candidate| test(&candidate).filter(|_| !ordinary::is_cut_short(&candidate)))
            .map(|span| (kind, span))
    }
}

/// Back from a digit over the letters before it: `AB123`, `CVE-2024`.
fn group_start(text: &[u8], at: usize, floor: usize) -> usize {
    let mut start = text.run_back(at, at - floor, alnum);
    while start > floor + 1 && text.back(start, 1) == b'-' && alnum(text.back(start, 2)) {
        start = text.run_back(start - 1, start - 1 - floor, alnum);
    }
    start
}

/// Letters and digits joined by hyphens, or by dots between digits. A UUID or a version is one group.
fn group_end(text: &[u8], from: usize) -> usize {
    let mut end = text.run(from, UNLIMITED, alnum);
    loop {
        let is_dotted = text.at(end) == b'.' && digit(text.back(end, 1)) && digit(text.at(end + 1));
        let next_end = text.run(end + 1, if is_dotted || text.at(end) == b'-' { 8 } else { 0 }, alnum);
        // A dash before a word is punctuation: "555-0142—thanks".
        let next = text.cut(end + 1, next_end);
        let is_word =
            next.len() > 3 && next.iter().all(u8::is_ascii_alphabetic) && !next.iter().all(u8::is_ascii_hexdigit);
        if !(is_dotted || (text.at(end) == b'-' && next_end > end + 1 && !is_word)) {
            return end;
        }
        end = text.run(next_end, UNLIMITED, alnum);
    }
}

/// The group that follows after a space, a slash, a spaced dash or brackets.
fn next_group(text: &[u8], end: usize) -> Option<Range<usize>> {
    let start = text.run(end, 4, |byte| b" ()/-._".contains(&byte));
    let joint = text.cut(end, start);
    let is_joint = match joint {
        [b'_'] => end - text.run_back(end, 5, digit) == 4 && text.run(start, 5, digit) - start == 4,
        [b' ' | b'/'] | [b' ', b' '] | [b' ', b'-' | b'/', b' '] | [b'/' | b'-', b' '] => true,
        _ => joint.iter().any(|byte| b"()".contains(byte)) && !joint.ends_with(b". "),
    };
    (is_joint && digit(text.at(start))).then(|| start..group_end(text, start))
}
