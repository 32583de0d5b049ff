//! A side table for a policy's own use.

use super::{Span, Table};
use crate::ConfigError;
use crate::collector::Setup;
use crate::sync::AtomicU8;
use crate::sync::Ordering::Relaxed;

/// A handle to a table that its heap owns, with a byte for every heap word.
#[derive(Clone, Copy)]
pub struct WordTable(Table<AtomicU8>);

impl WordTable {
    /// A table of zeros.
    pub fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let words = setup.reserved().extent.end;
        setup.storage.table(words, words).map(Self)
    }

    /// The byte of `word`.
    #[inline(always)]
    pub fn at(&self, word: usize) -> &AtomicU8 {
        self.0.at(word)
    }

    /// Sets the byte of every word in `span`.
    #[inline]
    pub fn fill(self, span: Span, value: u8) {
        span.for_each(|word| self.at(word).store(value, Relaxed));
    }
}
