//! Concurrent Mark Sweep: parallel scavenges, and an old generation that is collected beside the mutators and does
//! not move.
//!
//! When eden is full, **scavenge** into the old generation's free lists. When the [trigger] says so, a background
//! thread runs the cycle in `cycle.rs`. If the old generation must be collected before a cycle has made room, a
//! **foreground** collection takes over in a pause, and by default compacts the heap on one thread.
//!
//! In incremental mode (`incremental.rs`) the background thread works only during a window of each interval between
//! scavenges.

mod cycle;
mod foreground;
mod incremental;
mod old;
mod options;
pub mod trigger;

use cycle::Stage;
use gclab_engine::ConfigError;
use gclab_engine::barrier::CardBarrier;
use gclab_engine::collector::{Alarm, Background, Demand, Grant, Interrupted, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage, millis};
use gclab_engine::memory::Object;
use gclab_engine::options::{Declaration, Options};
use gclab_engine::sync::{AtomicUsize, Mutex, Ordering::Relaxed};
use gclab_engine::trace::{Compactor, Marker};
use gclab_engine::verify::{Census, Flaw};
use gclab_generations::{FreeRatios, Layout, SURVIVOR_RATIO, Tenuring, Young};
use incremental::Window;
use old::{Old, Promotion};
use options::Settings;
use trigger::{Outlook, Reason, Statistics, Verdict};

/// CMS below ParNew, or with `-XX:-UseParNewGC` below DefNew.
/// `INCREMENTAL` is only the default of `CMSIncrementalMode`.
pub struct ConcurrentMarkSweep<const INCREMENTAL: bool> {
    cms: Collector,
}

/// CMS as `-XX:+UseConcMarkSweepGC` selects it.
pub type Cms = ConcurrentMarkSweep<false>;
/// CMS with `-XX:+CMSIncrementalMode`.
pub type IncrementalCms = ConcurrentMarkSweep<true>;

struct Collector {
    young: Young,
    old: Old,
    compactor: Compactor,
    settings: Settings,
    tenuring: Tenuring,
    /// Wakes the background thread.
    alarm: Alarm,
    /// The allocation that takes eden's top past this rings the alarm.
    wake_at: AtomicUsize,
    window: Option<Window>,
    state: Mutex<State>,
}

/// What pauses and the background thread tell each other.
struct State {
    stage: Stage,
    /// Why the next cycle is due, if it is.
    due: Option<Reason>,
    threshold: usize,
    statistics: Statistics,
    own_trigger: Option<OwnTrigger>,
    free_ratios: FreeRatios,
    scavenges: u64,
    /// Foreground collections since a concurrent sweep last finished.
    foregrounds: u64,
}

type OwnTrigger = Box<dyn FnMut(&Statistics, &Outlook) -> bool + Send>;

impl<const INCREMENTAL: bool> ConcurrentMarkSweep<INCREMENTAL> {
    /// For a [variation](gclab_engine::collector::Variation): starts a cycle when `is_due` says so, and not by HotSpot's
    /// tests, whose options are refused. It is asked after each scavenge between cycles, and every `CMSWaitDuration`.
    pub fn set_trigger(
        &mut self,
        options: &Options,
        is_due: impl FnMut(&Statistics, &Outlook) -> bool + Send + 'static,
    ) -> Result<(), ConfigError> {
        if self.cms.window.is_some() {
            return Err(ConfigError("incremental mode starts cycles by its window, so it takes no trigger".into()));
        }
        options.refuse_given(&options::TRIGGER_OPTIONS, "with this policy's own trigger")?;
        self.cms.state.lock().own_trigger = Some(Box::new(is_due));
        Ok(())
    }
}

impl Collector {
    fn judge(&self, state: &mut State) -> Verdict {
        let outlook = self.outlook(&state.statistics);
        let mut verdict = self.settings.trigger.judge(&state.statistics, &outlook);
        let has_grown = self.old.take_growth() && !self.settings.trigger.is_occupancy_only;
        verdict.reason = match &mut state.own_trigger {
            Some(is_due) => is_due(&state.statistics, &outlook).then_some(Reason::OwnTrigger),
            None => verdict.reason.or(has_grown.then_some(Reason::Growth)),
        };
        state.due = state.due.or(verdict.reason);
        verdict
    }

    /// Returns whether a scavenge was possible and succeeded.
    fn scavenge(&self, pause: &Pause, cause: Cause) -> bool {
        self.is_scavenge_safe() && pause.collection("scavenge", Kind::Young, cause, || self.scavenge_now(pause))
    }

    fn is_scavenge_safe(&self) -> bool {
        let guarantee = self.state.lock().statistics.promoted;
        self.young.can_scavenge() && guarantee.judge(self.young.used_words(), self.old.space.free_words()).is_safe
    }

    fn scavenge_now(&self, pause: &Pause) -> bool {
        let state = &mut *self.state.lock();
        let is_marking = state.stage == Stage::Marking;
        let keeps_cards = is_marking && !pause.is_sabotaged("mod-union table");
        let old = Promotion { old: &self.old, is_marking, keeps_cards };
        let done =
            pause.parallel_if(self.settings.parallel_scavenge, || self.young.scavenge(pause, &old, state.threshold));
        state.scavenges += 1;
        state.statistics.observe_scavenge(pause.start_ms(), done.promoted_words, self.old.take_direct_words());
        if !done.failed {
            let next = self.tenuring.adapt(&done.survivor_words, self.young.to_space().span().len());
            pause.decide("tenuring", &next);
            state.threshold = next.threshold;
            self.plan_interval(pause, state);
        }
        !done.failed
    }

    /// After eden has been emptied: decides what the background thread does until it is full again.
    fn plan_interval(&self, pause: &Pause, state: &mut State) {
        if let Some(window) = &self.window {
            let (outlook, worked_ms) = (self.outlook(&state.statistics), millis(self.alarm.worked()));
            pause.decide("window", &window.plan(&state.statistics, &outlook, worked_ms, self.young.eden.free()));
            self.alarm.suspend(true);
        } else if state.stage == Stage::Idle {
            pause.decide("trigger", &self.judge(state));
        }
        if state.due.is_some() || self.wake_at.load(Relaxed) != usize::MAX {
            self.alarm.ring();
        }
    }

    fn outlook(&self, statistics: &Statistics) -> Outlook {
        let (capacity, used) = (self.old.capacity(), self.old.used_words());
        let young_capacity = self.young.eden.span().len() + self.young.to_space().span().len();
        let free = capacity.saturating_sub(used);
        Outlook {
            // A scavenge may grow the generation, so the guarantee counts that room too.
            is_guarantee_failing: !statistics.promoted.judge(young_capacity, self.old.space.free_words()).is_safe,
            ..Outlook::new(statistics, capacity, free, young_capacity, self.settings.safety_share)
        }
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        if self.young.is_pretenured(request.words) {
            return self.allocate_old(request);
        }
        let grant = self.young.allocate(request)?;
        if matches!(&grant, Grant::Nursery(span) if span.contains(&self.wake_at.load(Relaxed))) {
            self.alarm.ring();
        }
        self.window.iter().for_each(|window| window.follow(&self.young.eden, &self.alarm));
        Some(grant)
    }

    fn allocate_old(&self, request: Request) -> Option<Grant> {
        self.old.allocate(request.words).map(|span| Grant::Tenured(Object(span.start)))
    }

    fn request_cycle(&self, reason: Reason) {
        self.state.lock().due = Some(reason);
        self.alarm.suspend(false);
        self.alarm.ring();
    }
}

// SAFETY: scavenges find old-to-young references through the card barrier. The sweep frees only what is unmarked after
// remark, which rescans the roots, the young generation and every slot changed since the marker read it.
unsafe impl<const INCREMENTAL: bool> Policy for ConcurrentMarkSweep<INCREMENTAL> {
    type Barrier = CardBarrier;

    fn options() -> Vec<Declaration> {
        Settings::options(INCREMENTAL)
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let survivor_parts = setup.options().get(&SURVIVOR_RATIO) as usize + 2;
        let (layout, settings) = (Layout::new(setup, survivor_parts)?, Settings::new(setup)?);
        let (young, tenuring) = (Young::new(setup, &layout)?, Tenuring::new(setup.options())?);
        let marker = Marker::new(setup)?.with_stack_limit(setup, settings.mark_stack_tasks)?;
        let (stage, threshold, statistics) = (Stage::Idle, tenuring.max, Statistics::default());
        let free_ratios = FreeRatios::new(setup.options())?;
        let cms = Collector {
            old: Old::new(setup, &layout, young.watch.cards, marker.marks())?,
            compactor: Compactor::new(setup, marker)?,
            alarm: setup.background_task("cms", settings.concurrent_workers),
            wake_at: AtomicUsize::new(usize::MAX),
            window: Window::new(setup, young.eden.span())?,
            state: Mutex::new(State {
                stage,
                due: None,
                threshold,
                statistics,
                own_trigger: None,
                free_ratios,
                scavenges: 0,
                foregrounds: 0,
            }),
            young,
            settings,
            tenuring,
        };
        if !cms.settings.yields {
            cms.alarm.never_yield();
        }
        Ok(Self { cms })
    }

    fn barrier(&self) -> CardBarrier {
        CardBarrier::new(&self.cms.young.watch)
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        self.cms.allocate(request)
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        let cms = &self.cms;
        let scavenged = cms.scavenge(pause, Cause::AllocationFailure);
        if let Some(grant) = scavenged.then(|| cms.allocate(request)).flatten() {
            return Some(grant);
        }
        cms.foreground(pause, Cause::AllocationFailure, !scavenged);
        cms.allocate(request).or_else(|| {
            cms.foreground(pause, Cause::LastResort, true);
            cms.allocate(request).or_else(|| cms.young.allocate(request)).or_else(|| cms.allocate_old(request))
        })
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        let cms = &self.cms;
        let wants_cycle =
            demand == Demand::Cycle || (demand == Demand::Explicit && cms.settings.explicit_is_concurrent);
        let is_minor = wants_cycle || demand == Demand::Young;
        if !is_minor || !cms.scavenge(pause, demand.cause()) {
            cms.foreground(pause, demand.cause(), is_minor);
        } else if wants_cycle {
            cms.request_cycle(Reason::Requested);
        }
    }

    fn background(&self, _task: usize, gc: &Background) -> Result<(), Interrupted> {
        let reason = self.cms.await_trigger(gc)?;
        self.cms.cycle(gc, reason)
    }

    fn usage(&self) -> Vec<Usage> {
        self.cms.young.usage(Usage::of_words("old", self.cms.old.used_words(), self.cms.old.capacity()))
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.cms.young.audit(census, self.cms.old.space.allocation_map())
    }
}
