//! Two ways to divide work: claiming pieces of a known range, and sharing tasks that tracing discovers.
//!
//! Invariant of the pool: `outstanding` counts the workers that hold tasks plus the batches on offer, so it is 0 only
//! when no task exists. Workers keep tasks on private stacks and offer some only when another worker is hungry.

use super::lockstep::{self, Loss, Unit};
use super::{Task, Worker};
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicUsize, racy_point};
use crossbeam::utils::CachePadded;
use std::ops::Range;
use std::time::Instant;

/// Hands out the pieces of a range, each to one worker, lowest first.
pub struct Claims {
    next: CachePadded<AtomicUsize>,
    end: usize,
    step: usize,
}

impl Claims {
    /// Pieces of `step`, the last of which may be shorter.
    pub fn new(range: Range<usize>, step: usize) -> Self {
        Self { next: AtomicUsize::new(range.start).into(), end: range.end, step }
    }

    /// The next piece, if any is left.
    #[inline]
    pub fn claim(&self) -> Option<Range<usize>> {
        lockstep::contend(&self.next);
        let start = self.next.fetch_add(self.step, Relaxed);
        racy_point(16);
        (start < self.end).then(|| start..self.end.min(start + self.step))
    }

    /// The pieces that the caller gets, until none is left.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(|| self.claim())
    }
}

/// All the pieces, for one thread.
impl Iterator for Claims {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        self.claim()
    }
}

#[cfg(not(loom))]
type Offers = crossbeam::queue::SegQueue<Vec<Task>>;

/// Stands in for crossbeam's queue, whose atomics loom cannot see.
#[cfg(loom)]
#[derive(Default)]
struct Offers(crate::sync::Mutex<Vec<Vec<Task>>>);

#[cfg(loom)]
impl Offers {
    fn push(&self, batch: Vec<Task>) {
        let positions = batch.iter().map(|task| task.position()).collect();
        self.0.lock().push(batch);
        loom::journal::record(loom::journal::Act::Offer(positions));
    }

    fn pop(&self) -> Option<Vec<Task>> {
        self.0.lock().pop()
    }
}

/// A count that all workers change. Its changes pair with the loads in [`WorkPool::is_left_to_caller`].
#[derive(Default)]
struct Gauge(CachePadded<AtomicUsize>);

impl Gauge {
    fn raise(&self) {
        lockstep::contend(self);
        self.0.fetch_add(1, Release);
    }

    /// Returns whether that made it 0.
    fn lower(&self) -> bool {
        lockstep::contend(self);
        self.0.fetch_sub(1, Release) == 1
    }
}

/// Balances tasks between workers and tells them when all are done. The queue orders a batch's hand-over, and the
/// end of the job orders everything else.
#[derive(Default)]
pub(crate) struct WorkPool {
    offers: Offers,
    offered: Gauge,
    hungry: Gauge,
    outstanding: Gauge,
}

impl WorkPool {
    /// Counts the caller as holding tasks. It must go on to call [`Self::take`] until that fails, or [`Self::quit`].
    pub fn join(&self) {
        self.outstanding.raise();
    }

    /// Whether a worker is waiting with nothing on offer for it.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.hungry.0.load(Relaxed) > self.offered.0.load(Relaxed)
    }

    /// Whether the caller holds every task, and all the other `workers` are waiting for one. If so, it sees all that
    /// they did, and they do nothing more until it shares.
    #[inline(always)]
    pub fn is_left_to_caller(&self, workers: usize) -> bool {
        // A hungry worker has joined, so `outstanding` tells the truth about it.
        self.hungry.0.load(Acquire) == workers - 1 && self.outstanding.0.load(Acquire) == 1
    }

    /// Offers every other task of `stack`, starting with the oldest, which tends to lead to the most work.
    #[cold]
    pub fn share(&self, worker: &mut Worker, stack: &mut Vec<Task>) {
        const MOST: usize = 1024;
        let start = Instant::now();
        let mixed = stack.len().min(2 * MOST) / 2 * 2;
        let batch: Vec<Task> = stack[..mixed].iter().step_by(2).copied().collect();
        // Closing the gap from the top keeps the cost bounded on a deep stack.
        (0..batch.len()).for_each(|at| stack[at] = stack[2 * at + 1]);
        let refill = (stack.len() - mixed).min(batch.len());
        let kept = stack.len() - batch.len();
        let top = stack.len() - refill;
        stack.copy_within(top.., batch.len());
        stack.truncate(kept);
        lockstep::charge(Unit::Scan, 2 * mixed);
        self.offer(batch);
        worker.steal += start.elapsed();
    }

    /// Puts `batch` where any worker can take it, now or in a later job.
    pub fn offer(&self, batch: Vec<Task>) {
        if !batch.is_empty() {
            self.outstanding.raise();
            self.offered.raise();
            racy_point(8);
            lockstep::contend(&self.offers);
            self.offers.push(batch);
            lockstep::release_one();
        }
    }

    /// For a worker that has run dry: waits for a batch. Gives up when no task is left anywhere, or on `give_up`.
    pub fn take(&self, worker: &mut Worker, give_up: impl Fn() -> bool) -> Option<Vec<Task>> {
        self.quit();
        racy_point(8);
        self.hungry.raise();
        let batch = worker.wait_for(Loss::Starved, || match self.pop() {
            Some(batch) => Some(Some(batch)),
            None => (self.is_empty() || give_up()).then_some(None),
        });
        self.hungry.lower();
        if batch.is_some() {
            worker.count("steals", 1);
        }
        batch
    }

    /// The caller takes over the batch's place in `outstanding`.
    fn pop(&self) -> Option<Vec<Task>> {
        let batch = self.offers.pop()?;
        lockstep::contend(&self.offers);
        self.offered.lower();
        Some(batch)
    }

    /// Stops counting the caller, which holds no tasks.
    pub fn quit(&self) {
        if self.outstanding.lower() {
            lockstep::release_all();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.outstanding.0.load(Relaxed) == 0
    }

    /// Drops everything on offer. No worker may be active.
    pub fn clear(&self) {
        while self.pop().is_some() {
            self.quit();
        }
    }
}
