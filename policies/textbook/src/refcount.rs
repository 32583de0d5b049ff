//! Deferred reference counting (Deutsch and Bobrow 1976) that coalesces the stores to a field (Levanoni and Petrank
//! 2001) and ignores new objects until they prove to be alive (Shahriyar, Blackburn and Frampton 2012).
//!
//! When no hole is large enough:
//! 1. **Increment** the present targets of the roots and of the logged fields. An object's first increment makes it
//!    counted, and increments its own targets.
//! 2. **Decrement** their targets as of the last collection. An object's last decrement frees it, and decrements its
//!    own targets.
//! 3. **Sweep**: whatever is not counted is free.
//!
//! That never frees a cycle, nor an object whose count has stuck at its limit. So when it leaves too little room, a
//! backup trace forgets all counts and counts again from the roots. Counting is done by one worker.
//!
//! Invariant: a counted object's words are set in `live`. In `bytes`, its header's is its count, and each other word's
//! has a bit for each field that is not yet logged. Every other byte is 0.

use gclab_engine::ConfigError;
use gclab_engine::barrier::{Barrier, Store};
use gclab_engine::collector::{Demand, Grant, Pause, Phase, Policy, Request, Setup};
use gclab_engine::events::{Cause, Kind, Usage};
use gclab_engine::memory::{Bitmap, Memory, Object, Slot, Span, WordTable};
use gclab_engine::options::{Declaration, Flag, PARALLEL_GC_THREADS};
use gclab_engine::space::HoleSpace;
use gclab_engine::sync::Mutex;
use gclab_engine::sync::Ordering::{AcqRel, Acquire, Relaxed};
use gclab_engine::verify::{Census, Flaw};
use std::cell::RefCell;
use std::sync::Arc;

const BACKUP_TRACE: Flag<bool> = Flag::switch("RCBackupTrace", true, "Trace now and then, to free cycles");
/// The backup trace runs when counting leaves less than one part in this many of the room that the last one did,
/// or under 1% of the heap.
const BACKUP_PARTS: usize = 4;
/// A count that gets this far stays there.
const STUCK: u8 = u8::MAX;
const BOTH_UNLOGGED: u8 = 0b11;

/// Fields, each with its target as of the last collection.
type Log = Vec<(Slot, Object)>;

fn unlogged_bit(slot: Slot) -> u8 {
    1 << (slot.0 % 2)
}

/// Logs a counted object's field the first time that it is overwritten after a collection.
pub struct SlotLogger {
    bytes: WordTable,
    own: RefCell<Log>,
    shared: Arc<Mutex<Log>>,
}

impl SlotLogger {
    #[inline(always)]
    fn is_unlogged(&self, slot: Slot) -> bool {
        self.bytes.at(slot.word()).load(Acquire) & unlogged_bit(slot) != 0
    }

    #[cold]
    #[inline(never)]
    fn log(&self, memory: Memory, slot: Slot) {
        let old = memory.peek(slot);
        // Pairs with the load in `is_unlogged` and with itself: nobody stores before the bit is clear, so the one
        // thread that clears it has read the original target.
        if self.bytes.at(slot.word()).fetch_and(!unlogged_bit(slot), AcqRel) & unlogged_bit(slot) != 0 {
            self.own.borrow_mut().push((slot, old));
        }
    }
}

// SAFETY: it keeps the provided store, and logs every field of a counted object that changes, once.
unsafe impl Barrier for SlotLogger {
    #[inline(always)]
    fn before_store(&self, memory: Memory, store: Store) {
        if self.is_unlogged(store.slot) {
            self.log(memory, store.slot);
        }
    }

    fn would_record(&self, _: Memory, store: Store) -> Option<bool> {
        Some(self.is_unlogged(store.slot))
    }

    fn flush(&self) {
        self.shared.lock().append(&mut self.own.borrow_mut());
    }
}

/// The reference-counting collector.
pub struct RefCount {
    space: HoleSpace,
    live: Bitmap,
    bytes: WordTable,
    log: Arc<Mutex<Log>>,
    has_backup: bool,
    last: Mutex<Last>,
}

/// What one collection hands on to the next.
struct Last {
    roots: Vec<Object>,
    free_after_backup: usize,
}

impl RefCount {
    fn increment(&self, memory: Memory, mut pending: Vec<Object>) {
        while let Some(object) = pending.pop() {
            let count = self.bytes.at(object.0).load(Relaxed);
            if object.is_null() || count == STUCK {
                continue;
            }
            if count == 0 {
                self.live.set(memory.extent(object));
                for slot in memory.slots(object) {
                    self.bytes.at(slot.word()).store(BOTH_UNLOGGED, Relaxed);
                    pending.push(memory.peek(slot));
                }
            }
            self.bytes.at(object.0).store(count + 1, Relaxed);
        }
    }

    fn decrement(&self, memory: Memory, mut pending: Vec<Object>) {
        while let Some(object) = pending.pop() {
            let count = self.bytes.at(object.0).load(Relaxed);
            if object.is_null() || count == STUCK {
                continue;
            }
            if count == 1 {
                self.live.clear(memory.extent(object));
                for slot in memory.slots(object) {
                    self.bytes.at(slot.word()).store(0, Relaxed);
                    pending.push(memory.peek(slot));
                }
            }
            self.bytes.at(object.0).store(count - 1, Relaxed);
        }
    }

    /// Returns how many words are free.
    fn count(&self, pause: &Pause, last_roots: &mut Vec<Object>) -> usize {
        let log = std::mem::take(&mut *self.log.lock());
        pause.measure("logged_fields", log.len() as f64);
        let former: Vec<Object> = log.iter().map(|&(_, target)| target).chain(last_roots.drain(..)).collect();
        pause.phase("increment", |phase| {
            log.iter().for_each(|(slot, _)| self.bytes.at(slot.word()).store(BOTH_UNLOGGED, Relaxed));
            last_roots.extend(phase.roots().objects());
            let present = log.iter().map(|&(slot, _)| phase.memory().peek(slot)).chain(last_roots.iter().copied());
            self.increment(phase.memory(), present.collect());
        });
        pause.phase("decrement", |phase| self.decrement(phase.memory(), former));
        pause.phase("sweep", |phase| {
            phase.roots().update_weak(|target| if self.live.get(target.0) { target } else { Object::NULL });
            self.space.sweep(phase)
        })
    }

    fn forget_counts(&self, phase: &Phase) {
        self.log.lock().clear();
        phase.for_each_piece(self.space.span(), 1 << 18, |piece| {
            self.live.runs(true, piece.clone()).for_each(|run| self.bytes.fill(run, 0));
            self.live.clear(piece);
        });
    }

    /// Returns whether the counts left enough room.
    fn collect_by_counts(&self, pause: &Pause, cause: Cause) -> bool {
        let last = &mut *self.last.lock();
        let kind = if self.has_backup { Kind::Young } else { Kind::Full };
        let free = pause.collection("count", kind, cause, || self.count(pause, &mut last.roots));
        free >= (last.free_after_backup / BACKUP_PARTS).max(self.space.span().len() / 100)
    }

    fn backup_trace(&self, pause: &Pause, cause: Cause) {
        let last = &mut *self.last.lock();
        last.free_after_backup = pause.collection("backup trace", Kind::Full, cause, || {
            pause.phase("reset", |phase| self.forget_counts(phase));
            last.roots.clear();
            self.count(pause, &mut last.roots)
        });
    }
}

// SAFETY: after a collection each count is the number of roots and counted fields that refer to the object, as the
// barrier logs every such field that changes. So a reachable object is counted, and only the others are reused.
unsafe impl Policy for RefCount {
    type Barrier = SlotLogger;

    fn options() -> Vec<Declaration> {
        vec![BACKUP_TRACE.0, PARALLEL_GC_THREADS.0]
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let heap = setup.reserve_fixed()?;
        let live = setup.word_bitmap()?;
        Ok(Self {
            last: Mutex::new(Last { roots: Vec::new(), free_after_backup: heap.len() }),
            space: HoleSpace::new(heap, live),
            live,
            bytes: WordTable::new(setup)?,
            log: Arc::default(),
            has_backup: setup.options().get(&BACKUP_TRACE),
        })
    }

    fn barrier(&self) -> SlotLogger {
        SlotLogger { bytes: self.bytes, own: RefCell::default(), shared: Arc::clone(&self.log) }
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        self.space.grant(request)
    }

    fn retire(&self, unused: Span) {
        self.space.retire(unused);
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        let has_room = self.collect_by_counts(pause, Cause::AllocationFailure);
        let grant = (has_room || !self.has_backup).then(|| self.allocate(request)).flatten();
        if grant.is_some() || !self.has_backup {
            return grant;
        }
        self.backup_trace(pause, Cause::AllocationFailure);
        self.allocate(request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        if self.has_backup && matches!(demand, Demand::Explicit | Demand::Full) {
            self.backup_trace(pause, demand.cause());
        } else {
            self.collect_by_counts(pause, demand.cause());
        }
    }

    fn usage(&self) -> Vec<Usage> {
        vec![self.space.usage("heap")]
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        census.require("lies in free space", self.space.allocation_map())
    }
}
