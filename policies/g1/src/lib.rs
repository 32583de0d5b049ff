//! Garbage-First: a heap of regions, evacuated a few at a time so that each pause meets a goal.
//!
//! 1. When eden has taken its quota of regions, a pause **evacuates** the young generation (`evacuation.rs`).
//! 2. When the old regions pass the marking threshold (`threshold.rs`), such a pause also starts a **cycle**, which
//!    finds out what is live in each (`cycle.rs`).
//! 3. After the cycle, **mixed** pauses also evacuate the old regions that give the most back for their cost.
//! 4. If none of that makes room, a **full** collection compacts the heap (`full.rs`).
//!
//! A [cost model](prediction) learnt from past pauses drives the [sizing] of eden and of each collection set.

mod audit;
mod capacity;
mod cycle;
mod evacuation;
mod full;
mod mmu;
mod options;
mod pause;
pub mod prediction;
pub mod sizing;
mod threshold;
mod variation;

use capacity::Capacity;
use gclab_engine::ConfigError;
use gclab_engine::barrier::{DualCards, RegionBarrier, RememberedSets, Snapshot};
use gclab_engine::collector::{Alarm, Background, Demand, Grant, Interrupted, Pause, Policy, Request, Setup};
use gclab_engine::events::{Cause, Usage};
use gclab_engine::memory::{Object, Span};
use gclab_engine::options::Declaration;
use gclab_engine::space::{Region, RegionKind, RegionSpace};
use gclab_engine::sync::{AtomicUsize, Mutex, Ordering::Relaxed};
use gclab_engine::trace::{Compactor, Marker};
use gclab_engine::verify::{Census, Flaw};
use gclab_generations::{CopyBuffers, Tenuring};
use options::Settings;
use sizing::{Candidate, Planner};
use threshold::MarkingThreshold;

/// The remembered set of a humongous object may have this many entries; beyond that it is not worth scanning.
const HUMONGOUS_SET_ENTRIES: usize = 256;

/// The G1 collector.
pub struct G1 {
    regions: RegionSpace,
    cards: DualCards,
    sets: RememberedSets,
    snapshot: Snapshot,
    compactor: Compactor,
    settings: Settings,
    tenuring: Tenuring,
    buffers: CopyBuffers,
    marking_alarm: Alarm,
    refinement_alarm: Alarm,
    /// Eden's size until the next pause.
    eden_words: AtomicUsize,
    /// How much of that has been handed out.
    eden_granted: AtomicUsize,
    state: Mutex<State>,
}

/// Where G1 is in its round of young pauses, marking and mixed pauses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Young,
    /// The next pause starts a cycle.
    CycleDue,
    Marking,
    /// Marking is complete, and the candidates' remembered sets are not.
    Rebuilding,
    /// Eden was sized before there were candidates, so the next pause takes none.
    PrepareMixed,
    Mixed,
}

/// What pauses and the background threads tell each other.
struct State {
    stage: Stage,
    /// Whether the mark bitmap is in use or has yet to be cleared.
    has_marks: bool,
    planner: Planner,
    capacity: Option<Capacity>,
    threshold: MarkingThreshold,
    /// A variation's, in place of the threshold.
    own_trigger: Option<Box<dyn FnMut(usize, usize) -> bool + Send>>,
    tenuring_threshold: usize,
    /// Old regions worth evacuating, the best last.
    candidates: Vec<Candidate>,
    /// The survivors of the pause that started the cycle, until they have been scanned.
    root_regions: Vec<Span>,
    /// The parts of them that have yet to be.
    root_pieces: Vec<Span>,
    /// Words in old and humongous regions.
    tenured_words: usize,
}

/// The spans of the old and humongous `regions`, with neighbours joined.
fn tenured_spans<'a>(regions: impl IntoIterator<Item = &'a Region>) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for region in regions.into_iter().filter(|region| !region.kind.is_young()) {
        match spans.last_mut() {
            Some(last) if last.end == region.span.start => last.end = region.span.end,
            _ => spans.push(region.span.clone()),
        }
    }
    spans
}

impl G1 {
    fn is_humongous(&self, request: Request) -> bool {
        request.words > self.regions.region_words() / 2
    }

    /// Allocates if there is room, whether or not a cycle is due.
    fn allocate_now(&self, request: Request) -> Option<Grant> {
        if !self.is_humongous(request) {
            let eden_words = self.eden_words.load(Relaxed);
            let preferred = request.preferred_words(eden_words).min(self.regions.region_words() / 2);
            let span = self.regions.allocate(RegionKind::Eden, request.words, preferred)?;
            let granted = self.eden_granted.fetch_add(span.len(), Relaxed);
            if (granted + 1..=granted + span.len()).contains(&(eden_words / 2)) && self.state.lock().tracks_old() {
                self.refinement_alarm.ring();
            }
            return Some(Grant::Nursery(span));
        }
        let region = self.regions.allocate_humongous(request.words)?;
        self.sets.track(region.span.clone(), HUMONGOUS_SET_ENTRIES);
        self.state.lock().tenured_words += region.span.len();
        Some(Grant::Tenured(Object(region.span.start)))
    }

    /// Whether a humongous allocation of `words` must start a cycle first.
    fn humongous_starts_cycle(&self, words: usize) -> bool {
        let state = &mut *self.state.lock();
        if state.stage == Stage::Young && self.judge_cycle(state, words).is_due {
            state.stage = Stage::CycleDue;
        }
        state.stage == Stage::CycleDue && !state.has_marks
    }

    /// Whether a cycle is due once `more` words are tenured.
    fn judge_cycle(&self, state: &mut State, more: usize) -> threshold::Verdict {
        let tenured = state.tenured_words + more;
        let mut verdict = state.threshold.judge(tenured);
        if let Some(is_due) = &mut state.own_trigger {
            verdict.is_due = is_due(tenured, self.regions.capacity() * self.regions.region_words());
        }
        verdict
    }

    fn marker(&self) -> &Marker {
        self.compactor.marker()
    }
}

// SAFETY: an evacuation finds references into its regions through roots, dirty cards and complete remembered sets.
// Cleanup frees only regions in which SATB marking found nothing. A full collection traces the whole heap.
unsafe impl Policy for G1 {
    type Barrier = RegionBarrier;

    fn options() -> Vec<Declaration> {
        Settings::options()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let region_words = options::region_words(setup)?;
        setup.reserve(region_words)?;
        let regions = RegionSpace::new(setup, region_words)?;
        let (settings, tenuring) = (Settings::new(setup)?, Tenuring::new(setup.options())?);
        let marker = Marker::new(setup)?.with_stack_limit(setup, settings.mark_stack_tasks)?;
        let state = State {
            stage: Stage::Young,
            has_marks: false,
            planner: options::planner(setup.options(), &regions)?,
            capacity: Capacity::new(setup.options(), &regions)?,
            threshold: options::marking_threshold(setup.options(), &regions),
            own_trigger: None,
            tenuring_threshold: tenuring.max,
            candidates: Vec::new(),
            root_regions: Vec::new(),
            root_pieces: Vec::new(),
            tenured_words: 0,
        };
        let g1 = Self {
            // A humongous object must never fit a buffer, or it would be copied.
            buffers: CopyBuffers::new(setup, region_words / 2),
            cards: DualCards::new(setup)?,
            sets: RememberedSets::new(&regions),
            snapshot: Snapshot::new(&marker, settings.satb_buffer_entries),
            compactor: Compactor::new(setup, marker)?,
            marking_alarm: setup.background_task("g1 marking", settings.concurrent_workers),
            refinement_alarm: setup.background_task("g1 refinement", 1),
            eden_words: AtomicUsize::new(0),
            eden_granted: AtomicUsize::new(0),
            state: Mutex::new(state),
            regions,
            settings,
            tenuring,
        };
        g1.size_young(&mut g1.state.lock(), 0.0);
        Ok(g1)
    }

    fn barrier(&self) -> RegionBarrier {
        RegionBarrier::new(self.regions.map(), &self.cards, &self.snapshot)
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        if self.is_humongous(request) && self.humongous_starts_cycle(request.words) {
            return None;
        }
        self.allocate_now(request)
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        let cause = if self.is_humongous(request) { Cause::HumongousAllocation } else { Cause::AllocationFailure };
        self.evacuation_pause(pause, cause);
        let compact_and_allocate = |cause| {
            self.compact(pause, cause);
            self.allocate_now(request)
        };
        self.allocate_now(request)
            .or_else(|| compact_and_allocate(cause))
            .or_else(|| compact_and_allocate(Cause::LastResort))
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        if demand == Demand::Full || (demand == Demand::Explicit && !self.settings.explicit_is_concurrent) {
            return self.compact(pause, demand.cause());
        }
        if demand != Demand::Young {
            let state = &mut *self.state.lock();
            // Stress must not keep mixed pauses from happening, while a program that asks expects a cycle.
            if state.stage == Stage::Young || (demand == Demand::Explicit && state.is_collecting_old()) {
                self.drop_candidates(state);
                state.stage = Stage::CycleDue;
            }
        }
        self.evacuation_pause(pause, demand.cause());
    }

    fn background(&self, task: usize, gc: &Background) -> Result<(), Interrupted> {
        if task == 0 { self.cycle(gc) } else { self.refine(gc) }
    }

    fn usage(&self) -> Vec<Usage> {
        self.regions.usage()
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.check(census)
    }
}

impl State {
    fn tracks_old(&self) -> bool {
        self.stage == Stage::Rebuilding || self.is_collecting_old()
    }

    fn is_collecting_old(&self) -> bool {
        matches!(self.stage, Stage::PrepareMixed | Stage::Mixed)
    }
}
