//! The Parallel collector: everything happens in pauses, on all workers.
//!
//! When eden is full:
//! 1. If the old generation can probably take the survivors, **scavenge**.
//! 2. If it cannot, or promotion fails, **compact** the whole heap: mark, choose the [dense prefix](dense_prefix)
//!    from the density of each region, and slide the rest down.
//! 3. As a last resort, compact again with no dense prefix. After that, memory has run out.
//!
//! After each collection the size policy (`sizing/`) resizes the spaces to meet its goals.

pub mod dense_prefix;
mod options;
mod sizing;

use dense_prefix::ParallelOld;
use gclab_engine::ConfigError;
use gclab_engine::barrier::CardBarrier;
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::options::Declaration;
use gclab_engine::sync::Mutex;
use gclab_engine::verify::{Census, Flaw};
use gclab_generations::{DeadSpaceRule, FreeRatios, Generations, PromotionGuarantee, SerialOld, StopTheWorld};
use options::{MAXIMUM_COMPACTION_ON_SYSTEM_GC, SCAVENGE_BEFORE_FULL_GC};
use sizing::{Sample, SizePolicy};

/// Parallel Scavenge with Serial Old, as `-XX:-UseParallelOldGC` selects it.
pub type ParallelWithSerialOld = Parallel<SerialOld>;

/// Parallel Scavenge, above an old generation whose dense prefix `R` chooses.
///
/// ```
/// use gclab_engine::{Heap, HeapConfig, options::Options};
/// use gclab_generations::{DeadSpaceRule, DensePrefix, Occupancy};
///
/// /// Keeps the leading regions that are at least 90% live.
/// struct NinetyPercent;
///
/// impl DeadSpaceRule for NinetyPercent {
///     fn new(_: &Options) -> Self {
///         Self
///     }
///
///     fn choose(&mut self, old: &Occupancy, must_free_all: Option<&'static str>) -> DensePrefix {
///         let dense = old.dead().take_while(|&dead| dead * 10 <= old.region_words).count();
///         must_free_all.map_or(DensePrefix::new("90%", dense, old), |why| DensePrefix::maximum_compaction(why, old))
///     }
/// }
///
/// type Mine = gclab_parallel::Parallel<NinetyPercent>;
/// let heap = Heap::new::<Mine>(HeapConfig::new::<Mine>(&[("MaxHeapSize", "8m")])?)?;
/// heap.attach(|mutator| mutator.demand(gclab_engine::collector::Demand::Full));
/// assert_eq!(heap.take_events().collections[0].decisions["dense_prefix"]["rule"], "90%");
/// # Ok::<(), gclab_engine::ConfigError>(())
/// ```
pub struct Parallel<R = ParallelOld> {
    heap: Generations,
    free_ratios: FreeRatios,
    explicit_frees_all: bool,
    scavenges_before_explicit: bool,
    history: Mutex<History<R>>,
}

/// What one collection hands on to the next.
struct History<R> {
    threshold: usize,
    guarantee: PromotionGuarantee,
    dense_prefix: R,
    /// None without `UseAdaptiveSizePolicy`.
    sizes: Option<SizePolicy>,
}

impl<R: DeadSpaceRule> Parallel<R> {
    /// The collection that began at `start_ms`, as the size policy sees it.
    fn sample(&self, pause: &Pause, start_ms: f64) -> Sample {
        let Generations { young, old, .. } = &self.heap;
        Sample {
            start_ms,
            end_ms: pause.now_ms(),
            eden: young.eden.span().len(),
            survivor: young.to_space().span().len(),
            eden_used: young.eden.used().len(),
            old_used: old.used().len(),
        }
    }
}

impl<R: DeadSpaceRule> StopTheWorld for Parallel<R> {
    fn generations(&self) -> &Generations {
        &self.heap
    }

    fn scavenge(&self, pause: &Pause, cause: Cause) -> bool {
        let History { threshold, guarantee, sizes, .. } = &mut *self.history.lock();
        self.heap.scavenge((pause, cause), guarantee, *threshold, &mut |done| {
            if let Some(sizes) = sizes.as_mut().filter(|_| cause != Cause::Explicit) {
                let plan = sizes.after_scavenge(&self.sample(pause, pause.start_ms()), done);
                pause.decide("size_policy", &plan);
                self.heap.young.resize(pause, plan.eden_words(), plan.survivor_words());
                *threshold = plan.threshold;
            }
        })
    }

    fn compact(&self, pause: &Pause, cause: Cause) -> bool {
        let (heap, History { guarantee, dense_prefix, sizes, .. }) = (&self.heap, &mut *self.history.lock());
        let must_free_all = match cause {
            Cause::LastResort => Some("last resort"),
            Cause::Explicit if self.explicit_frees_all => Some(MAXIMUM_COMPACTION_ON_SYSTEM_GC.0.name),
            _ => None,
        };
        pause.collection("full", Kind::Full, cause, || {
            let start_ms = pause.now_ms();
            heap.compact(pause, dense_prefix, must_free_all);
            let (used, capacity) = (heap.old.used().len(), heap.old.span().len());
            if cause == Cause::LastResort {
                heap.young.follow_old(pause, cause, capacity);
                return true;
            }
            let Some(sizes) = sizes.as_mut().filter(|_| cause != Cause::Explicit) else {
                heap.resize_old(pause, self.free_ratios.bound(used, capacity));
                return true;
            };
            let plan = sizes.after_full(&self.sample(pause, start_ms));
            pause.decide("size_policy", &plan);
            heap.resize_old(
                pause,
                self.free_ratios.bound(used, used + plan.old_free_words() + guarantee.padded_words()),
            );
            heap.young.resize(pause, plan.eden_words(), plan.survivor_words());
            !plan.is_over_overhead_limit
        })
    }
}

// SAFETY: spaces hand each word out once. Scavenges find old-to-young references through the card barrier, and
// compactions trace the whole heap. A rule only says how much stays where it is.
unsafe impl<R: DeadSpaceRule> Policy for Parallel<R> {
    type Barrier = CardBarrier;

    fn options() -> Vec<Declaration> {
        [options::declarations(), R::options()].concat()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let (survivor_parts, least_parts) = options::survivor_parts(setup.options());
        let heap = Generations::new(setup, survivor_parts)?;
        let options = &*setup.options();
        let (threshold, sizes) = options::sizing(options, &heap, least_parts)?;
        let history =
            History { threshold, guarantee: PromotionGuarantee::new(10), dense_prefix: R::new(options), sizes };
        Ok(Self {
            heap,
            free_ratios: FreeRatios::new(options)?,
            explicit_frees_all: options.get(&MAXIMUM_COMPACTION_ON_SYSTEM_GC),
            scavenges_before_explicit: options.get(&SCAVENGE_BEFORE_FULL_GC),
            history: Mutex::new(history),
        })
    }

    fn barrier(&self) -> CardBarrier {
        CardBarrier::new(&self.heap.young.watch)
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        let is_large = request.words >= self.heap.young.eden.span().len() / 2;
        self.heap.young.allocate(request).or_else(|| is_large.then(|| self.heap.old.grant_tenured(request))?)
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.make_room(pause, request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        if demand == Demand::Explicit && self.scavenges_before_explicit {
            self.scavenge(pause, Cause::Explicit);
        }
        self.meet(pause, demand);
    }

    fn usage(&self) -> Vec<Usage> {
        self.heap.usage()
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.heap.audit(census)
    }
}
