//! A space whose free memory is kept as chunks, listed by size. Objects in it never move.
//!
//! Invariants:
//! 1. Every word outside a buffer belongs to an object or to a free chunk, and both have headers. So a sweep can step
//!    through a dead run block by block.
//! 2. The lists live outside the heap, and nothing is ever unlinked from them. A sweep sets them aside as *stale* and
//!    lists afresh what it passes; a stale chunk is valid only while it is ahead of the sweep.
//! 3. While objects are born marked, everything allocated is marked before the sweep can see it.

use super::chunk_lists::ChunkLists;
use super::demand::{Coalescing, DemandCensus};
use crate::collector::{Interrupted, Phase, Reserved};
use crate::events::Usage;
use crate::memory::{Bitmap, Header, Memory, Object, Span, WORD_BYTES};
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicBool, AtomicUsize, Mutex, Patience, racy_point};

/// The sweep holds the lock for this many words at most, give or take a block.
const SWEEP_STEP_WORDS: usize = if cfg!(loom) { 4 } else { 8192 };
/// The smallest chunk that is worth making a buffer of.
const LEAST_BUFFER_WORDS: usize = if cfg!(loom) { 2 } else { 32 };

/// How broken up the free memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragmentation {
    /// All free words.
    pub free_words: usize,
    /// The largest object that could be allocated.
    pub largest_chunk_words: usize,
    /// How many chunks there are.
    pub chunks: usize,
}

/// The chunks that one worker has set aside for its next buffers.
#[derive(Default)]
pub struct ChunkCache {
    fresh: Vec<Span>,
    spent: Vec<Span>,
}

#[derive(Default)]
struct Lists {
    current: ChunkLists,
    stale: ChunkLists,
    /// Where the sweep is. With no sweep, it is above everything.
    cursor: usize,
    /// The free run that the sweep is still extending. It ends at the cursor.
    open_run: Span,
    census: DemandCensus,
}

/// A free-list space. Any thread may allocate while one sweeps.
pub struct FreeListSpace {
    memory: Memory,
    marks: Bitmap,
    span: Span,
    lists: Mutex<Lists>,
    free_words: AtomicUsize,
    /// No object lies above this.
    high_water: AtomicUsize,
    is_born_marked: AtomicBool,
    /// How many allocators want the lock. The sweep lets them go first.
    waiting: AtomicUsize,
}

impl Lists {
    fn insert(&mut self, memory: Memory, chunk: Span) {
        if !chunk.is_empty() {
            memory.set_header(Object(chunk.start), Header::free_chunk(chunk.len()));
            if chunk.start < self.cursor { self.current.push(chunk) } else { self.stale.push(chunk) }
        }
    }

    /// The best-fitting chunk of at least `least` words, cut down to `most`.
    fn take(&mut self, memory: Memory, least: usize, most: usize) -> Option<Span> {
        let cursor = self.cursor;
        let mut unswept = || std::iter::from_fn(|| self.stale.pop(least)).find(|chunk| chunk.start >= cursor);
        let open_run = || (self.open_run.len() >= least).then(|| std::mem::replace(&mut self.open_run, cursor..cursor));
        let chunk = self.current.pop(least).or_else(&mut unswept).or_else(open_run)?;
        let cut = chunk.end.min(chunk.start + most);
        if chunk.end == cursor && self.open_run.is_empty() {
            self.open_run = cut..cursor;
        } else {
            self.insert(memory, cut..chunk.end);
        }
        Some(chunk.start..cut)
    }
}

impl FreeListSpace {
    /// An empty space over `span`. `marks` is the bitmap that it is swept by.
    pub fn new(reserved: &Reserved, span: Span, marks: Bitmap) -> Self {
        let (lists, free_words, high_water, is_born_marked, waiting) = Default::default();
        let space =
            Self { memory: reserved.memory, marks, span, lists, free_words, high_water, is_born_marked, waiting };
        space.reset(space.span.start);
        space
    }

    /// In a pause: declares the words below `top` allocated and the rest one chunk, as after a compaction.
    pub fn reset(&self, top: usize) {
        let lists = &mut *self.lists.lock();
        *lists = Lists { cursor: usize::MAX, census: std::mem::take(&mut lists.census), ..Lists::default() };
        lists.insert(self.memory, top..self.span.end);
        self.free_words.store(self.span.end - top, Relaxed);
        self.high_water.store(top, Relaxed);
        self.is_born_marked.store(false, Relaxed);
    }

    /// All of the space's words.
    pub fn span(&self) -> Span {
        self.span.clone()
    }

    /// A span that covers every object.
    pub fn occupied(&self) -> Span {
        self.span.start..self.high_water.load(Relaxed)
    }

    /// How many words are free.
    pub fn free_words(&self) -> usize {
        self.free_words.load(Relaxed)
    }

    /// How full the space is, under the name `space`.
    pub fn usage(&self, space: &'static str) -> Usage {
        Usage::of_words(space, self.span.len() - self.free_words(), self.span.len())
    }

    /// The state of the lists. During a sweep it covers only the part swept.
    pub fn fragmentation(&self) -> Fragmentation {
        let lists = &self.lists.lock().current;
        Fragmentation { free_words: self.free_words(), largest_chunk_words: lists.largest(), chunks: lists.chunks() }
    }

    /// In a pause: from now until the end of the next sweep, everything allocated is marked.
    pub fn mark_new_objects(&self) {
        self.is_born_marked.store(true, Relaxed);
    }

    /// Allocates exactly `words` words, best fit, for one object.
    pub fn allocate(&self, words: usize) -> Option<Span> {
        self.with_priority(|lists| {
            lists.census.note_demand(words);
            let span = self.claimed(lists.take(self.memory, words, words)?);
            self.mark_if_due(span.clone());
            Some(span)
        })
    }

    /// Finds a buffer of between `least` and `preferred` words. Small chunks go first, to keep the large ones whole;
    /// several are set aside at a time, to spare the lock. It must be [retired](Self::retire) before a sweep goes on.
    pub fn buffer(&self, cache: &mut ChunkCache, least: usize, preferred: usize) -> Option<Span> {
        if let Some(chunk) = cache.fresh.pop_if(|chunk| chunk.len() >= least && least < preferred) {
            return Some(chunk);
        }
        self.with_priority(|lists| {
            self.return_chunks(lists, &mut cache.spent);
            let worthwhile = least.max(LEAST_BUFFER_WORDS).min(preferred);
            let mut take = |least, most| lists.take(self.memory, least, most).map(|chunk| self.claimed(chunk));
            let Some(first) = take(worthwhile, preferred) else {
                // Only crumbs are left, so the object's own size is what is in demand.
                self.return_chunks(lists, &mut cache.fresh);
                lists.census.note_demand(least);
                return lists.take(self.memory, least, preferred).map(|chunk| self.claimed(chunk));
            };
            let mut wanted = if cache.fresh.is_empty() { preferred - first.len() } else { 0 };
            while let Some(chunk) = (wanted >= worthwhile).then(|| take(worthwhile, preferred)).flatten() {
                self.memory.prefetch(chunk.start);
                wanted = wanted.saturating_sub(chunk.len());
                cache.fresh.push(chunk);
            }
            Some(first)
        })
    }

    /// Takes a buffer back: `used` holds objects, and `unused` is free again once `cache` is [flushed](Self::flush).
    pub fn retire(&self, cache: &mut ChunkCache, used: Span, unused: Span) {
        self.mark_if_due(used);
        cache.spent.extend(Some(unused).filter(|unused| !unused.is_empty()));
    }

    /// Returns all of `cache` to the lists.
    pub fn flush(&self, mut cache: ChunkCache) {
        self.with_priority(|lists| {
            self.return_chunks(lists, &mut cache.spent);
            self.return_chunks(lists, &mut cache.fresh);
        });
    }

    fn return_chunks(&self, lists: &mut Lists, chunks: &mut Vec<Span>) {
        self.free_words.fetch_add(chunks.iter().map(Span::len).sum(), Relaxed);
        chunks.drain(..).for_each(|chunk| lists.insert(self.memory, chunk));
    }

    /// Accounts for `chunk` leaving the lists. The lock is held.
    fn claimed(&self, chunk: Span) -> Span {
        self.free_words.store(self.free_words() - chunk.len(), Relaxed);
        self.high_water.store(self.high_water.load(Relaxed).max(chunk.end), Relaxed);
        chunk
    }

    fn mark_if_due(&self, span: Span) {
        if self.is_born_marked.load(Relaxed) {
            self.marks.set(span);
        }
    }

    fn with_priority<R>(&self, body: impl FnOnce(&mut Lists) -> R) -> R {
        self.waiting.fetch_add(1, Relaxed);
        let mut lists = self.lists.lock();
        self.waiting.fetch_sub(1, Relaxed);
        body(&mut lists)
    }

    /// Frees every unmarked object, in address order, and leaves the marks as they are. In a concurrent phase it gives
    /// way to allocators and to pauses; if one of those interrupts it, a later call goes on from where it was.
    pub fn sweep(&self, phase: &Phase, coalescing: Coalescing, now_ms: f64) -> Result<(), Interrupted> {
        let mut swept = 0;
        loop {
            let patience = Patience::default();
            while self.waiting.load(Relaxed) > 0 {
                patience.wait();
            }
            let mut lists = self.lists.lock();
            if lists.cursor == usize::MAX {
                lists.census.begin_sweep(now_ms);
                lists.stale = std::mem::take(&mut lists.current);
                (lists.cursor, lists.open_run) = (self.span.start, self.span.start..self.span.start);
            }
            swept += self.sweep_step(phase, &mut lists, coalescing);
            if lists.cursor == self.span.end {
                let last = std::mem::take(&mut lists.open_run);
                (lists.cursor, lists.stale) = (usize::MAX, ChunkLists::default());
                lists.insert(self.memory, last);
                self.is_born_marked.store(false, Relaxed);
                break;
            }
            drop(lists);
            racy_point(4);
            phase.give_way()?;
        }
        let Fragmentation { free_words, largest_chunk_words, chunks } = self.fragmentation();
        phase.count("swept_bytes", swept * WORD_BYTES);
        phase.count("free_bytes", free_words * WORD_BYTES);
        phase.count("largest_chunk_bytes", largest_chunk_words * WORD_BYTES);
        phase.count("free_chunks", chunks);
        Ok(())
    }

    /// Returns how many words of garbage it freed.
    fn sweep_step(&self, phase: &Phase, lists: &mut Lists, coalescing: Coalescing) -> usize {
        let (limit, mut freed) = (self.span.end.min(lists.cursor + SWEEP_STEP_WORDS), 0);
        while lists.cursor < limit {
            let start = self.marks.find(false, lists.cursor..limit);
            let end = self.marks.find(true, start..limit);
            let mut at = start;
            let mut run = std::mem::take(&mut lists.open_run);
            // Chunks are listed by which side of the cursor they are on, and all of these will be behind it.
            lists.cursor = usize::MAX;
            while at < end {
                self.memory.prefetch(at + 64);
                let free = self.memory.header(Object(at)).free_words();
                let block = free.map_or_else(|| self.memory.extent(Object(at)), |words| at..at + words);
                if free.is_none() {
                    freed += block.len();
                    phase.poison(block.clone());
                }
                if run.end == at && lists.census.merges(coalescing, &lists.current, run.len(), block.len()) {
                    run.end = block.end;
                } else {
                    lists.insert(self.memory, std::mem::replace(&mut run, block.clone()));
                }
                at = block.end;
            }
            phase.slots().forget(start..at.min(self.high_water.load(Relaxed)).max(start));
            if run.end != at {
                lists.insert(self.memory, std::mem::replace(&mut run, at..at));
            }
            (lists.cursor, lists.open_run) = (at, run);
        }
        self.free_words.fetch_add(freed, Relaxed);
        freed
    }

    /// For the verifier: a test of whether a span is allocated.
    pub fn allocation_map(&self) -> impl Fn(Span) -> bool + use<> {
        let lists = self.lists.lock();
        let unswept = lists.stale.iter().filter(|chunk| chunk.start >= lists.cursor);
        let mut free: Vec<Span> = lists.current.iter().chain(unswept).chain([lists.open_run.clone()]).collect();
        free.retain(|chunk| !chunk.is_empty());
        free.sort_unstable_by_key(|chunk| chunk.start);
        assert!(free.windows(2).all(|pair| pair[0].end <= pair[1].start), "two free chunks overlap");
        assert_eq!(free.iter().map(Span::len).sum::<usize>(), self.free_words(), "free words are miscounted");
        let occupied = self.occupied();
        move |words| {
            let next = free.get(free.partition_point(|chunk| chunk.end <= words.start));
            occupied.start <= words.start
                && words.end <= occupied.end
                && next.is_none_or(|chunk| chunk.start >= words.end)
        }
    }
}
