//! Two generations that are collected only in pauses: what Serial, Parallel and their pairings share.
//!
//! Invariant: between collections the old space spans its present capacity. A collection may fill it beyond that, up
//! to its greatest size, and so grows it.

use crate::{DeadSpaceRule, Extent, Layout, PromotionGuarantee, Resize, Scavenged, Young};
use gclab_engine::ConfigError;
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::space::BumpSpace;
use gclab_engine::trace::{Compactor, Marker};
use gclab_engine::verify::{Census, Flaw};

/// A young generation above an old one that is bump-allocated and compacted.
pub struct Generations {
    /// Eden and the survivor spaces.
    pub young: Young,
    /// The old generation at its present capacity.
    pub old: BumpSpace,
    /// The old generation's limits.
    pub old_extent: Extent,
    compactor: Compactor,
}

impl Generations {
    /// Reserves the heap, with each survivor space one part in `survivor_parts` of the young generation.
    pub fn new(setup: &mut Setup, survivor_parts: usize) -> Result<Self, ConfigError> {
        let layout = Layout::new(setup, survivor_parts)?;
        let marker = Marker::new(setup)?;
        Ok(Self {
            young: Young::new(setup, &layout)?,
            old: BumpSpace::new(layout.old.first(layout.old.least)),
            old_extent: layout.old,
            compactor: Compactor::new(setup, marker)?,
        })
    }

    /// Runs a scavenge as a collection, if `guarantee` says that it is likely to succeed, and ends it with `learn`.
    /// Returns whether it ran and succeeded.
    pub fn scavenge(
        &self,
        (pause, cause): (&Pause, Cause),
        guarantee: &mut PromotionGuarantee,
        threshold: usize,
        learn: &mut dyn FnMut(&Scavenged),
    ) -> bool {
        let verdict = guarantee.judge(self.young.used_words(), self.old_extent.span.len() - self.old.used().len());
        let scavenge = || {
            pause.decide("promotion_guarantee", &verdict);
            let done = self.growing(|_| self.young.scavenge(pause, &self.old, threshold));
            guarantee.observe(done.promoted_words);
            if !done.failed {
                learn(&done);
            }
            !done.failed
        };
        verdict.is_safe && self.young.can_scavenge() && pause.collection("scavenge", Kind::Young, cause, scavenge)
    }

    /// Compacts the whole heap, within a collection. If `must_free_all` names a reason, nothing dead is kept.
    pub fn compact(&self, pause: &Pause, rule: &mut dyn DeadSpaceRule, must_free_all: Option<&'static str>) {
        self.growing(|capacity| {
            let old = (self.old.span(), capacity, self.old.used());
            let compact = |rule| self.young.compact(pause, &self.compactor, old, rule, must_free_all);
            self.old.set_top(pause.parallel_if(rule.is_parallel(), || compact(rule)));
        });
    }

    /// Gives the old generation the capacity asked for, within its limits, and records why.
    pub fn resize_old(&self, pause: &Pause, resize: Resize) {
        if self.old_extent.least < self.old_extent.span.len() {
            pause.decide("old_size", &resize);
            let before = self.old.span().end;
            self.set_old_capacity(resize.words());
            if self.old.span().end < before {
                pause.phase("shrink old", |phase| phase.release(self.old.span().end..before));
            }
        }
    }

    /// How full each space is.
    pub fn usage(&self) -> Vec<Usage> {
        self.young.usage(self.old.usage("old"))
    }

    /// Checks the spaces, the slot map and the cards.
    pub fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.young.audit(census, |words| self.old.holds(&words))
    }

    /// Lets `fill`, which is told the capacity, use the old generation up to its greatest size.
    fn growing<R>(&self, fill: impl FnOnce(usize) -> R) -> R {
        let capacity = self.old.span().len();
        self.old.set_span(self.old_extent.span.clone());
        let result = fill(capacity);
        self.set_old_capacity(capacity);
        result
    }

    fn set_old_capacity(&self, words: usize) {
        self.old.set_span(self.old_extent.first(self.old_extent.fit(words.max(self.old.used().len()))));
    }
}

/// A policy over [`Generations`]. It says how to collect, and gets HotSpot's order of attempts.
pub trait StopTheWorld: Policy {
    /// Its heap.
    fn generations(&self) -> &Generations;

    /// Returns whether a scavenge was possible and succeeded.
    fn scavenge(&self, pause: &Pause, cause: Cause) -> bool;

    /// Runs a full collection. Returns whether it is worth going on; if not, memory counts as run out.
    fn compact(&self, pause: &Pause, cause: Cause) -> bool;

    /// For [`Policy::collect_for`]: scavenges, then compacts, then compacts as a last resort, until `request` fits.
    fn make_room(&self, pause: &Pause, request: Request) -> Option<Grant> {
        let heap = self.generations();
        let anywhere = || {
            let grant = self.allocate(request).or_else(|| heap.young.allocate(request));
            grant.or_else(|| heap.growing(|_| heap.old.grant_tenured(request)))
        };
        if self.scavenge(pause, Cause::AllocationFailure)
            && let Some(grant) = self.allocate(request)
        {
            return Some(grant);
        }
        let causes = [Cause::AllocationFailure, Cause::LastResort].into_iter();
        causes.take_while(|&cause| self.compact(pause, cause)).find_map(|_| anywhere())
    }

    /// For [`Policy::collect`]: the cheapest collection that meets `demand`.
    fn meet(&self, pause: &Pause, demand: Demand) {
        if matches!(demand, Demand::Explicit | Demand::Full) || !self.scavenge(pause, demand.cause()) {
            self.compact(pause, demand.cause());
        }
    }
}
