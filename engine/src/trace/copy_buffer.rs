//! A worker's private buffer in one destination of an evacuation (a PLAB).
//!
//! Invariant: `start..top` holds finished copies. Their slots are noted privately and reach the slot map when the
//! buffer is retired, so no per-object path touches a shared word.

use crate::memory::{OVERCOPY_WORDS, SlotMap, Span, low_bits};
use std::ops::Range;

#[derive(Default)]
pub(super) struct CopyBuffer {
    pub top: usize,
    /// A copy that ends by here may run over its end, as the buffer has room for that.
    pub overcopy_limit: usize,
    pub end: usize,
    start: usize,
    /// The slot map from the word that covers `start`, with one to spare.
    slots: Vec<u64>,
}

impl CopyBuffer {
    pub fn open(&mut self, span: Span) {
        (self.start, self.top, self.end) = (span.start, span.start, span.end);
        self.overcopy_limit = span.end.saturating_sub(OVERCOPY_WORDS);
        self.slots.clear();
        self.slots.resize(span.len() / 32 + 3, 0);
    }

    /// Notes `count` slots from the cell `first`, for `count` below 64.
    #[inline(always)]
    pub fn note_few_slots(&mut self, first: usize, count: usize) {
        let (index, shift, bits) = (first / 64 - self.start / 32, first % 64, low_bits(count));
        debug_assert!(index + 1 < self.slots.len());
        // SAFETY: the cells lie in the buffer, for which `open` made enough words and one more. Slots are noted in
        // address order, so the second word has none yet.
        unsafe {
            *self.slots.get_unchecked_mut(index) |= bits << shift;
            *self.slots.get_unchecked_mut(index + 1) = bits >> 1 >> (63 - shift);
        }
    }

    pub fn note_slots(&mut self, cells: Range<usize>) {
        cells.clone().step_by(32).for_each(|first| self.note_few_slots(first, 32.min(cells.end - first)));
    }

    /// Publishes the noted slots, and returns the used and the unused part.
    pub fn close(&mut self, slots: Option<SlotMap>) -> (Span, Span) {
        let parts = (self.start..self.top, self.top..self.end);
        if let Some(slots) = slots {
            slots.0.merge(2 * self.start..2 * self.top, &self.slots);
        }
        (self.start, self.top, self.overcopy_limit, self.end) = (0, 0, 0, 0);
        parts
    }
}
