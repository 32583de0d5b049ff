//! The one stream of events from which every metric, log and trace derives.
//!
//! Invariant: times are milliseconds since the heap was made, and a figure that was not measured is absent, never 0.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A name that is a literal when recorded and owned when read back.
pub type Name = Cow<'static, str>;

/// Named totals. Adding to a name accumulates.
pub type Counters = BTreeMap<Name, u64>;

/// Everything that a heap has recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Events {
    /// Each time that the mutators were stopped, in order.
    pub pauses: Vec<PauseEvent>,
    /// Each collection and concurrent phase, in the order that they ended.
    pub collections: Vec<Collection>,
    /// With a census: each look at true reachability, in order.
    pub surveys: Vec<Survey>,
    /// On a counting heap: one for each time that a thread detached.
    pub store_tallies: Vec<StoreTally>,
    /// For the scaling model: each try of a collection on virtual workers.
    pub rehearsals: Vec<Rehearsal>,
}

/// How a collection would have gone on [virtual workers](crate::workers::lockstep).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rehearsal {
    /// The [`Collection::start_ms`] of the real one.
    pub start_ms: f64,
    /// How many there were.
    pub workers: usize,
    /// Its phases, with modelled lengths.
    pub phases: Vec<PhaseEvent>,
}

/// The heap at the end of a pause, as it truly is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// When it was taken.
    pub at_ms: f64,
    /// What has been handed to mutators over the life of the heap.
    pub allocated_bytes: u64,
    /// What the policy holds to be in use.
    pub used_bytes: u64,
    /// What the roots reach.
    pub reachable_bytes: u64,
    /// The last collection of that pause, if it had one.
    pub follows: Option<Kind>,
}

/// The reference stores that one thread made while attached.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoreTally {
    /// When it detached.
    pub at_ms: f64,
    /// All but initialising stores.
    pub stores: u64,
    /// Those that its barrier recorded, if the barrier tells.
    pub recorded: Option<u64>,
}

/// One stop of the world, from the request until the mutators may all resume.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PauseEvent {
    /// Counts from 0 over the life of the heap.
    pub id: u64,
    /// When the stop was requested.
    pub start_ms: f64,
    /// The whole length, with the time to safepoint.
    pub ms: f64,
    /// How long the last thread took to stop.
    pub to_safepoint_ms: f64,
}

/// What a collection covers. A pause with several counts as the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A phase that runs beside the mutators.
    Concurrent,
    /// A pause that belongs to a concurrent cycle, such as remark.
    Cycle,
    /// The young generation.
    Young,
    /// The young generation and part of the old.
    Mixed,
    /// The whole heap.
    Full,
}

/// Why a collection ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// An allocation did not fit.
    AllocationFailure,
    /// An allocation of more than half a region.
    HumongousAllocation,
    /// The last attempt before reporting that memory has run out.
    LastResort,
    /// The program asked, as with `System.gc()`.
    Explicit,
    /// `--stress` asked.
    Stress,
    /// It is a step of a concurrent cycle.
    Cycle,
}

/// Something worth counting that happened in a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Incident {
    /// A concurrent cycle began.
    CycleStart,
    /// The old generation could not take a survivor.
    PromotionFailure,
    /// No region could take a survivor.
    EvacuationFailure,
    /// The old generation had to be collected before the running cycle was done.
    ConcurrentModeFailure,
    /// A pause was longer than its goal. The decision `prediction` says why.
    PauseGoalMissed,
    /// An explicit collection cut the running cycle short.
    ConcurrentModeInterrupted,
}

/// How full one space is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Such as `eden`, `survivor` or `old`.
    pub space: Name,
    /// Bytes allocated, live or not.
    pub used_bytes: u64,
    /// Bytes that the space may hold at its present size.
    pub capacity_bytes: u64,
}

impl Usage {
    /// From sizes in words.
    pub fn of_words(space: &'static str, used: usize, capacity: usize) -> Self {
        let bytes = |words| (words * crate::memory::WORD_BYTES) as u64;
        Self { space: space.into(), used_bytes: bytes(used), capacity_bytes: bytes(capacity) }
    }
}

/// One collection within a pause, or one concurrent phase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    /// Such as `scavenge` or `remark`.
    pub name: Name,
    /// What it covers.
    pub kind: Kind,
    /// Why it ran.
    pub cause: Cause,
    /// The [`PauseEvent::id`] of its pause; none for a concurrent phase.
    pub pause: Option<u64>,
    /// For a concurrent phase: the background thread that led it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Name>,
    /// When it began.
    pub start_ms: f64,
    /// How long it took.
    pub ms: f64,
    /// The spaces at its start.
    pub before: Vec<Usage>,
    /// The spaces at its end.
    pub after: Vec<Usage>,
    /// Failures and other countable happenings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<Incident>,
    /// What each heuristic decided, with its reasons.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub decisions: BTreeMap<Name, serde_json::Value>,
    /// The policy's own figures.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<Name, f64>,
    /// Its phases, in order.
    pub phases: Vec<PhaseEvent>,
}

impl Collection {
    /// The sum of the counter `name` over all phases and workers, if any of them has it.
    pub fn counter(&self, name: &str) -> Option<u64> {
        let workers = self.phases.iter().flat_map(|phase| &phase.workers);
        workers.filter_map(|worker| worker.counters.get(name).copied()).reduce(|a, b| a + b)
    }
}

/// One named step of a collection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseEvent {
    /// Such as `mark`.
    pub name: Name,
    /// When it began.
    pub start_ms: f64,
    /// How long it took.
    pub ms: f64,
    /// For a concurrent phase: when each of its waits began and ended. It worked in between.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_ms: Vec<(f64, f64)>,
    /// By worker number. Worker 0 is the thread that leads the phase.
    pub workers: Vec<WorkerEvent>,
}

/// One worker's part in a phase. The three times add up to the phase's length.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkerEvent {
    /// Time spent on tasks.
    pub work_ms: f64,
    /// Time spent handing work over and taking it.
    pub steal_ms: f64,
    /// Time with nothing to do, including time before it joined.
    pub idle_ms: f64,
    /// What it did, such as `copied_bytes`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: Counters,
}

/// A duration in the unit of all events.
pub fn millis(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}

/// The origin of a heap's event times.
#[derive(Clone, Copy)]
pub struct Clock(Instant);

impl Clock {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn ms_at(self, instant: Instant) -> f64 {
        millis(instant - self.0)
    }

    /// The time now.
    pub fn now_ms(self) -> f64 {
        self.ms_at(Instant::now())
    }
}
