//! No collection: allocates until the heap is full. It is the baseline for what collecting costs.

use gclab_engine::ConfigError;
use gclab_engine::barrier::NoBarrier;
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::Usage;
use gclab_engine::memory::Span;
use gclab_engine::options::Declaration;
use gclab_engine::space::BumpSpace;
use gclab_engine::verify::{Census, Flaw};

/// The policy that never frees anything.
pub struct NoGc(BumpSpace);

// SAFETY: the space hands each word out once, and nothing is freed or moved.
unsafe impl Policy for NoGc {
    type Barrier = NoBarrier;

    fn options() -> Vec<Declaration> {
        Vec::new()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        Ok(Self(BumpSpace::new(setup.reserve_fixed()?)))
    }

    fn barrier(&self) -> NoBarrier {
        NoBarrier
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        self.0.grant(request)
    }

    fn retire(&self, unused: Span) {
        self.0.give_back(unused);
    }

    fn collect_for(&self, _: &Pause, request: Request) -> Option<Grant> {
        // The pause has retired the buffers, which may have given some room back.
        self.allocate(request)
    }

    fn collect(&self, _: &Pause, _: Demand) {}

    fn usage(&self) -> Vec<Usage> {
        vec![self.0.usage("heap")]
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        census.require("lies in free space", |words| self.0.holds(&words))
    }
}
