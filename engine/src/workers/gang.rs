//! Hands a job to whichever pinned helpers arrive while the leader is still at it.
//!
//! Invariants:
//! 1. A helper reads the job only while it is counted in an open gate, and [`Gang::run`] returns only when the gate
//!    is shut and empty. So the job may borrow from the leader's stack.
//! 2. A panic on any worker raises `failed`, which ends every wait for that worker, and is rethrown by the leader.

use super::lockstep::{self, Loss};
use super::{Placement, Role};
use crate::events::Counters;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::thread::{self, Thread};
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, Patience, spin_briefly};
use crate::{ConfigError, os};
use crossbeam::utils::CachePadded;
use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicPtr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// The gate holds a job number above this bit, and the count of helpers inside below it.
const OPEN: u64 = 1 << 16;
const INSIDE: u64 = OPEN - 1;
/// In a seat, in place of a worker number.
const OFF_DUTY: usize = 0;

pub(super) type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// The workers that worker `id` wakes before it starts on a job. Each call takes microseconds, which the leader of a large
/// gang cannot spare for everyone.
pub(super) fn followers(id: usize, workers: usize) -> Range<usize> {
    const EACH: usize = 3;
    id * EACH + 1..workers.min((id + 1) * EACH + 1)
}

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
    pub(crate) fn wait_for<R>(&mut self, loss: Loss, mut attempt: impl FnMut() -> Option<R>) -> R {
        if let Some(result) = attempt() {
            return result;
        }
        let (start, patience) = (Instant::now(), Patience::default());
        loop {
            if lockstep::is_on() {
                lockstep::wait(loss);
            } else {
                patience.wait();
            }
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
    /// Each helper's thread, and its CPU if pinned.
    helpers: OnceLock<Vec<(Thread, Option<usize>)>>,
    workers: usize,
    failed: AtomicBool,
    first_panic: Mutex<Option<Box<dyn Any + Send>>>,
    disbanded: AtomicBool,
}

pub(crate) struct Gang {
    shared: Arc<Shared>,
    _pool: Option<rayon::ThreadPool>,
}

impl Gang {
    /// A gang of `workers`, the leader included, whose helpers take the places `seats` of `role`. Before they settle,
    /// `prepare` runs on their pool, for data-parallel work.
    #[cfg(not(loom))]
    pub fn new(
        workers: usize,
        placement: &Placement,
        (role, seats): (Role, Range<usize>),
        prepare: impl FnOnce(Option<&rayon::ThreadPool>),
    ) -> Result<Self, ConfigError> {
        if workers == 1 {
            prepare(None);
            return Ok(Self { shared: Shared::new(workers, 0), _pool: None });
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
        let shared = Shared::new(workers, seats.len());
        shared.helpers.get_or_init(|| helpers);
        let served = Arc::clone(&shared);
        pool.spawn_broadcast(move |context| served.serve(context.index()));
        Ok(Self { shared, _pool: Some(pool) })
    }

    /// In a model the helpers are loom's threads, and have no CPUs.
    #[cfg(loom)]
    pub fn new(
        workers: usize,
        _: &Placement,
        _: (Role, Range<usize>),
        _: impl FnOnce(Option<&rayon::ThreadPool>),
    ) -> Result<Self, ConfigError> {
        let shared = Shared::new(workers, workers - 1);
        let start = |(index, served): (usize, Arc<Shared>)| (thread::helper(move || served.serve(index)), None);
        let helpers = std::iter::repeat_n(Arc::clone(&shared), workers - 1).enumerate().map(start).collect();
        shared.helpers.get_or_init(|| helpers);
        Ok(Self { shared, _pool: None })
    }

    pub fn workers(&self) -> usize {
        self.shared.workers
    }

    pub fn worker(&self, id: usize) -> Worker<'_> {
        let (steal, idle) = (Duration::ZERO, Duration::ZERO);
        Worker { id, steal, idle, counters: Counters::new(), failed: &self.shared.failed }
    }

    /// Gives the helpers their numbers, and wakes the first. They sleep again if no job comes soon after this one.
    fn summon(&self) {
        let shared = &*self.shared;
        if shared.seated().all(|(_, seat)| seat.load(Relaxed) == OFF_DUTY) {
            let here = os::current_cpu().filter(|_| shared.seats.len() >= shared.workers);
            let elsewhere = shared.seated().filter(|((_, cpu), _)| cpu.is_none() || *cpu != here);
            elsewhere.zip(1..shared.workers).for_each(|((_, seat), id)| seat.store(id, Relaxed));
        }
        shared.wake_followers(0);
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
    fn new(workers: usize, helpers: usize) -> Arc<Self> {
        Arc::new(Self { workers, seats: (0..helpers).map(|_| CachePadded::default()).collect(), ..Self::default() })
    }

    fn seated(&self) -> impl Iterator<Item = (&(Thread, Option<usize>), &CachePadded<AtomicUsize>)> {
        self.helpers.get().into_iter().flatten().zip(&self.seats)
    }

    /// A follower that is missed only sits the job out.
    fn wake_followers(&self, id: usize) {
        let ids = followers(id, self.workers);
        let following = self.seated().filter(|(_, seat)| ids.contains(&seat.load(Relaxed)));
        following.take(ids.len()).for_each(|((thread, _), _)| thread.unpark());
    }

    fn relay(&self, seat: &AtomicUsize) {
        let any_has_followers = !followers(1, self.workers).is_empty();
        if any_has_followers && let id @ 1.. = seat.load(Relaxed) {
            self.wake_followers(id);
        }
    }

    fn serve(&self, index: usize) {
        let seat = &self.seats[index];
        let (mut served, mut relayed) = (0, 0);
        while !self.disbanded.load(Relaxed) {
            let mut gate = 0;
            let mut is_offered = || {
                gate = self.gate.load(Relaxed);
                gate & OPEN != 0 && gate & !INSIDE != served
            };
            if !spin_briefly(|| seat.load(Relaxed) == OFF_DUTY || is_offered()) || seat.load(Relaxed) == OFF_DUTY {
                thread::park();
                // The job may be over already, but the next is not far off.
                self.relay(seat);
            } else if gate & OPEN != 0 && gate & !INSIDE != served {
                // Outside the gate, so that the leader never waits for these calls.
                if std::mem::replace(&mut relayed, gate & !INSIDE) != gate & !INSIDE {
                    self.relay(seat);
                }
                if self.gate.compare_exchange(gate, gate + 1, Acquire, Relaxed).is_err() {
                    continue;
                }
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
        self.shared.seated().for_each(|((thread, _), _)| thread.unpark());
    }
}
