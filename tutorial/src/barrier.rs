//! Step 3: the write barrier.
//!
//! Invariant: an old field that refers to a young object is on a dirty card.

use gclab::engine::barrier::{Barrier, CardTable, Store};
use gclab::engine::memory::Memory;

/// One thread's barrier.
pub struct OldToYoung {
    pub cards: CardTable,
    pub nursery_start: usize,
}

// SAFETY: it keeps the provided store, and dirties the card of every old-to-young one.
unsafe impl Barrier for OldToYoung {
    #[inline(always)]
    fn after_store(&self, _: Memory, store: Store) {
        if store.holder.0 < self.nursery_start && store.value.0 >= self.nursery_start {
            self.cards.dirty(store.slot);
        }
    }
}
