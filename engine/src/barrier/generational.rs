//! The card-marking barrier of heaps that keep the young generation above the old one.
//!
//! Invariant: a slot in the old generation that refers to a young object is on a card that is not clean. While a
//! concurrent marker watches, so is every old slot that has been given any reference since.

use super::{Barrier, Card, CardTable, Store};
use crate::memory::Memory;
use crate::sync::AtomicBool;
use crate::sync::Ordering::Relaxed;
use std::cell::Cell;
use std::sync::Arc;

/// Says which stores a heap's card barriers must record.
#[derive(Clone)]
pub struct CardWatch {
    /// The table to mark.
    pub cards: CardTable,
    /// The first word of the young generation.
    pub young_start: usize,
    /// Whether barriers leave a dirty card unwritten (`UseCondCardMark`).
    pub is_conditional: bool,
    is_marking: Arc<AtomicBool>,
}

impl CardWatch {
    /// Records only old-to-young stores at first.
    pub fn new(cards: CardTable, young_start: usize) -> Self {
        Self { cards, young_start, is_conditional: false, is_marking: Arc::default() }
    }

    /// In a pause: starts or stops recording old-to-old stores too.
    pub fn set_marking(&self, is_marking: bool) {
        self.is_marking.store(is_marking, Relaxed);
    }

    /// Whether old-to-old stores must be recorded too.
    pub fn is_marking(&self) -> bool {
        self.is_marking.load(Relaxed)
    }
}

/// Dirties the card of a slot after a store that matters. Filtering costs the mutator two comparisons, and spares
/// each scavenge most of the cards that an unconditional mark would dirty.
pub struct CardBarrier {
    watch: CardWatch,
    /// The lowest value worth recording.
    floor: Cell<usize>,
    /// Never during marking: testing a card that a precleaner may reset would need a fence.
    skips_dirty: Cell<bool>,
}

impl CardBarrier {
    /// The barrier of one thread.
    pub fn new(watch: &CardWatch) -> Self {
        Self { watch: watch.clone(), floor: Cell::new(0), skips_dirty: Cell::new(false) }
    }

    /// The table that it marks, and what it must record there.
    pub fn watch(&self) -> &CardWatch {
        &self.watch
    }

    #[inline(always)]
    fn matters(&self, store: Store) -> bool {
        store.holder.0 < self.watch.young_start && store.value.0 >= self.floor.get()
    }
}

// SAFETY: it keeps the provided store, and marks the card of every store that the module's invariant names.
unsafe impl Barrier for CardBarrier {
    #[inline(always)]
    fn after_store(&self, _: Memory, store: Store) {
        if self.matters(store) {
            let cards = self.watch.cards;
            if !self.skips_dirty.get() || cards.get(CardTable::card_of(store.slot)) != Card::Dirty {
                cards.dirty(store.slot);
            }
        }
    }

    fn would_record(&self, _: Memory, store: Store) -> Option<bool> {
        Some(self.matters(store))
    }

    fn refresh(&self) {
        self.skips_dirty.set(self.watch.is_conditional && !self.watch.is_marking());
        self.floor.set(if self.watch.is_marking() { 1 } else { self.watch.young_start });
    }
}
