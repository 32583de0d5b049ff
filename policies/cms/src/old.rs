//! The old generation: free lists, and the mod-union table that keeps scavenges from hiding things from the marker.
//!
//! Invariant: during marking, a promoted object is grey. It is marked, and its cards are in the mod-union table.

use gclab_engine::ConfigError;
use gclab_engine::barrier::{Card, CardTable, ModUnionTable};
use gclab_engine::collector::{Pause, Setup};
use gclab_engine::memory::{Bitmap, Span};
use gclab_engine::space::{ChunkCache, FreeListSpace};
use gclab_engine::sync::{AtomicUsize, Ordering::Relaxed};
use gclab_generations::{Extent, Layout, OldGeneration, Resize};

pub(crate) struct Old {
    pub space: FreeListSpace,
    pub mod_union: ModUnionTable,
    extent: Extent,
    /// The free lists cover the greatest size. This is the present one, unless objects have since been put above it.
    capacity: AtomicUsize,
    /// Allocated by mutators since the last scavenge.
    direct_words: AtomicUsize,
}

impl Old {
    pub fn new(setup: &mut Setup, layout: &Layout, cards: CardTable, marks: Bitmap) -> Result<Self, ConfigError> {
        let space = FreeListSpace::new(&layout.reserved, layout.old.span.clone(), marks);
        let (extent, capacity) = (layout.old.clone(), AtomicUsize::new(layout.old.least));
        Ok(Self {
            space,
            mod_union: ModUnionTable::new(setup, cards)?,
            extent,
            capacity,
            direct_words: AtomicUsize::new(0),
        })
    }

    pub fn capacity(&self) -> usize {
        self.extent.fit(self.capacity.load(Relaxed).max(self.space.occupied().len()))
    }

    /// Whether allocation has grown the generation since the last call or resize.
    pub fn take_growth(&self) -> bool {
        self.capacity.swap(self.capacity(), Relaxed) < self.capacity()
    }

    /// Grows to `resize`. Without moving objects it cannot shrink.
    pub fn grow(&self, resize: Resize) {
        self.capacity.store(self.capacity().max(self.extent.fit(resize.words())), Relaxed);
    }

    /// After a compaction, and from a capacity of `before`: grows or shrinks to `resize`.
    pub fn resize(&self, pause: &Pause, before: usize, resize: Resize) {
        if self.extent.least < self.extent.span.len() {
            pause.decide("old_size", &resize);
            self.capacity.store(self.extent.fit(resize.words()), Relaxed);
            // The word after the last object is the header of the free chunk.
            let kept = self.extent.first(self.capacity().max(self.space.occupied().len() + 1));
            if kept.len() < before {
                pause.phase("shrink old", |phase| phase.release(kept.end..kept.start + before));
            }
        }
    }

    pub fn allocate(&self, words: usize) -> Option<Span> {
        self.space.allocate(words).inspect(|_| _ = self.direct_words.fetch_add(words, Relaxed))
    }

    pub fn take_direct_words(&self) -> usize {
        self.direct_words.swap(0, Relaxed)
    }

    pub fn used_words(&self) -> usize {
        self.space.span().len() - self.space.free_words()
    }
}

/// The old generation for the length of one scavenge.
pub(crate) struct Promotion<'a> {
    pub old: &'a Old,
    pub is_marking: bool,
    /// Whether dirty cards go to the mod-union table before they are cleaned.
    pub keeps_cards: bool,
}

impl OldGeneration for Promotion<'_> {
    type Promoter = ChunkCache;

    fn occupied(&self) -> Span {
        self.old.space.occupied()
    }

    fn promotion_buffer(&self, cache: &mut ChunkCache, least: usize, preferred: usize) -> Option<Span> {
        self.old.space.buffer(cache, least, preferred)
    }

    fn retire_buffer(&self, cache: &mut ChunkCache, used: Span, unused: Span) -> usize {
        if self.is_marking {
            self.old.mod_union.record(used.clone());
        }
        self.old.space.retire(cache, used, unused);
        0
    }

    fn finish_promoting(&self, cache: ChunkCache) {
        self.old.space.flush(cache);
    }

    #[inline(always)]
    fn before_cleaning(&self, card: usize, state: Card) {
        if self.keeps_cards {
            self.old.mod_union.record_card(card, state);
        }
    }
}
