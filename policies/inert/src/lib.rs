//! Measures what a barrier costs the mutator, apart from the collector that it serves.
//!
//! [`Inert`] lays the heap out in two generations, so that a barrier's filters pass the stores that they usually
//! would. But whenever eden is full it marks and compacts the whole heap, and so never reads what the barrier wrote.
//! Every barrier therefore sees the same objects at the same addresses, and workloads run the very code that they run
//! under the barrier's own policy.

mod specimens;

pub use specimens::{Cards, Nothing, Regions};

use gclab_engine::ConfigError;
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::{Demand, Grant, Pause, Phase, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::options::Declaration;
use gclab_engine::space::BumpSpace;
use gclab_engine::trace::{Compactor, Marker};
use gclab_engine::verify::{Census, Flaw};
use gclab_generations::{Layout, NoDeadSpace, SURVIVOR_RATIO, Young};

/// A barrier, with the tables that it writes to.
pub trait Specimen: Send + Sync + Sized + 'static {
    /// The barrier.
    type Barrier: Barrier;

    /// The options that [`Self::new`] reads.
    fn options() -> Vec<Declaration> {
        Vec::new()
    }

    /// Makes the tables, for a heap with these generations.
    fn new(setup: &mut Setup, layout: &Layout) -> Result<Self, ConfigError>;

    /// The barrier of one thread.
    fn barrier(&self) -> Self::Barrier;

    /// Discards what the barriers have recorded, as the real collector would have consumed it.
    fn discard(&self, _phase: &Phase) {}
}

/// The fixed collector, with the barrier of `S`.
pub struct Inert<S> {
    young: Young,
    old: BumpSpace,
    compactor: Compactor,
    specimen: S,
}

impl<S: Specimen> Inert<S> {
    fn compact(&self, pause: &Pause, cause: Cause) {
        pause.collection("full", Kind::Full, cause, || {
            pause.phase("discard", |phase| self.specimen.discard(phase));
            let old = (self.old.span(), self.old.span().len(), self.old.used());
            self.old.set_top(self.young.compact(pause, &self.compactor, old, &mut NoDeadSpace, None));
        });
    }
}

// SAFETY: spaces hand each word out once, and every collection traces the whole heap, so no barrier is relied on.
unsafe impl<S: Specimen> Policy for Inert<S> {
    type Barrier = S::Barrier;

    fn options() -> Vec<Declaration> {
        [Layout::options().into(), S::options()].concat()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        setup.require_fixed_size()?;
        let survivor_parts = setup.options().get(&SURVIVOR_RATIO) as usize + 2;
        let layout = Layout::new(setup, survivor_parts)?;
        let (young, marker) = (Young::new(setup, &layout)?, Marker::new(setup)?);
        let (compactor, specimen) = (Compactor::new(setup, marker)?, S::new(setup, &layout)?);
        Ok(Self { young, old: BumpSpace::new(layout.old.span), compactor, specimen })
    }

    fn barrier(&self) -> S::Barrier {
        self.specimen.barrier()
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        if self.young.is_pretenured(request.words) {
            self.old.grant_tenured(request)
        } else {
            self.young.allocate(request)
        }
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.compact(pause, Cause::AllocationFailure);
        self.allocate(request).or_else(|| self.old.grant_tenured(request))
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        self.compact(pause, demand.cause());
    }

    fn usage(&self) -> Vec<Usage> {
        self.young.usage(self.old.usage("old"))
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        let spaces = [&self.young.eden, self.young.from_space(), self.young.to_space(), &self.old];
        census.require("lies in free space", |words| spaces.iter().any(|space| space.holds(&words)))
    }
}
