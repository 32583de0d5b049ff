//! Remembered sets: for a tracked tenured region, the cards that may refer into it.
//!
//! Invariant: once the backlog is filed, a set covers every card that was added to it, within a fixed number of
//! entries. When it is full it halves its precision, so that an entry stands for twice as many cards.

use super::{Card, CardTable};
use crate::collector::{Interrupted, Phase};
use crate::memory::{Object, Slot, Span};
use crate::space::{RegionMap, RegionSpace, Traits};
use crate::sync::Mutex;
use crate::workers::Claims;

const LEAST_ENTRIES: usize = 16;

#[derive(Default)]
struct Set {
    /// Card numbers, shifted right by `coarseness`. They may repeat.
    entries: Vec<u32>,
    coarseness: u32,
    /// 0 if the region has no set.
    limit: usize,
}

impl Set {
    #[inline]
    fn add(&mut self, card: usize) {
        if self.entries.len() == self.entries.capacity() {
            self.make_room();
        }
        let entry = (card >> self.coarseness) as u32;
        if self.entries.last() != Some(&entry) {
            self.entries.push(entry);
        }
    }

    #[cold]
    fn make_room(&mut self) {
        if self.entries.len() >= self.limit {
            self.entries.sort_unstable();
            self.entries.dedup();
            while self.entries.len() > self.limit / 8 * 7 {
                self.coarseness += 1;
                self.entries.iter_mut().for_each(|entry| *entry /= 2);
                self.entries.dedup();
            }
        }
        let length = self.entries.len();
        self.entries.reserve_exact((length / 2).max(LEAST_ENTRIES).min(self.limit - length));
    }

    fn cards(&self) -> impl Iterator<Item = usize> {
        self.entries
            .iter()
            .flat_map(|&entry| (entry as usize) << self.coarseness..(entry as usize + 1) << self.coarseness)
    }
}

/// The remembered sets of a region heap, each named by any word of its region's first part.
pub struct RememberedSets {
    map: RegionMap,
    region_shift: u32,
    /// By region. Mutators never come here, and collector threads come with a batch.
    sets: Vec<Mutex<Set>>,
    /// References that pauses met and did not stop to file.
    backlog: Mutex<Vec<Vec<(Slot, Object)>>>,
}

impl RememberedSets {
    /// No region has a set at first.
    pub fn new(space: &RegionSpace) -> Self {
        let sets = (0..=space.count()).map(|_| Mutex::default()).collect();
        Self { map: space.map(), region_shift: space.region_words().ilog2(), sets, backlog: Mutex::default() }
    }

    fn of(&self, word: usize) -> &Mutex<Set> {
        &self.sets[word >> self.region_shift]
    }

    /// Gives the tenured region `span` an empty set of at most `entries` entries, and has references into it
    /// recorded from each thread's next refresh on.
    pub fn track(&self, span: Span, entries: usize) {
        *self.of(span.start).lock() = Set { limit: entries.max(LEAST_ENTRIES), ..Set::default() };
        self.map.add(span, Traits::TRACKED);
    }

    /// Drops the set of the tenured region `span`.
    pub fn untrack(&self, span: Span) {
        *self.of(span.start).lock() = Set::default();
        self.map.remove(span, Traits::TRACKED);
    }

    /// Records references. Those within a region, or into one without a set, are skipped.
    pub fn add(&self, references: impl Iterator<Item = (Slot, Object)>) {
        for (slot, target) in references.filter(|(slot, target)| (slot.word() ^ target.0) >> self.region_shift != 0) {
            let mut set = self.of(target.0).lock();
            if set.limit > 0 {
                set.add(CardTable::card_of(slot));
            }
        }
    }

    /// Leaves `references` for [`Self::file_backlog`].
    pub fn add_later(&self, references: Vec<(Slot, Object)>) {
        self.backlog.lock().extend(Some(references).filter(|references| !references.is_empty()));
    }

    /// How many references are waiting.
    pub fn backlog(&self) -> usize {
        self.backlog.lock().iter().map(Vec::len).sum()
    }

    /// Adds the references that are waiting. In a concurrent phase it gives way, and a pause may then finish the job.
    pub fn file_backlog(&self, phase: &Phase) -> Result<(), Interrupted> {
        const BATCH: usize = 1024;
        if self.backlog.lock().is_empty() {
            return Ok(());
        }
        let next_batch = || {
            let mut backlog = self.backlog.lock();
            backlog
                .pop_if(|last| last.len() <= BATCH)
                .or_else(|| backlog.last_mut().map(|last| last.split_off(last.len() - BATCH)))
        };
        phase.parallel_giving_way(|_, should_give_way| {
            std::iter::from_fn(next_batch).all(|batch| {
                self.add(batch.into_iter());
                !should_give_way()
            })
        })
    }

    /// Fills new sets by scanning all of `tenured`. Every mutator must have refreshed since they were made.
    pub fn rebuild(&self, phase: &Phase, tenured: &[Span]) -> Result<(), Interrupted> {
        const PIECE_WORDS: usize = 4096;
        let (memory, slots, map) = (phase.memory(), phase.slots(), self.map);
        let pieces: Vec<Span> = tenured.iter().flat_map(|span| Claims::new(span.clone(), PIECE_WORDS)).collect();
        phase.for_each_giving_way(&pieces, |piece| {
            let mut found = Vec::new();
            slots.for_each(piece.clone(), |slot| {
                memory.prefetch(slot.word() + 256);
                let target = memory.peek(slot);
                if map.has(target.0, Traits::TRACKED) && map.has(target.0, Traits::TENURED) {
                    found.push((slot, target));
                }
            });
            self.add(found.into_iter());
        })
    }

    /// In a pause: marks the cards in the set of the region at `word`, so that the evacuation scans them. The
    /// backlog must have been filed.
    pub fn merge(&self, word: usize, table: CardTable, heap: &Span) {
        let (set, all) = (self.of(word).lock(), CardTable::cards_of(heap.clone()));
        for card in set.cards().filter(|card| all.contains(card)) {
            if table.get(card) == Card::Clean {
                table.set(card, Card::Known);
            }
        }
    }

    /// About how many cards the set of the region at `word` covers.
    pub fn cards(&self, word: usize) -> usize {
        let set = self.of(word).lock();
        set.entries.len() << set.coarseness
    }

    /// The memory that all sets take.
    pub fn bytes(&self) -> usize {
        self.sets.iter().map(|set| set.lock().entries.capacity() * size_of::<u32>()).sum()
    }

    /// For the verifier: a test of whether the set of a target's region covers a slot.
    pub fn coverage(&self) -> impl Fn(Slot, Object) -> bool + use<> {
        let sorted = |set: &Mutex<Set>| {
            let set = set.lock();
            let mut entries = set.entries.clone();
            entries.sort_unstable();
            (entries, set.coarseness)
        };
        let (sets, shift): (Vec<_>, _) = (self.sets.iter().map(sorted).collect(), self.region_shift);
        let waiting: std::collections::HashSet<(usize, usize)> = self
            .backlog
            .lock()
            .iter()
            .flatten()
            .map(|(slot, target)| (CardTable::card_of(*slot), target.0 >> shift))
            .collect();
        move |slot, target| {
            let (entries, coarseness) = &sets[target.0 >> shift];
            (slot.word() ^ target.0) >> shift == 0
                || waiting.contains(&(CardTable::card_of(slot), target.0 >> shift))
                || entries.binary_search(&((CardTable::card_of(slot) >> coarseness) as u32)).is_ok()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_set_coarsens_and_still_covers_every_card() {
        let mut set = Set { limit: 64, ..Set::default() };
        let added: Vec<usize> = (0..1000).map(|index| index * 7919 % 50_000).collect();
        added.iter().for_each(|&card| set.add(card));
        assert!(set.entries.capacity() <= 64 && set.coarseness > 0);
        let covered: std::collections::HashSet<usize> = set.cards().collect();
        assert!(added.iter().all(|card| covered.contains(card)));
    }
}
