//! Moves the bounds of eden and the survivor spaces.
//!
//! Invariants:
//! 1. The spaces keep their order, and none that holds objects moves. So a new survivor size takes up to three
//!    scavenges to reach both spaces.
//! 2. The generation keeps the memory of its least size. What lies between that and the survivors is given back.

use crate::sizes::divide;
use crate::{Extent, Young};
use gclab_engine::collector::Pause;
use gclab_engine::events::Cause;
use gclab_engine::memory::Span;
use gclab_engine::trace::CHUNK_WORDS;

impl Young {
    /// The generation's limits.
    pub fn extent(&self) -> &Extent {
        &self.extent
    }

    /// Gives eden `eden` words and each survivor space `survivor` words, as far as the objects in them allow.
    pub fn resize(&self, pause: &Pause, eden: usize, survivor: usize) {
        let unneeded = || {
            let survivors = self.survivors[0].span().start..self.extent.span.end;
            let kept = self.extent.least.saturating_sub(survivors.len()).max(self.eden.span().len());
            self.extent.span.start + kept..survivors.start
        };
        let (spaces, before) = (self.spaces(), unneeded());
        let spans = place(self.extent.span.clone(), spaces.map(|space| space.used()), eden, survivor);
        spaces.into_iter().zip(spans).for_each(|(space, span)| space.set_span(span));
        let after = unneeded();
        let freed = [after.start..after.end.min(before.start), after.start.max(before.end)..after.end];
        if freed.iter().any(|span| !span.is_empty()) {
            pause.phase("shrink young", |phase| freed.into_iter().for_each(|span| phase.release(span)));
        }
    }

    /// Takes the size that `NewRatio` gives beside an old generation of `old_words`, within the limits. After a full
    /// collection whose `cause` is the last resort, it takes the greatest size.
    pub fn follow_old(&self, pause: &Pause, cause: Cause, old_words: usize) {
        let old_words = if cause == Cause::LastResort { usize::MAX } else { old_words };
        let (eden, survivor) = divide(self.extent.fit(old_words / self.new_ratio), self.survivor_parts);
        self.resize(pause, eden, survivor);
    }
}

/// New bounds within `young` for eden and the survivor spaces, whose objects are at `used`.
fn place(young: Span, used: [Span; 3], eden: usize, survivor: usize) -> [Span; 3] {
    let whole = |words: usize| words.next_multiple_of(CHUNK_WORDS);
    let (eden, survivor) = (whole(eden.max(1)), whole(survivor.max(1)));
    let eden_floor = whole(used[0].end.max(young.start + 1));
    let lower_floor = if used[1].is_empty() { eden_floor + CHUNK_WORDS } else { whole(used[1].end) };
    let below = |end: usize, floor: usize, used: &Span| match used.is_empty() {
        true => end.saturating_sub(survivor).max(floor)..end,
        false => used.start..end,
    };
    let upper = below(young.end, lower_floor, &used[2]);
    let lower = below(upper.start, eden_floor, &used[1]);
    [young.start..(young.start + eden).clamp(eden_floor, lower.start), lower, upper]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bounds, in chunks, after each of three scavenges that start from eden 0..8 and survivors 8..10 and 10..12.
    fn steps(eden: usize, survivor: usize) -> [[Span; 3]; 3] {
        let mut spans = [0..8, 8..10, 10..12].map(|span| span.start * CHUNK_WORDS..span.end * CHUNK_WORDS);
        [2, 1, 2].map(|from| {
            let used = std::array::from_fn(|space| spans[space].start..spans[space].start + usize::from(space == from));
            spans = place(0..12 * CHUNK_WORDS, used, eden * CHUNK_WORDS, survivor * CHUNK_WORDS);
            spans.clone().map(|span| span.start / CHUNK_WORDS..span.end / CHUNK_WORDS)
        })
    }

    #[test]
    fn survivor_spaces_reach_a_new_size_without_moving_an_object() {
        assert_eq!(steps(4, 4), [[0..4, 6..10, 10..12], [0..4, 6..8, 8..12], [0..4, 4..8, 8..12]]);
        assert_eq!(steps(10, 1), [[0..9, 9..10, 10..12], [0..9, 9..11, 11..12], [0..10, 10..11, 11..12]]);
        assert_eq!(steps(99, 99)[2], [0..1, 1..2, 2..12]);
    }
}
