//! A space that does not move objects, and is swept lazily: its free memory is the runs of zeros in a bitmap.
//!
//! Invariant: a word is free if it is unmarked and at or above the cursor, or if it is in a leftover. Objects made
//! since the last sweep began are unmarked, and below the cursor. No object or free word is ever read.

use super::chunk_lists::ChunkLists;
use crate::collector::{Grant, Phase, Request};
use crate::events::Usage;
use crate::memory::{Bitmap, Span, WORD_BYTES, with_popcount};
use crate::sync::Mutex;
use crate::workers::Claims;

/// A larger object that misses a buffer may be placed on its own.
const SMALL_WORDS: usize = 64;

/// A space whose holes are handed out in address order, to be bump-allocated.
pub struct HoleSpace {
    span: Span,
    live: Bitmap,
    free: Mutex<Free>,
}

struct Free {
    cursor: usize,
    /// Holes that the cursor passed because they were too small, and the ends of retired buffers.
    leftovers: ChunkLists,
    words: usize,
}

impl HoleSpace {
    /// An empty space over `span`. `live` has a bit for every word of every object that a sweep must spare, and may
    /// change only in a pause that ends with [`Self::sweep`].
    pub fn new(span: Span, live: Bitmap) -> Self {
        let free = Free { cursor: span.start, leftovers: ChunkLists::default(), words: span.len() };
        Self { span, live, free: Mutex::new(free) }
    }

    /// All of the space's words.
    pub fn span(&self) -> Span {
        self.span.clone()
    }

    /// Answers a mutator's `request` with the next hole that is large enough, as a nursery.
    pub fn grant(&self, request: Request) -> Option<Grant> {
        // The end of a small hole is never worth keeping: every object that missed it would come here.
        let request = Request { wants_buffer: request.wants_buffer || request.words <= SMALL_WORDS, ..request };
        let (free, least, most) = (&mut *self.free.lock(), request.words, request.preferred_words(self.span.len()));
        let hole = match free.leftovers.pop(least) {
            Some(hole) if hole.len() > most => {
                free.leftovers.push(hole.start + most..hole.end);
                hole.start..hole.start + most
            }
            Some(hole) => hole,
            None => self.next_hole(free, least, most)?,
        };
        free.words -= hole.len();
        Some(Grant::Nursery(hole))
    }

    fn next_hole(&self, free: &mut Free, least: usize, most: usize) -> Option<Span> {
        loop {
            let start = self.live.find(false, free.cursor..self.span.end);
            free.cursor = self.live.find(true, start..self.span.end.min(start + most));
            match free.cursor - start {
                0 => return None,
                words if words < least => free.leftovers.push(start..free.cursor),
                _ => return Some(start..free.cursor),
            }
        }
    }

    /// Takes back the unused end of a hole.
    pub fn retire(&self, unused: Span) {
        let free = &mut *self.free.lock();
        free.words += unused.len();
        free.leftovers.push(unused);
    }

    /// In a pause: frees every unmarked word, and returns how many are free. Allocation finds them as it needs them.
    /// It poisons them, but leaves the slot map alone.
    pub fn sweep(&self, phase: &Phase) -> usize {
        let pieces = Claims::new(self.span(), 1 << 20);
        let counts = phase.parallel(|_| {
            with_popcount(
                #[inline(always)]
                || pieces.iter().map(|piece| self.live.count(piece)).sum::<usize>(),
            )
        });
        let live_words: usize = counts.into_iter().sum();
        phase.count("live_bytes", live_words * WORD_BYTES);
        if phase.is_verifying() {
            self.live.runs(false, self.span()).for_each(|hole| phase.poison(hole));
        }
        let words = self.span.len() - live_words;
        *self.free.lock() = Free { cursor: self.span.start, leftovers: ChunkLists::default(), words };
        words
    }

    /// How full the space is, under the name `space`.
    pub fn usage(&self, space: &'static str) -> Usage {
        Usage::of_words(space, self.span.len() - self.free.lock().words, self.span.len())
    }

    /// For the verifier: a test of whether a span was spared by the last sweep, or has been passed by allocation since.
    pub fn allocation_map(&self) -> impl Fn(Span) -> bool + use<> {
        let (live, cursor) = (self.live, self.free.lock().cursor);
        move |words| words.end <= cursor || live.find(false, words.clone()) == words.end
    }
}
