//! Two card tables, so that refinement never cleans a card that a mutator may be marking.
//!
//! A round swaps the tables, waits until every mutator has seen that, and then has the retired table to itself. It
//! moves references into tracked tenured regions to their remembered sets, and marks cards that refer to young
//! objects again on the live table.
//!
//! Invariant: outside a round the retired table is clean. A pause that falls in a round ends it.

use super::{CARD_WORDS, Card, CardTable, RememberedSets};
use crate::ConfigError;
use crate::collector::{Background, Interrupted, Phase, Setup};
use crate::memory::Span;
use crate::space::{RegionMap, Traits};
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicBool, racy_point};
use crate::workers::Claims;
use std::sync::Arc;

/// Safepoints and handshakes order all accesses to these.
#[derive(Default)]
struct Flags {
    is_swapped: AtomicBool,
    is_in_round: AtomicBool,
}

/// The live and the retired card table.
#[derive(Clone)]
pub struct DualCards {
    tables: [CardTable; 2],
    flags: Arc<Flags>,
}

impl DualCards {
    /// Two clean tables.
    pub fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        Ok(Self { tables: [CardTable::new(setup)?, CardTable::new(setup)?], flags: Arc::default() })
    }

    /// The table that mutators mark, or will after their next refresh.
    pub fn live(&self) -> CardTable {
        self.tables[usize::from(self.flags.is_swapped.load(Relaxed))]
    }

    fn retired(&self) -> CardTable {
        self.tables[usize::from(!self.flags.is_swapped.load(Relaxed))]
    }

    /// Whether card number `card` is marked in either table.
    pub fn is_marked(&self, card: usize) -> bool {
        self.tables.iter().any(|table| table.get(card) != Card::Clean)
    }

    /// In a pause: ends any round, by moving the cards of `tenured` that it has not swept to the live table.
    pub fn settle(&self, tenured: &[Span]) -> CardTable {
        let (live, retired) = (self.live(), self.retired());
        if self.flags.is_in_round.swap(false, Relaxed) {
            for span in tenured {
                retired.for_each_marked(CardTable::cards_of(span.clone()), |card| {
                    retired.set(card, Card::Clean);
                    live.set(card, Card::Dirty);
                });
            }
        }
        live
    }

    /// One round, on the one thread that refines. `tenured` must list the tenured regions as they are when called.
    pub fn refine(
        &self,
        (gc, phase): (&Background, &Phase),
        map: RegionMap,
        sets: &RememberedSets,
        tenured: impl FnOnce() -> Vec<Span>,
    ) -> Result<(), Interrupted> {
        const PIECE_CARDS: usize = 512;
        let (memory, slots, is_in_round) = (phase.memory(), phase.slots(), &self.flags.is_in_round);
        self.flags.is_swapped.fetch_xor(true, Relaxed);
        is_in_round.store(true, Relaxed);
        phase.idly(|| gc.handshake())?;
        let (live, retired, mut found, mut refined) = (self.live(), self.retired(), Vec::new(), 0);
        let pieces = tenured().into_iter().flat_map(|span| Claims::new(CardTable::cards_of(span), PIECE_CARDS));
        for cards in pieces.take_while(|_| is_in_round.load(Relaxed)) {
            retired.for_each_marked(cards, |card| {
                retired.set(card, Card::Clean);
                racy_point(64);
                refined += 1;
                slots.for_each(card * CARD_WORDS..(card + 1) * CARD_WORDS, |slot| match memory.peek(slot) {
                    target if !map.has(target.0, Traits::TRACKED) => {}
                    target if map.has(target.0, Traits::TENURED) => found.push((slot, target)),
                    _ => live.set(card, Card::Dirty),
                });
            });
            sets.add(found.drain(..));
            phase.give_way()?;
        }
        is_in_round.store(false, Relaxed);
        phase.count("cards_refined", refined);
        Ok(())
    }
}
