//! The full collection: compacts both generations, promoting young objects of any age as far as they fit.
//!
//! Invariant: afterwards the cards are clean if the young generation is empty, and otherwise all marked.

use crate::{DeadSpaceRule, Occupancy, Young};
use gclab_engine::barrier::Card;
use gclab_engine::collector::Pause;
use gclab_engine::memory::{Object, Span};
use gclab_engine::sync::Ordering::Relaxed;
use gclab_engine::trace::Compactor;

impl Young {
    /// Compacts the heap, whose old generation has `capacity` words, may grow to `old`, and has objects only in
    /// `old_used`. Returns the old generation's new top.
    pub fn compact(
        &self,
        pause: &Pause,
        compactor: &Compactor,
        (old, capacity, old_used): (Span, usize, Span),
        rule: &mut dyn DeadSpaceRule,
        must_free_all: Option<&'static str>,
    ) -> usize {
        let (young_start, spaces) = (self.watch.young_start, self.spaces());
        let [eden, first, second] = spaces.map(|space| space.used());
        let used = [old_used.clone(), eden, first, second];
        let is_young = move |object: Object| object.0 >= young_start;
        let tops = compactor.collect(pause, &used, is_young, |plan| {
            let region_words = rule.region_words();
            let live_in = |start| plan.live_words(start..old_used.end.min(start + region_words));
            let occupancy = Occupancy {
                region_words,
                live: old_used.clone().step_by(region_words).map(live_in).collect(),
                used: old_used.len(),
                capacity,
                young_live: used[1..].iter().map(|span| plan.live_words(span.clone())).sum(),
            };
            let prefix = rule.choose(&occupancy, must_free_all);
            pause.decide("dense_prefix", &prefix);
            let prefix_end = old.start + prefix.cutoff_region.min(occupancy.whole_regions()) * region_words;
            plan.keep(old.start..prefix_end);
            let (mut sources, [eden, first, second]) = (used.clone(), spaces.map(|space| space.span()));
            sources[0].start = prefix_end;
            plan.slide(&sources, &[prefix_end..old.end, eden, first, second])
        });
        pause.phase("cards", |phase| {
            phase.poison(tops[0]..old_used.end);
            for (space, &top) in spaces.iter().zip(&tops[1..]) {
                space.truncate(phase, top);
                phase.slots().forget(space.used());
            }
            self.from.store(usize::from(self.survivors[0].used().is_empty()), Relaxed);
            self.watch.cards.fill(old_used, Card::Clean);
            if self.used_words() > 0 {
                self.watch.cards.fill(old.start..tops[0], Card::Known);
            }
        });
        tops[0]
    }
}
