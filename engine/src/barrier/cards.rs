//! The card table: one byte per [`CARD_WORDS`] words, marked where a slot may hold a reference that matters.
//!
//! Invariant: marks are exact (the card of the slot, not of the header), so a card is scanned on its own, through the
//! slot map. A pause takes the cards that it will scan as a [`CardList`] before it moves anything, so cleaning never
//! races with marking them again.

use crate::ConfigError;
use crate::collector::{Phase, Setup};
use crate::memory::{Memory, Slot, SlotMap, Span, Table, set_bits};
use crate::sync::AtomicU8;
use crate::sync::Ordering::{Relaxed, Release};
use crate::workers::Claims;
use crate::workers::lockstep::{self, Unit};
use std::ops::Range;

/// Words per card: 256 bytes, which is one word of the slot map.
pub const CARD_WORDS: usize = if cfg!(loom) { 2 } else { 32 };
const CARD_CELLS: usize = 2 * CARD_WORDS;

/// The state of a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Card {
    /// Nothing on it matters.
    Clean = 0,
    /// It may refer to objects that the next evacuation moves, and everything else on it is already known. CMS calls
    /// this precleaned.
    Known = 1,
    /// A mutator has stored into it.
    Dirty = 2,
}

/// A handle to a card table that its heap owns.
#[derive(Clone, Copy)]
pub struct CardTable(pub(super) Table<AtomicU8>);

impl CardTable {
    /// A clean table for the whole heap.
    pub fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let words = setup.reserved().extent.end;
        setup.storage.table(words.div_ceil(CARD_WORDS), words).map(Self)
    }

    /// The numbers of the cards that cover `span`.
    #[inline]
    pub fn cards_of(span: Span) -> Range<usize> {
        if span.is_empty() { 0..0 } else { span.start / CARD_WORDS..span.end.div_ceil(CARD_WORDS) }
    }

    /// The number of the card that holds `slot`.
    #[inline(always)]
    pub fn card_of(slot: Slot) -> usize {
        slot.0 / CARD_CELLS
    }

    /// The state of card number `card`.
    #[inline(always)]
    pub fn get(self, card: usize) -> Card {
        match self.0.at(card).load(Relaxed) {
            0 => Card::Clean,
            1 => Card::Known,
            _ => Card::Dirty,
        }
    }

    /// Sets the state of card number `card`, with no ordering.
    #[inline(always)]
    pub fn set(self, card: usize, state: Card) {
        self.0.at(card).store(state as u8, Relaxed);
    }

    /// The mutator's mark, after its store to `slot`.
    #[inline(always)]
    pub fn dirty(self, slot: Slot) {
        // Pairs with the fence in `ModUnionTable::preclean`: a cleaner that takes this mark sees the store.
        self.0.at(Self::card_of(slot)).store(Card::Dirty as u8, Release);
    }

    /// Sets every card that covers `span`. Nothing else may access those cards meanwhile.
    pub fn fill(self, span: Span, state: Card) {
        let cards = Self::cards_of(span);
        lockstep::charge(Unit::Card, cards.len());
        if cfg!(loom) {
            return cards.for_each(|card| self.set(card, state));
        }
        // SAFETY: the cards are inside the table, and the caller has them to itself.
        unsafe { self.0.address(cards.start).write_bytes(state as u8, cards.len()) }
    }

    /// Calls `visit` for each of `cards` that is not clean. No other thread may write those cards meanwhile, as they are
    /// read many at a time.
    #[inline(always)]
    pub(crate) fn for_each_marked(self, cards: Range<usize>, mut visit: impl FnMut(usize)) {
        const GROUP: usize = 64;
        let mut at = cards.start;
        while !cfg!(loom) && at + GROUP <= cards.end {
            // SAFETY: the group is inside the table, and the caller excludes writers.
            let group = unsafe { self.0.address(at).cast::<[u64; GROUP / 8]>().read_unaligned() };
            if group.iter().fold(0, |any, word| any | word) != 0 {
                // Gathers one bit from each byte; states use only a byte's two lowest bits.
                let gather =
                    |word: u64| ((word | word >> 1) & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080) >> 56;
                let marked = group.iter().rev().fold(0, |bits, word| bits << 8 | gather(u64::from_le(*word)));
                set_bits(marked).for_each(|bit| visit(at + bit));
            }
            at += GROUP;
        }
        (at..cards.end).filter(|&card| self.get(card) != Card::Clean).for_each(visit);
    }

    /// In a pause: lists the cards of `spans` that are not clean, and gives each the state `next(card, state)`.
    pub fn take(self, phase: &Phase, spans: &[Span], next: impl Fn(usize, Card) -> Card + Sync) -> CardList {
        const STRIPE_CARDS: usize = 1 << 14;
        let stripes_of = |span: &Span| {
            let cards = Self::cards_of(span.clone());
            cards.clone().step_by(STRIPE_CARDS).map(move |start| start..cards.end.min(start + STRIPE_CARDS))
        };
        let stripes: Vec<_> = spans.iter().flat_map(stripes_of).collect();
        let (claims, slots) = (Claims::new(0..stripes.len(), 1), phase.slots());
        let parts = phase.parallel(|worker| {
            let mut listed = Vec::new();
            for stripe in claims.iter() {
                let first = listed.len();
                self.for_each_marked(stripes[stripe.start].clone(), |card| {
                    let state = self.get(card);
                    self.set(card, next(card, state));
                    slots.0.prefetch(card * CARD_CELLS);
                    listed.push(ListedCard { card: card as u32, is_dirty: state == Card::Dirty, slots: 0 });
                });
                listed[first..].iter_mut().for_each(|entry| entry.slots = slots_on(slots, entry.card as usize));
                lockstep::charge(Unit::Card, stripes[stripe.start].len());
                lockstep::charge(Unit::MarkedCard, listed.len() - first);
            }
            worker.count("cards", listed.len());
            worker.count("cards_dirtied", listed.iter().filter(|entry| entry.is_dirty).count());
            listed
        });
        CardList(parts)
    }
}

/// The slots on `card`, as a mask of its cells.
#[inline(always)]
pub(crate) fn slots_on(slots: SlotMap, card: usize) -> u64 {
    let first = card * CARD_CELLS;
    slots.mask(first / 64) >> (first % 64) & u64::MAX >> (64 - CARD_CELLS)
}

/// A card with the slots that it had when it was listed.
#[derive(Clone, Copy)]
pub(crate) struct ListedCard {
    card: u32,
    pub is_dirty: bool,
    slots: u64,
}

impl ListedCard {
    #[inline(always)]
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        set_bits(self.slots).map(move |cell| Slot(self.card as usize * CARD_CELLS + cell))
    }

    #[inline(always)]
    pub fn slot_count(self) -> usize {
        self.slots.count_ones() as usize
    }

    /// Prefetches the cache lines that hold slots.
    #[inline(always)]
    fn prefetch(self, memory: Memory) {
        const LINE_WORDS: usize = 8;
        let first = self.card as usize * CARD_WORDS;
        for line in 0..CARD_WORDS.div_ceil(LINE_WORDS) {
            // An empty line repeats the first slot's prefetch, which is cheaper than a branch.
            let has_slots = (self.slots >> (2 * LINE_WORDS * line)) as u16 != 0;
            memory
                .prefetch(first + if has_slots { line * LINE_WORDS } else { self.slots.trailing_zeros() as usize / 2 });
        }
    }
}

/// The cards that a pause will scan.
#[derive(Default)]
pub struct CardList(Vec<Vec<ListedCard>>);

impl CardList {
    /// How many cards there are.
    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// How many of them were dirty.
    pub fn dirty_count(&self) -> usize {
        self.0.iter().flatten().filter(|card| card.is_dirty).count()
    }

    /// Divides the list among workers.
    pub(crate) fn claims(&self) -> CardClaims<'_> {
        const BATCH: usize = 128;
        let batches: Vec<_> = self.0.iter().flat_map(|part| part.chunks(BATCH)).collect();
        CardClaims { claims: Claims::new(0..batches.len(), 1), batches }
    }
}

pub(crate) struct CardClaims<'a> {
    batches: Vec<&'a [ListedCard]>,
    claims: Claims,
}

impl CardClaims<'_> {
    /// The next batch of cards, which prefetches ahead of the one that it yields.
    #[inline(always)]
    pub fn claim(&self, memory: Memory) -> Option<impl Iterator<Item = ListedCard>> {
        const AHEAD: usize = 6;
        let batch = self.batches[self.claims.claim()?.start];
        batch.iter().take(AHEAD).for_each(|card| card.prefetch(memory));
        Some(batch.iter().enumerate().map(
            #[inline(always)]
            move |(index, &card)| {
                if let Some(ahead) = batch.get(index + AHEAD) {
                    ahead.prefetch(memory);
                }
                card
            },
        ))
    }
}
