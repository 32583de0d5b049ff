//! The copier: moves the reachable objects out of a condemned set, and updates every reference to them.
//!
//! Invariants:
//! 1. An object is settled once, by one exchange on its header, against a value that was read once. The winner then
//!    copies and scans it, or leaves its parts as tasks; a loser uses the new address and never reads the copy, so the
//!    exchange is relaxed.
//! 2. An object that finds no room is settled where it is and scanned there. The evacuation always runs to its end.
//! 3. Updating a slot twice does no harm, as no copy is condemned.

use super::copy_worker::{Copier, Sources};
use super::depth::count_depth;
use crate::barrier::CardList;
use crate::collector::Phase;
use crate::memory::{MAX_AGE, Object, Slot, Span};
use crate::workers::lockstep::{self, Alone, Metered, Shared, Unit};
use crate::workers::{Claims, WorkPool};
use std::time::Duration;

/// Where a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// It stays young, and ages.
    Survivor = 0,
    /// It is promoted, and enters the slot map.
    Old = 1,
}

/// What a policy decides about one evacuation. Each worker gets a copy, so keep it to a few words.
pub trait Evacuation: Copy + Sync {
    /// A worker's private state.
    type Local: Default + Send;

    /// Whether `object` must move. Null is never condemned, and nor is any destination.
    fn is_condemned(&self, object: Object) -> bool;

    /// Whether `object`, of the given age, goes to the old generation.
    #[inline(always)]
    fn is_tenured(&self, _object: Object, _age: usize) -> bool {
        false
    }

    /// The usual size of a worker's buffer.
    #[inline(always)]
    fn buffer_words(&self, _destination: Destination) -> usize {
        4096
    }

    /// Finds between `least` and `preferred` words. A survivor that gets none is offered to the old generation, and
    /// failing that it [stays](Evacuated::stayed).
    fn buffer(&self, local: &mut Self::Local, destination: Destination, least: usize, preferred: usize)
    -> Option<Span>;

    /// Takes a buffer back. `used` holds copies, of which only the headers and array lengths need be final yet.
    /// Returns how many of the `unused` words are lost.
    fn retire(&self, local: &mut Self::Local, destination: Destination, used: Span, unused: Span) -> usize;

    /// `slot`, which may lie anywhere, has just been made to refer to the evacuated `target`.
    #[inline(always)]
    fn remember(&self, _local: &mut Self::Local, _slot: Slot, _target: Object) {}

    /// `slot`, in a copy or on a dirty card, refers to `target`, which is null or not condemned.
    #[inline(always)]
    fn remember_other(&self, _local: &mut Self::Local, _slot: Slot, _target: Object) {}

    /// Whether a condemned object that is larger than any buffer must be left where it is if it is reachable.
    fn is_pinned(&self, _object: Object, _words: usize) -> bool {
        false
    }

    /// Whether survivors enter the slot map too.
    #[inline(always)]
    fn describes_survivors(&self) -> bool {
        false
    }

    /// `words` words have been copied from `origin`.
    #[inline(always)]
    fn count_copy(&self, _local: &mut Self::Local, _origin: Object, _words: usize) {}
}

/// What an evacuation did.
#[derive(Default)]
pub struct Evacuated<L> {
    /// Words that went to survivor space, by their new age.
    pub survivor_words: [usize; MAX_AGE + 1],
    /// Words that went to the old generation.
    pub promoted_words: usize,
    /// Whether an object was promoted only because survivor space was full.
    pub overflowed: bool,
    /// The reachable objects that did not move: pinned ones, and those for which there was no room.
    pub stayed: Vec<Object>,
    /// The time that workers spent finding the slots on cards, added up.
    pub card_time: Duration,
    /// The private state of each worker that took part.
    pub locals: Vec<L>,
}

/// Evacuates whatever the roots, `cards` and `slots` reach in the condemned set, and updates the weak handles.
pub fn evacuate<E: Evacuation>(phase: &Phase, plan: E, cards: &CardList, slots: &[Slot]) -> Evacuated<E::Local> {
    let (memory, roots, pool) = (phase.memory(), phase.roots(), WorkPool::default());
    let (root_claims, slot_claims) = (Claims::new(0..roots.count(), 64), Claims::new(0..slots.len(), 1024));
    let sources = Sources { roots, root_claims, cards: cards.claims(), slots, slot_claims };
    let (slot_map, is_shared) = (phase.slots(), phase.workers() > 1);
    if lockstep::is_on() {
        let cards = cards.claims();
        let on_cards = std::iter::from_fn(|| cards.claim(memory)).flatten().flat_map(|card| card.slots());
        let targets = on_cards.chain(slots.iter().copied()).map(|slot| memory.peek(slot));
        count_depth(phase, roots.objects().chain(targets), |object| plan.is_condemned(object));
    }
    let parts = phase.parallel(|worker| match is_shared {
        _ if lockstep::is_on() => Copier::<E, Metered>::new(memory, slot_map, plan, &pool).work(worker, &sources),
        true => Copier::<E, Shared>::new(memory, slot_map, plan, &pool).work(worker, &sources),
        false => Copier::<E, Alone>::new(memory, slot_map, plan, &pool).work(worker, &sources),
    });
    let mut all = Evacuated::default();
    for part in parts {
        all.survivor_words.iter_mut().zip(part.survivor_words).for_each(|(sum, words)| *sum += words);
        all.promoted_words += part.promoted_words;
        all.card_time += part.card_time;
        all.overflowed |= part.overflowed;
        all.stayed.extend(part.stayed);
        all.locals.extend(part.locals);
    }
    roots.update_weak(|target| {
        lockstep::charge(Unit::Update, 1);
        match memory.header(target) {
            _ if !plan.is_condemned(target) => target,
            header if header.is_settled() => header.new_place(target),
            _ => Object::NULL,
        }
    });
    phase.for_each_piece(0..all.stayed.len(), 4096, |piece| {
        all.stayed[piece].iter().for_each(|&object| memory.set_header(object, memory.header(object).staying(false)));
    });
    all
}
