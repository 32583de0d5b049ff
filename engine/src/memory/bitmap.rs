//! A bitmap that threads may update at once.
//!
//! Invariant: a range operation owns the bits of its range and no others. Words that it shares with a neighbouring
//! range are changed by read-modify-write, and words wholly inside it by plain stores.

use super::{Storage, Table, prefetch};
use crate::ConfigError;
use crate::sync::AtomicU64;
use crate::sync::Ordering::Relaxed;
use std::ops::Range;

/// A mask of the lowest `count` bits, for `count` below 64.
#[inline(always)]
pub(crate) fn low_bits(count: usize) -> u64 {
    (1 << count) - 1
}

/// The positions of the ones in `bits`, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

/// A handle to a bitmap that its heap owns. All accesses are relaxed.
#[derive(Clone, Copy)]
pub struct Bitmap(Table<AtomicU64>);

impl Bitmap {
    pub(crate) fn new(storage: &mut Storage, bits: usize, heap_words: usize) -> Result<Self, ConfigError> {
        // The spare word lets a mask that straddles two words be applied without a test.
        storage.table(bits.div_ceil(64) + 1, heap_words).map(Self)
    }

    /// Each word that `bits` touches, with the mask of its bits that are in the range.
    #[inline(always)]
    pub(crate) fn words_of(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
        let words = if bits.is_empty() { 0..0 } else { bits.start / 64..bits.end.div_ceil(64) };
        words.map(move |index| {
            let below = bits.start.saturating_sub(index * 64);
            let above = ((index + 1) * 64).saturating_sub(bits.end);
            (index, (u64::MAX << below) & (u64::MAX >> above))
        })
    }

    #[inline(always)]
    pub(crate) fn cell(&self, index: usize) -> &AtomicU64 {
        self.0.at(index)
    }

    #[inline(always)]
    pub(crate) fn word(self, index: usize) -> u64 {
        self.0.at(index).load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn prefetch(self, bit: usize) {
        prefetch(self.0.address(bit / 64));
    }

    /// Whether `bit` is set.
    #[inline(always)]
    pub fn get(self, bit: usize) -> bool {
        self.word(bit / 64) >> (bit % 64) & 1 != 0
    }

    /// Sets every bit of `bits`.
    #[inline]
    pub fn set(self, bits: Range<usize>) {
        for (index, mask) in Self::words_of(bits) {
            if mask == u64::MAX {
                self.cell(index).store(mask, Relaxed);
            } else {
                self.cell(index).fetch_or(mask, Relaxed);
            }
        }
    }

    /// Clears every bit of `bits`.
    #[inline]
    pub fn clear(self, bits: Range<usize>) {
        let whole = bits.start.div_ceil(64)..bits.end / 64;
        let clear_edge =
            |edge| Self::words_of(edge).for_each(|(index, mask)| _ = self.cell(index).fetch_and(!mask, Relaxed));
        if whole.is_empty() {
            return clear_edge(bits);
        }
        clear_edge(bits.start..whole.start * 64);
        clear_edge(whole.end * 64..bits.end);
        whole.for_each(|index| self.cell(index).store(0, Relaxed));
    }

    /// ORs in `words`, whose first is the word that holds `bits.start`. They have no bit outside `bits`, and the
    /// bitmap none inside.
    #[inline]
    pub(crate) fn merge(self, bits: Range<usize>, words: &[u64]) {
        for ((index, mask), &word) in Self::words_of(bits).zip(words) {
            if mask == u64::MAX {
                self.cell(index).store(word, Relaxed);
            } else if word != 0 {
                self.cell(index).fetch_or(word, Relaxed);
            }
        }
    }

    /// How many of `bits` are set.
    #[inline(always)]
    pub fn count(self, bits: Range<usize>) -> usize {
        Self::words_of(bits).map(|(index, mask)| (self.word(index) & mask).count_ones() as usize).sum()
    }

    /// The first of `bits` that equals `value`, or the end of the range.
    #[inline(always)]
    pub fn find(self, value: bool, bits: Range<usize>) -> usize {
        let (end, flip) = (bits.end, if value { 0 } else { u64::MAX });
        let mut at = bits.start;
        while at < end {
            let ahead = (self.word(at / 64) ^ flip) >> (at % 64);
            if ahead != 0 {
                return end.min(at + ahead.trailing_zeros() as usize);
            }
            at = (at / 64 + 1) * 64;
        }
        end
    }

    /// The maximal runs of `bits` that equal `value`, in order.
    #[inline(always)]
    pub fn runs(self, value: bool, mut bits: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let start = self.find(value, bits.clone());
                bits.start = self.find(!value, start..bits.end);
                (start < bits.end).then_some(start..bits.start)
            },
        )
    }
}
