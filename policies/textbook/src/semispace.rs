//! Semispace copying (Fenichel and Yochelson 1969, Cheney 1970). Half of the heap is always empty.
//!
//! When the other half is full:
//! 1. **Copy** what the roots reach into the empty half.
//! 2. **Flip**: the halves change roles.
//!
//! Parallel workers leave gaps between their buffers, so a half that is almost all live may not fit in the other, or leave
//! too little room there. It is then compacted (Sansom 1991).

use gclab_engine::ConfigError;
use gclab_engine::barrier::{CardList, NoBarrier};
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Incident, Kind, Usage};
use gclab_engine::memory::{Object, Span};
use gclab_engine::space::BumpSpace;
use gclab_engine::sync::{AtomicUsize, Ordering::Relaxed};
use gclab_engine::trace::{CHUNK_WORDS, Compactor, Destination, Evacuation, Marker, evacuate};
use gclab_engine::verify::{Census, Flaw};

/// The semispace collector.
pub struct Semispace {
    halves: [BumpSpace; 2],
    active: AtomicUsize,
    compactor: Compactor,
}

/// Moves everything from one half to the other.
#[derive(Clone, Copy)]
struct Flip<'a> {
    from_start: usize,
    half_words: usize,
    to: &'a BumpSpace,
}

impl Evacuation for Flip<'_> {
    type Local = ();

    #[inline(always)]
    fn is_condemned(&self, object: Object) -> bool {
        object.0.wrapping_sub(self.from_start) < self.half_words
    }

    fn buffer(&self, _: &mut (), destination: Destination, least: usize, preferred: usize) -> Option<Span> {
        (destination == Destination::Survivor).then(|| self.to.allocate(least, preferred))?
    }

    fn retire(&self, _: &mut (), _: Destination, _used: Span, unused: Span) -> usize {
        self.to.give_back(unused)
    }
}

impl Semispace {
    fn active(&self) -> &BumpSpace {
        &self.halves[self.active.load(Relaxed)]
    }

    fn flip(&self, pause: &Pause, cause: Cause) {
        let (from, to) = (self.active(), &self.halves[1 - self.active.load(Relaxed)]);
        pause.collection("full", Kind::Full, cause, || {
            let flip = Flip { from_start: from.span().start, half_words: from.span().len(), to };
            if !pause.phase("copy", |phase| evacuate(phase, flip, &CardList::default(), &[])).stayed.is_empty() {
                pause.report(Incident::EvacuationFailure);
                return self.compact(pause);
            }
            pause.phase("flip", |phase| from.clear(phase));
            self.active.fetch_xor(1, Relaxed);
        });
    }

    /// Packs the live objects of both halves into the lower one. They fit, as they all came from one half.
    fn compact(&self, pause: &Pause) {
        let [lower, upper] = &self.halves;
        let (used, heap) = ([lower.used(), upper.used()], lower.span().start..upper.span().end);
        let top = self.compactor.collect(pause, &used, |_| true, |plan| plan.slide(&used, &[heap])[0]);
        pause.phase("flip", |phase| {
            lower.truncate(phase, top);
            upper.clear(phase);
            phase.slots().forget(lower.used());
        });
        self.active.store(0, Relaxed);
    }
}

// SAFETY: each half hands a word out once, and is cleared only when all that was reachable in it has left.
unsafe impl Policy for Semispace {
    type Barrier = NoBarrier;

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let heap = setup.reserve_fixed()?;
        let half = heap.len() / 2 / CHUNK_WORDS * CHUNK_WORDS;
        let halves = [heap.start, heap.start + half].map(|start| BumpSpace::new(start..start + half));
        let marker = Marker::new(setup)?;
        Ok(Self { halves, active: AtomicUsize::new(0), compactor: Compactor::new(setup, marker)? })
    }

    fn barrier(&self) -> NoBarrier {
        NoBarrier
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        self.active().grant(request)
    }

    fn retire(&self, unused: Span) {
        self.active().give_back(unused);
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.flip(pause, Cause::AllocationFailure);
        self.allocate(request).or_else(|| {
            pause.collection("full", Kind::Full, Cause::LastResort, || self.compact(pause));
            self.allocate(request)
        })
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        self.flip(pause, demand.cause());
    }

    fn usage(&self) -> Vec<Usage> {
        vec![self.active().usage("heap")]
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        census.require("lies in free space", |words| self.active().holds(&words))
    }
}
