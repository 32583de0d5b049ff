//! Virtual workers, for the scaling model. They run the real jobs on the real heap, as coroutines of the leader's
//! thread, and each has a clock that advances by the [`Prices`] of the work that it reports.
//!
//! Invariants:
//! 1. A worker acts on shared scheduling state (a claim, an offer, a flag) only while its clock is the earliest. So
//!    those acts happen in the order of virtual time, and the same heap and prices always give the same schedule.
//! 2. Whoever ends a wait calls [`release_one`] or [`release_all`], as a waiting worker does not poll.
//! 3. Outside a rehearsal every hook here does nothing. None is on a per-object path, except through [`Metered`].
//!
//! The phases of a rehearsal have virtual times, and the counters named here, in [`Unit`] and in [`Loss`].

mod prices;
mod stage;
mod turns;

pub use prices::{Loss, Prices, Unit};
pub(crate) use turns::run;

use crate::events::WorkerEvent;
use stage::Stage;
use std::cell::{Cell, RefCell};

/// Counter: the time that the leader spent between jobs.
pub const BETWEEN_JOBS_NS: &str = "between_jobs_ns";
/// Counter: the longest stretch of each job in which a worker could hand nothing over, added up.
pub const LONGEST_STEPS_NS: &str = "longest_steps_ns";
/// Counter, with one worker: the objects that a tracing phase reaches.
pub const REACHED: &str = "reached";
/// Counter, with one worker: the objects on the shortest path to the farthest of those.
pub const DEPTH: &str = "depth";

/// The most virtual workers.
pub const MAX_WORKERS: usize = 256;

/// What to [rehearse](crate::Heap::rehearse) collections on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lockstep {
    pub(crate) prices: Prices,
    is_wanted: [bool; MAX_WORKERS],
}

impl Lockstep {
    /// Each of `counts` from 1 to [`MAX_WORKERS`], at `prices`.
    pub fn new(prices: Prices, counts: &[usize]) -> Self {
        Self { prices, is_wanted: std::array::from_fn(|index| counts.contains(&(index + 1))) }
    }

    pub(crate) fn counts(&self) -> impl Iterator<Item = usize> {
        (1..=MAX_WORKERS).filter(|count| self.is_wanted[count - 1])
    }
}

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    /// Ends with the rehearsal's process. Having no destructor makes it quicker to reach.
    static STAGE: RefCell<Option<&'static mut Stage>> = const { RefCell::new(None) };
}

/// Whether this thread is in a rehearsal.
#[inline(always)]
pub(crate) fn is_on() -> bool {
    !cfg!(loom) && IS_ON.get()
}

#[inline]
fn with_stage<R>(body: impl FnOnce(&mut Stage) -> R) -> R {
    STAGE.with_borrow_mut(|stage| body(stage.as_mut().expect("this is a rehearsal")))
}

#[inline(always)]
fn if_on(hook: impl FnOnce()) {
    #[cold]
    #[inline(never)]
    fn apart(hook: impl FnOnce()) {
        hook();
    }
    if is_on() {
        apart(hook);
    }
}

/// From now on this thread's phases are modelled, on at most `workers`.
pub(crate) fn begin(prices: Prices, workers: usize) {
    STAGE.set(Some(Box::leak(Box::new(Stage::new(prices, workers)))));
    IS_ON.set(true);
}

pub(crate) fn begin_phase(workers: usize) {
    if_on(|| with_stage(|stage| stage.begin_phase(workers)));
}

/// Replaces the times of `parts` with virtual ones, and returns the phase's virtual length in milliseconds.
pub(crate) fn end_phase(parts: &mut [WorkerEvent]) -> f64 {
    with_stage(|stage| stage.end_phase(parts))
}

/// The caller has done `count` of `unit`.
#[inline(always)]
pub(crate) fn charge(unit: Unit, count: usize) {
    if_on(|| with_stage(|stage| stage.charge(unit, count as f64)));
}

/// The caller is about to act on shared state: every worker with an earlier clock goes first.
#[inline(always)]
pub(crate) fn pace() {
    if_on(|| turns::yield_if_ahead(0));
}

/// The caller is about to write `shared`, whose cache line one worker can have at a time.
#[inline(always)]
pub(crate) fn contend<T>(shared: &T) {
    if_on(|| {
        turns::yield_if_ahead(0);
        with_stage(|stage| stage.contend(std::ptr::from_ref(shared).addr()));
    });
}

/// Suspends the caller until another worker releases it.
pub(crate) fn wait(loss: Loss) {
    turns::wait(loss);
}

/// Lets the worker that has waited longest try again.
#[inline(always)]
pub(crate) fn release_one() {
    if_on(|| with_stage(|stage| stage.release(1)));
}

/// Lets every waiting worker try again.
#[inline(always)]
pub(crate) fn release_all() {
    if_on(|| with_stage(|stage| stage.release(usize::MAX)));
}

/// Says whether the caller, were it real, would be running the code that has atomics.
pub(crate) fn use_atomics(is_shared: bool) {
    with_stage(|stage| stage.actor().uses_atomics = is_shared);
}

/// How a per-object loop is compiled. Real workers get no trace of the model.
pub(crate) trait Mode {
    /// Whether other threads may race with this one.
    const SHARED: bool;

    /// As [`charge`].
    #[inline(always)]
    fn charge(_unit: Unit, _count: usize) {}

    /// Charges one `unit`, unless the worker would do without atomics.
    #[inline(always)]
    fn charge_atomic(_unit: Unit) {}

    /// The worker sets bits in word `index` of the mark bitmap.
    #[inline(always)]
    fn write_marks(_index: usize) {}

    /// The worker needs the heap's `word`, and has `others` on their way from memory beside it.
    #[inline(always)]
    fn fetch(_word: usize, _others: usize) {}

    /// The worker looks whether another is hungry.
    #[inline(always)]
    fn glance() {}
}

/// For a worker that has the heap to itself.
pub(crate) struct Alone;
/// For one of several.
pub(crate) struct Shared;
/// For a virtual worker.
pub(crate) struct Metered;

impl Mode for Alone {
    const SHARED: bool = false;
}

impl Mode for Shared {
    const SHARED: bool = true;
}

impl Mode for Metered {
    const SHARED: bool = true;

    fn charge(unit: Unit, count: usize) {
        with_stage(|stage| stage.charge(unit, count as f64));
    }

    fn charge_atomic(unit: Unit) {
        with_stage(|stage| {
            let count = u8::from(stage.actor().uses_atomics);
            stage.charge(unit, count.into());
        });
    }

    fn write_marks(index: usize) {
        Self::charge_atomic(Unit::MarkAtomic);
        with_stage(|stage| stage.write_marks(index));
    }

    fn fetch(word: usize, others: usize) {
        with_stage(|stage| stage.fetch(word, others));
    }

    /// A look changes nothing, so it may come a little early. That saves a switch per object.
    fn glance() {
        const SLACK_PICOSECONDS: u64 = 500_000;
        turns::yield_if_ahead(SLACK_PICOSECONDS);
        with_stage(Stage::glance);
    }
}
