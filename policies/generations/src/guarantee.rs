//! The promotion guarantee: a guess, from past scavenges, at whether the old generation can take the next one.

use crate::Average;
use gclab_engine::memory::WORD_BYTES;
use serde::Serialize;

/// HotSpot's `PromotedPadding`.
const PADDING: f64 = 3.0;

/// What scavenges have promoted so far.
#[derive(Clone, Copy, Debug)]
pub struct PromotionGuarantee(Average);

/// Whether a scavenge is likely to succeed, and why.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Verdict {
    /// Whether to try.
    pub is_safe: bool,
    expected_bytes: usize,
    old_free_bytes: usize,
}

impl PromotionGuarantee {
    /// Gives each new sample `percent` of the weight.
    pub fn new(percent: u32) -> Self {
        Self(Average::new(percent))
    }

    /// Notes that a collection promoted `words`.
    pub fn observe(&mut self, words: usize) {
        self.0.add(words as f64);
    }

    /// The words promoted by an average collection.
    pub fn mean_words(&self) -> f64 {
        self.0.mean()
    }

    /// The words that a collection is unlikely to exceed.
    pub fn padded_words(&self) -> usize {
        self.0.padded(PADDING) as usize
    }

    /// Judges a scavenge of `young_words` into an old generation that has `old_free_words`.
    pub fn judge(&self, young_words: usize, old_free_words: usize) -> Verdict {
        let expected = self.padded_words().min(young_words);
        let (expected_bytes, old_free_bytes) = (expected * WORD_BYTES, old_free_words * WORD_BYTES);
        Verdict { is_safe: expected <= old_free_words, expected_bytes, old_free_bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_the_usual_promotion_or_all_of_young_must_fit() {
        let mut guarantee = PromotionGuarantee::new(10);
        (0..20).for_each(|_| guarantee.observe(100));
        assert!(guarantee.judge(1000, 100).is_safe);
        assert!(!guarantee.judge(1000, 99).is_safe);
        assert!(guarantee.judge(50, 50).is_safe);
    }
}
