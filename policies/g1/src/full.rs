//! The full collection: compacts the heap on all workers, leaving nearly full regions and humongous objects in place.
//! As a last resort it leaves nothing dead, and then closes the gaps between humongous objects too.
//!
//! Invariant: it abandons the cycle and the candidates, and leaves every region tenured and every card clean.

use crate::{G1, Stage, tenured_spans};
use gclab_engine::barrier::Card;
use gclab_engine::collector::Pause;
use gclab_engine::events::{Cause, Kind};
use gclab_engine::memory::{Object, Span};
use gclab_engine::space::{Region, RegionKind, Traits};
use gclab_engine::trace::Plan;

impl G1 {
    pub(crate) fn compact(&self, pause: &Pause, cause: Cause) {
        pause.interrupt_background();
        let dead_percent = if cause == Cause::LastResort { 0 } else { self.settings.dead_percent };
        self.compact_with(pause, cause, |plan, regions, heap| self.slide_regions(plan, regions, heap, dead_percent));
        let has_humongous = self.regions.regions().iter().any(|region| region.kind == RegionKind::Humongous);
        if cause == Cause::LastResort && has_humongous {
            self.compact_with(pause, cause, slide_humongous);
        }
    }

    /// `summarise` plans the moves of the regions in use, and returns the regions in use after them.
    fn compact_with(
        &self,
        pause: &Pause,
        cause: Cause,
        summarise: impl FnOnce(&mut Plan, &[Region], Span) -> Vec<Region>,
    ) {
        pause.collection("full", Kind::Full, cause, || {
            let (map, state) = (self.regions.map(), &mut *self.state.lock());
            [RegionKind::Eden, RegionKind::Survivor, RegionKind::Old]
                .into_iter()
                .for_each(|kind| self.regions.close(kind));
            let before = self.regions.regions();
            let heap = pause.phase("prepare", |phase| {
                if std::mem::take(&mut state.has_marks) {
                    self.marker().reset(phase);
                }
                let tenured = tenured_spans(&before);
                let cards = self.cards.settle(&tenured);
                tenured.into_iter().for_each(|span| cards.fill(span, Card::Clean));
                phase.extent()
            });
            self.snapshot.set_active(false);
            before
                .iter()
                .filter(|region| !region.kind.is_young())
                .for_each(|region| self.sets.untrack(region.span.clone()));
            (state.candidates, state.root_regions, state.root_pieces) = Default::default();
            state.stage = Stage::Young;

            let used: Vec<Span> = before.iter().map(Region::used).collect();
            let is_young = move |object: Object| !map.has(object.0, Traits::TENURED);
            let after = self.compactor.collect(pause, &used, is_young, |plan| summarise(plan, &before, heap.clone()));
            pause.phase("regions", |phase| {
                let starts = after.iter().map(|region| region.span.start).chain([heap.end]);
                let ends = [heap.start].into_iter().chain(after.iter().map(|region| region.top));
                ends.zip(starts).for_each(|(end, start)| phase.poison(end..start));
                self.regions.reset(after);
            });
            self.keep_free_ratios(pause, state);
            self.count_tenured(state);
            state.threshold.observe_freeing(pause.now_ms(), state.tenured_words);
            state.planner.observe_other_pause(pause.start_ms(), pause.now_ms());
            pause.decide("young_size", &self.size_young(state, pause.now_ms()));
        });
    }

    fn slide_regions(&self, plan: &mut Plan, regions: &[Region], heap: Span, dead_percent: usize) -> Vec<Region> {
        let region_words = self.regions.region_words();
        let (mut after, moving): (Vec<Region>, Vec<Region>) = regions.iter().cloned().partition(|region| {
            let live = plan.live_words(region.used());
            if region.kind == RegionKind::Humongous {
                live > 0
            } else {
                live * 100 > region_words * (100 - dead_percent)
            }
        });
        after.iter().for_each(|region| plan.keep(region.used()));
        let is_kept = |start: usize| {
            after.get(after.partition_point(|kept| kept.span.end <= start)).is_some_and(|kept| kept.span.start <= start)
        };
        let starts = heap.step_by(region_words).filter(|&start| !is_kept(start));
        let destinations: Vec<Span> = starts.map(|start| start..start + region_words).collect();
        let tops = plan.slide(&moving.iter().map(Region::used).collect::<Vec<_>>(), &destinations);
        after.iter_mut().filter(|region| region.kind.is_young()).for_each(|region| region.kind = RegionKind::Old);
        let filled = destinations.into_iter().zip(tops).filter(|(span, top)| *top > span.start);
        after.extend(filled.map(|(span, top)| Region { kind: RegionKind::Old, span, top }));
        after.sort_by_key(|region| region.span.start);
        after
    }
}

/// Moves each humongous object down to the region before it. The others were packed a moment ago, and stay.
fn slide_humongous(plan: &mut Plan, regions: &[Region], heap: Span) -> Vec<Region> {
    let mut free = heap.start;
    let place = |region: &Region| {
        let start = if region.kind == RegionKind::Humongous { free } else { region.span.start };
        if start == region.span.start {
            plan.keep(region.used())
        } else {
            plan.relocate(region.used(), start)
        }
        free = start + region.span.len();
        Region { kind: region.kind, span: start..free, top: start + region.used().len() }
    };
    regions.iter().map(place).collect()
}
