//! A named step of a collection. Naming it gives it timing, counters and a place in the event stream.

use crate::events::{PhaseEvent, WorkerEvent, millis};
use crate::heap::Core;
use crate::memory::{Memory, POISON, SlotMap, Span};
use crate::mutator::Roots;
use crate::os::counters::Reading;
use crate::sync::Mutex;
use crate::workers::{Claims, Gang, Worker, lockstep};
use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Background, Interrupted};

/// Whether the mutators are stopped.
#[derive(Clone, Copy)]
pub(super) enum Setting<'a> {
    Paused(&'a Roots),
    Concurrent(&'a Background<'a>),
}

/// The context of one phase. Primitives take it to get their workers.
pub struct Phase<'a> {
    core: &'a Core,
    gang: &'a Gang,
    workers: usize,
    setting: Setting<'a>,
    parts: RefCell<Vec<WorkerEvent>>,
    waits_ms: RefCell<Vec<(f64, f64)>>,
}

impl<'a> Phase<'a> {
    /// Runs `body` as the phase `name`, on at most `workers` of `gang`.
    pub(super) fn run<R>(
        core: &'a Core,
        (gang, workers): (&'a Gang, usize),
        setting: Setting<'a>,
        name: &'static str,
        body: impl FnOnce(&Phase) -> R,
    ) -> (R, PhaseEvent) {
        let parts = vec![WorkerEvent::default(); workers].into();
        let phase = Self { core, gang, workers, setting, parts, waits_ms: RefCell::default() };
        let (reading, start) = (core.config.instruments.counters.then(Reading::now), Instant::now());
        lockstep::begin_phase(workers);
        let result = body(&phase);
        let ms = millis(start.elapsed());
        reading.inspect(|reading| reading.report_since(|name, amount| phase.count(name, amount)));
        let mut parts = phase.parts.into_inner();
        // The leader works whenever it is not known to wait; a helper idles whenever it is not known to work.
        parts[0].work_ms = (ms - parts[0].steal_ms - parts[0].idle_ms).max(0.0);
        parts[1..].iter_mut().for_each(|part| part.idle_ms = (ms - part.work_ms - part.steal_ms).max(0.0));
        let ms = if lockstep::is_on() { lockstep::end_phase(&mut parts) } else { ms };
        let (start_ms, waits_ms) = (core.clock.ms_at(start), phase.waits_ms.into_inner());
        (result, PhaseEvent { name: name.into(), start_ms, ms, waits_ms, workers: parts })
    }

    /// The heap's words.
    pub fn memory(&self) -> Memory {
        self.core.memory
    }

    /// The heap's map of reference slots.
    pub fn slots(&self) -> SlotMap {
        self.core.slots
    }

    /// The words that objects may occupy.
    pub fn extent(&self) -> Span {
        self.core.extent.clone()
    }

    /// The most workers that [`Self::parallel`] uses.
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// The roots and weak handles.
    ///
    /// # Panics
    /// In a concurrent phase.
    pub fn roots(&self) -> &'a Roots {
        match self.setting {
            Setting::Paused(roots) => roots,
            Setting::Concurrent(_) => panic!("roots can be read only in a pause"),
        }
    }

    /// Adds to one of the leader's counters.
    pub fn count(&self, name: &'static str, amount: usize) {
        *self.parts.borrow_mut()[0].counters.entry(name.into()).or_default() += amount as u64;
    }

    /// Runs `job` on the leader and on each other worker that arrives in time, and returns their results.
    pub fn parallel<R: Send>(&self, job: impl Fn(&mut Worker) -> R + Sync) -> Vec<R> {
        let (gang, is_concurrent) = (self.gang, self.is_concurrent());
        let reads_counters = self.core.config.instruments.counters;
        let finished = Mutex::new(Vec::with_capacity(self.workers));
        let timed = |id| {
            let (mut worker, start) = (gang.worker(id), Instant::now());
            let cpu_start = (is_concurrent && id > 0).then(crate::os::thread_cpu_time);
            let reading = (reads_counters && id > 0).then(Reading::now);
            let result = job(&mut worker);
            reading.inspect(|reading| reading.report_since(|name, amount| worker.count(name, amount)));
            if let Some(cpu_start) = cpu_start {
                worker.count("cpu_us", (crate::os::thread_cpu_time() - cpu_start).as_micros() as usize);
            }
            let elapsed = start.elapsed();
            finished.lock().push((worker, elapsed, result));
        };
        if lockstep::is_on() {
            lockstep::run(self.workers, &timed);
        } else if self.workers == 1 {
            timed(0);
        } else {
            self.add_idle(gang.run(&timed));
        }
        let mut parts = self.parts.borrow_mut();
        let record = |(worker, elapsed, result): (Worker, Duration, R)| {
            let part = &mut parts[worker.id()];
            part.work_ms += millis(elapsed.saturating_sub(worker.steal + worker.idle));
            part.steal_ms += millis(worker.steal);
            part.idle_ms += millis(worker.idle);
            worker.counters.into_iter().for_each(|(name, amount)| *part.counters.entry(name).or_default() += amount);
            result
        };
        finished.into_inner().into_iter().map(record).collect()
    }

    /// Calls `job` for each piece of `range`, of at most `step`, spread over the workers.
    pub fn for_each_piece(&self, range: Range<usize>, step: usize, job: impl Fn(Range<usize>) + Sync) {
        if range.len() <= step {
            return job(range);
        }
        let pieces = Claims::new(range, step);
        self.parallel(|_| pieces.iter().for_each(&job));
    }

    /// Calls `job` for each of `items`, spread over the workers, and gives way to pauses between items.
    pub fn for_each_giving_way<T: Sync>(&self, items: &[T], job: impl Fn(&T) + Sync) -> Result<(), Interrupted> {
        let claims = Claims::new(0..items.len(), 1);
        self.parallel_giving_way(|_, should_give_way| {
            claims.iter().all(|item| {
                job(&items[item.start]);
                !should_give_way()
            })
        })
    }

    /// Runs `job` on the workers again and again, until it returns true on all. A job polls its second argument, and
    /// returns false soon after that turns true, so that the leader can give way.
    pub(crate) fn parallel_giving_way(
        &self,
        job: impl Fn(&mut Worker, &dyn Fn() -> bool) -> bool + Sync,
    ) -> Result<(), Interrupted> {
        loop {
            let watch =
                if let Setting::Concurrent(background) = self.setting { Some(background.watch()) } else { None };
            let should_give_way = move || watch.is_some_and(|watch| watch.is_raised());
            if !self.parallel(|worker| job(worker, &should_give_way)).contains(&false) {
                return Ok(());
            }
            self.give_way()?;
        }
    }

    /// Declares `span` free. Under `--verify` it is poisoned, so that a stale reference cannot pass for a live one.
    pub fn poison(&self, span: Span) {
        if self.is_verifying() && !span.is_empty() {
            self.core.memory.fill(span.start, span.len(), POISON);
        }
    }

    pub(crate) fn is_verifying(&self) -> bool {
        self.core.config.verify
    }

    /// Gives the memory of `span`, which is free, back to the system. It comes back when it is next used.
    pub fn release(&self, span: Span) {
        self.count("released_bytes", span.len() * crate::memory::WORD_BYTES);
        self.core.storage.release(span);
    }

    /// Whether the mutators are running.
    pub fn is_concurrent(&self) -> bool {
        matches!(self.setting, Setting::Concurrent(_))
    }

    /// Lets a waiting pause happen. Fails if that pause abandoned the cycle. In a pause it does nothing.
    pub fn give_way(&self) -> Result<(), Interrupted> {
        match self.setting {
            Setting::Concurrent(background) if background.watch().is_raised() => self.idly(|| background.give_way()),
            _ => Ok(()),
        }
    }

    /// Runs `wait` as idle time.
    pub fn idly<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.gang.dismiss();
        let start = Instant::now();
        let result = wait();
        self.add_idle(start.elapsed());
        self.waits_ms.borrow_mut().push((self.core.clock.ms_at(start), self.core.clock.now_ms()));
        result
    }

    fn add_idle(&self, time: Duration) {
        self.parts.borrow_mut()[0].idle_ms += millis(time);
    }
}
