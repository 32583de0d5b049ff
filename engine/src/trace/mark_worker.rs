//! One worker's part in a marking.
//!
//! Invariant: between steps, all that the worker has marked is in the bitmap and all that it has yet to do is on its
//! stack or in its pipeline. So it can stop there and offer the rest to others.

use super::Marking;
use super::frontier::{Cluster, ClusterRoom, Pipeline, Reach, is_near, push_chosen, push_if};
use super::pen::Pen;
use super::repeats::Repeats;
use crate::barrier::CardSet;
use crate::memory::{Bitmap, Memory, Object, Slot, SlotMap, Span, low_bits, set_bits, with_popcount};
use crate::workers::lockstep::{self, Alone, Metered, Mode, Shared, Unit};
use crate::workers::{Task, WorkPool, Worker};
use std::ops::Range;

const PIPELINE_DEPTH: usize = 20;
/// This close to leaving the pipeline, the lines around an object that is still unmarked are requested.
const SECOND_PREFETCH: usize = 8;
/// A chain mostly runs up or down through memory, perhaps in several interleaved strands.
const CHAIN_PREFETCH_WORDS: usize = 48;
/// A worker looks up from its work after this many tasks: to share, to give way, or to bound its stack.
const TASKS_PER_CHECK: usize = if cfg!(loom) { 1 } else { 512 };

/// Pushes a little more, or returns false if there is no more.
pub(super) type Seed<'a, M> = &'a (dyn Fn(&mut Grey<M>) -> bool + Sync);

/// One worker's objects that are known to be reachable but may not be marked yet.
pub struct Grey<M> {
    memory: Memory,
    slots: SlotMap,
    marks: Bitmap,
    scope: M,
    stack: Vec<Task>,
}

impl<M: Marking> Grey<M> {
    pub(super) fn new(memory: Memory, slots: SlotMap, marks: Bitmap, scope: M) -> Self {
        Self { memory, slots, marks, scope, stack: Vec::with_capacity(4096) }
    }

    /// Adds `object`, if it is covered and unmarked.
    #[inline(always)]
    pub fn push(&mut self, object: Object) {
        if self.scope.covers(object) && !self.marks.get(object.0) {
            self.stack.push(Task::single(object.0));
        }
    }

    /// Adds the target of `slot`.
    #[inline(always)]
    pub fn push_slot(&mut self, slot: Slot) {
        self.push(self.memory.load(slot));
    }

    /// Adds the targets of all slots that the slot map has in `span`.
    #[inline]
    pub fn push_slots(&mut self, span: Span) {
        self.slots.for_each(span, |slot| self.push_slot(slot));
    }

    /// Like [`Self::push_slots`], but only for slots of marked objects.
    #[inline]
    pub fn push_marked_slots(&mut self, span: Span) {
        for (index, mask) in Bitmap::words_of(2 * span.start..2 * span.end) {
            for cell in set_bits(self.slots.mask(index) & mask & SlotMap::marked_cells(self.marks, index)) {
                self.push_slot(Slot(index * 64 + cell));
            }
        }
    }
}

pub(super) struct Tracer<'a, M> {
    grey: Grey<M>,
    pipeline: Pipeline<Object, PIPELINE_DEPTH>,
    reach: Reach,
    repeats: Repeats,
    pub deferred: Vec<Task>,
    pool: &'a WorkPool,
    overflow: Option<&'a (usize, CardSet)>,
}

impl<'a, M: Marking> Tracer<'a, M> {
    pub fn new(grey: Grey<M>, pool: &'a WorkPool, overflow: Option<&'a (usize, CardSet)>) -> Self {
        Self {
            grey,
            pipeline: Pipeline::new(),
            reach: Reach::default(),
            repeats: Repeats::default(),
            deferred: Vec::new(),
            pool,
            overflow,
        }
    }

    /// Returns whether the marking is finished. If not, this worker's tasks are on offer. In a pause, `paused_workers`
    /// are all the threads that can set a mark.
    pub fn work(
        &mut self,
        worker: &mut Worker,
        paused_workers: Option<usize>,
        seed: Seed<M>,
        stop: &dyn Fn() -> bool,
    ) -> bool {
        self.pool.join();
        let mut is_seeding = true;
        loop {
            // On a long chain one worker has all the work, and atomics would halve its speed.
            let is_shared = paused_workers.is_none_or(|all| all > 1 && !self.pool.is_left_to_caller(all));
            let is_dry = match is_shared {
                _ if lockstep::is_on() => {
                    lockstep::use_atomics(is_shared);
                    self.step::<Metered>(!is_seeding)
                }
                true => self.step::<Shared>(!is_seeding),
                false => self.step::<Alone>(!is_seeding),
            };
            lockstep::pace();
            if stop() {
                self.grey.stack.extend(std::iter::from_fn(|| self.pipeline.pop()).map(|object| Task::single(object.0)));
                self.pool.offer(std::mem::take(&mut self.grey.stack));
                self.pool.quit();
                return false;
            } else if !is_dry {
                self.tend_stack(worker);
            } else if is_seeding {
                is_seeding = seed(&mut self.grey);
            } else if let Some(batch) = self.pool.take(worker, stop) {
                self.grey.stack.extend(batch);
            } else {
                return !stop();
            }
        }
    }

    /// Does a few tasks. Returns whether the stack is empty, and also the pipeline if `wholly`.
    #[inline(never)]
    fn step<W: Mode>(&mut self, wholly: bool) -> bool {
        with_popcount(
            #[inline(always)]
            || self.do_tasks::<W>(wholly),
        )
    }

    #[inline(always)]
    fn do_tasks<W: Mode>(&mut self, wholly: bool) -> bool {
        let (mut pen, mut room) = (Pen::<W>::new(self.grey.marks), ClusterRoom::default());
        let mut budget = TASKS_PER_CHECK;
        while budget > 0 {
            let Some(object) = self.next_distant(wholly) else { return true };
            budget -= 1;
            W::charge(Unit::MarkDistant, 1);
            W::fetch(object.0, self.pipeline.len());
            let is_alone = self.grey.stack.is_empty() && self.pipeline.ahead(0).is_none();
            let object = if is_alone { pen.lifted(|| self.follow_chain::<W>(object, &mut budget)) } else { object };
            // A task may have waited through a pause that freed its object.
            if self.grey.scope.defers(object) && !object.is_null() {
                self.deferred.push(Task::single(object.0));
            } else if self.grey.scope.covers(object) && !self.grey.marks.get(object.0) {
                self.mark_cluster(&mut pen, Cluster::new(&mut room), object, &mut budget);
            }
        }
        false
    }

    /// Feeds the pipeline from the stack, and returns what leaves it.
    #[inline(always)]
    fn next_distant(&mut self, wholly: bool) -> Option<Object> {
        let Grey { memory, marks, .. } = self.grey;
        while let Some(task) = self.grey.stack.pop() {
            let object = Object(task.position());
            if let Some(cells) = task.as_run() {
                self.scan_long(cells);
                // Counts as a task, so that a long array of nulls cannot hold up a pause.
                return Some(Object::NULL);
            }
            memory.prefetch(object.0);
            marks.prefetch(object.0);
            if let Some(oldest) = self.pipeline.push(object) {
                if let Some(soon) = self.pipeline.ahead(SECOND_PREFETCH)
                    && !marks.get(soon.0)
                {
                    self.reach.prefetch(memory, soon);
                }
                return Some(oldest);
            }
        }
        if wholly { self.pipeline.pop() } else { None }
    }

    /// With nothing to overlap, only the latency from one object to the next counts. So this marks along objects that
    /// have a single reference in the fewest steps, and returns the first of another kind.
    #[inline(always)]
    fn follow_chain<W: Mode>(&self, mut object: Object, budget: &mut usize) -> Object {
        let Grey { memory, marks, scope, .. } = self.grey;
        while *budget > 0 && scope.covers(object) && !scope.defers(object) && !marks.get(object.0) {
            W::fetch(object.0, 0);
            let header = memory.header(object);
            let (words, shift) = (header.short_words(), object.0 % 64);
            if !header.is_link() || words >= 64 {
                break;
            }
            W::charge(Unit::MarkLink, 1);
            let next = memory.load(object.cell(2));
            memory.prefetch(object.0 + CHAIN_PREFETCH_WORDS);
            memory.prefetch(object.0.wrapping_sub(CHAIN_PREFETCH_WORDS));
            Pen::<W>::set(marks, object.0 / 64, low_bits(words) << shift);
            if shift + words > 64 {
                Pen::<W>::set(marks, object.0 / 64 + 1, low_bits(shift + words - 64));
                scope.found_crossing(object.0..object.0 + words);
            }
            scope.found(object, object.cell(2).0..object.cell(3).0);
            (object, *budget) = (next, *budget - 1);
        }
        object
    }

    /// Marks `first` and everything near that it leads to, as far as the `budget` of objects goes.
    #[inline(always)]
    fn mark_cluster<W: Mode>(
        &mut self,
        pen: &mut Pen<W>,
        mut cluster: Cluster<Object>,
        first: Object,
        budget: &mut usize,
    ) {
        let Grey { memory, scope, .. } = self.grey;
        let (mut object, mut lowest, mut highest) = (first, first.0, first.0);
        loop {
            if let Some(cells) = Self::mark(memory, scope, pen, object) {
                (lowest, highest) = (lowest.min(object.0), highest.max(cells.end / 2));
                if cells.len() > Task::RUN_SLOTS {
                    self.scan_long(cells);
                } else {
                    W::charge(Unit::Scan, cells.len());
                    self.grey.stack.reserve(cells.len());
                    for child in cells.rev().map(|cell| memory.load(Slot(cell))) {
                        if is_near(child, object) && scope.covers(child) && !scope.defers(child) && cluster.has_room() {
                            memory.prefetch(child.0);
                            cluster.push(child);
                        } else {
                            let is_new = !self.repeats.drops(child);
                            push_if(&mut self.grey.stack, Task::single(child.0), scope.covers(child) & is_new);
                        }
                    }
                }
            }
            let Some(next) = cluster.pop() else { break };
            if *budget == 0 {
                let rest = std::iter::once(next).chain(std::iter::from_fn(|| cluster.pop()));
                self.grey.stack.extend(rest.map(|object| Task::single(object.0)));
                break;
            }
            (object, *budget) = (next, *budget - 1);
        }
        self.reach.observe(first, lowest, highest);
        self.repeats.observe(first);
    }

    /// Marks `object` unless it is marked, and returns its reference cells.
    #[inline(always)]
    fn mark<W: Mode>(memory: Memory, scope: M, pen: &mut Pen<W>, object: Object) -> Option<Range<usize>> {
        if pen.is_marked(object) {
            return None;
        }
        W::charge(Unit::Mark, 1);
        let header = memory.header(object);
        // A branch, which `black_box` keeps one, lets a record's fields be loaded before its header has arrived.
        let (words, cells) = if header.first_reference() == 2 {
            (header.short_words(), object.cell(2).0..object.cell(2).0 + header.short_references())
        } else {
            std::hint::black_box(());
            memory.shape(object, header)
        };
        if pen.mark(object, words) {
            scope.found_crossing(object.0..object.0 + words);
        }
        scope.found(object, cells.clone());
        Some(cells)
    }

    #[inline(never)]
    fn scan_long(&mut self, cells: Range<usize>) {
        let Grey { memory, scope, stack, .. } = &mut self.grey;
        let cells = Task::split(cells, |task| stack.push(task));
        lockstep::charge(Unit::Scan, cells.len());
        push_chosen(stack, cells.len(), |index| {
            let child = memory.load(Slot(cells.start + index));
            (Task::single(child.0), scope.covers(child))
        });
    }

    /// Shares the stack if another worker is hungry, and cuts it down if it is over the limit.
    fn tend_stack(&mut self, worker: &mut Worker) {
        if self.grey.stack.len() > 1 && self.pool.is_wanted() {
            self.pool.share(worker, &mut self.grey.stack);
        }
        let Some((limit, overflow)) = self.overflow.filter(|(limit, _)| self.grey.stack.len() > *limit) else { return };
        // A dropped object is marked first, so each overflow makes progress.
        for task in self.grey.stack.split_off(limit / 2) {
            let object = Object(task.position());
            let Grey { memory, marks, scope, .. } = self.grey;
            let cells = match task.as_run() {
                None if scope.covers(object) => Self::mark(memory, scope, &mut Pen::<Shared>::new(marks), object),
                run => run,
            };
            cells.into_iter().for_each(|cells| overflow.insert(cells.start / 2..cells.end.div_ceil(2)));
        }
    }
}
