//! The compactor: marks the whole heap, lets the policy plan, and slides the live words down in one pass.
//!
//! No forwarding pointer is stored and no object is parsed after marking: the mark bitmap gives new addresses, and the
//! slot map gives references.
//!
//! Invariant: between compactions the bitmap and the table of overhangs are clear.

use super::plan::{CHUNK_WORDS, Piece, Plan, chunks};
use super::slide::Slider;
use super::{Marker, Marking};
use crate::ConfigError;
use crate::collector::{Pause, Phase, Setup};
use crate::memory::{Bitmap, Memory, Object, SlotMap, Span, Table, WORD_BYTES, low_bits, with_popcount};
use crate::sync::AtomicU32;
use crate::sync::Ordering::Relaxed;
use crate::workers::Claims;
use crate::workers::lockstep::{self, Lockstep, Unit};

/// The words that one word of the mark bitmap covers.
pub(super) const BLOCK_WORDS: usize = 64;
/// The distance between known object starts.
const PAGE_WORDS: usize = 512;
/// How many chunks a worker claims for a pass over their side tables: a few microseconds' worth.
const TABLE_CHUNKS: usize = 16;

/// The tables of a sliding compaction.
pub struct Compactor {
    marker: Marker,
    memory: Memory,
    addresses: Addresses,
    /// For each page, the object that hangs over its start, or null.
    overhangs: Table<AtomicU32>,
    /// A chunk for each worker.
    shadows: Memory,
}

/// Maps old addresses to new ones. Null maps to null, as block 0 holds nothing.
#[derive(Clone, Copy)]
pub(super) struct Addresses {
    pub marks: Bitmap,
    /// For each block, where its first live word goes.
    offsets: Table<AtomicU32>,
}

impl Addresses {
    #[inline(always)]
    pub fn new_place(self, object: Object) -> Object {
        let block = object.0 / BLOCK_WORDS;
        let before = (self.marks.word(block) & low_bits(object.0 % BLOCK_WORDS)).count_ones();
        Object(self.offsets.at(block).load(Relaxed).wrapping_add(before) as usize)
    }
}

/// Covers everything, and prepares what sliding needs.
#[derive(Clone, Copy)]
struct WholeHeap<N> {
    slots: SlotMap,
    overhangs: Table<AtomicU32>,
    is_nursery: N,
}

impl<N: Fn(Object) -> bool + Copy + Sync> Marking for WholeHeap<N> {
    #[inline(always)]
    fn covers(&self, object: Object) -> bool {
        !object.is_null()
    }

    #[inline(always)]
    fn found(&self, object: Object, cells: std::ops::Range<usize>) {
        if (self.is_nursery)(object) {
            self.slots.0.set(cells);
        }
    }

    #[inline(always)]
    fn found_crossing(&self, words: Span) {
        for page in words.start / PAGE_WORDS + 1..words.end.div_ceil(PAGE_WORDS) {
            self.overhangs.at(page).store(words.start as u32, Relaxed);
        }
    }
}

impl Compactor {
    /// Makes the tables. The policy may use `marker` for its own cycles, if it leaves it clear for a compaction.
    pub fn new(setup: &mut Setup, marker: Marker) -> Result<Self, ConfigError> {
        let (reserved, workers) = (setup.reserved(), setup.workers());
        let workers = setup.config.instruments.lockstep.iter().flat_map(Lockstep::counts).fold(workers, usize::max);
        let (words, storage) = (reserved.extent.end, &mut setup.storage);
        let addresses =
            Addresses { marks: marker.marks(), offsets: storage.table(words.div_ceil(BLOCK_WORDS), words)? };
        let overhangs = storage.table(words.div_ceil(PAGE_WORDS), words)?;
        let shadows = Memory::new(storage, workers * CHUNK_WORDS)?;
        Ok(Self { marker, memory: reserved.memory, addresses, overhangs, shadows })
    }

    /// The marker.
    pub fn marker(&self) -> &Marker {
        &self.marker
    }

    pub(super) fn marks(&self) -> Bitmap {
        self.addresses.marks
    }

    /// Collects the whole heap, in the phases `mark`, `summary`, `addresses`, `compact` and `reset`.
    ///
    /// `used` are the allocated spans, each starting on a chunk. `summarise` must keep or move all of them. Objects
    /// for which `is_nursery` are not in the slot map; afterwards all are, so forget those that stay in a nursery.
    pub fn collect<R>(
        &self,
        pause: &Pause,
        used: &[Span],
        is_nursery: impl Fn(Object) -> bool + Copy + Sync,
        summarise: impl FnOnce(&mut Plan) -> R,
    ) -> R {
        let used: Vec<Span> = used.iter().map(|span| span.start..span.end.next_multiple_of(CHUNK_WORDS)).collect();
        let live = pause.phase("mark", |phase| {
            let scope = WholeHeap { slots: phase.slots(), overhangs: self.overhangs, is_nursery };
            self.marker.trace_roots(phase, scope);
            self.marker.clear_weak(phase, scope);
            self.count_live(phase, &used)
        });
        let mut plan = Plan { compactor: self, live, pieces: Vec::new() };
        let summary = pause.phase("summary", |_| {
            let summary = summarise(&mut plan);
            plan.pieces.sort_by_key(|piece| piece.source.start);
            lockstep::charge(Unit::Chunk, plan.pieces.len());
            summary
        });
        let pieces = &plan.pieces;
        pause.phase("addresses", |phase| {
            let slots = phase.slots();
            phase.for_each_piece(0..pieces.len(), TABLE_CHUNKS, |some| {
                pieces[some].iter().for_each(|piece| self.assign(piece, slots))
            });
        });
        pause.phase("compact", |phase| {
            Slider::new(phase, self.addresses, self.shadows, pieces).run(phase);
            let roots = phase.roots();
            let moved = |object| {
                lockstep::charge(Unit::Update, 1);
                self.addresses.new_place(object)
            };
            (0..roots.count()).for_each(|index| roots.set(index, moved(roots.get(index))));
            roots.update_weak(moved);
        });
        pause.phase("reset", |phase| {
            let (marks, overhangs) = (self.marks(), self.overhangs);
            phase.for_each_piece(0..pieces.len(), TABLE_CHUNKS, |some| {
                for Piece { source, .. } in &pieces[some] {
                    marks.clear(source.clone());
                    lockstep::charge(Unit::Block, source.len() / BLOCK_WORDS);
                    let pages = source.start.div_ceil(PAGE_WORDS)..source.end.div_ceil(PAGE_WORDS);
                    pages.for_each(|page| overhangs.at(page).store(0, Relaxed));
                }
            });
        });
        summary
    }

    fn count_live(&self, phase: &Phase, used: &[Span]) -> Vec<u32> {
        let (all, marks): (Vec<Span>, _) = (used.iter().cloned().flat_map(chunks).collect(), self.marks());
        let claims = Claims::new(0..all.len(), TABLE_CHUNKS);
        let counted = phase.parallel(|_| {
            let count = |chunk: &Span| {
                lockstep::charge(Unit::Block, chunk.len() / BLOCK_WORDS);
                with_popcount(
                    #[inline(always)]
                    || marks.count(chunk.clone()) as u32,
                )
            };
            claims.iter().flat_map(|some| &all[some]).map(|chunk| (chunk.start, count(chunk))).collect::<Vec<_>>()
        });
        lockstep::charge(Unit::Scan, 3 * all.len());
        let mut live = vec![0; phase.extent().end.div_ceil(CHUNK_WORDS)];
        counted.iter().flatten().for_each(|&(start, words)| live[start / CHUNK_WORDS] = words);
        phase.count("live_bytes", counted.iter().flatten().map(|&(_, words)| words as usize * WORD_BYTES).sum());
        live
    }

    /// Fills in the offsets of the blocks in which objects of `piece` start.
    fn assign(&self, piece: &Piece, slots: SlotMap) {
        let (Addresses { marks, offsets }, source) = (self.addresses, &piece.source);
        lockstep::charge(Unit::Block, source.len() / BLOCK_WORDS);
        if piece.stays() && marks.find(false, source.clone()) < source.end {
            // Dead words that stay count as live from here on, so the usual formula leaves their neighbours alone.
            slots.forget_unmarked(source.clone(), marks);
            marks.set(source.clone());
            lockstep::charge(Unit::Block, 3 * source.len() / BLOCK_WORDS);
        }
        with_popcount(
            #[inline(always)]
            || {
                let first = source.start / BLOCK_WORDS;
                let mut to = (piece.to as u32).wrapping_sub(marks.count(first * BLOCK_WORDS..source.start) as u32);
                for block in first..source.end / BLOCK_WORDS {
                    offsets.at(block).store(to, Relaxed);
                    to = to.wrapping_add(marks.word(block).count_ones());
                }
            },
        );
    }

    /// The last place at or before the live `word` where a destination may end: the first object that starts in the
    /// same block as the object that holds `word`.
    pub(super) fn cut_before(&self, word: usize) -> usize {
        let holder = self.objects_around(word).find(|object| object.end > word).expect("the word is live").start;
        let block = holder / BLOCK_WORDS * BLOCK_WORDS;
        self.objects_around(block).find(|object| object.start >= block).expect("the holder starts there").start
    }

    /// The live objects in order, from the first that has a word in the page of `word`.
    fn objects_around(&self, word: usize) -> impl Iterator<Item = Span> {
        let page = word / PAGE_WORDS;
        let overhang = self.overhangs.at(page).load(Relaxed) as usize;
        let mut next = if overhang == 0 { page * PAGE_WORDS } else { overhang };
        std::iter::repeat_with(move || {
            let object = self.memory.extent(Object(self.marks().find(true, next..usize::MAX)));
            next = object.end;
            object
        })
    }
}
