//! A heap of a few dozen words, with no policy: a model says where each object goes and what each pause does.
//!
//! Invariant: a model's heap is never shown to a program, so nothing relies on the promises of a policy.

use crate::barrier::Barrier;
use crate::collector::{Background, Demand, Grant, Interrupted, Pause, Phase, Policy, Request, Reserved, Setup};
use crate::events::Usage;
use crate::memory::{Memory, Object, Slot, Span, WORD_BYTES};
use crate::mutator::{Global, Mutator};
use crate::options::{Declaration, PARALLEL_GC_THREADS};
use crate::runtime::thread::Racer;
use crate::space::{BumpSpace, GRAIN_WORDS};
use crate::trace::{Destination, Evacuation};
use crate::verify::{Census, Flaw};
use crate::{ConfigError, Heap, HeapConfig};
use std::sync::{Arc, Mutex};

crate::record! {
    /// An object of two words, which is one card.
    pub struct Node {
        refs { FIRST: Node, SECOND: Node }
    }
}

/// Names one thread of a [race](crate::runtime::thread::race).
pub fn racer<'a>(name: &'static str, body: impl FnOnce() + 'a) -> Racer<'a> {
    (name, Box::new(body))
}

/// A heap for one execution of a model.
pub struct Lab<B> {
    /// Mutators attach to this.
    pub heap: Heap<B>,
    /// Its words.
    pub memory: Memory,
    next: Arc<Mutex<Option<Grant>>>,
}

/// Grants what the model has planned.
struct Obedient<B> {
    next: Arc<Mutex<Option<Grant>>>,
    barrier: Box<dyn Fn() -> B + Send + Sync>,
}

impl<B: Barrier> Lab<B> {
    /// A heap of the words `GRAIN_WORDS..end`, with `workers` in a pause. `equip` makes its tables, and `barrier`
    /// makes each mutator's barrier from them.
    pub fn new<T: Send + Sync + 'static>(
        (end, workers): (usize, usize),
        equip: impl FnOnce(&mut Setup, &Reserved) -> Result<T, ConfigError>,
        barrier: impl Fn(&T) -> B + Send + Sync + 'static,
    ) -> (Self, Arc<T>) {
        let (bytes, workers) = (((end - GRAIN_WORDS) * WORD_BYTES).to_string(), workers.to_string());
        let config = HeapConfig::new::<Obedient<B>>(&[("MaxHeapSize", &bytes), ("ParallelGCThreads", &workers)]);
        let (next, mut made) = (Arc::default(), None);
        let heap = Heap::assemble(config.expect("the sizes are valid"), |setup| {
            let reserved = setup.reserve(GRAIN_WORDS)?;
            let tables = Arc::new(equip(setup, &reserved)?);
            made = Some((reserved.memory, Arc::clone(&tables)));
            Ok(Obedient { next: Arc::clone(&next), barrier: Box::new(move || barrier(&tables)) })
        });
        let (heap, (memory, tables)) = (heap.expect("a tiny heap fits"), made.expect("the heap was made"));
        (Self { heap, memory, next }, tables)
    }

    /// Allocates a [`Node`] in `place`, and returns a root for it. Only one thread may allocate at a time.
    pub fn rooted(&self, m: &mut Mutator<B>, place: Grant) -> Global<Node> {
        self.plan(place);
        m.alloc(|_, _| ()).map(|(m, node)| m.global(node)).expect("the place was planned")
    }

    /// Makes `place` the answer to the next request for memory.
    pub fn plan(&self, place: Grant) {
        *self.next.lock().expect("a failed model halts") = Some(place);
    }

    /// Runs `body` as a collector's own thread, which has `workers` in its concurrent phases.
    pub fn collector<R>(&self, workers: usize, body: impl FnOnce(&Background) -> Result<R, Interrupted>) -> R {
        self.heap.as_background(workers, body).expect("no model interrupts a cycle")
    }

    /// Stops the world for one phase.
    pub fn pause<R>(&self, body: impl FnOnce(&Phase) -> R) -> R {
        self.collector(1, |gc| gc.pause("pause", |pause| pause.phase("phase", body)))
    }

    /// Reference number `field` of `object`.
    pub fn slot(&self, object: Object, field: usize) -> Slot {
        self.memory.slots(object).nth(field).expect("the object has that field")
    }
}

// SAFETY: see the module's invariant.
unsafe impl<B: Barrier> Policy for Obedient<B> {
    type Barrier = B;

    fn options() -> Vec<Declaration> {
        vec![PARALLEL_GC_THREADS.0]
    }

    fn new(_: &mut Setup) -> Result<Self, ConfigError> {
        unreachable!("`Lab::new` assembles it")
    }

    fn barrier(&self) -> B {
        (self.barrier)()
    }

    fn allocate(&self, _: Request) -> Option<Grant> {
        self.next.lock().expect("a failed model halts").take()
    }

    fn collect_for(&self, _: &Pause, _: Request) -> Option<Grant> {
        None
    }

    fn collect(&self, _: &Pause, _: Demand) {}

    fn usage(&self) -> Vec<Usage> {
        Vec::new()
    }

    fn audit(&self, _: &Census) -> Result<(), Flaw> {
        Ok(())
    }
}

/// An evacuation that promotes every object that `is_condemned`, as far as there is room.
#[derive(Clone, Copy)]
pub struct Promotion<'a> {
    /// Which objects move.
    pub is_condemned: fn(Object) -> bool,
    /// Where they go, in buffers of one object each.
    pub to: &'a BumpSpace,
}

impl Evacuation for Promotion<'_> {
    /// The words that a worker has filled with copies.
    type Local = Vec<Span>;

    fn is_condemned(&self, object: Object) -> bool {
        (self.is_condemned)(object)
    }

    fn is_tenured(&self, _: Object, _: usize) -> bool {
        true
    }

    fn buffer_words(&self, _: Destination) -> usize {
        2
    }

    fn buffer(&self, _: &mut Vec<Span>, _: Destination, least: usize, preferred: usize) -> Option<Span> {
        self.to.allocate(least, preferred)
    }

    fn retire(&self, filled: &mut Vec<Span>, _: Destination, used: Span, unused: Span) -> usize {
        filled.extend(Some(used).filter(|used| !used.is_empty()));
        self.to.give_back(unused)
    }

    fn remember(&self, _: &mut Vec<Span>, _: Slot, _: Object) {}
}
