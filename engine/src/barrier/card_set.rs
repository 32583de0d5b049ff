//! A set of cards, one bit each: CMS's mod-union table, and the marker's record of work that it dropped.
//!
//! Invariant: a card leaves the set before it is scanned, so one that is inserted during its scan is scanned again.

use super::{CARD_WORDS, CardTable};
use crate::ConfigError;
use crate::collector::Setup;
use crate::memory::{Bitmap, Span, set_bits};
use crate::sync::Ordering::{Acquire, Release};
use crate::workers::Claims;

/// Cards to be scanned later. Any thread may insert at any time.
pub struct CardSet {
    bits: Bitmap,
}

impl CardSet {
    /// An empty set for the whole heap.
    pub fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let words = setup.reserved().extent.end;
        Ok(Self { bits: Bitmap::new(&mut setup.storage, words.div_ceil(CARD_WORDS), words)? })
    }

    /// Adds the cards that cover `span`.
    #[inline]
    pub fn insert(&self, span: Span) {
        for (index, mask) in Bitmap::words_of(CardTable::cards_of(span)) {
            // Pairs with the exchange in `drain`: its scan sees the marks that were set before this.
            self.bits.cell(index).fetch_or(mask, Release);
        }
    }

    /// How many cards of `span` are in the set.
    pub fn count(&self, span: Span) -> usize {
        self.bits.count(CardTable::cards_of(span))
    }

    /// Divides `span` into pieces for [`Self::drain`], each a few microseconds of scanning at most.
    pub fn claims(&self, span: Span) -> Claims {
        Claims::new(span, 256 * CARD_WORDS)
    }

    /// Removes the cards that cover `span`, and calls `scan` with the words of each.
    #[inline]
    pub fn drain(&self, span: Span, mut scan: impl FnMut(Span)) {
        for (index, mask) in Bitmap::words_of(CardTable::cards_of(span)) {
            if self.bits.word(index) & mask != 0 {
                // Pairs with the release in `insert`.
                let taken = self.bits.cell(index).fetch_and(!mask, Acquire) & mask;
                set_bits(taken)
                    .map(|bit| (index * 64 + bit) * CARD_WORDS)
                    .for_each(|start| scan(start..start + CARD_WORDS));
            }
        }
    }

    /// Removes the cards that cover `span`, unscanned.
    pub fn clear(&self, span: Span) {
        self.bits.clear(CardTable::cards_of(span));
    }
}
