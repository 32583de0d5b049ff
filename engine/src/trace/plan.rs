//! Where a compaction will put everything. A policy fills the plan in from live words per chunk, never per object.
//!
//! Invariants:
//! 1. Nothing moves up, and what moves keeps its order.
//! 2. Objects that start in one 64-word block go to one destination, so a new address is the block's offset plus a
//!    popcount.

use super::compact::{BLOCK_WORDS, Compactor};
use crate::memory::Span;

/// The grain of a compaction, 64 KiB. Spaces that are compacted start on a multiple of it.
pub const CHUNK_WORDS: usize = if cfg!(loom) { BLOCK_WORDS } else { 8192 };

/// The part of one chunk that goes to one place.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub source: Span,
    pub to: usize,
    /// How many words arrive there.
    pub words: usize,
}

impl Piece {
    /// Whether every word stays where it is, dead ones included.
    pub fn stays(&self) -> bool {
        self.to == self.source.start && self.words == self.source.len()
    }
}

/// The outcome of marking, and the moves chosen so far. Every marked word must be kept or moved, once.
pub struct Plan<'a> {
    pub(super) compactor: &'a Compactor,
    /// Live words in each chunk of the heap.
    pub(super) live: Vec<u32>,
    pub(super) pieces: Vec<Piece>,
}

/// `span`, cut at multiples of [`CHUNK_WORDS`].
pub(super) fn chunks(span: Span) -> impl Iterator<Item = Span> {
    let numbers = if span.is_empty() { 0..0 } else { span.start / CHUNK_WORDS..span.end.div_ceil(CHUNK_WORDS) };
    numbers.map(move |chunk| span.start.max(chunk * CHUNK_WORDS)..span.end.min((chunk + 1) * CHUNK_WORDS))
}

/// Only a cut may end a piece inside a block: the next piece then owns the block's offset.
fn whole_blocks(span: Span) -> Span {
    span.start..span.end.next_multiple_of(BLOCK_WORDS)
}

impl Plan<'_> {
    /// How many words of `span` are live.
    pub fn live_words(&self, span: Span) -> usize {
        let live = |part: Span| match part.len() {
            CHUNK_WORDS => self.live[part.start / CHUNK_WORDS] as usize,
            _ => self.compactor.marks().count(part),
        };
        chunks(span).map(live).sum()
    }

    /// Leaves `span`, which starts on a chunk, where it is, with its dead words. If an object runs past its end, what
    /// follows must be kept too, or slide to there.
    pub fn keep(&mut self, span: Span) {
        let pieces = chunks(whole_blocks(span)).map(|source| Piece { to: source.start, words: source.len(), source });
        self.pieces.extend(pieces);
    }

    /// Moves the live words of `source`, which starts on a chunk, to the address `to`.
    pub fn relocate(&mut self, source: Span, to: usize) {
        self.pack(whole_blocks(source), to);
    }

    /// Returns where the words end.
    fn pack(&mut self, source: Span, mut to: usize) -> usize {
        assert!(source.is_empty() || to <= source.start, "nothing moves up");
        for source in chunks(source) {
            let words = self.live_words(source.clone());
            self.pieces.push(Piece { source, to, words });
            to += words;
        }
        to
    }

    /// Packs the live objects of `sources` into `destinations`, filling each as far as whole objects fit. Both are in
    /// address order, and each source lies inside a destination. Returns the new top of each destination.
    pub fn slide(&mut self, sources: &[Span], destinations: &[Span]) -> Vec<usize> {
        let mut tops: Vec<usize> = destinations.iter().map(|destination| destination.start).collect();
        let mut filling = 0;
        for source in sources.iter().filter(|source| !source.is_empty()) {
            let mut rest = whole_blocks(source.clone());
            while let Some(misfit) = self.live_word_after(rest.clone(), destinations[filling].end - tops[filling]) {
                let cut = self.compactor.cut_before(misfit).max(rest.start);
                tops[filling] = self.pack(rest.start..cut, tops[filling]);
                (rest.start, filling) = (cut, filling + 1);
            }
            tops[filling] = self.pack(rest, tops[filling]);
        }
        tops
    }

    /// The live word of `span` that has `count` others before it.
    fn live_word_after(&self, span: Span, mut count: usize) -> Option<usize> {
        let mut holds_it = |words: usize| {
            let found = words > count;
            count -= if found { 0 } else { words };
            found
        };
        let chunk = chunks(span).find(|chunk| holds_it(self.live_words(chunk.clone())))?;
        let run = self.compactor.marks().runs(true, chunk).find(|run| holds_it(run.len()))?;
        Some(run.start + count)
    }
}
