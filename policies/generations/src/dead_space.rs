//! How much of the old generation a compaction leaves where it is.
//!
//! Long-lived objects settle at the bottom. Moving all of them to close a few small holes costs more than the holes
//! are worth, so a *dense prefix* stays put, dead words and all.

use gclab_engine::memory::WORD_BYTES;
use gclab_engine::options::{Declaration, Flag, Options};
use gclab_engine::trace::CHUNK_WORDS;
use serde::Serialize;

/// How much of the old generation may be left dead.
pub const MARK_SWEEP_DEAD_RATIO: Flag<u64> =
    Flag::number("MarkSweepDeadRatio", 0..=100, 5, "Percent of the old generation that a compaction may leave dead");
const ALWAYS_COMPACT_COUNT: Flag<u64> = Flag::number(
    "MarkSweepAlwaysCompactCount",
    1..=u32::MAX as u64,
    4,
    "Every this many full collections leave nothing dead",
);

/// The old generation after marking. All sizes are in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// The size of a region.
    pub region_words: usize,
    /// What is live in each region, from the bottom to the one that holds the top.
    pub live: Vec<usize>,
    /// What is allocated.
    pub used: usize,
    /// The generation's size.
    pub capacity: usize,
    /// What is live in the young generation.
    pub young_live: usize,
}

impl Occupancy {
    /// How many regions lie wholly below the top. Only they can be in the prefix.
    pub fn whole_regions(&self) -> usize {
        self.used / self.region_words
    }

    /// The dead words of each of those regions.
    pub fn dead(&self) -> impl Iterator<Item = usize> {
        self.live[..self.whole_regions()].iter().map(|live| self.region_words - live)
    }

    /// The longest prefix, in regions, with no more than `budget` dead words.
    pub fn prefix_within(&self, mut budget: usize) -> usize {
        self.dead().map_while(|dead| budget.checked_sub(dead).map(|left| budget = left)).count()
    }
}

/// A choice of prefix, with its reasons.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DensePrefix {
    /// The first region that may move.
    pub cutoff_region: usize,
    /// What chose it.
    pub rule: &'static str,
    region_bytes: usize,
    dead_bytes_kept: usize,
    /// The live share of each region, to three decimals.
    densities: Vec<f64>,
}

impl DensePrefix {
    /// Records that `rule` ends the prefix at `cutoff_region`, or at the top if that comes first.
    pub fn new(rule: &'static str, cutoff_region: usize, old: &Occupancy) -> Self {
        let cutoff_region = cutoff_region.min(old.whole_regions());
        Self {
            cutoff_region,
            rule,
            region_bytes: old.region_words * WORD_BYTES,
            dead_bytes_kept: old.dead().take(cutoff_region).sum::<usize>() * WORD_BYTES,
            densities: old.live.iter().map(|live| (live * 1000 / old.region_words) as f64 / 1000.0).collect(),
        }
    }

    /// Keeps only regions with nothing dead, for the reason `why`.
    pub fn maximum_compaction(why: &'static str, old: &Occupancy) -> Self {
        Self::new(why, old.prefix_within(0), old)
    }
}

/// Chooses the dense prefix of each full collection.
pub trait DeadSpaceRule: Send + 'static {
    /// The options that [`Self::new`] reads.
    fn options() -> Vec<Declaration>
    where
        Self: Sized,
    {
        Vec::new()
    }

    /// A rule that has seen no collection.
    fn new(options: &Options) -> Self
    where
        Self: Sized;

    /// Whether its collections use all workers.
    fn is_parallel(&self) -> bool {
        true
    }

    /// The size of the regions that it judges by: a multiple of the compactor's chunk. By default it is that of
    /// HotSpot's summary regions, 512 KiB.
    fn region_words(&self) -> usize {
        8 * CHUNK_WORDS
    }

    /// Chooses. If `must_free_all` names a reason, nothing dead may be kept.
    fn choose(&mut self, old: &Occupancy, must_free_all: Option<&'static str>) -> DensePrefix;
}

/// For an old generation that cannot leave dead space behind.
#[derive(Clone, Copy, Debug)]
pub struct NoDeadSpace;

impl DeadSpaceRule for NoDeadSpace {
    fn new(_: &Options) -> Self {
        Self
    }

    fn choose(&mut self, old: &Occupancy, _: Option<&'static str>) -> DensePrefix {
        DensePrefix::maximum_compaction("off", old)
    }
}

/// Serial Old's rule: keeps dead space up to a share of the capacity, except in every n-th collection.
#[derive(Clone, Copy, Debug)]
pub struct SerialOld {
    dead_percent: usize,
    always_compact_count: u64,
    collections: u64,
}

impl DeadSpaceRule for SerialOld {
    fn options() -> Vec<Declaration> {
        vec![MARK_SWEEP_DEAD_RATIO.0, ALWAYS_COMPACT_COUNT.0]
    }

    fn new(options: &Options) -> Self {
        let dead_percent = options.get(&MARK_SWEEP_DEAD_RATIO) as usize;
        Self { dead_percent, always_compact_count: options.get(&ALWAYS_COMPACT_COUNT), collections: 0 }
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn region_words(&self) -> usize {
        CHUNK_WORDS
    }

    fn choose(&mut self, old: &Occupancy, must_free_all: Option<&'static str>) -> DensePrefix {
        self.collections += 1;
        let is_due = self.collections.is_multiple_of(self.always_compact_count);
        match must_free_all.or(is_due.then_some("MarkSweepAlwaysCompactCount")) {
            Some(why) => DensePrefix::maximum_compaction(why, old),
            None => DensePrefix::new("budget", old.prefix_within(old.capacity * self.dead_percent / 100), old),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_old_spends_its_budget_except_in_every_fourth_collection() {
        let old =
            Occupancy { region_words: 100, live: vec![100, 80, 70, 99, 10], used: 450, capacity: 1000, young_live: 0 };
        let mut rule = SerialOld::new(&Options::new(SerialOld::options()));
        let cutoffs = [None, Some("asked"), None, None, None].map(|why| rule.choose(&old, why).cutoff_region);
        assert_eq!(cutoffs, [3, 1, 3, 1, 3]);
    }
}
