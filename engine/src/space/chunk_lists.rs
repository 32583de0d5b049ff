//! Free chunks by size: a list for each small size, and a tree for the rest.
//!
//! Invariant: bit `n` of `occupied` is set exactly if the list of size `n` is not empty.

use crate::memory::Span;
use std::collections::BTreeSet;

/// Sizes below this have a list of their own.
pub(super) const EXACT_SIZES: usize = 256;

pub(super) struct ChunkLists {
    /// Starts, by size.
    exact: Vec<Vec<u32>>,
    occupied: [u64; EXACT_SIZES / 64],
    /// Size and start.
    tree: BTreeSet<(u32, u32)>,
}

impl Default for ChunkLists {
    fn default() -> Self {
        Self { exact: vec![Vec::new(); EXACT_SIZES], occupied: [0; EXACT_SIZES / 64], tree: BTreeSet::new() }
    }
}

fn chunk(words: usize, start: u32) -> Span {
    start as usize..start as usize + words
}

impl ChunkLists {
    pub fn push(&mut self, chunk: Span) {
        let words = chunk.len();
        if words < EXACT_SIZES {
            self.exact[words].push(chunk.start as u32);
            self.occupied[words / 64] |= 1 << (words % 64);
        } else {
            self.tree.insert((words as u32, chunk.start as u32));
        }
    }

    /// Removes one of the smallest chunks that have at least `least` words.
    pub fn pop(&mut self, least: usize) -> Option<Span> {
        let candidates = |index: usize| self.occupied[index] & u64::MAX << least.saturating_sub(index * 64);
        if let Some(index) = (least / 64..EXACT_SIZES / 64).find(|&index| candidates(index) != 0) {
            let words = index * 64 + candidates(index).trailing_zeros() as usize;
            let start = self.exact[words].pop().expect("its bit is set");
            self.occupied[index] ^= u64::from(self.exact[words].is_empty()) << (words % 64);
            return Some(chunk(words, start));
        }
        let best = *self.tree.range((u32::try_from(least).ok()?, 0)..).next()?;
        self.tree.remove(&best);
        Some(chunk(best.0 as usize, best.1))
    }

    /// Whether there are at least `count` chunks of exactly `words` words.
    pub fn has(&self, count: usize, words: usize) -> bool {
        match self.exact.get(words) {
            Some(list) => list.len() >= count,
            None => self.tree.range((words as u32, 0)..=(words as u32, u32::MAX)).take(count).count() == count,
        }
    }

    pub fn largest(&self) -> usize {
        let listed = || self.exact.iter().rposition(|list| !list.is_empty()).unwrap_or(0);
        self.tree.last().map_or_else(listed, |&(words, _)| words as usize)
    }

    pub fn chunks(&self) -> usize {
        self.exact.iter().map(Vec::len).sum::<usize>() + self.tree.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Span> {
        let listed =
            self.exact.iter().enumerate().flat_map(|(words, list)| list.iter().map(move |&start| chunk(words, start)));
        listed.chain(self.tree.iter().map(|&(words, start)| chunk(words as usize, start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_fit_comes_first_across_lists_and_tree() {
        let mut lists = ChunkLists::default();
        [0..3, 10..80, 100..355, 1000..1256, 2000..9000].into_iter().for_each(|chunk| lists.push(chunk));
        assert_eq!((lists.largest(), lists.chunks()), (7000, 5));
        assert_eq!(
            [4, 4, 4, 7001, 300, 3, 1].map(|least| lists.pop(least).map(|chunk| chunk.len())),
            [Some(70), Some(255), Some(256), None, Some(7000), Some(3), None]
        );
    }
}
