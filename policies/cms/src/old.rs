//! The old generation: free lists, and the mod-union table that keeps scavenges from hiding things from the marker.
//!
//! Invariant: during marking, a promoted object is grey. It is marked, and its cards are in the mod-union table.

use gclab_engine::ConfigError;
use gclab_engine::barrier::{Card, CardTable, ModUnionTable};
use gclab_engine::collector::Setup;
use gclab_engine::memory::{Bitmap, Span};
use gclab_engine::space::{ChunkCache, FreeListSpace};
use gclab_engine::sync::{AtomicUsize, Ordering::Relaxed};
use gclab_generations::{Layout, OldGeneration};

pub(crate) struct Old {
    pub space: FreeListSpace,
    pub mod_union: ModUnionTable,
    /// Allocated by mutators since the last scavenge.
    direct_words: AtomicUsize,
}

impl Old {
    pub fn new(setup: &mut Setup, layout: &Layout, cards: CardTable, marks: Bitmap) -> Result<Self, ConfigError> {
        let space = FreeListSpace::new(&layout.reserved, layout.old.span.clone(), marks);
        Ok(Self { space, mod_union: ModUnionTable::new(setup, cards)?, direct_words: AtomicUsize::new(0) })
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
