//! Hands a job to whichever pinned helpers arrive while the leader is still at it.
//!
//! Invariants:
//! 1. A helper reads the job only while it is counted in an open gate, and [`Gang::run`] returns only when the gate
//!    is shut and empty. So the job may borrow from the leader's stack.
//! 2. A panic on any worker raises `failed`, which ends every wait for that worker, and is rethrown by the leader.

use super::{Placement, Role};
use crate::events::Counters;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::thread::{self, Thread};
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, Patience, spin_briefly};
use crate::{ConfigError, os};
use crossbeam::utils::CachePadded;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicPtr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The gate holds a job number above this bit, and the count of helpers inside below it.
const OPEN: u64 = 1 << 16;
const INSIDE: u64 = OPEN - 1;
/// In a seat, in place of a worker number.
const OFF_DUTY: usize = 0;

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// One thread's part in a parallel job.
pub struct Worker<'a> {
    id: usize,
    pub(crate) steal: Duration,
    pub(crate) idle: Duration,
    pub(crate) counters: Counters,
    failed: &'a AtomicBool,
}

impl Worker<'_> {
    /// The worker's number, from 0.
    pub fn id(&self) -> usize {
        self.id
    }

    /// Adds to one of this worker's counters for the phase. Not for per-object use.
    pub fn count(&mut self, name: &'static str, amount: usize) {
        *self.counters.entry(name.into()).or_default() += amount as u64;
    }

    /// Waits, as idle time, until `attempt` gives a result. Unwinds if another worker has panicked.
    pub(crate) fn wait_for<R>(&mut self, mut attempt: impl FnMut() -> Option<R>) -> R {
        if let Some(result) = attempt() {
            return result;
        }
        let (start, patience) = (Instant::now(), Patience::default());
        loop {
            patience.wait();
            if let Some(result) = attempt() {
                self.idle += start.elapsed();
                return result;
            }
            if self.failed.load(Relaxed) {
                resume_unwind(Box::new("another worker panicked"));
            }
        }
    }
}

#[derive(Default)]
struct Shared {
    gate: CachePadded<AtomicU64>,
    /// Points to a [`Job`] on the leader's stack.
    job: AtomicPtr<()>,
    /// Per helper, the worker number that it has for now.
    seats: Vec<CachePadded<AtomicUsize>>,
    failed: AtomicBool,
    first_panic: Mutex<Option<Box<dyn Any + Send>>>,
    disbanded: AtomicBool,
}

pub(crate) struct Gang {
    workers: usize,
    shared: Arc<Shared>,
    /// Each helper's thread, and its CPU if pinned.
    helpers: Vec<(Thread, Option<usize>)>,
    _pool: Option<rayon::ThreadPool>,
}

impl Gang {
    /// A gang of `workers`, the leader included, whose helpers take the places `seats` of `role`. Before they settle,
    /// `prepare` runs on their pool, for data-parallel work.
    #[cfg(not(loom))]
    pub fn new(
        workers: usize,
        placement: &Placement,
        (role, seats): (Role, std::ops::Range<usize>),
        prepare: impl FnOnce(Option<&rayon::ThreadPool>),
    ) -> Result<Self, ConfigError> {
        if workers == 1 {
            prepare(None);
            return Ok(Self { workers, shared: Arc::default(), helpers: Vec::new(), _pool: None });
        }
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(seats.len())
            .thread_name(move |index| format!("gc {role:?} {index}").to_lowercase())
            .build()
            .map_err(|error| ConfigError(format!("cannot start {workers} GC threads: {error}")))?;
        let helpers = pool.broadcast(|context| {
            let seat = seats.start + context.index();
            placement.seat(role, seat);
            (thread::current(), placement.cpu_for(role, seat))
        });
        prepare(Some(&pool));
        let shared = Arc::new(Shared { seats: seats.map(|_| CachePadded::default()).collect(), ..Shared::default() });
        let served = Arc::clone(&shared);
        pool.spawn_broadcast(move |context| served.serve(context.index()));
        Ok(Self { workers, shared, helpers, _pool: Some(pool) })
    }

    /// In a model the helpers are loom's threads, and have no CPUs.
    #[cfg(loom)]
    pub fn new(
        workers: usize,
        _: &Placement,
        _: (Role, std::ops::Range<usize>),
        _: impl FnOnce(Option<&rayon::ThreadPool>),
    ) -> Result<Self, ConfigError> {
        let shared =
            Arc::new(Shared { seats: (1..workers).map(|_| CachePadded::default()).collect(), ..Shared::default() });
        let start = |(index, served): (usize, Arc<Shared>)| (thread::helper(move || served.serve(index)), None);
        let helpers = std::iter::repeat_n(Arc::clone(&shared), workers - 1).enumerate().map(start).collect();
        Ok(Self { workers, shared, helpers, _pool: None })
    }

    pub fn workers(&self) -> usize {
        self.workers
    }

    pub fn worker(&self, id: usize) -> Worker<'_> {
        let (steal, idle) = (Duration::ZERO, Duration::ZERO);
        Worker { id, steal, idle, counters: Counters::new(), failed: &self.shared.failed }
    }

    /// Wakes the helpers, so that they are spinning when a job comes. They sleep again if none comes soon.
    pub fn summon(&self) {
        let seats = || self.helpers.iter().zip(&self.shared.seats);
        if seats().all(|(_, seat)| seat.load(Relaxed) == OFF_DUTY) {
            let here = os::current_cpu().filter(|_| self.helpers.len() >= self.workers);
            let elsewhere = seats().filter(|((_, cpu), _)| cpu.is_none() || *cpu != here);
            elsewhere.zip(1..self.workers).for_each(|((_, seat), id)| seat.store(id, Relaxed));
        }
        seats().filter(|(_, seat)| seat.load(Relaxed) != OFF_DUTY).for_each(|((thread, _), _)| thread.unpark());
    }

    /// Sends the helpers to sleep at once, as the mutators are about to need their CPUs.
    pub fn dismiss(&self) {
        self.shared.seats.iter().for_each(|seat| seat.store(OFF_DUTY, Relaxed));
    }

    /// Calls `job(0)`, and `job(n)` on each helper that arrives before that returns. Only one thread may lead at a
    /// time. Returns how long the leader then waited for the helpers.
    pub fn run(&self, job: Job) -> Duration {
        let shared = &*self.shared;
        shared.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        // Opens the next job. Pairs with the exchange in `serve`, which then sees the job and the seats.
        shared.gate.fetch_add(3 * OPEN, Release);
        self.summon();
        shared.attempt(|| job(0));
        let (finished, patience) = (Instant::now(), Patience::default());
        shared.gate.fetch_sub(OPEN, Relaxed);
        // Pairs with the subtraction in `serve`: all that the helpers did is visible from here on.
        while shared.gate.load(Acquire) & INSIDE != 0 {
            patience.wait();
        }
        if shared.failed.load(Relaxed) {
            let panic = shared.first_panic.lock().expect("never held across a panic").take();
            resume_unwind(panic.unwrap_or_else(|| Box::new("a worker panicked earlier")));
        }
        finished.elapsed()
    }
}

impl Shared {
    fn serve(&self, index: usize) {
        let seat = &self.seats[index];
        let mut served = 0;
        while !self.disbanded.load(Relaxed) {
            let mut gate = 0;
            let mut is_offered = || {
                gate = self.gate.load(Relaxed);
                gate & OPEN != 0 && gate & !INSIDE != served
            };
            if !spin_briefly(|| seat.load(Relaxed) == OFF_DUTY || is_offered()) || seat.load(Relaxed) == OFF_DUTY {
                thread::park();
            } else if gate & OPEN != 0
                && gate & !INSIDE != served
                && self.gate.compare_exchange(gate, gate + 1, Acquire, Relaxed).is_ok()
            {
                served = gate & !INSIDE;
                // SAFETY: this helper is inside an open gate, so the leader is still in `run` (invariant 1).
                let job = unsafe { *self.job.load(Relaxed).cast::<Job>() };
                match seat.load(Relaxed) {
                    OFF_DUTY => {}
                    id => self.attempt(|| job(id)),
                }
                // Pairs with the load in `run`.
                self.gate.fetch_sub(1, Release);
            }
        }
    }

    fn attempt(&self, job: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(job)) {
            self.first_panic.lock().expect("never held across a panic").get_or_insert(panic);
            self.failed.store(true, Relaxed);
        }
    }
}

impl Drop for Gang {
    fn drop(&mut self) {
        self.shared.disbanded.store(true, Relaxed);
        self.helpers.iter().for_each(|(thread, _)| thread.unpark());
    }
}
