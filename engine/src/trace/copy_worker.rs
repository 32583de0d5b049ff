//! One worker's part in an evacuation. It upholds the invariants of `copy`.
//!
//! Invariant: every slot that refers to a condemned object, in anything that this worker has copied or claimed, is on
//! its stack, in its pipeline or in its current cluster.

mod slow_path;

use super::copy_buffer::CopyBuffer;
use super::frontier::{Cluster, ClusterRoom, Pipeline, Reach, is_near, push_chosen, push_if};
use super::{Destination, Evacuated, Evacuation};
use crate::barrier::CardClaims;
use crate::memory::{Header, Memory, Object, Slot, SlotMap, WORD_BYTES, with_popcount};
use crate::mutator::Roots;
use crate::sync::Ordering::Relaxed;
use crate::sync::racy_point;
use crate::workers::lockstep::{Mode, Unit};
use crate::workers::{Claims, Task, WorkPool, Worker};
use std::marker::PhantomData;
use std::ops::Range;
use std::time::Instant;

/// Objects up to this size take the fast path; they have fewer than 64 references.
const SMALL_WORDS: usize = 32;
const BODIES_WAITING: usize = 2;
const PIPELINE_DEPTH: usize = 24;
/// This close to leaving the pipeline a header has arrived, and the lines around it are requested.
const SECOND_PREFETCH: usize = 8;
const DESTINATION_PREFETCH_WORDS: usize = 64;

/// Where words come from, where they go, and how many there are.
type Body = (usize, usize, usize);

/// Where an evacuation starts from.
pub(super) struct Sources<'a> {
    pub roots: &'a Roots,
    pub root_claims: Claims,
    pub cards: CardClaims<'a>,
    pub slots: &'a [Slot],
    pub slot_claims: Claims,
}

pub(super) struct Copier<'a, E: Evacuation, W: Mode> {
    memory: Memory,
    slot_map: SlotMap,
    plan: E,
    local: E::Local,
    pool: &'a WorkPool,
    /// Slots whose targets were condemned when they were pushed.
    stack: Vec<Task>,
    pipeline: Pipeline<(Slot, Object), PIPELINE_DEPTH>,
    bodies: Pipeline<Body, BODIES_WAITING>,
    reach: Reach,
    buffers: [CopyBuffer; 2],
    /// Whether each destination has refused a small request.
    is_full: [bool; 2],
    wasted_words: usize,
    buffers_opened: usize,
    done: Evacuated<E::Local>,
    mode: PhantomData<W>,
}

impl<'a, E: Evacuation, W: Mode> Copier<'a, E, W> {
    pub fn new(memory: Memory, slot_map: SlotMap, plan: E, pool: &'a WorkPool) -> Self {
        let (local, reach, buffers, done) = Default::default();
        let (stack, pipeline) = (Vec::with_capacity(4096), Pipeline::new());
        Self {
            memory,
            slot_map,
            plan,
            local,
            pool,
            stack,
            pipeline,
            bodies: Pipeline::new(),
            reach,
            buffers,
            is_full: [false; 2],
            wasted_words: 0,
            buffers_opened: 0,
            done,
            mode: PhantomData,
        }
    }

    pub fn work(mut self, worker: &mut Worker, sources: &Sources) -> Evacuated<E::Local> {
        self.pool.join();
        for index in sources.root_claims.iter().flatten() {
            let object = sources.roots.get(index);
            if self.plan.is_condemned(object) {
                sources.roots.set(index, self.settle_slowly(object, self.memory.header(object)));
            }
        }
        self.drain(worker, false);
        while self.push_cards(&sources.cards) {
            self.drain(worker, false);
        }
        for piece in sources.slot_claims.iter() {
            sources.slots[piece].iter().for_each(|slot| self.scan(slot.0..slot.0 + 1));
            self.drain(worker, false);
        }
        self.drain(worker, true);
        while let Some(batch) = self.pool.take(worker, || false) {
            self.stack.extend(batch);
            self.drain(worker, true);
        }
        while let Some((from, to, words)) = self.bodies.pop() {
            self.memory.copy(from, self.memory, to, words);
        }
        self.retire(Destination::Survivor);
        self.retire(Destination::Old);
        let survived: usize = self.done.survivor_words.iter().sum();
        worker.count("copied_bytes", (survived + self.done.promoted_words) * WORD_BYTES);
        worker.count("promoted_bytes", self.done.promoted_words * WORD_BYTES);
        worker.count("buffer_waste_bytes", self.wasted_words * WORD_BYTES);
        worker.count("buffers", self.buffers_opened);
        self.done.locals.push(self.local);
        self.done
    }

    /// Claims a batch of cards and pushes their slots, if any batch is left.
    #[inline(never)]
    fn push_cards(&mut self, cards: &CardClaims) -> bool {
        let Some(batch) = cards.claim(self.memory) else { return false };
        let start = Instant::now();
        with_popcount(
            #[inline(always)]
            || {
                let (memory, plan, local) = (self.memory, self.plan, &mut self.local);
                for card in batch {
                    let mut slots = card.slots();
                    W::charge(Unit::Scan, card.slot_count());
                    push_chosen(&mut self.stack, card.slot_count(), |_| {
                        let slot = slots.next().unwrap_or_default();
                        let target = memory.peek(slot);
                        let is_condemned = plan.is_condemned(target);
                        if card.is_dirty && !is_condemned {
                            plan.remember_other(local, slot, target);
                        }
                        (Task::single(slot.0), is_condemned)
                    });
                }
            },
        );
        // The stack is popped from its top, and address order suits the hardware's prefetcher.
        self.stack.reverse();
        self.done.card_time += start.elapsed();
        true
    }

    /// Empties the stack, and also the pipeline if `wholly`.
    #[inline(never)]
    fn drain(&mut self, worker: &mut Worker, wholly: bool) {
        with_popcount(
            #[inline(always)]
            || {
                let mut room = ClusterRoom::default();
                while let Some((slot, target)) = self.next_distant(worker, wholly) {
                    W::charge(Unit::CopyDistant, 1);
                    W::fetch(target.0, self.pipeline.len());
                    let header = self.memory.header(target);
                    if header.is_settled() {
                        self.update(slot, header.new_place(target));
                    } else {
                        self.copy_cluster(worker, Cluster::new(&mut room), (slot, target), header);
                    }
                }
            },
        )
    }

    /// Feeds the pipeline from the stack, and returns what leaves it.
    #[inline(always)]
    fn next_distant(&mut self, worker: &mut Worker, wholly: bool) -> Option<(Slot, Object)> {
        let memory = self.memory;
        while let Some(task) = self.stack.pop() {
            self.share(worker);
            if let Some(slots) = task.as_run() {
                match task.as_part() {
                    Some(number) => self.copy_part(Object(task.position()), number),
                    None => self.scan(slots),
                }
                continue;
            }
            let (slot, target) = (Slot(task.position()), memory.peek(Slot(task.position())));
            // Another worker may have listed and updated the same slot.
            if !self.plan.is_condemned(target) {
                continue;
            }
            memory.prefetch(target.0);
            if let Some(oldest) = self.pipeline.push((slot, target)) {
                if let Some((_, soon)) = self.pipeline.ahead(SECOND_PREFETCH)
                    && !memory.header(soon).is_settled()
                {
                    self.reach.prefetch(memory, soon);
                }
                return Some(oldest);
            }
        }
        if wholly { self.pipeline.pop() } else { None }
    }

    #[inline(always)]
    fn share(&mut self, worker: &mut Worker) {
        W::glance();
        if W::SHARED && self.stack.len() > 1 && self.pool.is_wanted() {
            self.pool.share(worker, &mut self.stack);
        }
    }

    #[inline(always)]
    fn update(&mut self, slot: Slot, target: Object) {
        self.memory.poke(slot, target);
        self.plan.remember(&mut self.local, slot, target);
    }

    #[inline(always)]
    fn destination(&self, object: Object, header: Header) -> Destination {
        let is_old = self.is_full[Destination::Survivor as usize] || self.plan.is_tenured(object, header.age());
        if is_old { Destination::Old } else { Destination::Survivor }
    }

    /// Copies `object`, whose header was `header` and unsettled, and everything near that it leads to.
    #[inline(always)]
    fn copy_cluster(
        &mut self,
        worker: &mut Worker,
        mut cluster: Cluster<(Slot, Object)>,
        (mut slot, mut object): (Slot, Object),
        mut header: Header,
    ) {
        let (memory, first) = (self.memory, object);
        let (mut lowest, mut highest) = (first.0, first.0);
        'cluster: loop {
            (lowest, highest) = (lowest.min(object.0), highest.max(object.0 + header.short_words()));
            let copied = match self.destination(object, header) {
                Destination::Survivor => self.copy_small(object, header, Destination::Survivor),
                Destination::Old => self.copy_small(object, header, Destination::Old),
            };
            if let Some(copy) = copied {
                self.update(slot, copy);
                let (start, mut index) = (header.first_reference(), header.short_references());
                W::charge(Unit::Scan, index);
                self.stack.reserve(index);
                while index > 0 {
                    index -= 1;
                    let (field, child) = (copy.cell(start + index), memory.peek(object.cell(start + index)));
                    let is_condemned = self.plan.is_condemned(child);
                    if is_near(child, object) && is_condemned && cluster.has_room() {
                        cluster.push((field, child));
                        continue;
                    }
                    if !is_condemned {
                        self.plan.remember_other(&mut self.local, field, child);
                    }
                    push_if(&mut self.stack, Task::single(field.0), is_condemned);
                }
            } else {
                // A worker that only ever meets near objects still comes here once per buffer.
                W::glance();
                if W::SHARED && self.pool.is_wanted() {
                    self.stack.extend(std::iter::from_fn(|| cluster.pop()).map(|(slot, _)| Task::single(slot.0)));
                    self.share(worker);
                }
                let place = self.settle_slowly(object, memory.header(object));
                self.update(slot, place);
            }
            while let Some(next) = cluster.pop() {
                ((slot, object), header) = (next, memory.header(next.1));
                if !header.is_settled() {
                    continue 'cluster;
                }
                self.update(slot, header.new_place(object));
            }
            return self.reach.observe(first, lowest, highest);
        }
    }

    /// The fast path: copies a small object into a buffer with room to spare, unless another worker is first.
    #[inline(always)]
    fn copy_small(&mut self, object: Object, header: Header, destination: Destination) -> Option<Object> {
        let (memory, words) = (self.memory, header.short_words());
        let buffer = &mut self.buffers[destination as usize];
        let copy = Object(buffer.top);
        if words.wrapping_sub(1) >= SMALL_WORDS || copy.0 + words > buffer.overcopy_limit {
            return None;
        }
        // Copying first keeps the loads clear of the store to the header. A loser's copy is simply overwritten.
        memory.overcopy(object.0, copy.0, words);
        W::charge(Unit::Word, words);
        Self::claim(memory, object, header, header.forwarded_to(copy)).ok()?;
        buffer.top = copy.0 + words;
        memory.prefetch(copy.0 + DESTINATION_PREFETCH_WORDS);
        if destination == Destination::Old || self.plan.describes_survivors() {
            buffer.note_few_slots(copy.cell(header.first_reference()).0, header.short_references());
        }
        self.finish_copy(object, header, copy, destination, words);
        Some(copy)
    }

    /// Replaces the header, or returns the place that another worker has given the object.
    #[inline(always)]
    fn claim(memory: Memory, object: Object, unsettled: Header, settled: Header) -> Result<(), Object> {
        W::charge(Unit::Copy, 1);
        W::charge_atomic(Unit::CopyAtomic);
        if !W::SHARED {
            memory.set_header(object, settled);
            return Ok(());
        }
        racy_point(512);
        let exchange = memory.header_cell(object).compare_exchange(unsettled.0, settled.0, Relaxed, Relaxed);
        exchange.map(drop).map_err(|winner| Header(winner).new_place(object))
    }

    #[inline(always)]
    fn finish_copy(&mut self, object: Object, header: Header, copy: Object, destination: Destination, words: usize) {
        if destination == Destination::Old {
            self.memory.set_header(copy, header);
            self.done.promoted_words += words;
        } else {
            self.memory.set_header(copy, header.aged());
            self.done.survivor_words[header.aged().age()] += words;
        }
        self.plan.count_copy(&mut self.local, object, words);
    }

    /// Pushes the slots among `cells` that refer to condemned objects, leaving most of a long run for later.
    #[inline(always)]
    fn scan(&mut self, cells: Range<usize>) {
        let cells = Task::split(cells, |task| self.stack.push(task));
        let (memory, plan, local) = (self.memory, &self.plan, &mut self.local);
        W::charge(Unit::Scan, cells.len());
        push_chosen(&mut self.stack, cells.len(), |index| {
            let slot = Slot(cells.start + index);
            let child = memory.peek(slot);
            let is_condemned = plan.is_condemned(child);
            if !is_condemned {
                plan.remember_other(local, slot, child);
            }
            (Task::single(slot.0), is_condemned)
        });
    }
}
