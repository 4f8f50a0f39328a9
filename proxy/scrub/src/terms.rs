//! A compartment's listed names.
//!
//! Terms are compiled without case or separators, so that "Project Falcon" also finds `project_falcon` and
//! `ProjectFalcon`. The text may have a separator only where the term has a break, or "Notable" would find "not able".

use std::fmt;

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::nfa::contiguous::NFA;

use crate::fold::{Escapes, Folded};
use crate::scan::{char_at, char_before, in_word, unspaced};
use crate::{Finds, Kind};

/// A shorter term, in bytes, would turn up by chance between the digits and capitals of hashes and identifiers.
const SHORTEST_INSIDE_WORD: usize = 4;

/// Names, organisations and code names, compiled once.
#[derive(Default)]
pub struct Terms {
    automaton: Option<NFA>,
    /// For each term, the offsets in its compiled form at which the text may have separators.
    breaks: Vec<Box<[usize]>>,
}

/// Why a list was refused. Terms are counted from 1 and never quoted.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TermError {
    #[error("term {0} is empty: it needs a letter or a digit")]
    Empty(usize),
    #[error("term {0} is longer than {limit} characters", limit = Terms::MAX_CHARACTERS)]
    TooLong(usize),
    #[error("too many terms: the limit is {}", Terms::MAX_TERMS)]
    TooMany,
}

impl Terms {
    pub const MAX_TERMS: usize = 10_000;
    pub const MAX_CHARACTERS: usize = 256;

    pub fn new<T: AsRef<str>>(terms: &[T]) -> Result<Terms, TermError> {
        if terms.len() > Terms::MAX_TERMS {
            return Err(TermError::TooMany);
        }
        let (mut compiled, mut breaks) = (Vec::new(), Vec::new());
        for (term, number) in terms.iter().map(T::as_ref).zip(1..) {
            if term.chars().count() > Terms::MAX_CHARACTERS {
                return Err(TermError::TooLong(number));
            }
            let (letters, offsets) = compile(Folded::new(term, Escapes::Keep).text());
            if !letters.chars().any(char::is_alphanumeric) {
                return Err(TermError::Empty(number));
            }
            compiled.push(letters);
            breaks.push(offsets.into());
        }
        let automaton = (!terms.is_empty()).then(|| NFA::builder().prefilter(false).build(compiled));
        Ok(Terms { automaton: automaton.transpose().map_err(|_| TermError::TooMany)?, breaks })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.automaton.is_none()
    }

    pub(crate) fn find(&self, text: &str, finds: &mut Finds) {
        let Some(automaton) = self.automaton.as_ref().filter(|_| finds.wants(&[Kind::Term])) else { return };
        let (mut previous, mut gaps) = (' ', Vec::new());
        for (at, character) in text.char_indices() {
            let is_mid_word = character.is_ascii_lowercase() & previous.is_ascii_alphabetic();
            previous = character;
            if !is_mid_word
                && !is_separator(character)
                && let Some(end) = self.longest(automaton, text, at, &mut gaps)
            {
                finds.push(Kind::Term, at..end);
            }
        }
    }

    /// The end of the longest term that starts at `start`.
    fn longest(&self, automaton: &NFA, text: &str, start: usize, gaps: &mut Vec<usize>) -> Option<usize> {
        let mut state = automaton.start_state(Anchored::Yes).ok()?;
        let (mut length, mut longest) = (0, None);
        gaps.clear();
        for (offset, character) in text.get(start..)?.char_indices() {
            if is_separator(character) {
                if gaps.last() != Some(&length) {
                    gaps.push(length);
                }
                continue;
            }
            lower(character, |letter| {
                for byte in letter.encode_utf8(&mut [0; 4]).bytes() {
                    state = automaton.next_state(Anchored::Yes, state, byte);
                    length += 1;
                }
            });
            if automaton.is_dead(state) {
                break;
            }
            let end = start + offset + character.len_utf8();
            let fits = |index| {
                let term = automaton.match_pattern(state, index);
                let allows_gaps = |breaks: &[usize]| gaps.iter().all(|gap| breaks.binary_search(gap).is_ok());
                automaton.pattern_len(term) == length
                    && self.breaks.get(term.as_usize()).is_some_and(|breaks| allows_gaps(breaks))
            };
            let is_long = length >= SHORTEST_INSIDE_WORD;
            if automaton.is_match(state)
                && is_edge(text, start, is_long)
                && is_edge(text, end, is_long)
                && (0..automaton.match_len(state)).any(fits)
            {
                longest = Some(end);
            }
        }
        longest
    }
}

/// The terms are confidential, so only their number is shown.
impl fmt::Debug for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Terms({})", self.breaks.len())
    }
}

/// What all the spellings of a term have in common.
pub(crate) fn identity(folded: &str) -> String {
    compile(folded).0
}

fn compile(term: &str) -> (String, Vec<usize>) {
    let (mut letters, mut breaks) = (String::new(), Vec::new());
    for (at, character) in term.char_indices().filter(|(_, character)| !is_separator(*character)) {
        if is_edge(term, at, true) {
            breaks.push(letters.len());
        }
        lower(character, |letter| letters.push(letter));
    }
    (letters, breaks)
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, '_' | '-' | '.' | ',' | '\'')
}

fn lower(character: char, mut emit: impl FnMut(char)) {
    match character {
        '\0'..='\x7F' => emit(character.to_ascii_lowercase()),
        'ß' | 'ẞ' => ['s', 's'].into_iter().for_each(emit),
        'ς' => emit('σ'),
        'ı' => emit('i'),
        _ => character.to_lowercase().for_each(emit),
    }
}

/// Whether a word begins or ends at `at`; with `inside`, also a part of `HTTPFalconService2`.
fn is_edge(text: &str, at: usize, inside: bool) -> bool {
    let (Some(before), Some(after)) = (char_before(text, at), char_at(text, at)) else { return true };
    let starts_part =
        || before.is_lowercase() || char_at(text, at + after.len_utf8()).is_some_and(|next| next.is_lowercase());
    !in_word(before)
        || !in_word(after)
        || unspaced(before)
        || unspaced(after)
        || (inside && (before.is_numeric() != after.is_numeric() || (after.is_uppercase() && starts_part())))
}
