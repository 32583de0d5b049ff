//! The clocks of the virtual workers, and the account of where their time goes. Times are in picoseconds.
//!
//! Invariant: over a phase, the work of all workers and all losses add up to its length times its workers.

use super::{BETWEEN_JOBS_NS, LONGEST_STEPS_NS, Loss, Prices, Unit};
use crate::events::WorkerEvent;
use crate::sync::SPIN_LIMIT;
use crate::workers::gang::followers;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::ops::Range;

const SPIN: u64 = SPIN_LIMIT.as_nanos() as u64 * 1000;
/// A word counts as cached if the worker has lately used its page or one beside it, which prefetchers follow.
const PAGE_WORDS: usize = 512;
const CACHED_PAGES: usize = 256;
/// Stands for the address of the gang's gate.
const GATE: usize = 0;

/// How far a worker has come in a job.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Coming,
    AtGate,
    Inside,
}

/// One virtual worker.
#[derive(Clone)]
pub(super) struct Actor {
    pub uses_atomics: bool,
    clock: u64,
    worked: u64,
    contended: u64,
    /// When it is spinning, if it is between jobs.
    awake: Range<u64>,
    progress: Progress,
    /// What it had worked when it could last have handed work over.
    step_start: u64,
    releases_seen: u64,
    pages: [u32; CACHED_PAGES],
}

/// The totals of one phase.
#[derive(Default)]
struct Account {
    start: u64,
    in_jobs: u64,
    longest_steps: u64,
    units: [f64; Unit::COUNTERS.len()],
    losses: [u64; Loss::COUNTERS.len()],
}

/// What lasts for one job.
#[derive(Default)]
struct Job {
    start: u64,
    /// When the leader finished its part, after which no helper enters.
    shut_at: Option<u64>,
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    waiting: VecDeque<(usize, Loss)>,
    /// For each shared line, who wrote it last and when.
    lines: BTreeMap<usize, (usize, u64)>,
    longest_step: u64,
    releases: u64,
}

pub(super) struct Stage {
    prices: Prices,
    actors: Vec<Actor>,
    workers: usize,
    pub current: usize,
    /// For each cache line of the mark bitmap, the worker that wrote it last.
    mark_writers: Vec<Option<u16>>,
    account: Account,
    job: Job,
}

impl Stage {
    /// With every helper asleep.
    pub fn new(prices: Prices, gang: usize) -> Self {
        let actor = Actor {
            uses_atomics: false,
            clock: 0,
            worked: 0,
            contended: 0,
            awake: 0..0,
            progress: Progress::Coming,
            step_start: 0,
            releases_seen: 0,
            pages: [0; CACHED_PAGES],
        };
        let (account, job) = Default::default();
        Self { prices, actors: vec![actor; gang], workers: 1, current: 0, mark_writers: Vec::new(), account, job }
    }

    #[inline]
    pub fn actor(&mut self) -> &mut Actor {
        &mut self.actors[self.current]
    }

    pub fn begin_phase(&mut self, workers: usize) {
        (self.workers, self.account) = (workers, Account { start: self.actors[0].clock, ..Account::default() });
        self.actors.iter_mut().for_each(|actor| (actor.worked, actor.contended) = (0, 0));
    }

    pub fn end_phase(&mut self, parts: &mut [WorkerEvent]) -> f64 {
        let (account, millis) = (&mut self.account, |time: u64| time as f64 / 1e9);
        let length = self.actors[0].clock - account.start;
        for (part, actor) in parts.iter_mut().zip(&self.actors) {
            (part.work_ms, part.steal_ms) = (millis(actor.worked), millis(actor.contended));
            part.idle_ms = millis(length - actor.worked - actor.contended);
        }
        let between_jobs = length - account.in_jobs;
        account.losses[Loss::Serial as usize] = between_jobs * (self.workers as u64 - 1);
        let losses = Loss::COUNTERS.map(|(loss, name)| (name, account.losses[loss as usize]));
        let times = [(BETWEEN_JOBS_NS, between_jobs), (LONGEST_STEPS_NS, account.longest_steps)];
        let times = times.into_iter().chain(losses).map(|(name, time)| (name, time / 1000));
        let units = Unit::COUNTERS.map(|(unit, name)| (name, account.units[unit as usize].round() as u64));
        let counted = times.chain(units.into_iter().filter(|(_, count)| *count > 0));
        parts[0].counters.extend(counted.map(|(name, amount)| (name.into(), amount)));
        millis(length)
    }

    #[inline]
    pub fn charge(&mut self, unit: Unit, count: f64) {
        let time = (self.prices.picoseconds(unit) as f64 * count) as u64;
        self.account.units[unit as usize] += count;
        let actor = self.actor();
        actor.clock += time;
        actor.worked += time;
    }

    #[inline]
    pub fn fetch(&mut self, word: usize, others: usize) {
        let (page, pages) = (word / PAGE_WORDS, &mut self.actor().pages);
        let is_cached = (page.saturating_sub(1)..=page + 1).any(|near| pages[near % CACHED_PAGES] == near as u32);
        pages[page % CACHED_PAGES] = page as u32;
        if !is_cached {
            self.charge(Unit::Stall, 1.0 / (1 + others) as f64);
        }
    }

    #[inline]
    pub fn write_marks(&mut self, index: usize) {
        let (line, id) = (index / 8, self.current as u16);
        self.mark_writers.resize(self.mark_writers.len().max(line + 1), None);
        if self.mark_writers[line].replace(id).is_some_and(|last| last != id) {
            self.charge(Unit::MarkTransfer, 1.0);
        }
    }

    /// Counts one `unit`, and returns when it would end if it began at `start`.
    fn after(&mut self, unit: Unit, start: u64) -> u64 {
        self.account.units[unit as usize] += 1.0;
        start + self.prices.picoseconds(unit)
    }

    /// Worker `id` gets nothing done until `time`.
    fn hold(&mut self, id: usize, time: u64, loss: Loss) {
        let actor = &mut self.actors[id];
        let lost = time.saturating_sub(actor.clock);
        actor.clock += lost;
        actor.contended += if loss == Loss::Contended { lost } else { 0 };
        self.account.losses[loss as usize] += lost;
    }

    pub fn contend(&mut self, line: usize) {
        let (id, now) = (self.current, self.actor().clock);
        if let Some(&(owner, free_at)) = self.job.lines.get(&line)
            && owner != id
        {
            let done = self.after(Unit::Transfer, now.max(free_at));
            self.hold(id, done, Loss::Contended);
        }
        self.job.lines.insert(line, (id, self.actors[id].clock));
    }

    /// The counts of hungry workers and of offers miss the cache if there has been an offer since the last look.
    #[inline]
    pub fn glance(&mut self) {
        let releases = self.job.releases;
        if std::mem::replace(&mut self.actor().releases_seen, releases) != releases {
            let done = self.after(Unit::Transfer, self.actors[self.current].clock);
            self.hold(self.current, done, Loss::Contended);
        }
    }

    /// Ends a step. If another worker is more than `slack` behind, queues the current one and returns true.
    #[inline]
    pub fn must_yield(&mut self, slack: u64) -> bool {
        let actor = &mut self.actors[self.current];
        let step = actor.worked.saturating_sub(std::mem::replace(&mut actor.step_start, actor.worked));
        self.job.longest_step = self.job.longest_step.max(step);
        let is_ahead = self.job.ready.peek().is_some_and(|Reverse((next, _))| next + slack < actor.clock);
        if is_ahead {
            self.job.ready.push(Reverse((actor.clock, self.current)));
        }
        is_ahead
    }

    pub fn enqueue_waiter(&mut self, loss: Loss) {
        self.job.waiting.push_back((self.current, loss));
    }

    /// Waiting workers notice what the current one has just done.
    pub fn release(&mut self, most: usize) {
        self.job.releases += 1;
        for _ in 0..most {
            let Some((id, loss)) = self.job.waiting.pop_front() else { return };
            let noticed = self.after(Unit::Transfer, self.actors[self.current].clock);
            self.hold(id, noticed, loss);
            self.job.ready.push(Reverse((self.actors[id].clock, id)));
        }
    }

    /// Opens the gate. Helpers that are still spinning, or on their way, come unasked.
    pub fn open(&mut self) {
        let start = self.actors[0].clock;
        self.job = Job { start, ..Job::default() };
        self.job.ready.push(Reverse((start, 0)));
        for (id, actor) in self.actors[..self.workers].iter_mut().enumerate() {
            (actor.clock, actor.step_start, actor.releases_seen) = (start, actor.worked, 0);
            (actor.progress, actor.uses_atomics) = (Progress::Coming, self.workers > 1);
            if id > 0 && actor.awake.end > start {
                self.job.ready.push(Reverse((actor.awake.start.max(start), id)));
            }
        }
    }

    /// Makes the worker with the earliest clock current, and returns it. Passes over helpers that come too late.
    pub fn next(&mut self) -> Option<usize> {
        while let Some(Reverse((time, id))) = self.job.ready.pop() {
            self.current = id;
            match self.actors[id].progress {
                Progress::Inside => return Some(id),
                Progress::Coming => self.wake_followers(time),
                Progress::AtGate if self.job.shut_at.is_some_and(|shut_at| shut_at <= time) => {}
                Progress::AtGate => {
                    self.actor().progress = Progress::Inside;
                    self.hold(id, time, Loss::Waking);
                    self.contend(GATE);
                    return Some(id);
                }
            }
        }
        assert!(self.job.waiting.is_empty(), "every virtual worker is waiting");
        None
    }

    fn wake_followers(&mut self, mut time: u64) {
        for follower in followers(self.current, self.workers) {
            if self.actors[follower].awake.end <= self.job.start {
                let up = self.after(Unit::WakeDelay, time);
                time = self.after(Unit::WakeCall, time);
                self.actors[follower].awake = up..up + SPIN;
                self.job.ready.push(Reverse((up, follower)));
            }
        }
        let actor = self.actor();
        (actor.progress, actor.awake) = (Progress::AtGate, time..time + SPIN);
        self.job.ready.push(Reverse((time, self.current)));
    }

    /// The current worker has done its part.
    pub fn leave(&mut self) {
        self.contend(GATE);
        let (id, actor) = (self.current, self.actor());
        actor.awake = actor.clock..actor.clock + SPIN;
        if id == 0 {
            self.job.shut_at = Some(self.actors[0].clock);
        }
    }

    /// Every worker has left, and the leader goes on alone.
    pub fn close(&mut self) {
        let end = self.actors[..self.workers].iter().map(|actor| actor.clock).fold(0, u64::max);
        for id in 0..self.workers {
            let took_part = self.actors[id].progress == Progress::Inside;
            self.hold(id, end, if took_part { Loss::Finished } else { Loss::Waking });
        }
        self.account.in_jobs += end - self.job.start;
        self.account.longest_steps += self.job.longest_step;
        (self.current, self.job) = (0, Job::default());
    }
}
