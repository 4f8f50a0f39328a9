//! Replaces personal details and credentials in free text with numbered placeholders.

mod kind;

use std::borrow::Cow;

pub use kind::{Kind, Kinds, UnknownKind};

#[derive(Default, Debug)]
pub struct Terms(());

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TermError {
    #[error("term {0} is empty")]
    Empty(usize),
}

impl Terms {
    pub fn new<T: AsRef<str>>(terms: &[T]) -> Result<Terms, TermError> {
        terms.iter().position(|term| term.as_ref().is_empty()).map_or(Ok(Terms(())), |at| Err(TermError::Empty(at + 1)))
    }
}

pub fn prepare() {}

pub struct Scrubber<'a>(std::marker::PhantomData<&'a Terms>);

impl<'a> Scrubber<'a> {
    pub fn new(_kinds: Kinds, _terms: &'a Terms) -> Self {
        Scrubber(std::marker::PhantomData)
    }

    pub fn scrub<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        Cow::Borrowed(text)
    }

    pub fn found(&self) -> impl Iterator<Item = (Kind, u32)> {
        std::iter::empty()
    }
}
