//! The policy trait: the one place where a collector promises to be right.

use super::{Background, Interrupted, Pause, Setup};
use crate::ConfigError;
use crate::barrier::Barrier;
use crate::events::{Cause, Usage};
use crate::memory::{Object, Span};
use crate::options::Declaration;
use crate::verify::{Census, Flaw};

/// A mutator's need for memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// The size of the object.
    pub words: usize,
    /// Whether the mutator would use more than that as its next allocation buffer.
    pub wants_buffer: bool,
    /// How many mutators are attached.
    pub mutators: usize,
    /// The size of that buffer, if the options fix it.
    pub buffer_words: Option<usize>,
}

impl Request {
    /// How many words to grant from a nursery of `capacity` words: each thread should refill about 50 times between
    /// collections, so that a part-used buffer wastes about 1%.
    pub fn preferred_words(self, capacity: usize) -> usize {
        const REFILLS: usize = 50;
        let buffer_words = || self.buffer_words.unwrap_or(capacity / (REFILLS * self.mutators));
        if self.wants_buffer { self.words + buffer_words() } else { self.words }
    }
}

/// Memory that answers a [`Request`]. It need not be zeroed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grant {
    /// At least the words asked for. Objects made here are not in the slot map, and their initialising stores pass
    /// only through [`Barrier::on_initialise`].
    Nursery(Span),
    /// Exactly one object. The engine enters it in the slot map, and shows each of its initial references to
    /// [`Barrier::after_store`].
    Tenured(Object),
}

/// A collection that no allocation needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// The program asked for a full collection, as with `System.gc()`.
    Explicit,
    /// The policy's cheapest collection.
    Young,
    /// The start of a concurrent cycle, or else the cheapest collection.
    Cycle,
    /// A collection of the whole heap, with the policy's usual rules.
    Full,
}

impl Demand {
    /// The cause to record.
    pub fn cause(self) -> Cause {
        if self == Self::Explicit { Cause::Explicit } else { Cause::Stress }
    }
}

/// A collector: what to collect, when, and in which order of phases.
///
/// # Safety
/// The safe mutator API rests on these promises:
/// 1. Memory is granted once, inside the reservation, and not again until no reachable object occupies it.
/// 2. After a pause, every root, weak handle and reachable slot refers to the same object as before it, with the same
///    contents. Only a weak handle whose target was unreachable may have been cleared.
/// 3. Primitives get only addresses of this heap, are used as their docs say, and do not outlive the policy.
/// 4. The policy panics only where a lost heap is acceptable. The engine then fails the heap and unwinds every
///    mutator, but cannot stop a program that catches the panic from reading its stale roots.
pub unsafe trait Policy: Send + Sync + 'static {
    /// The write barrier that this policy relies on.
    type Barrier: Barrier
    where
        Self: Sized;

    /// The policy's options, besides the heap's size. Pauses have several workers only if these include
    /// [`PARALLEL_GC_THREADS`](crate::options::PARALLEL_GC_THREADS), as they do by default.
    fn options() -> Vec<Declaration>
    where
        Self: Sized,
    {
        vec![crate::options::PARALLEL_GC_THREADS.0]
    }

    /// Reads the options, reserves the heap and lays out its spaces.
    fn new(setup: &mut Setup) -> Result<Self, ConfigError>
    where
        Self: Sized;

    /// Makes the barrier of a thread that is attaching.
    fn barrier(&self) -> Self::Barrier
    where
        Self: Sized;

    /// Finds memory without collecting. Mutators call this at the same time, and never during a pause.
    fn allocate(&self, request: Request) -> Option<Grant>;

    /// Takes back the unused end of a mutator's buffer. At the start of a pause, all buffers have been retired.
    fn retire(&self, _unused: Span) {}

    /// [`Self::allocate`] failed: collects as much as it takes, and allocates. `None` means out of memory.
    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant>;

    /// Collects on demand.
    fn collect(&self, pause: &Pause, demand: Demand);

    /// The life of background thread number `task`, as asked for with [`Setup::background_task`]. It is called again
    /// whenever it returns, until the heap is dropped.
    fn background(&self, _task: usize, _gc: &Background) -> Result<(), Interrupted> {
        unreachable!("a policy that asks for a background task defines it")
    }

    /// How full each space is. May be called at any time, from any thread.
    fn usage(&self) -> Vec<Usage>;

    /// Under `--verify`, checks the policy's own invariants before and after each collection: at least that every
    /// reachable object lies in allocated space.
    fn audit(&self, census: &Census) -> Result<(), Flaw>;
}
