//! A heap: memory, a policy, and the threads that serve it.
//!
//! Invariant: [`Core`] outlives every handle into its storage. Mutators borrow the [`Heap`], and dropping the heap
//! joins the background threads first.

use crate::barrier::{Barrier, Counting};
use crate::collector::{Background, Casting, Futility, Policy, Setup, Shifts};
use crate::events::{Cause, Clock, Events, Usage};
use crate::memory::{Memory, SlotMap, Span, Storage, WORD_BYTES};
use crate::mutator::{Handles, Mutator, MutatorRules, Threads};
use crate::safepoint::Safepoint;
use crate::sync::Mutex;
use crate::verify::Surveyor;
use crate::workers::{Claims, Gang, Placement, Role, ThreadPlacement};
use crate::{ConfigError, HeapConfig, os};
use rayon::iter::{ParallelBridge, ParallelIterator};
use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

/// The part of a heap that does not depend on its barrier.
pub(crate) struct Core {
    pub safepoint: Safepoint,
    pub memory: Memory,
    pub slots: SlotMap,
    /// The words that objects may occupy.
    pub extent: Span,
    pub policy: Arc<dyn Policy>,
    pub threads: Threads,
    pub handles: Handles,
    pub gang: Gang,
    pub shifts: Shifts,
    pub placement: Placement,
    pub clock: Clock,
    pub events: Mutex<Events>,
    pub pauses: AtomicU64,
    pub config: HeapConfig,
    pub mutator_rules: MutatorRules,
    /// Words allocated so far; counted only under stress.
    pub stressed_words: AtomicU64,
    pub surveyor: Surveyor,
    pub futility: Futility,
    pub casting: std::sync::Mutex<Casting>,
    failure: OnceLock<String>,
    /// Last, so that it is dropped after everything that points into it.
    pub storage: Storage,
}

impl Core {
    /// Records that a collector panicked. The heap may be half collected, so nothing may use it again.
    pub fn fail(&self, panic: &(dyn Any + Send)) {
        self.failure.get_or_init(|| crate::panic_text(panic).to_owned());
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }
}

/// A garbage-collected heap whose mutators use the barrier `B`. Several may live in one process.
pub struct Heap<B> {
    core: Arc<Core>,
    new_barrier: Box<dyn Fn() -> B + Send + Sync>,
    background: Vec<JoinHandle<()>>,
}

impl<B: Barrier> Heap<B> {
    /// Reserves and pre-touches the memory, and starts the threads of policy `P`.
    pub fn new<P: Policy<Barrier = B>>(config: HeapConfig) -> Result<Self, ConfigError> {
        Self::with_barriers(config, P::new, |policy: &P, _| policy.barrier())
    }

    /// Like [`Self::new`], for a model that equips its policy itself.
    #[cfg(loom)]
    pub fn assemble<P: Policy<Barrier = B>>(
        config: HeapConfig,
        policy: impl FnOnce(&mut Setup) -> Result<P, ConfigError>,
    ) -> Result<Self, ConfigError> {
        Self::with_barriers(config, policy, |policy, _| policy.barrier())
    }

    fn with_barriers<P: Policy>(
        config: HeapConfig,
        policy: impl FnOnce(&mut Setup) -> Result<P, ConfigError>,
        make: fn(&P, &Arc<Core>) -> B,
    ) -> Result<Self, ConfigError> {
        let mut setup = Setup::new(config)?;
        let policy = Arc::new(policy(&mut setup)?);
        let core = Core::new(setup, policy.clone())?;
        let sources = (policy, Arc::clone(&core));
        let mut heap =
            Self { core, new_barrier: Box::new(move || make(&sources.0, &sources.1)), background: Vec::new() };
        Background::start_all(&heap.core, &mut heap.background)?;
        Ok(heap)
    }

    /// Runs `body` with the calling thread attached as a mutator. Detaching hands back all its buffers.
    ///
    /// # Panics
    /// If the thread is already attached to this heap or another: one mutator per thread is what keeps references
    /// in their own heap. Also if a collector has failed (see [`Self::failure`]).
    pub fn attach<R>(&self, body: impl FnOnce(&mut Mutator<B>) -> R) -> R {
        Mutator::attach(&self.core, (self.new_barrier)(), body)
    }
}

impl Heap<Counting> {
    /// As [`Heap::new`], but each thread also [tallies](crate::events::StoreTally) its stores. This is slow.
    pub fn counting<P: Policy>(config: HeapConfig) -> Result<Self, ConfigError> {
        Self::with_barriers(config, P::new, |policy: &P, core| Counting::new(Box::new(policy.barrier()), core))
    }
}

impl<B> Heap<B> {
    /// Moves the calling thread to the CPU of mutator number `index`. It floats if the mutators do not all fit.
    pub fn pin_mutator(&self, index: usize) {
        self.core.placement.seat(Role::Mutator, index);
    }

    /// Where each thread has run.
    pub fn placement(&self) -> Vec<ThreadPlacement> {
        self.core.placement.threads()
    }

    /// The configuration, with the values that the policy derived.
    pub fn config(&self) -> &HeapConfig {
        &self.core.config
    }

    /// How many threads work in a pause.
    pub fn workers(&self) -> usize {
        self.core.gang.workers()
    }

    /// The time on the clock of this heap's events.
    pub fn now_ms(&self) -> f64 {
        self.core.clock.now_ms()
    }

    /// Removes and returns the events recorded so far.
    pub fn take_events(&self) -> Events {
        std::mem::take(&mut self.core.events.lock())
    }

    /// With [`lockstep`](crate::Instruments::lockstep): from now on, rehearses the collections whose cause is `wanted`:
    /// all that are explicit, and of the others the first few of each name and then ever fewer.
    pub fn rehearse(&self, wanted: fn(Cause) -> bool) {
        *self.core.casting.lock().expect("never held across a panic") = Casting::new(wanted);
    }

    /// How full each space is.
    pub fn usage(&self) -> Vec<Usage> {
        // The policy may take a lock, which a rehearsal must not inherit.
        let _no_fork = self.core.casting.lock();
        self.core.policy.usage()
    }

    /// The memory that the heap and its tables have taken so far.
    pub fn footprint(&self) -> os::Footprint {
        self.core.storage.footprint()
    }

    /// Why the collector failed, if it has: the verifier's finding, or the message of a panic. From then on every
    /// mutator unwinds at its next safepoint.
    pub fn failure(&self) -> Option<&str> {
        self.core.failure()
    }

    /// Gives up on the program: `reason` becomes the [failure](Self::failure), unless there is one already, and every
    /// mutator unwinds at its next poll.
    pub fn cancel(&self, reason: &str) {
        self.core.failure.get_or_init(|| reason.to_owned());
        self.core.safepoint.nudge();
    }

    /// Lets a thread of a model be a background thread, whose concurrent phases have `workers`.
    #[cfg(loom)]
    pub fn as_background<R>(&self, workers: usize, body: impl FnOnce(&Background) -> R) -> R {
        Background::visit(&self.core, workers, body)
    }

    /// Lets a test steer the background threads.
    #[cfg(debug_assertions)]
    pub fn holds(&self) -> &crate::collector::Holds {
        &self.core.shifts.holds
    }
}

impl<B> Drop for Heap<B> {
    fn drop(&mut self) {
        self.core.shifts.close();
        for thread in self.background.drain(..) {
            // A background thread catches its own panics and reports them through `failure`.
            let _ = thread.join();
        }
    }
}

impl Core {
    fn new(mut setup: Setup, policy: Arc<dyn Policy>) -> Result<Arc<Self>, ConfigError> {
        const TOUCH_WORDS: usize = 2 * os::HUGE_PAGE_BYTES / WORD_BYTES;
        setup.check_lockstep()?;
        let workers = setup.workers();
        let Setup { config, storage, reserved, placement, committed, shifts, clock, .. } = setup;
        let reserved = reserved.expect("a policy reserves its heap");
        config.instruments.memory.map_or(Ok(()), |how| storage.place(how, placement.cpus()))?;
        let seats = (Role::Worker, 0..workers.max(placement.cpus().len()));
        let gang = Gang::new(workers, &placement, seats, |pool| {
            for span in committed.unwrap_or_else(|| vec![reserved.extent.clone()]) {
                let pieces = Claims::new(span, TOUCH_WORDS);
                let touch = |piece| storage.touch(piece);
                match pool {
                    Some(pool) => pool.install(|| pieces.iter().par_bridge().for_each(touch)),
                    None => pieces.iter().for_each(touch),
                }
            }
        })?;
        Ok(Arc::new(Self {
            safepoint: Safepoint::default(),
            memory: reserved.memory,
            slots: reserved.slots,
            extent: reserved.extent,
            policy,
            threads: Threads::default(),
            handles: Handles::default(),
            gang,
            shifts,
            placement,
            clock,
            events: Mutex::default(),
            pauses: AtomicU64::new(0),
            mutator_rules: MutatorRules::new(&config.options),
            config,
            stressed_words: AtomicU64::new(0),
            surveyor: Surveyor::default(),
            futility: Futility::default(),
            casting: Default::default(),
            failure: OnceLock::new(),
            storage,
        }))
    }
}
