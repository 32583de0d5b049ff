//! Mark-sweep (McCarthy 1960), with lazy sweeping (Hughes 1982). Nothing moves.
//!
//! When no hole is large enough:
//! 1. **Reset** the marks of the last collection.
//! 2. **Mark** every word that the roots reach.
//! 3. **Sweep**: whatever is unmarked is free. Allocation finds the holes as it needs them.

use gclab_engine::ConfigError;
use gclab_engine::barrier::NoBarrier;
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::memory::Span;
use gclab_engine::space::HoleSpace;
use gclab_engine::trace::Marker;
use gclab_engine::verify::{Census, Flaw};

/// The mark-sweep collector.
pub struct MarkSweep {
    space: HoleSpace,
    marker: Marker,
}

impl MarkSweep {
    fn mark_and_sweep(&self, pause: &Pause, cause: Cause) {
        let heap = self.space.span();
        pause.collection("full", Kind::Full, cause, || {
            pause.phase("reset", |phase| self.marker.reset(phase));
            pause.phase("mark", |phase| {
                self.marker.trace_roots(phase, (heap.start, heap.end));
                self.marker.clear_weak(phase, (heap.start, heap.end));
            });
            pause.phase("sweep", |phase| self.space.sweep(phase));
        });
    }
}

// SAFETY: the space reuses only what a trace of the whole heap has left unmarked.
unsafe impl Policy for MarkSweep {
    type Barrier = NoBarrier;

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let heap = setup.reserve_fixed()?;
        let marker = Marker::new(setup)?;
        Ok(Self { space: HoleSpace::new(heap, marker.marks()), marker })
    }

    fn barrier(&self) -> NoBarrier {
        NoBarrier
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        self.space.grant(request)
    }

    fn retire(&self, unused: Span) {
        self.space.retire(unused);
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.mark_and_sweep(pause, Cause::AllocationFailure);
        self.allocate(request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        self.mark_and_sweep(pause, demand.cause());
    }

    fn usage(&self) -> Vec<Usage> {
        vec![self.space.usage("heap")]
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        census.require("lies in free space", self.space.allocation_map())
    }
}
