//! The scavenge: copies what the roots and the old generation's cards reach in eden and from-space.
//!
//! Invariant: afterwards, a card is marked only if it refers to a survivor. If promotion failed, live objects may be
//! anywhere in the young generation, every reference is still right, and a full collection must follow.

use crate::{OldGeneration, Young};
use gclab_engine::barrier::{Card, CardTable};
use gclab_engine::collector::Pause;
use gclab_engine::events::Incident;
use gclab_engine::memory::{MAX_AGE, Object, Slot, Span};
use gclab_engine::space::BumpSpace;
use gclab_engine::sync::Ordering::Relaxed;
use gclab_engine::trace::{Destination, Evacuation, evacuate};

/// What a scavenge did.
#[derive(Clone, Debug)]
pub struct Scavenged {
    /// Words now in from-space, by age.
    pub survivor_words: [usize; MAX_AGE + 1],
    /// Words promoted.
    pub promoted_words: usize,
    /// Whether survivor space was too small.
    pub overflowed: bool,
    /// Whether the old generation was too small, or too fragmented.
    pub failed: bool,
}

struct Scavenge<'a, O> {
    young_start: usize,
    to_start: usize,
    to_words: usize,
    threshold: usize,
    cards: CardTable,
    buffer_words: [usize; 2],
    to_space: &'a BumpSpace,
    old: &'a O,
}

impl<O> Clone for Scavenge<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<O> Copy for Scavenge<'_, O> {}

impl<O: OldGeneration> Evacuation for Scavenge<'_, O> {
    type Local = O::Promoter;

    #[inline(always)]
    fn is_condemned(&self, object: Object) -> bool {
        (object.0 >= self.young_start) & (object.0.wrapping_sub(self.to_start) >= self.to_words)
    }

    #[inline(always)]
    fn is_tenured(&self, _: Object, age: usize) -> bool {
        age >= self.threshold
    }

    #[inline(always)]
    fn buffer_words(&self, destination: Destination) -> usize {
        self.buffer_words[destination as usize]
    }

    fn buffer(
        &self,
        promoter: &mut O::Promoter,
        destination: Destination,
        least: usize,
        preferred: usize,
    ) -> Option<Span> {
        match destination {
            Destination::Survivor => self.to_space.allocate(least, preferred),
            Destination::Old => self.old.promotion_buffer(promoter, least, preferred),
        }
    }

    fn retire(&self, promoter: &mut O::Promoter, destination: Destination, used: Span, unused: Span) -> usize {
        match destination {
            Destination::Survivor => self.to_space.give_back(unused),
            Destination::Old => self.old.retire_buffer(promoter, used, unused),
        }
    }

    #[inline(always)]
    fn remember(&self, _: &mut O::Promoter, slot: Slot, target: Object) {
        if (slot.word() < self.young_start) & (target.0 >= self.young_start) {
            self.cards.set(CardTable::card_of(slot), Card::Known);
        }
    }
}

impl Young {
    /// Scavenges, in the phases `cards` and `copy`, promoting objects of age `threshold` or more.
    pub fn scavenge(&self, pause: &Pause, old: &impl OldGeneration, threshold: usize) -> Scavenged {
        assert!(self.can_scavenge(), "to-space is not empty");
        let (to_space, cards) = (self.to_space(), self.watch.cards);
        let listed = pause.phase("cards", |phase| {
            cards.take(phase, &[old.occupied()], |card, state| {
                old.before_cleaning(card, state);
                Card::Clean
            })
        });
        pause.phase("copy", |phase| {
            let (young_start, to, buffer_words) = (self.watch.young_start, to_space.span(), self.buffers.words());
            let plan = Scavenge {
                young_start,
                to_start: to.start,
                to_words: to.len(),
                threshold,
                cards,
                buffer_words,
                to_space,
                old,
            };
            let done = evacuate(phase, plan, &listed, &[]);
            done.locals.into_iter().for_each(|promoter| old.finish_promoting(promoter));
            self.buffers.observe([done.survivor_words.iter().sum(), done.promoted_words]);
            let failed = !done.stayed.is_empty();
            if failed {
                pause.report(Incident::PromotionFailure);
            } else {
                self.eden.clear(phase);
                self.from_space().clear(phase);
            }
            self.from.fetch_xor(1, Relaxed);
            Scavenged {
                survivor_words: done.survivor_words,
                promoted_words: done.promoted_words,
                overflowed: done.overflowed,
                failed,
            }
        })
    }
}
