//! A generational collector.
//!
//! ```text
//! | old ->                      | nursery -> |
//! ```
//!
//! When the nursery is full:
//! 1. **Scavenge**: promote whatever the roots and the dirty cards reach in it.
//! 2. If that does not fit, **compact** the whole heap.

use crate::barrier::OldToYoung;
use crate::scavenge::PromoteAll;
use gclab::engine::ConfigError;
use gclab::engine::barrier::{Card, CardTable};
use gclab::engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab::engine::events::{Cause, Incident, Kind, Usage};
use gclab::engine::memory::{Object, Span};
use gclab::engine::options::{Declaration, Flag, PARALLEL_GC_THREADS};
use gclab::engine::space::BumpSpace;
use gclab::engine::trace::{CHUNK_WORDS, Compactor, Marker, evacuate};
use gclab::engine::verify::{Census, Flaw};

const NURSERY_PERCENT: Flag<u64> = Flag::number("NurseryPercent", 10..=90, 25, "The nursery's share of the heap");

pub struct TwoGenerations {
    old: BumpSpace,
    nursery: BumpSpace,
    cards: CardTable,
    compactor: Compactor,
}

impl TwoGenerations {
    /// Step 2.
    fn compact(&self, pause: &Pause, cause: Cause) {
        let (old, nursery, nursery_start) = (&self.old, &self.nursery, self.nursery.span().start);
        pause.collection("full", Kind::Full, cause, || {
            let (used, spaces) = ([old.used(), nursery.used()], [old.span(), nursery.span()]);
            let is_young = move |object: Object| object.0 >= nursery_start;
            let tops = self.compactor.collect(pause, &used, is_young, |plan| plan.slide(&used, &spaces));
            pause.phase("free", |phase| {
                old.truncate(phase, tops[0]);
                nursery.truncate(phase, tops[1]);
                phase.slots().forget(nursery.used());
                // Objects that did not fit stay young, and any old field may refer to them.
                self.cards.fill(old.used(), if nursery.used().is_empty() { Card::Clean } else { Card::Dirty });
            });
        });
    }

    /// Step 4. Returns whether the nursery is empty.
    fn scavenge(&self, pause: &Pause, cause: Cause) -> bool {
        pause.collection("scavenge", Kind::Young, cause, || {
            let dirty = pause.phase("cards", |phase| self.cards.take(phase, &[self.old.used()], |_, _| Card::Clean));
            pause.measure("dirty_cards", dirty.count() as f64);
            let plan = PromoteAll { nursery_start: self.nursery.span().start, old: &self.old };
            let done = pause.phase("copy", |phase| evacuate(phase, plan, &dirty, &[]));
            if done.stayed.is_empty() {
                pause.phase("free", |phase| self.nursery.clear(phase));
            } else {
                pause.report(Incident::PromotionFailure);
            }
            done.stayed.is_empty()
        })
    }
}

// SAFETY: the spaces hand each word out once. A scavenge finds old-to-young references on the barrier's cards, and a
// compaction traces the whole heap.
unsafe impl Policy for TwoGenerations {
    type Barrier = OldToYoung;

    fn options() -> Vec<Declaration> {
        vec![NURSERY_PERCENT.0, PARALLEL_GC_THREADS.0]
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let heap = setup.reserve_fixed()?;
        let nursery_words = heap.len() * setup.options().get(&NURSERY_PERCENT) as usize / 100;
        let boundary = heap.end - nursery_words.next_multiple_of(CHUNK_WORDS);
        let marker = Marker::new(setup)?;
        Ok(Self {
            old: BumpSpace::new(heap.start..boundary),
            nursery: BumpSpace::new(boundary..heap.end),
            cards: CardTable::new(setup)?,
            compactor: Compactor::new(setup, marker)?,
        })
    }

    fn barrier(&self) -> OldToYoung {
        OldToYoung { cards: self.cards, nursery_start: self.nursery.span().start }
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        let is_large = request.words > self.nursery.span().len() / 2;
        if is_large { self.old.grant_tenured(request) } else { self.nursery.grant(request) }
    }

    fn retire(&self, unused: Span) {
        self.nursery.give_back(unused);
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        if self.scavenge(pause, Cause::AllocationFailure)
            && let Some(grant) = self.allocate(request)
        {
            return Some(grant);
        }
        self.compact(pause, Cause::AllocationFailure);
        self.allocate(request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        if matches!(demand, Demand::Explicit | Demand::Full) || !self.scavenge(pause, demand.cause()) {
            self.compact(pause, demand.cause());
        }
    }

    fn usage(&self) -> Vec<Usage> {
        vec![self.nursery.usage("eden"), self.old.usage("old")]
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        census.require("lies in free space", |words| self.old.holds(&words) || self.nursery.holds(&words))?;
        census.require_slot_map(|object| object.0 < self.nursery.span().start)
    }
}
