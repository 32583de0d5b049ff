//! The marker: sets a bit for every word of every object that it reaches, in a pause or beside the mutators.
//!
//! Invariants:
//! 1. Every reference in a marked object is to a marked object, is on some stack or on offer, or lies on a card of the
//!    overflow table. (A mutator's later stores are its barrier's business.)
//! 2. Marking has no effect but bits, so it does no harm if two workers scan one object. There is no winner to pick.
//!
//! With a bit per word, live bytes are a popcount and dead space is a run of zeros, so neither needs the objects.

use super::frontier::{Cluster, ClusterRoom, Pipeline, Reach, is_near, push_chosen, push_if};
use super::pen::Pen;
use crate::ConfigError;
use crate::barrier::{CardList, CardSet};
use crate::collector::{Interrupted, Phase, Setup};
use crate::memory::{Bitmap, Memory, Object, Slot, SlotMap, Span, set_bits, with_popcount};
use crate::workers::{Claims, Task, WorkPool, Worker};
use std::ops::Range;
use std::sync::Arc;

const PIPELINE_DEPTH: usize = 20;
/// This close to leaving the pipeline, the lines around an object that is still unmarked are requested.
const SECOND_PREFETCH: usize = 8;
/// A worker looks up from its work after this many tasks: to share, to give way, or to bound its stack.
const TASKS_PER_CHECK: usize = if cfg!(loom) { 1 } else { 512 };

/// What a policy decides about one marking. Each worker gets a copy, so keep it to a few words.
pub trait Marking: Copy + Sync {
    /// Whether `object` is to be marked and traced. Never true of null.
    fn covers(&self, object: Object) -> bool;

    /// Whether a covered `object` is to be left, unmarked, for the next marking.
    #[inline(always)]
    fn defers(&self, _object: Object) -> bool {
        false
    }

    /// An object whose references are these 32-bit cells has been marked.
    #[inline(always)]
    fn found(&self, _object: Object, _cells: Range<usize>) {}

    /// An object that occupies `words` has been marked, and it crosses a multiple of 64 words.
    #[inline(always)]
    fn found_crossing(&self, _words: Span) {}
}

/// Covers the objects that start in a range, which must not include null.
impl Marking for (usize, usize) {
    #[inline(always)]
    fn covers(&self, object: Object) -> bool {
        object.0.wrapping_sub(self.0) < self.1 - self.0
    }
}

/// A mark bitmap, and the grey objects that wait between one phase and the next.
pub struct Marker {
    marks: Bitmap,
    pool: Arc<WorkPool>,
    /// The most tasks that a concurrent worker keeps, and the cards to scan again for those that it drops.
    overflow: Option<(usize, CardSet)>,
}

/// Takes objects for a [`Marker`], whether or not it is running.
#[derive(Clone)]
pub struct Inbox(Arc<WorkPool>);

impl Inbox {
    /// Defers `objects`, which the marker will mark and trace if its scope then covers them.
    pub fn send(&self, objects: impl IntoIterator<Item = Object>) {
        self.0.offer(objects.into_iter().map(|object| Task::single(object.0)).collect());
    }
}

impl Marker {
    /// A marker with a clear bitmap, whose stacks grow as needed.
    pub fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        Ok(Self { marks: setup.word_bitmap()?, pool: Arc::default(), overflow: None })
    }

    /// Limits each worker's stack in concurrent phases to about `tasks`. Everything that those phases cover must be
    /// in the slot map.
    pub fn with_stack_limit(self, setup: &mut Setup, tasks: usize) -> Result<Self, ConfigError> {
        Ok(Self { overflow: Some((tasks, CardSet::new(setup)?)), ..self })
    }

    /// The bitmap.
    pub fn marks(&self) -> Bitmap {
        self.marks
    }

    /// A way to hand this marker objects from any thread.
    pub fn inbox(&self) -> Inbox {
        Inbox(Arc::clone(&self.pool))
    }

    /// Marks all that the roots reach.
    pub fn trace_roots<M: Marking>(&self, phase: &Phase, scope: M) {
        self.trace_roots_and_cards(phase, scope, &CardList::default(), |_| false);
    }

    /// Marks all that is reachable from the roots, and from those targets of `cards` that are `wanted`.
    pub fn trace_roots_and_cards<M: Marking>(
        &self,
        phase: &Phase,
        scope: M,
        cards: &CardList,
        wanted: impl Fn(Object) -> bool + Sync,
    ) {
        let (roots, cards) = (phase.roots(), cards.claims());
        let claims = Claims::new(0..roots.count(), 64);
        let traced = self.trace_seeded(phase, scope, &|grey| {
            if let Some(piece) = claims.claim() {
                piece.for_each(|index| grey.push(roots.get(index)));
                return true;
            }
            let memory = grey.memory;
            let Some(batch) = cards.claim(memory) else { return false };
            let targets = batch.flat_map(|card| card.slots()).map(|slot| memory.peek(slot));
            targets.filter(|&target| wanted(target)).for_each(|target| grey.push(target));
            true
        });
        traced.expect("a pause is never interrupted");
    }

    /// Marks all that the deferred objects reach. In a concurrent phase this gives way to pauses.
    pub fn drain(&self, phase: &Phase, scope: impl Marking) -> Result<(), Interrupted> {
        self.trace(phase, scope, Claims::new(0..0, 1), |_, _| ())
    }

    /// Like [`Self::drain`], and also marks from whatever `seed` pushes for each of `pieces`. A piece should take a
    /// few microseconds, as no pause can begin in the middle of one.
    pub fn trace<M: Marking>(
        &self,
        phase: &Phase,
        scope: M,
        pieces: Claims,
        seed: impl Fn(&mut Grey<M>, Range<usize>) + Sync,
    ) -> Result<(), Interrupted> {
        self.trace_seeded(phase, scope, &|grey| pieces.claim().map(|piece| seed(grey, piece)).is_some())?;
        while let Some((_, overflow)) = self.overflow.as_ref().filter(|(_, overflow)| overflow.take_changed()) {
            phase.count("stack_overflows", 1);
            let pieces = overflow.claims(phase.extent());
            self.trace_seeded(phase, scope, &|grey| {
                pieces.claim().map(|piece| overflow.drain(piece, |span| grey.push_marked_slots(span))).is_some()
            })?;
        }
        Ok(())
    }

    fn trace_seeded<M: Marking>(&self, phase: &Phase, scope: M, seed: Seed<M>) -> Result<(), Interrupted> {
        let (memory, slots, should_give_way) = (phase.memory(), phase.slots(), phase.should_give_way());
        let is_shared = phase.workers() > 1 || phase.is_concurrent();
        let overflow = self.overflow.as_ref().filter(|_| phase.is_concurrent());
        loop {
            let parts = phase.parallel(|worker| {
                let grey = Grey { memory, slots, marks: self.marks, scope, stack: Vec::with_capacity(4096) };
                let mut tracer = Tracer {
                    grey,
                    pipeline: Pipeline::new(),
                    reach: Reach::default(),
                    deferred: Vec::new(),
                    pool: &self.pool,
                    overflow,
                };
                let is_finished = match is_shared {
                    true => tracer.work::<true>(worker, seed, &should_give_way),
                    false => tracer.work::<false>(worker, seed, &should_give_way),
                };
                (is_finished, tracer.deferred)
            });
            let is_finished = parts.iter().all(|(is_finished, _)| *is_finished);
            parts.into_iter().for_each(|(_, deferred)| self.pool.offer(deferred));
            if is_finished {
                return Ok(());
            }
            phase.give_way()?;
        }
    }

    /// In a pause: clears the weak handles whose targets `scope` covers but has not marked.
    pub fn clear_weak(&self, phase: &Phase, scope: impl Marking) {
        let is_dead = |target: Object| scope.covers(target) && !self.marks.get(target.0);
        phase.roots().update_weak(|target| if is_dead(target) { Object::NULL } else { target });
    }

    /// Clears the marks of `span`. In a concurrent phase this gives way to pauses.
    pub fn clear(&self, phase: &Phase, span: Span) -> Result<(), Interrupted> {
        const PIECE_WORDS: usize = 1 << 20;
        let pieces: Vec<Span> = Claims::new(span, PIECE_WORDS).collect();
        phase.for_each_giving_way(&pieces, |piece| self.marks.clear(piece.clone()))
    }

    /// In a pause: forgets an unfinished marking, marks and all.
    pub fn abandon(&self, phase: &Phase) {
        self.pool.clear();
        if let Some((_, overflow)) = &self.overflow {
            overflow.clear(phase.extent());
        }
        self.clear(phase, phase.extent()).expect("a pause is never interrupted");
    }
}

/// Pushes a little more, or returns false if there is no more.
type Seed<'a, M> = &'a (dyn Fn(&mut Grey<M>) -> bool + Sync);

/// One worker's objects that are known to be reachable but may not be marked yet.
pub struct Grey<M> {
    memory: Memory,
    slots: SlotMap,
    marks: Bitmap,
    scope: M,
    stack: Vec<Task>,
}

impl<M: Marking> Grey<M> {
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

struct Tracer<'a, M> {
    grey: Grey<M>,
    pipeline: Pipeline<Object, PIPELINE_DEPTH>,
    reach: Reach,
    deferred: Vec<Task>,
    pool: &'a WorkPool,
    overflow: Option<&'a (usize, CardSet)>,
}

impl<M: Marking> Tracer<'_, M> {
    /// Returns whether the marking is finished. If not, this worker's tasks are on offer.
    fn work<const SHARED: bool>(&mut self, worker: &mut Worker, seed: Seed<M>, stop: &dyn Fn() -> bool) -> bool {
        self.pool.join();
        let mut is_seeding = true;
        loop {
            let is_dry = with_popcount(
                #[inline(always)]
                || self.step::<SHARED>(!is_seeding),
            );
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
    #[inline(always)]
    fn step<const SHARED: bool>(&mut self, wholly: bool) -> bool {
        let (mut pen, mut room) = (Pen::<SHARED>::new(self.grey.marks), ClusterRoom::default());
        let mut budget = TASKS_PER_CHECK;
        while budget > 0 {
            let Some(object) = self.next_distant(wholly) else { return true };
            budget -= 1;
            // A task may have waited through a pause that freed its object.
            if self.grey.scope.covers(object) && !self.grey.marks.get(object.0) {
                self.mark_cluster(&mut pen, Cluster::new(&mut room), object, &mut budget);
            }
        }
        false
    }

    /// Feeds the pipeline from the stack, and returns what leaves it.
    #[inline(always)]
    fn next_distant(&mut self, wholly: bool) -> Option<Object> {
        let Grey { memory, marks, scope, .. } = self.grey;
        while let Some(task) = self.grey.stack.pop() {
            let object = Object(task.position());
            if let Some(cells) = task.as_run() {
                self.scan_long(cells);
                // Counts as a task, so that a long array of nulls cannot hold up a pause.
                return Some(Object::NULL);
            } else if scope.defers(object) {
                self.deferred.push(task);
                continue;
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

    /// Marks `first` and everything near that it leads to, as far as the `budget` of objects goes.
    #[inline(always)]
    fn mark_cluster<const SHARED: bool>(
        &mut self,
        pen: &mut Pen<SHARED>,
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
                    self.grey.stack.reserve(cells.len());
                    for child in cells.rev().map(|cell| memory.load(Slot(cell))) {
                        if is_near(child, object) && scope.covers(child) && !scope.defers(child) && cluster.has_room() {
                            cluster.push(child);
                        } else {
                            push_if(&mut self.grey.stack, Task::single(child.0), scope.covers(child));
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
    }

    /// Marks `object` unless it is marked, and returns its reference cells.
    #[inline(always)]
    fn mark<const SHARED: bool>(
        memory: Memory,
        scope: M,
        pen: &mut Pen<SHARED>,
        object: Object,
    ) -> Option<Range<usize>> {
        if pen.is_marked(object) {
            return None;
        }
        let (words, cells) = memory.shape(object, memory.header(object));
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
                None if scope.covers(object) => Self::mark(memory, scope, &mut Pen::<true>::new(marks), object),
                run => run,
            };
            cells.into_iter().for_each(|cells| overflow.insert(cells.start / 2..cells.end.div_ceil(2)));
        }
    }
}
