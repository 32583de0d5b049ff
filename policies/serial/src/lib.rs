//! The Serial collector: everything happens in pauses, on one thread.
//!
//! When eden is full:
//! 1. If the old generation can probably take the survivors, **scavenge**, and adapt the tenuring threshold.
//! 2. If it cannot, or promotion fails, or the allocation still does not fit, **mark and compact** the whole heap.
//! 3. As a last resort, compact again and leave no dead space. After that, memory has run out.

use gclab_engine::ConfigError;
use gclab_engine::barrier::CardBarrier;
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::memory::Object;
use gclab_engine::options::Declaration;
use gclab_engine::space::BumpSpace;
use gclab_engine::sync::Mutex;
use gclab_engine::trace::{Compactor, Marker};
use gclab_engine::verify::{Census, Flaw};
use gclab_generations::{
    Layout, PRETENURE_SIZE_THRESHOLD, PromotionGuarantee, SURVIVOR_RATIO, SerialOld, Tenuring, Young,
};

/// DefNew with Serial Old.
pub struct Serial {
    young: Young,
    old: BumpSpace,
    compactor: Compactor,
    tenuring: Tenuring,
    history: Mutex<History>,
}

/// What one collection hands on to the next.
struct History {
    threshold: usize,
    guarantee: PromotionGuarantee,
    dead_space: SerialOld,
}

impl Serial {
    /// Returns whether a scavenge was possible and succeeded.
    fn scavenge(&self, pause: &Pause, cause: Cause) -> bool {
        let history = &mut *self.history.lock();
        let verdict = history.guarantee.judge(self.young.used_words(), self.old.free().len());
        if !verdict.is_safe || !self.young.can_scavenge() {
            return false;
        }
        pause.collection("scavenge", Kind::Young, cause, || {
            pause.decide("promotion_guarantee", &verdict);
            let done = self.young.scavenge(pause, &self.old, history.threshold);
            history.guarantee.observe(done.promoted_words);
            if !done.failed {
                let next = self.tenuring.adapt(&done.survivor_words, self.young.to_space().span().len());
                pause.decide("tenuring", &next);
                history.threshold = next.threshold;
            }
            !done.failed
        })
    }

    fn compact(&self, pause: &Pause, cause: Cause) {
        let history = &mut *self.history.lock();
        let must_free_all = (cause == Cause::LastResort).then_some("last resort");
        pause.collection("full", Kind::Full, cause, || {
            let (span, used) = (self.old.span(), self.old.used());
            let top = self.young.compact(
                pause,
                &self.compactor,
                (span, used.clone()),
                &mut history.dead_space,
                must_free_all,
            );
            self.old.set_top(top);
            history.guarantee.observe(top.saturating_sub(used.end));
        });
    }

    fn allocate_old(&self, request: Request) -> Option<Grant> {
        self.old.allocate(request.words, request.words).map(|span| Grant::Tenured(Object(span.start)))
    }
}

// SAFETY: spaces hand each word out once. Scavenges find old-to-young references through the card barrier, and
// compactions trace the whole heap.
unsafe impl Policy for Serial {
    type Barrier = CardBarrier;

    fn options() -> Vec<Declaration> {
        [&Layout::options()[..], &Tenuring::options(), &[PRETENURE_SIZE_THRESHOLD.0], &SerialOld::options()].concat()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let survivor_parts = setup.options().get(&SURVIVOR_RATIO) as usize + 2;
        let layout = Layout::new(setup, survivor_parts)?;
        let (tenuring, dead_space) = (Tenuring::new(setup.options())?, SerialOld::new(setup.options()));
        let marker = Marker::new(setup)?;
        Ok(Self {
            young: Young::new(setup, &layout)?,
            old: BumpSpace::new(layout.old),
            compactor: Compactor::new(setup, marker)?,
            tenuring,
            history: Mutex::new(History {
                threshold: tenuring.max,
                guarantee: PromotionGuarantee::new(10),
                dead_space,
            }),
        })
    }

    fn barrier(&self) -> CardBarrier {
        CardBarrier::new(&self.young.watch)
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        if self.young.is_pretenured(request.words) { self.allocate_old(request) } else { self.young.allocate(request) }
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        if self.scavenge(pause, Cause::AllocationFailure)
            && let Some(grant) = self.allocate(request)
        {
            return Some(grant);
        }
        [Cause::AllocationFailure, Cause::LastResort].into_iter().find_map(|cause| {
            self.compact(pause, cause);
            self.allocate(request).or_else(|| self.young.allocate(request)).or_else(|| self.allocate_old(request))
        })
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        if matches!(demand, Demand::Explicit | Demand::Full) || !self.scavenge(pause, demand.cause()) {
            self.compact(pause, demand.cause());
        }
    }

    fn usage(&self) -> Vec<Usage> {
        self.young.usage(self.old.usage("old"))
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.young.audit(census, |words| self.old.holds(words))
    }
}
