//! One round of evacuation: empties a set of regions into survivor and old regions.
//!
//! Invariant: afterwards each region of the set is free, or holds objects that stayed and is tenured. Every reference
//! that the round made or met from a tenured region into a tracked one is on a dirty card or in a remembered set.

use crate::prediction::{Cost, Observation};
use crate::{G1, HUMONGOUS_SET_ENTRIES, tenured_spans};
use gclab_engine::barrier::{Card, CardTable};
use gclab_engine::collector::{Pause, Phase};
use gclab_engine::events::millis;
use gclab_engine::memory::{MAX_AGE, Object, Slot, Span};
use gclab_engine::space::{Region, RegionKind, RegionMap, RegionSpace, Traits};
use gclab_engine::trace::{Destination, Evacuation, evacuate};

/// A pause files the remembered sets' backlog itself if it has grown past this, even if it needs no set.
const MOST_BACKLOG: usize = 1 << 18;

/// What the rounds of one pause have done so far.
#[derive(Default)]
pub(crate) struct Outcome {
    pub failed: bool,
    pub survivor_words: [usize; MAX_AGE + 1],
    pub cost: Cost,
    cards: usize,
    remembered_cards: usize,
    pub copied_words: usize,
    from_eden: usize,
    from_old: usize,
    /// Slots of survivors that refer to optional regions. They have no cards.
    into_optional: Vec<Slot>,
}

impl Outcome {
    /// Completes what was `seen` of a pause that took `total_ms`.
    pub fn fill_in(&self, seen: &mut Observation, total_ms: f64) {
        seen.cost = Cost { fixed_ms: (total_ms - self.cost.total_ms()).max(0.0), ..self.cost };
        (seen.cards, seen.remembered_cards, seen.copied_words) = (self.cards, self.remembered_cards, self.copied_words);
        (seen.from_eden, seen.from_survivors) = (self.from_eden, self.copied_words - self.from_eden - self.from_old);
    }
}

#[derive(Clone, Copy)]
struct Round<'a> {
    map: RegionMap,
    cards: CardTable,
    threshold: usize,
    describes_survivors: bool,
    buffer_words: [usize; 2],
    regions: &'a RegionSpace,
}

#[derive(Default)]
struct Tally {
    from_eden: usize,
    from_old: usize,
    into_optional: Vec<Slot>,
    /// For remembered sets. A dirty card would do, but every pause would scan it again until it was refined.
    into_tenured: Vec<(Slot, Object)>,
}

impl Round<'_> {
    /// Records a reference from a tenured region into a tracked one.
    #[inline(always)]
    fn record(&self, tally: &mut Tally, slot: Slot, target: Object) {
        if self.map.has(target.0, Traits::TENURED) {
            tally.into_tenured.push((slot, target));
        } else {
            self.cards.set(CardTable::card_of(slot), Card::Dirty);
        }
    }
}

fn kind_of(destination: Destination) -> RegionKind {
    if destination == Destination::Old { RegionKind::Old } else { RegionKind::Survivor }
}

impl Evacuation for Round<'_> {
    type Local = Tally;

    #[inline(always)]
    fn is_condemned(&self, object: Object) -> bool {
        self.map.has(object.0, Traits::CONDEMNED)
    }

    #[inline(always)]
    fn is_tenured(&self, object: Object, age: usize) -> bool {
        (age >= self.threshold) | self.map.has(object.0, Traits::TENURED)
    }

    #[inline(always)]
    fn buffer_words(&self, destination: Destination) -> usize {
        self.buffer_words[destination as usize]
    }

    fn buffer(&self, _: &mut Tally, destination: Destination, least: usize, preferred: usize) -> Option<Span> {
        self.regions.allocate(kind_of(destination), least, preferred)
    }

    fn retire(&self, _: &mut Tally, destination: Destination, _used: Span, unused: Span) -> usize {
        self.regions.give_back(kind_of(destination), unused)
    }

    #[inline(always)]
    fn remember(&self, tally: &mut Tally, slot: Slot, target: Object) {
        if self.map.has(target.0, Traits::TRACKED) & self.map.has(slot.word(), Traits::TENURED) {
            self.record(tally, slot, target);
        }
    }

    #[inline(always)]
    fn remember_other(&self, tally: &mut Tally, slot: Slot, target: Object) {
        if !self.map.has(target.0, Traits::TRACKED) {
        } else if self.map.has(slot.word(), Traits::TENURED) {
            self.record(tally, slot, target);
        } else if self.map.has(target.0, Traits::OPTIONAL) {
            tally.into_optional.push(slot);
        }
    }

    fn is_pinned(&self, _: Object, words: usize) -> bool {
        words > self.regions.region_words() / 2
    }

    #[inline(always)]
    fn describes_survivors(&self) -> bool {
        self.describes_survivors
    }

    #[inline(always)]
    fn count_copy(&self, tally: &mut Tally, origin: Object, words: usize) {
        tally.from_eden += words * usize::from(self.map.has(origin.0, Traits::EDEN));
        tally.from_old += words * usize::from(self.map.has(origin.0, Traits::TENURED));
    }
}

impl G1 {
    /// Evacuates `set`, in the phases `cards`, `copy` and `free`. `describes_survivors` prepares them as root regions.
    pub(crate) fn evacuate(
        &self,
        pause: &Pause,
        set: &[Region],
        threshold: usize,
        describes_survivors: bool,
        outcome: &mut Outcome,
    ) {
        let (map, start_ms) = (self.regions.map(), pause.now_ms());
        let (cards, listed) = pause.phase("cards", |phase| {
            let all = self.regions.regions();
            let (cards, heap) = (self.cards.settle(&tenured_spans(&all)), phase.extent());
            set.iter().for_each(|region| map.add(region.span.clone(), Traits::CONDEMNED));
            let tenured: Vec<usize> =
                set.iter().filter(|region| !region.kind.is_young()).map(|region| region.span.start).collect();
            if !tenured.is_empty() || self.sets.backlog() > MOST_BACKLOG {
                self.sets.file_backlog(phase).expect("a pause is never interrupted");
            }
            phase.for_each_piece(0..tenured.len(), 1, |some| {
                tenured[some].iter().for_each(|&at| self.sets.merge(at, cards, &heap))
            });
            let sources = tenured_spans(all.iter().filter(|region| !map.has(region.span.start, Traits::CONDEMNED)));
            (cards, cards.take(phase, &sources, |_, _| Card::Clean))
        });
        let listed_ms = pause.now_ms();
        let (done, workers) = pause.phase("copy", |phase| {
            let (buffer_words, regions) = (self.buffers.words(), &self.regions);
            let round = Round { map, cards, threshold, describes_survivors, buffer_words, regions };
            (evacuate(phase, round, &listed, &std::mem::take(&mut outcome.into_optional)), phase.workers())
        });
        let scanning_ms = millis(done.card_time) / workers as f64;
        outcome.cost.cards_ms += listed_ms - start_ms + scanning_ms;
        outcome.cost.copy_ms += (pause.now_ms() - listed_ms - scanning_ms).max(0.0);
        outcome.cards += listed.count();
        outcome.remembered_cards += listed.count() - listed.dirty_count();
        outcome.copied_words += done.promoted_words + done.survivor_words.iter().sum::<usize>();
        outcome.survivor_words.iter_mut().zip(done.survivor_words).for_each(|(sum, words)| *sum += words);
        for tally in done.locals {
            self.sets.add_later(tally.into_tenured);
            outcome.from_eden += tally.from_eden;
            outcome.from_old += tally.from_old;
            outcome.into_optional.extend(tally.into_optional);
        }
        outcome.failed |= pause.phase("free", |phase| self.release(phase, set, &done.stayed, cards));
    }

    /// Frees the regions in which nothing `stayed`. Returns whether any object stayed for want of room.
    fn release(&self, phase: &Phase, set: &[Region], stayed: &[Object], cards: CardTable) -> bool {
        let (map, memory, slots) = (self.regions.map(), phase.memory(), phase.slots());
        let region_words = self.regions.region_words();
        let mut is_occupied = vec![false; self.regions.count() + 1];
        stayed.iter().for_each(|object| is_occupied[object.0 / region_words] = true);
        let mut failed = false;
        for region in set {
            let span = region.span.clone();
            if !region.kind.is_young() {
                self.sets.untrack(span.clone());
            }
            match (is_occupied[span.start / region_words], region.kind) {
                (false, RegionKind::Humongous) => {
                    phase.count("humongous_reclaimed", 1);
                    self.marker().marks().clear(region.used());
                    self.regions.free(phase, region);
                }
                (false, _) => self.regions.free(phase, region),
                // Every reference to it has just been recorded anew, so it starts again with an empty set.
                (true, RegionKind::Humongous) => {
                    map.remove(span.clone(), Traits::CONDEMNED);
                    self.sets.track(span, HUMONGOUS_SET_ENTRIES);
                }
                (true, _) => {
                    slots.forget(region.used());
                    self.regions.retain_as_old(region);
                    failed = true;
                }
            }
        }
        phase.for_each_piece(0..stayed.len(), 4096, |some| {
            for &object in &stayed[some] {
                slots.describe(memory, object);
                let tracked = memory.slots(object).filter(|&slot| map.has(memory.peek(slot).0, Traits::TRACKED));
                tracked.for_each(|slot| cards.set(CardTable::card_of(slot), Card::Dirty));
            }
        });
        failed
    }
}
