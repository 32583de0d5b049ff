//! A policy with one decision changed, and all else inherited.
//!
//! Invariant: every call reaches the base policy unaltered. A variation acts once, when the heap is made.

use super::{Background, Demand, Grant, Interrupted, Pause, Policy, Request, Setup};
use crate::ConfigError;
use crate::barrier::Barrier;
use crate::events::Usage;
use crate::memory::Span;
use crate::options::{Declaration, Options};
use crate::verify::{Census, Flaw};
use std::marker::PhantomData;

/// A change to a heuristic of a policy. Register it as [`Varied`].
pub trait Variation: 'static {
    /// The policy that it changes.
    type Base: Policy;

    /// The options that it adds to those of the base.
    fn options() -> Vec<Declaration> {
        Vec::new()
    }

    /// Changes a policy that has just been made, through the setters that it offers.
    fn apply(base: &mut Self::Base, options: &Options) -> Result<(), ConfigError>;
}

/// A barrier that can stand in for `Original`. Register it as [`WithBarrier`].
///
/// # Safety
/// It records everything that a policy relies on `Original` to record.
pub unsafe trait Replaces<Original: Barrier>: Barrier {
    /// The options that it adds to those of the policy.
    fn options() -> Vec<Declaration> {
        Vec::new()
    }

    /// Makes a thread's barrier from the one that it would have had, which knows the policy's tables.
    fn new(original: Original, options: &Options) -> Self;
}

// SAFETY: it is the original.
unsafe impl<B: Barrier> Replaces<B> for B {
    fn new(original: B, _: &Options) -> B {
        original
    }
}

type BaseBarrier<V> = <<V as Variation>::Base as Policy>::Barrier;

/// The base policy of `V`, as changed by `V`, with the barrier `B`.
pub struct Varied<V: Variation, B = BaseBarrier<V>> {
    base: V::Base,
    options: Options,
    barrier: PhantomData<fn() -> B>,
}

/// The policy `P`, with `B` in place of its barrier.
pub type WithBarrier<P, B> = Varied<Unchanged<P>, B>;

/// The variation of `P` that changes nothing.
pub struct Unchanged<P>(PhantomData<P>);

impl<P: Policy> Variation for Unchanged<P> {
    type Base = P;

    fn apply(_: &mut P, _: &Options) -> Result<(), ConfigError> {
        Ok(())
    }
}

#[deny(clippy::missing_trait_methods)]
// SAFETY: the base makes the promises. A variation has only its safe methods, and `B` records what it relies on.
unsafe impl<V: Variation, B: Replaces<BaseBarrier<V>>> Policy for Varied<V, B> {
    type Barrier = B;

    fn options() -> Vec<Declaration> {
        [V::Base::options(), V::options(), B::options()].concat()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let mut base = V::Base::new(setup)?;
        V::apply(&mut base, setup.options())?;
        Ok(Self { base, options: setup.options().clone(), barrier: PhantomData })
    }

    fn barrier(&self) -> B {
        B::new(self.base.barrier(), &self.options)
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        self.base.allocate(request)
    }

    fn retire(&self, unused: Span) {
        self.base.retire(unused);
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.base.collect_for(pause, request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        self.base.collect(pause, demand);
    }

    fn background(&self, task: usize, gc: &Background) -> Result<(), Interrupted> {
        self.base.background(task, gc)
    }

    fn usage(&self) -> Vec<Usage> {
        self.base.usage()
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.base.audit(census)
    }
}
