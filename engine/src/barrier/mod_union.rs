//! The mod-union table: lets scavenges and a concurrent marker share one card table.
//!
//! A scavenge cleans cards, which would erase old-to-old stores that the marker has yet to see. The marker must not
//! clean them either, as that would erase old-to-young stores. So whoever takes a dirty card records it here, and the
//! marker leaves [`Card::Known`] behind.
//!
//! Invariant: during marking, a slot that changed after the marker read it is on a dirty card or on one in this table.

use super::{CARD_WORDS, Card, CardList, CardSet, CardTable};
use crate::ConfigError;
use crate::collector::{Interrupted, Phase, Setup};
use crate::memory::Span;
use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::{fence, racy_point};
use crate::trace::{Marker, Marking};
use crate::workers::Claims;

/// Cards whose marked objects must be scanned again before marking can end.
pub struct ModUnionTable {
    cards: CardTable,
    set: CardSet,
}

impl ModUnionTable {
    /// An empty table beside `cards`.
    pub fn new(setup: &mut Setup, cards: CardTable) -> Result<Self, ConfigError> {
        Ok(Self { cards, set: CardSet::new(setup)? })
    }

    /// Records `words`, such as objects that were promoted, and so marked but not scanned.
    #[inline]
    pub fn record(&self, words: Span) {
        self.set.insert(words);
    }

    /// Records card number `card` if its `state`, which is about to be lost, is dirty.
    #[inline]
    pub fn record_card(&self, card: usize, state: Card) {
        if state == Card::Dirty {
            self.record(card * CARD_WORDS..(card + 1) * CARD_WORDS);
        }
    }

    /// Beside the mutators: moves the dirty cards of `span` here. Returns how many there were.
    pub fn preclean(&self, phase: &Phase, span: Span) -> Result<usize, Interrupted> {
        let mut taken = 0;
        for cards in Claims::new(CardTable::cards_of(span), 8192).iter() {
            for card in cards.filter(|&card| self.cards.get(card) == Card::Dirty) {
                self.cards.0.at(card).swap(Card::Known as u8, Relaxed);
                racy_point(64);
                self.record_card(card, Card::Dirty);
                taken += 1;
            }
            phase.give_way()?;
        }
        // Pairs with the release in `CardTable::dirty`: either the rescan sees the store, or the mutator's mark comes
        // after the exchange and the card ends dirty. A barrier that tests the card first pairs its own fence with this.
        fence(SeqCst);
        phase.count("cards_precleaned", taken);
        Ok(taken)
    }

    /// In a pause: moves the dirty cards of `span` here, and lists all that are not clean.
    pub fn absorb(&self, phase: &Phase, span: Span) -> CardList {
        self.cards.take(phase, &[span], |card, state| {
            self.record_card(card, state);
            Card::Known
        })
    }

    /// How many cards of `span` are recorded.
    pub fn count(&self, span: Span) -> usize {
        self.set.count(span)
    }

    /// Empties the table over `span`, marking from the marked objects on its cards. Returns how many cards it had.
    pub fn rescan(
        &self,
        phase: &Phase,
        span: Span,
        marker: &Marker,
        scope: impl Marking,
    ) -> Result<usize, Interrupted> {
        let cards = self.count(span.clone());
        phase.count("cards_rescanned", cards);
        let pieces = self.set.claims(span);
        marker.trace(phase, scope, pieces, |grey, piece| self.set.drain(piece, |card| grey.push_marked_slots(card)))?;
        Ok(cards)
    }

    /// Forgets every card of `span`.
    pub fn clear(&self, span: Span) {
        self.set.clear(span);
    }
}
