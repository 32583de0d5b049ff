//! The marker: sets a bit for every word of every object that it reaches, in a pause or beside the mutators.
//!
//! Invariants:
//! 1. Every reference in a marked object is to a marked object, is on some stack or on offer, or lies on a card of the
//!    overflow table. (A mutator's later stores are its barrier's business.)
//! 2. Marking has no effect but bits, so it does no harm if two workers scan one object. There is no winner to pick.
//!
//! With a bit per word, live bytes are a popcount and dead space is a run of zeros, so neither needs the objects.

use super::depth::count_depth;
use super::mark_worker::{Grey, Seed, Tracer};
use crate::ConfigError;
use crate::barrier::{CardList, CardSet};
use crate::collector::{Interrupted, Phase, Setup};
use crate::memory::{Bitmap, Object, Span};
use crate::sync::Mutex;
use crate::workers::lockstep::{self, Unit};
use crate::workers::{Claims, Task, WorkPool};
use std::ops::Range;
use std::sync::Arc;

/// What a policy decides about one marking. Each worker gets a copy, so keep it to a few words.
pub trait Marking: Copy + Sync {
    /// Whether `object` is to be marked and traced. Never true of null.
    fn covers(&self, object: Object) -> bool;

    /// Whether a covered `object` is to be left, unmarked, for the next marking.
    #[inline(always)]
    fn defers(&self, _object: Object) -> bool {
        false
    }

    /// An object whose references are these 32-bit cells, perhaps none, has been marked. Two workers may both find it,
    /// even at once, so this must do no harm if repeated. [`SlotMap::describe`](crate::memory::SlotMap::describe) does none.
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

    /// Marks all that the roots reach. Like every trace, it stops at objects that are marked already.
    pub fn trace_roots<M: Marking>(&self, phase: &Phase, scope: M) {
        self.trace_roots_and_cards(phase, scope, &CardList::default(), |_| false);
    }

    /// Marks all that is reachable from the roots, and from those targets of `cards` that are `wanted`. That filter
    /// only chooses where to start; `scope` says how far to go.
    pub fn trace_roots_and_cards<M: Marking>(
        &self,
        phase: &Phase,
        scope: M,
        cards: &CardList,
        wanted: impl Fn(Object) -> bool + Sync,
    ) {
        let (memory, roots, cards) = (phase.memory(), phase.roots(), cards.claims());
        let claims = Claims::new(0..roots.count(), 64);
        count_depth(phase, roots.objects(), |object| scope.covers(object));
        let traced = self.trace_seeded(phase, scope, &|grey| {
            if let Some(piece) = claims.claim() {
                piece.for_each(|index| grey.push(roots.get(index)));
                return true;
            }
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
        while let Some((_, overflow)) =
            self.overflow.as_ref().filter(|(_, overflow)| overflow.count(phase.extent()) > 0)
        {
            phase.count("stack_overflows", 1);
            let pieces = overflow.claims(phase.extent());
            self.trace_seeded(phase, scope, &|grey| {
                pieces.claim().map(|piece| overflow.drain(piece, |span| grey.push_marked_slots(span))).is_some()
            })?;
        }
        Ok(())
    }

    fn trace_seeded<M: Marking>(&self, phase: &Phase, scope: M, seed: Seed<M>) -> Result<(), Interrupted> {
        let (memory, slots, deferred) = (phase.memory(), phase.slots(), Mutex::new(Vec::new()));
        let paused_workers = (!phase.is_concurrent()).then(|| phase.workers());
        let overflow = self.overflow.as_ref().filter(|_| phase.is_concurrent());
        let outcome = phase.parallel_giving_way(|worker, should_give_way| {
            let mut tracer = Tracer::new(Grey::new(memory, slots, self.marks, scope), &self.pool, overflow);
            let is_finished = tracer.work(worker, paused_workers, seed, should_give_way);
            deferred.lock().push(tracer.deferred);
            is_finished
        });
        deferred.into_inner().into_iter().for_each(|batch| self.pool.offer(batch));
        outcome
    }

    /// In a pause: clears the weak handles whose targets `scope` covers but has not marked.
    pub fn clear_weak(&self, phase: &Phase, scope: impl Marking) {
        let is_dead = |target: Object| scope.covers(target) && !self.marks.get(target.0);
        phase.roots().update_weak(|target| {
            lockstep::charge(Unit::Update, 1);
            if is_dead(target) { Object::NULL } else { target }
        });
    }

    /// Clears the marks of `span`. In a concurrent phase this gives way to pauses.
    pub fn clear(&self, phase: &Phase, span: Span) -> Result<(), Interrupted> {
        const PIECE_WORDS: usize = 1 << 20;
        if span.len() <= PIECE_WORDS {
            self.marks.clear(span);
            return phase.give_way();
        }
        let pieces: Vec<Span> = Claims::new(span, PIECE_WORDS).collect();
        phase.for_each_giving_way(&pieces, |piece| self.marks.clear(piece.clone()))
    }

    /// In a pause: clears every mark, and drops the work of any unfinished marking.
    pub fn reset(&self, phase: &Phase) {
        self.pool.clear();
        if let Some((_, overflow)) = &self.overflow {
            overflow.clear(phase.extent());
        }
        self.clear(phase, phase.extent()).expect("a pause is never interrupted");
    }
}
