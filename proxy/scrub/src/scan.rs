//! Reading around a position without bounds to check: outside the text every byte is 0.

pub(crate) trait Scan {
    fn at(&self, at: usize) -> u8;
    /// The byte `distance` places before `at`.
    fn back(&self, at: usize, distance: usize) -> u8;
    fn cut(&self, from: usize, to: usize) -> &[u8];
    fn tail(&self, from: usize) -> &[u8];
    /// Where the bytes that pass `test` end, going forwards by at most `limit`.
    fn run(&self, from: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize;
    /// Where they begin, going backwards by at most `limit`.
    fn run_back(&self, to: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize;
    /// Whether `word` stands at `at`, in any case.
    fn has_at(&self, at: usize, word: &str) -> bool;
    /// Whether `word` ends at `to`, in any case.
    fn has_before(&self, to: usize, word: &str) -> bool;
    /// Whether `word` stands anywhere, in any case.
    fn holds(&self, word: &str) -> bool;
    /// Whether this is one of `words`, in any case.
    fn is_in(&self, words: &[&str]) -> bool;
    fn count(&self, test: impl Fn(&u8) -> bool) -> usize;
    /// The word of letters that ends at `to`, or before a few spaces and marks there.
    fn word_before(&self, to: usize) -> &[u8];
    /// The word of letters that starts at `from`, or after a space there.
    fn word_after(&self, from: usize) -> &[u8];
}

impl Scan for [u8] {
    fn at(&self, at: usize) -> u8 {
        self.get(at).copied().unwrap_or(0)
    }

    fn back(&self, at: usize, distance: usize) -> u8 {
        self.at(at.wrapping_sub(distance))
    }

    fn cut(&self, from: usize, to: usize) -> &[u8] {
        self.get(from..to.min(self.len())).unwrap_or_default()
    }

    fn tail(&self, from: usize) -> &[u8] {
        self.get(from..).unwrap_or_default()
    }

    fn run(&self, from: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize {
        from + self.cut(from, from.saturating_add(limit)).iter().take_while(|byte| test(**byte)).count()
    }

    fn run_back(&self, to: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize {
        to - self.cut(to.saturating_sub(limit), to).iter().rev().take_while(|byte| test(**byte)).count()
    }

    fn has_at(&self, at: usize, word: &str) -> bool {
        self.cut(at, at + word.len()).eq_ignore_ascii_case(word.as_bytes())
    }

    fn has_before(&self, to: usize, word: &str) -> bool {
        to.checked_sub(word.len()).is_some_and(|at| self.has_at(at, word))
    }

    fn holds(&self, word: &str) -> bool {
        let first = word.as_bytes().at(0);
        memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), self)
            .any(|at| self.has_at(at, word))
    }

    fn is_in(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.eq_ignore_ascii_case(word.as_bytes()))
    }

    fn count(&self, test: impl Fn(&u8) -> bool) -> usize {
        self.iter().filter(|byte| test(byte)).count()
    }

    fn word_before(&self, to: usize) -> &[u8] {
        let end = self.run_back(to, 5, |byte| b" :=\"'`#(".contains(&byte));
        self.cut(self.run_back(end, 24, letter), end)
    }

    fn word_after(&self, from: usize) -> &[u8] {
        let start = self.run(from, 1, space);
        self.cut(start, self.run(start, 24, letter))
    }
}

/// For a run that the caller then skips, which keeps the search linear without a limit.
pub(crate) const UNLIMITED: usize = usize::MAX;

pub(crate) fn digit(byte: u8) -> bool {
    byte.is_ascii_digit()
}

pub(crate) fn letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic()
}

pub(crate) fn alnum(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

pub(crate) fn word(byte: u8) -> bool {
    alnum(byte) || byte == b'_'
}

pub(crate) fn space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// The first byte from `from` on that passes `test`. Whole blocks are tested at once, which the compiler vectorises.
pub(crate) fn position(text: &[u8], from: usize, test: impl Fn(u8) -> bool) -> Option<usize> {
    let (blocks, _) = text.tail(from).as_chunks::<16>();
    let clear = blocks.iter().take_while(|block| !block.iter().fold(false, |any, byte| any | test(*byte))).count();
    let from = from + clear * 16;
    text.tail(from).iter().position(|byte| test(*byte)).map(|offset| from + offset)
}

pub(crate) fn char_at(text: &str, at: usize) -> Option<char> {
    text.get(at..)?.chars().next()
}

pub(crate) fn char_before(text: &str, at: usize) -> Option<char> {
    text.get(..at)?.chars().next_back()
}

/// Letters, digits and the marks that belong to them.
pub(crate) fn in_word(character: char) -> bool {
    character.is_alphanumeric() || (!character.is_ascii() && unicode_normalization::char::is_combining_mark(character))
}

/// Thai, Lao, Myanmar, Khmer, Chinese, Japanese and Korean, where a word's edge need not show.
pub(crate) fn unspaced(character: char) -> bool {
    matches!(
        u32::from(character),
        0xE00..=0xEFF | 0x1000..=0x109F | 0x1100..=0x11FF | 0x1780..=0x17FF | 0x3040..=0x9FFF | 0x20000..=0x323AF
    )
}
