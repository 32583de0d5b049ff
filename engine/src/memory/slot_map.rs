//! One bit per 32-bit cell, set where the cell is a reference.
//!
//! With it a card, a region or any other span can be scanned without knowing where its objects start.
//!
//! Invariant: outside the nursery, every allocated object is described, and no free word is. Nursery objects are not
//! described, so allocation pays nothing.

use super::{Bitmap, Memory, Object, Slot, Span, set_bits};
use crate::sync::Ordering::{Acquire, Relaxed, Release};

/// A handle to a heap's map of reference slots.
#[derive(Clone, Copy)]
pub struct SlotMap(pub(crate) Bitmap);

impl SlotMap {
    /// Records the slots of `object`, which must be initialised: a concurrent scan may read them from now on. Any
    /// threads may do this at once, even for the same object.
    #[inline]
    pub fn describe(self, memory: Memory, object: Object) {
        for (index, mask) in Bitmap::words_of(memory.shape(object, memory.header(object)).1) {
            // Pairs with the load in `mask`: whoever sees these bits sees the slots' initial values.
            self.0.cell(index).fetch_or(mask, Release);
        }
    }

    /// Forgets every slot in `span`, as it is being freed.
    #[inline]
    pub fn forget(self, span: Span) {
        self.0.clear(2 * span.start..2 * span.end);
    }

    /// Forgets the slots in `span` whose words are not set in `marks`.
    #[inline]
    pub fn forget_unmarked(self, span: Span, marks: Bitmap) {
        for (index, mask) in Bitmap::words_of(2 * span.start..2 * span.end) {
            let kept = Self::marked_cells(marks, index) | !mask;
            if mask == u64::MAX {
                self.0.cell(index).store(self.0.word(index) & kept, Relaxed);
            } else {
                self.0.cell(index).fetch_and(kept, Relaxed);
            }
        }
    }

    /// Whether `slot` is recorded.
    pub fn contains(self, slot: Slot) -> bool {
        self.0.get(slot.0)
    }

    /// The slots among the 64 cells from `64 * index`. Pairs with the release in [`Self::describe`].
    #[inline(always)]
    pub(crate) fn mask(self, index: usize) -> u64 {
        self.0.cell(index).load(Acquire)
    }

    /// Calls `visit` for every slot in `span`, in address order.
    #[inline(always)]
    pub fn for_each(self, span: Span, mut visit: impl FnMut(Slot)) {
        for (index, mask) in Bitmap::words_of(2 * span.start..2 * span.end) {
            for bit in set_bits(self.mask(index) & mask) {
                visit(Slot(index * 64 + bit));
            }
        }
    }

    /// Which of the 64 cells from `64 * index` lie in words that are set in `marks`.
    #[inline(always)]
    pub(crate) fn marked_cells(marks: Bitmap, index: usize) -> u64 {
        let mut bits = marks.word(index / 2) >> (index % 2 * 32) & 0xFFFF_FFFF;
        bits = (bits | bits << 16) & 0x0000_FFFF_0000_FFFF;
        bits = (bits | bits << 8) & 0x00FF_00FF_00FF_00FF;
        bits = (bits | bits << 4) & 0x0F0F_0F0F_0F0F_0F0F;
        bits = (bits | bits << 2) & 0x3333_3333_3333_3333;
        bits = (bits | bits << 1) & 0x5555_5555_5555_5555;
        bits | bits << 1
    }
}
