//! The demand census: which chunk sizes a sweep should leave unmerged, because they will be asked for.
//!
//! Demand is a request for one object's exact size. A buffer takes any chunk, so it is no demand for one.

use super::chunk_lists::{ChunkLists, EXACT_SIZES};
use std::collections::BTreeMap;

/// The weight of the latest interval between sweeps.
const WEIGHT: f64 = 0.75;
/// Sweeps closer than this say nothing of a rate.
const LEAST_INTERVAL_MS: f64 = 10.0;
/// How many more chunks than desired a size may have before it counts as overpopulated.
const SURPLUS: f64 = 1.05;

/// When a sweep merges its run with the next dead block: HotSpot's `FLSCoalescePolicy` 0 to 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coalescing {
    /// Never.
    Never,
    /// If both sizes are overpopulated.
    Both,
    /// If the run's size is.
    Run,
    /// If either is.
    Either,
    /// Always.
    Always,
}

#[derive(Default)]
pub(super) struct DemandCensus {
    /// By size: requests since the last sweep, and their average rate per millisecond.
    sizes: BTreeMap<usize, (usize, f64)>,
    last_sweep_ms: f64,
    interval_ms: Option<f64>,
    /// By size, how many chunks to keep; the small sizes again, for speed.
    desired: BTreeMap<usize, usize>,
    desired_exact: Vec<usize>,
}

impl DemandCensus {
    pub fn note_demand(&mut self, words: usize) {
        self.sizes.entry(words).or_default().0 += 1;
    }

    pub fn begin_sweep(&mut self, now_ms: f64) {
        let elapsed = now_ms - self.last_sweep_ms;
        if elapsed < LEAST_INTERVAL_MS {
            return;
        }
        let weight = if self.interval_ms.is_some() { WEIGHT } else { 1.0 };
        let interval = self.interval_ms.map_or(elapsed, |average| average + weight * (elapsed - average));
        (self.last_sweep_ms, self.interval_ms) = (now_ms, Some(interval));
        self.sizes.retain(|_, (requests, rate)| {
            *rate += weight * (std::mem::take(requests) as f64 / elapsed - *rate);
            *rate * interval * SURPLUS >= 1.0
        });
        self.desired =
            self.sizes.iter().map(|(&words, (_, rate))| (words, (rate * interval * SURPLUS) as usize)).collect();
        self.desired_exact = (0..EXACT_SIZES).map(|words| self.desired.get(&words).copied().unwrap_or(0)).collect();
    }

    /// Whether a run of `run` words should take in the next dead block, given the chunks listed so far.
    #[inline]
    pub fn merges(&self, coalescing: Coalescing, listed: &ChunkLists, run: usize, block: usize) -> bool {
        let is_overpopulated = |words: usize| {
            let desired = self.desired_exact.get(words).or_else(|| self.desired.get(&words));
            desired.is_none_or(|&desired| desired == 0 || listed.has(desired, words))
        };
        match coalescing {
            Coalescing::Never => false,
            Coalescing::Both => is_overpopulated(run) && is_overpopulated(block),
            Coalescing::Run => is_overpopulated(run),
            Coalescing::Either => is_overpopulated(run) || is_overpopulated(block),
            Coalescing::Always => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_in_demand_is_kept_until_there_are_enough_or_demand_fades() {
        let (mut census, mut listed) = (DemandCensus::default(), ChunkLists::default());
        [6, 6, 6, 900].into_iter().for_each(|words| census.note_demand(words));
        census.begin_sweep(100.0);
        let merges = |census: &DemandCensus, listed: &ChunkLists, run, block| {
            use Coalescing::*;
            [Never, Both, Run, Either, Always].map(|policy| census.merges(policy, listed, run, block))
        };
        assert_eq!(merges(&census, &listed, 6, 7), [false, false, false, true, true]);
        assert_eq!(merges(&census, &listed, 7, 900), [false, false, true, true, true]);
        (0..3).for_each(|index| listed.push(10 * index..10 * index + 6));
        assert_eq!(merges(&census, &listed, 6, 7), [false, true, true, true, true]);
        census.begin_sweep(200.0);
        assert_eq!(merges(&census, &listed, 7, 900), [false, true, true, true, true]);
    }
}
