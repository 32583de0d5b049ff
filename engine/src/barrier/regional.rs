//! The barrier of a region heap: SATB logging before a store, and a card mark after it. It has no fence.
//!
//! Invariant: a reference from a tenured region into another that is tracked is on a dirty card, in one table or the
//! other, or on a card in the target's remembered set.

use super::{Barrier, CardTable, DualCards, SatbBuffer, Snapshot, Store};
use crate::memory::{Memory, Object};
use crate::space::{RegionMap, Traits};
use std::cell::Cell;

/// G1's barrier.
pub struct RegionBarrier {
    map: RegionMap,
    /// The table that this thread marks until its next refresh.
    table: Cell<CardTable>,
    satb: SatbBuffer<RegionMap>,
    cards: DualCards,
}

impl RegionBarrier {
    /// The barrier of one thread.
    pub fn new(map: RegionMap, cards: &DualCards, snapshot: &Snapshot) -> Self {
        Self { map, table: Cell::new(cards.live()), satb: SatbBuffer::new(snapshot, map), cards: cards.clone() }
    }

    /// The regions, the card tables and the thread's log, for a barrier that replaces this one.
    pub fn into_parts(self) -> (RegionMap, DualCards, SatbBuffer<RegionMap>) {
        (self.map, self.cards, self.satb)
    }

    #[inline(always)]
    fn needs_card(&self, store: Store) -> bool {
        self.map.has(store.holder.0, Traits::TENURED) && self.map.has(store.value.0, Traits::TRACKED)
    }
}

// SAFETY: it keeps the provided store, and upholds the invariants of this module and of `satb`.
unsafe impl Barrier for RegionBarrier {
    #[inline(always)]
    fn before_store(&self, memory: Memory, store: Store) {
        self.satb.log(|| memory.peek(store.slot));
    }

    #[inline(always)]
    fn after_store(&self, _: Memory, store: Store) {
        if self.needs_card(store) {
            self.table.get().dirty(store.slot);
        }
    }

    #[inline(always)]
    fn on_weak_load(&self, object: Object) {
        self.satb.log(|| object);
    }

    fn would_record(&self, memory: Memory, store: Store) -> Option<bool> {
        Some(self.needs_card(store) || self.satb.would_log(memory.peek(store.slot)))
    }

    fn flush(&self) {
        self.satb.flush();
    }

    fn refresh(&self) {
        self.satb.refresh();
        self.table.set(self.cards.live());
    }
}
