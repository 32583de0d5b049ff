//! A concurrent mark-sweep collector for any of the example's barriers.
//!
//! 1. **Initial mark** (pause) clears the marks, turns the barrier on and hands the roots to the marker.
//! 2. **Mark** traces from them, and from what the barrier logs.
//! 3. **Remark** (pause) drains the logs, and rescans the roots and the dirty cards.
//! 4. **Sweep** frees what is unmarked. From 1 until its end, new objects are born marked.
//!
//! If memory runs out first, a pause abandons the cycle and runs a whole one.

use crate::barriers::{Dijkstra, Log, Steele, Yuasa};
use gclab_engine::ConfigError;
use gclab_engine::barrier::{Barrier, Card, CardTable, CardWatch, Snapshot};
use gclab_engine::collector::{Alarm, Background, Demand, Grant, Interrupted, Pause, Phase, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::memory::{Bitmap, Object};
use gclab_engine::options::Declaration;
use gclab_engine::space::{Coalescing, FreeListSpace};
use gclab_engine::sync::{AtomicBool, Ordering::Relaxed};
use gclab_engine::trace::{CHUNK_WORDS, Marker};
use gclab_engine::verify::{Census, Flaw};
use std::marker::PhantomData;
use std::time::Duration;

const LOG_ENTRIES: usize = 256;

/// A barrier that [`MarkSweep`] can use.
///
/// # Safety
/// It must pass the check against `Collector::IncrementalMarker`.
pub unsafe trait Wiring: Barrier {
    /// Makes the barrier of one thread.
    fn wire(log: Log, watch: CardWatch, marks: Bitmap) -> Self;
}

// SAFETY: see `tests/check.rs`.
unsafe impl Wiring for Dijkstra {
    fn wire(log: Log, _: CardWatch, _: Bitmap) -> Self {
        Self(log)
    }
}

// SAFETY: see `tests/check.rs`.
unsafe impl Wiring for Yuasa {
    fn wire(log: Log, _: CardWatch, _: Bitmap) -> Self {
        Self(log)
    }
}

// SAFETY: see `tests/check.rs`.
unsafe impl Wiring for Steele {
    fn wire(_: Log, watch: CardWatch, marks: Bitmap) -> Self {
        Self { watch, marks }
    }
}

/// The collector, with the barrier `B`.
pub struct MarkSweep<B> {
    space: FreeListSpace,
    marker: Marker,
    snapshot: Snapshot,
    watch: CardWatch,
    alarm: Alarm,
    is_due: AtomicBool,
    is_sweeping: AtomicBool,
    barrier: PhantomData<fn() -> B>,
}

impl<B> MarkSweep<B> {
    fn scope(&self) -> (usize, usize) {
        (self.space.span().start, self.space.span().end)
    }

    fn set_marking(&self, is_marking: bool) {
        self.snapshot.set_active(is_marking);
        self.watch.set_marking(is_marking);
    }

    fn start_marking(&self, phase: &Phase) {
        self.marker.reset(phase);
        self.watch.cards.fill(self.space.span(), Card::Clean);
        self.marker.inbox().send(phase.roots().objects());
        self.space.mark_new_objects();
        self.set_marking(true);
    }

    fn finish_marking(&self, phase: &Phase) {
        let cards = self.watch.cards.take(phase, &[self.space.span()], |_, _| Card::Clean);
        self.marker.trace_roots_and_cards(phase, self.scope(), &cards, |_| true);
        self.marker.clear_weak(phase, self.scope());
        self.set_marking(false);
        self.is_sweeping.store(true, Relaxed);
    }

    /// Sweeps, or goes on with a sweep that a pause interrupted.
    fn sweep(&self, phase: &Phase) -> Result<(), Interrupted> {
        if self.is_sweeping.load(Relaxed) {
            self.space.sweep(phase, Coalescing::Always, 0.0)?;
        }
        self.is_sweeping.store(false, Relaxed);
        Ok(())
    }

    fn collect_now(&self, pause: &Pause, cause: Cause) {
        let sweep = || pause.phase("sweep", |phase| self.sweep(phase)).expect("a pause is never interrupted");
        pause.interrupt_background();
        pause.collection("full", Kind::Full, cause, || {
            sweep();
            pause.phase("mark", |phase| {
                self.start_marking(phase);
                self.finish_marking(phase);
            });
            sweep();
        });
    }

    fn request_cycle(&self) {
        if !self.is_due.swap(true, Relaxed) {
            self.alarm.ring();
        }
    }
}

// SAFETY: the sweep frees only what is unmarked after remark, and `Wiring` promises that the barrier hides nothing
// from that.
unsafe impl<B: Wiring> Policy for MarkSweep<B> {
    type Barrier = B;

    fn options() -> Vec<Declaration> {
        Vec::new()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        setup.require_fixed_size()?;
        let (reserved, marker) = (setup.reserve(CHUNK_WORDS)?, Marker::new(setup)?);
        Ok(Self {
            space: FreeListSpace::new(&reserved, reserved.extent.clone(), marker.marks()),
            snapshot: Snapshot::new(&marker, LOG_ENTRIES),
            watch: CardWatch::new(CardTable::new(setup)?, reserved.extent.end),
            alarm: setup.background_task("marker", 1),
            is_due: AtomicBool::new(false),
            is_sweeping: AtomicBool::new(false),
            barrier: PhantomData,
            marker,
        })
    }

    fn barrier(&self) -> B {
        B::wire(Log::new(&self.snapshot, self.scope()), self.watch.clone(), self.marker.marks())
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        if self.space.free_words() < self.space.span().len() / 2 {
            self.request_cycle();
        }
        self.space.allocate(request.words).map(|span| Grant::Tenured(Object(span.start)))
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.collect_now(pause, Cause::AllocationFailure);
        self.allocate(request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        if demand == Demand::Cycle { self.request_cycle() } else { self.collect_now(pause, demand.cause()) }
    }

    fn background(&self, _: usize, gc: &Background) -> Result<(), Interrupted> {
        while !self.is_due.swap(false, Relaxed) {
            gc.sleep(Duration::from_secs(60))?;
        }
        gc.pause("initial mark", |pause| pause.phase("roots", |phase| self.start_marking(phase)))?;
        gc.phase("mark", |phase| self.marker.drain(phase, self.scope()))?;
        gc.pause("remark", |pause| pause.phase("mark", |phase| self.finish_marking(phase)))?;
        gc.phase("sweep", |phase| self.sweep(phase))
    }

    fn usage(&self) -> Vec<Usage> {
        vec![self.space.usage("heap")]
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        census.require("lies in free space", self.space.allocation_map())
    }
}
