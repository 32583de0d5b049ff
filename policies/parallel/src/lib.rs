//! The Parallel collector: everything happens in pauses, on all workers.
//!
//! When eden is full:
//! 1. If the old generation can probably take the survivors, **scavenge**.
//! 2. If it cannot, or promotion fails, **compact** the whole heap: mark, choose the [dense prefix](dense_prefix)
//!    from the density of each region, and slide the rest down.
//! 3. As a last resort, compact again with no dense prefix. After that, memory has run out.

pub mod dense_prefix;

use dense_prefix::ParallelOld;
use gclab_engine::ConfigError;
use gclab_engine::barrier::CardBarrier;
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::memory::Object;
use gclab_engine::options::{Declaration, Flag, PARALLEL_GC_THREADS};
use gclab_engine::space::BumpSpace;
use gclab_engine::sync::Mutex;
use gclab_engine::trace::{Compactor, Marker};
use gclab_engine::verify::{Census, Flaw};
use gclab_generations::{Layout, PromotionGuarantee, SURVIVOR_RATIO, Tenuring, Young};

const INITIAL_SURVIVOR_RATIO: Flag<u64> = Flag::number(
    "InitialSurvivorRatio",
    3..=65536,
    8,
    "Young size over one survivor space's, unless SurvivorRatio is given",
);
const USE_ADAPTIVE_SIZE_POLICY: Flag<bool> =
    Flag::switch("UseAdaptiveSizePolicy", false, "Resize the spaces to meet goals; only off is supported");
const MAXIMUM_COMPACTION_ON_SYSTEM_GC: Flag<bool> =
    Flag::switch("UseMaximumCompactionOnSystemGC", true, "Explicit collections leave nothing dead");

/// Parallel Scavenge with Parallel Old.
pub struct Parallel {
    young: Young,
    old: BumpSpace,
    compactor: Compactor,
    threshold: usize,
    explicit_frees_all: bool,
    history: Mutex<History>,
}

/// What one collection hands on to the next.
struct History {
    guarantee: PromotionGuarantee,
    dense_prefix: ParallelOld,
}

impl Parallel {
    /// Scavenges if that is likely to succeed. Returns the cause for a full collection, if one is due.
    fn scavenge(&self, pause: &Pause, cause: Cause) -> Option<Cause> {
        let guarantee = &mut self.history.lock().guarantee;
        let verdict = guarantee.judge(self.young.used_words(), self.old.free().len());
        if !verdict.is_safe || !self.young.can_scavenge() {
            return Some(cause);
        }
        pause.collection("scavenge", Kind::Young, cause, || {
            pause.decide("promotion_guarantee", &verdict);
            let done = self.young.scavenge(pause, &self.old, self.threshold);
            guarantee.observe(done.promoted_words);
            done.failed.then_some(cause)
        })
    }

    fn compact(&self, pause: &Pause, cause: Cause) {
        let rule = &mut self.history.lock().dense_prefix;
        let must_free_all = match cause {
            Cause::LastResort => Some("last resort"),
            Cause::Explicit if self.explicit_frees_all => Some("UseMaximumCompactionOnSystemGC"),
            _ => None,
        };
        pause.collection("full", Kind::Full, cause, || {
            let old = (self.old.span(), self.old.used());
            self.old.set_top(self.young.compact(pause, &self.compactor, old, rule, must_free_all));
        });
    }

    fn allocate_old(&self, request: Request) -> Option<Grant> {
        self.old.allocate(request.words, request.words).map(|span| Grant::Tenured(Object(span.start)))
    }
}

// SAFETY: spaces hand each word out once. Scavenges find old-to-young references through the card barrier, and
// compactions trace the whole heap.
unsafe impl Policy for Parallel {
    type Barrier = CardBarrier;

    fn options() -> Vec<Declaration> {
        let own = [
            PARALLEL_GC_THREADS.0,
            INITIAL_SURVIVOR_RATIO.0,
            USE_ADAPTIVE_SIZE_POLICY.0,
            MAXIMUM_COMPACTION_ON_SYSTEM_GC.0,
        ];
        [&Layout::options()[..], &own, &Tenuring::limit_options(), &Young::buffer_options(), &ParallelOld::options()]
            .concat()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let options = &*setup.options();
        if options.get(&USE_ADAPTIVE_SIZE_POLICY) {
            return Err(ConfigError("UseAdaptiveSizePolicy is not supported: the spaces have fixed sizes".into()));
        }
        let survivor_parts = match options.is_given(&SURVIVOR_RATIO) {
            true => options.get(&SURVIVOR_RATIO) + 2,
            false => options.get(&INITIAL_SURVIVOR_RATIO),
        };
        let history = History { guarantee: PromotionGuarantee::new(10), dense_prefix: ParallelOld::new(options) };
        let (threshold, explicit_frees_all) =
            (Tenuring::new(options)?.max, options.get(&MAXIMUM_COMPACTION_ON_SYSTEM_GC));
        let layout = Layout::new(setup, survivor_parts as usize)?;
        let marker = Marker::new(setup)?;
        Ok(Self {
            young: Young::new(setup, &layout)?,
            old: BumpSpace::new(layout.old),
            compactor: Compactor::new(setup, marker)?,
            threshold,
            explicit_frees_all,
            history: Mutex::new(history),
        })
    }

    fn barrier(&self) -> CardBarrier {
        CardBarrier::new(&self.young.watch)
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        let is_large = request.words >= self.young.eden.span().len() / 2;
        self.young.allocate(request).or_else(|| is_large.then(|| self.allocate_old(request))?)
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        let due = self.scavenge(pause, Cause::AllocationFailure);
        if due.is_none()
            && let Some(grant) = self.allocate(request)
        {
            return Some(grant);
        }
        [due.unwrap_or(Cause::AllocationFailure), Cause::LastResort].into_iter().find_map(|cause| {
            self.compact(pause, cause);
            self.young.allocate(request).or_else(|| self.allocate_old(request))
        })
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        let due = match demand {
            Demand::Explicit | Demand::Full => Some(demand.cause()),
            Demand::Young | Demand::Cycle => self.scavenge(pause, demand.cause()),
        };
        due.into_iter().for_each(|cause| self.compact(pause, cause));
    }

    fn usage(&self) -> Vec<Usage> {
        self.young.usage(self.old.usage("old"))
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.young.audit(census, |words| self.old.holds(words))
    }
}
