//! When a cycle starts: once the tenured regions pass a threshold, which adapts to how long marking takes.

use crate::prediction::Decaying;
use gclab_engine::memory::WORD_BYTES;
use serde::Serialize;

const WEIGHT: f64 = 0.05;
const SIGMA: f64 = 0.5;

/// The initiating heap occupancy. Sizes are in words.
#[derive(Clone, Debug)]
pub struct MarkingThreshold {
    /// The threshold until, or unless, it adapts.
    fixed: usize,
    /// The occupancy that mixed pauses should begin before, and the samples needed to aim for it.
    adaptive: Option<(usize, u32)>,
    marking_ms: Decaying,
    growth_per_ms: Decaying,
    young_words: usize,
    marking_since_ms: Option<f64>,
    /// The time and occupancy at the end of the last pause.
    last: (f64, usize),
}

/// Whether a cycle is due, with the numbers that decided it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Verdict {
    /// Whether it is.
    pub is_due: bool,
    is_adaptive: bool,
    tenured_bytes: usize,
    threshold_bytes: usize,
}

impl MarkingThreshold {
    /// Starts at `fixed`. With `adaptive`, aims for that target after that many samples.
    pub fn new(fixed: usize, adaptive: Option<(usize, u32)>) -> Self {
        let (marking_ms, growth_per_ms) = Default::default();
        Self { fixed, adaptive, marking_ms, growth_per_ms, young_words: 0, marking_since_ms: None, last: (0.0, 0) }
    }

    /// Keeps its history, and takes the levels of `resized`, which is for the heap's new capacity.
    pub fn take_levels(&mut self, resized: &Self) {
        (self.fixed, self.adaptive) = (resized.fixed, resized.adaptive);
    }

    fn adapted(&self) -> Option<usize> {
        let samples = self.marking_ms.samples().min(self.growth_per_ms.samples());
        let (target, _) = self.adaptive.filter(|&(_, needed)| samples >= needed)?;
        let growth = self.marking_ms.predict(SIGMA)? * self.growth_per_ms.predict(SIGMA)?;
        Some(target.saturating_sub(growth as usize + self.young_words))
    }

    /// The threshold now.
    pub fn words(&self) -> usize {
        self.adapted().unwrap_or(self.fixed)
    }

    /// Compares `tenured` with the threshold.
    pub fn judge(&self, tenured: usize) -> Verdict {
        let (tenured_bytes, threshold_bytes) = (tenured * WORD_BYTES, self.words() * WORD_BYTES);
        Verdict {
            is_due: tenured > self.words(),
            is_adaptive: self.adapted().is_some(),
            tenured_bytes,
            threshold_bytes,
        }
    }

    /// A young pause ended at `now_ms` with `tenured` words in use, after an eden of `young_words`.
    pub fn observe_young(&mut self, now_ms: f64, tenured: usize, young_words: usize) {
        let (then_ms, then) = std::mem::replace(&mut self.last, (now_ms, tenured));
        self.growth_per_ms.add(tenured.saturating_sub(then) as f64 / (now_ms - then_ms).max(1e-3), WEIGHT);
        self.young_words = young_words;
    }

    /// Something other than a young pause freed regions, and left `tenured` words.
    pub fn observe_freeing(&mut self, now_ms: f64, tenured: usize) {
        self.last = (now_ms, tenured);
    }

    /// A cycle began.
    pub fn begin_marking(&mut self, now_ms: f64) {
        self.marking_since_ms = Some(now_ms);
    }

    /// The cycle has begun to pay: its first mixed pause started, or it ended without candidates.
    pub fn end_marking(&mut self, now_ms: f64) {
        if let Some(since_ms) = self.marking_since_ms.take() {
            self.marking_ms.add(now_ms - since_ms, WEIGHT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_adapts_after_enough_cycles_to_leave_room_for_growth_and_young() {
        let (mut adaptive, mut fixed) =
            (MarkingThreshold::new(4500, Some((8500, 5))), MarkingThreshold::new(4500, None));
        for cycle in 0..5 {
            assert_eq!(adaptive.words(), 4500);
            for threshold in [&mut adaptive, &mut fixed] {
                let start_ms = 1000.0 * f64::from(cycle);
                threshold.observe_freeing(start_ms, 2000);
                threshold.begin_marking(start_ms);
                threshold.observe_young(start_ms + 100.0, 3000, 500);
                threshold.end_marking(start_ms + 200.0);
            }
        }
        assert_eq!((adaptive.words(), fixed.words()), (8500 - 200 * 10 - 500, 4500));
        assert!(adaptive.judge(6001).is_due && !adaptive.judge(6000).is_due);
    }
}
