//! The Serial collector: everything happens in pauses, on one thread.
//!
//! When eden is full:
//! 1. If the old generation can probably take the survivors, **scavenge**, and adapt the tenuring threshold.
//! 2. If it cannot, or promotion fails, or the allocation still does not fit, **mark and compact** the whole heap.
//!    Then resize the old generation by its free share, and the young one to match.
//! 3. As a last resort, compact again and leave no dead space. After that, memory has run out.
//!
//! [`ParNew`] is the same policy with several workers in step 1.

use gclab_engine::ConfigError;
use gclab_engine::barrier::CardBarrier;
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::options::{Declaration, PARALLEL_GC_THREADS};
use gclab_engine::sync::Mutex;
use gclab_engine::verify::{Census, Flaw};
use gclab_generations::{
    CopyBuffers, DeadSpaceRule, FreeRatios, Generations, PRETENURE_SIZE_THRESHOLD, PromotionGuarantee, SURVIVOR_RATIO,
    SerialOld, StopTheWorld, Tenuring, Young,
};

/// DefNew with Serial Old.
pub type Serial = WithSerialOld<false>;
/// ParNew with Serial Old.
pub type ParNew = WithSerialOld<true>;

/// Serial Old below a young generation that is scavenged by one worker or, if `PARALLEL_YOUNG`, by several.
pub struct WithSerialOld<const PARALLEL_YOUNG: bool> {
    heap: Generations,
    tenuring: Tenuring,
    history: Mutex<History>,
}

/// What one collection hands on to the next.
struct History {
    threshold: usize,
    guarantee: PromotionGuarantee,
    dead_space: SerialOld,
    free_ratios: FreeRatios,
}

impl<const PARALLEL_YOUNG: bool> StopTheWorld for WithSerialOld<PARALLEL_YOUNG> {
    fn generations(&self) -> &Generations {
        &self.heap
    }

    fn scavenge(&self, pause: &Pause, cause: Cause) -> bool {
        let History { threshold, guarantee, .. } = &mut *self.history.lock();
        self.heap.scavenge((pause, cause), guarantee, *threshold, &mut |done| {
            let next = self.tenuring.adapt(&done.survivor_words, self.heap.young.to_space().span().len());
            pause.decide("tenuring", &next);
            *threshold = next.threshold;
        })
    }

    fn compact(&self, pause: &Pause, cause: Cause) -> bool {
        let (heap, history) = (&self.heap, &mut *self.history.lock());
        pause.collection("full", Kind::Full, cause, || {
            let old_top = heap.old.used().end;
            heap.compact(pause, &mut history.dead_space, (cause == Cause::LastResort).then_some("last resort"));
            history.guarantee.observe(heap.old.used().end.saturating_sub(old_top));
            heap.resize_old(pause, history.free_ratios.approach(heap.old.used().len(), heap.old.span().len()));
            heap.young.follow_old(pause, cause, heap.old.span().len());
        });
        true
    }
}

// SAFETY: spaces hand each word out once. Scavenges find old-to-young references through the card barrier, and
// compactions trace the whole heap.
unsafe impl<const PARALLEL_YOUNG: bool> Policy for WithSerialOld<PARALLEL_YOUNG> {
    type Barrier = CardBarrier;

    fn options() -> Vec<Declaration> {
        let mut options = [Young::options(), Tenuring::options(), SerialOld::options()].concat();
        options.extend(FreeRatios::options().into_iter().chain([PRETENURE_SIZE_THRESHOLD.0]));
        if PARALLEL_YOUNG {
            options.extend(CopyBuffers::options().into_iter().chain([PARALLEL_GC_THREADS.0]));
        }
        options
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let options = &*setup.options();
        let (tenuring, survivor_parts) = (Tenuring::new(options)?, options.get(&SURVIVOR_RATIO) as usize + 2);
        let history = History {
            threshold: tenuring.max,
            guarantee: PromotionGuarantee::new(10),
            dead_space: SerialOld::new(options),
            free_ratios: FreeRatios::new(options)?,
        };
        Ok(Self { heap: Generations::new(setup, survivor_parts)?, tenuring, history: Mutex::new(history) })
    }

    fn barrier(&self) -> CardBarrier {
        CardBarrier::new(&self.heap.young.watch)
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        let heap = &self.heap;
        if heap.young.is_pretenured(request.words) {
            heap.old.grant_tenured(request)
        } else {
            heap.young.allocate(request)
        }
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.make_room(pause, request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        self.meet(pause, demand);
    }

    fn usage(&self) -> Vec<Usage> {
        self.heap.usage()
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.heap.audit(census)
    }
}
