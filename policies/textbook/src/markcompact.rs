//! Sliding mark-compact, in one pass over the heap as in the Compressor (Kermany and Petrank 2006).
//!
//! When the heap is full:
//! 1. **Mark** every word that the roots reach.
//! 2. Work out the new **addresses** from the marks.
//! 3. **Compact**: update the references and slide the live words down, in their order.

use gclab_engine::ConfigError;
use gclab_engine::barrier::NoBarrier;
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::memory::{Object, Span};
use gclab_engine::space::BumpSpace;
use gclab_engine::sync::{AtomicUsize, Ordering::Relaxed};
use gclab_engine::trace::{Compactor, Marker};
use gclab_engine::verify::{Census, Flaw};

/// The mark-compact collector.
pub struct MarkCompact {
    space: BumpSpace,
    compactor: Compactor,
    /// Where the last compaction ended. Objects above are new, so they are not in the slot map yet.
    new_from: AtomicUsize,
}

impl MarkCompact {
    fn compact(&self, pause: &Pause, cause: Cause) {
        let (used, new_from) = ([self.space.used()], self.new_from.load(Relaxed));
        pause.collection("full", Kind::Full, cause, || {
            let is_new = move |object: Object| object.0 >= new_from;
            let top = self.compactor.collect(pause, &used, is_new, |plan| plan.slide(&used, &[self.space.span()])[0]);
            pause.phase("free", |phase| self.space.truncate(phase, top));
            self.new_from.store(top, Relaxed);
        });
    }
}

// SAFETY: the space hands each word out once, and every collection traces the whole heap.
unsafe impl Policy for MarkCompact {
    type Barrier = NoBarrier;

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let space = BumpSpace::new(setup.reserve_fixed()?);
        let marker = Marker::new(setup)?;
        Ok(Self { space, compactor: Compactor::new(setup, marker)?, new_from: AtomicUsize::new(0) })
    }

    fn barrier(&self) -> NoBarrier {
        NoBarrier
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        self.space.grant(request)
    }

    fn retire(&self, unused: Span) {
        self.space.give_back(unused);
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.compact(pause, Cause::AllocationFailure);
        self.allocate(request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        self.compact(pause, demand.cause());
    }

    fn usage(&self) -> Vec<Usage> {
        vec![self.space.usage("heap")]
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        census.require("lies in free space", |words| self.space.holds(&words))?;
        census.require_slot_map(|object| object.0 < self.new_from.load(Relaxed))
    }
}
