//! Parallel Old's summary phase: where the dense prefix ends, judged by the density of each region.
//!
//! Both of HotSpot's rules are pure functions of an [`Occupancy`]. [`ParallelOld`] adds the occasions on which a
//! collection compacts as far as it can instead.

use gclab_engine::options::{Declaration, Flag, Options};
use gclab_generations::{DeadSpaceRule, DensePrefix, MARK_SWEEP_DEAD_RATIO, Occupancy};

const RULE: Flag<&str> = Flag::choice(
    "DensePrefixRule",
    &["budget", "ratio", "off"],
    "JDK 25's dead-space budget, JDK 8's best reclaimed ratio, or no dead space",
);
const INTERVAL: Flag<u64> = Flag::number(
    "HeapMaximumCompactionInterval",
    0..=u32::MAX as u64,
    20,
    "Most full collections between two that leave nothing dead",
);
const FIRST_COUNT: Flag<u64> = Flag::number(
    "HeapFirstMaximumCompactionCount",
    0..=u32::MAX as u64,
    3,
    "Ratio rule: this full collection leaves nothing dead",
);
const LIMITER_MEAN: Flag<u64> =
    Flag::number("ParallelOldDeadWoodLimiterMean", 0..=100, 50, "Ratio rule: the density that allows most dead space");
const LIMITER_DEVIATION: Flag<u64> =
    Flag::number("ParallelOldDeadWoodLimiterStdDev", 1..=100, 80, "Ratio rule: how slowly that allowance falls off");

/// JDK 25's rule: the longest prefix whose dead words are within `dead_share` of the capacity.
pub fn by_budget(old: &Occupancy, dead_share: f64) -> usize {
    old.prefix_within((old.capacity as f64 * dead_share) as usize)
}

/// JDK 8's limit on dead space: a bell curve over the generation's density.
#[derive(Clone, Copy, Debug)]
pub struct DeadWoodLimiter {
    /// The density that allows the most.
    pub mean: f64,
    /// The curve's standard deviation.
    pub deviation: f64,
    /// What a full generation allows.
    pub least: f64,
}

impl DeadWoodLimiter {
    /// The share of the capacity that may stay dead at `density`.
    pub fn allowance(&self, density: f64) -> f64 {
        let height = |x: f64| (-0.5 * ((x - self.mean) / self.deviation).powi(2)).exp();
        let scale = self.deviation * std::f64::consts::TAU.sqrt();
        ((height(density) - height(1.0)) / scale + self.least).max(0.0)
    }
}

/// JDK 8's rule: within the limiter's allowance, the first cutoff that reclaims the most per word of work. A word in
/// the prefix costs 1 (its references are updated), and a word that moves costs 1.25.
pub fn by_reclaimed_ratio(old: &Occupancy, limiter: &DeadWoodLimiter) -> usize {
    let live: usize = old.live.iter().sum();
    let dead = old.used - live;
    let allowed = dead.min((old.capacity as f64 * limiter.allowance(live as f64 / old.capacity as f64)) as usize);
    let first = old.prefix_within(0);
    let (mut best, mut best_ratio, mut dead_left) = (first, 0.0, 0);
    for (region, dead_here) in old.dead().chain([0]).enumerate().skip(first) {
        let live_left = region * old.region_words - dead_left;
        let ratio = (dead - dead_left) as f64 / (live_left as f64 + 1.25 * (live - live_left) as f64);
        if dead_left < allowed && ratio > best_ratio {
            (best, best_ratio) = (region, ratio);
        }
        dead_left += dead_here;
    }
    best
}

/// The rule that the options select, and its memory of past collections.
#[derive(Clone, Copy, Debug)]
pub struct ParallelOld {
    rule: &'static str,
    limiter: DeadWoodLimiter,
    interval: u64,
    first_count: u64,
    collections: u64,
    last_maximum: u64,
}

impl DeadSpaceRule for ParallelOld {
    fn options() -> Vec<Declaration> {
        let help = "Percent of the old generation that may stay dead; the ratio rule's least, and 1 there by default";
        let dead_ratio = Declaration { help, ..MARK_SWEEP_DEAD_RATIO.0 };
        vec![RULE.0, dead_ratio, INTERVAL.0, FIRST_COUNT.0, LIMITER_MEAN.0, LIMITER_DEVIATION.0]
    }

    fn new(options: &Options) -> Self {
        let (rule, share) = (options.get(&RULE), |flag| options.get(&flag) as f64 / 100.0);
        let has_own_default = rule == "ratio" && !options.is_given(&MARK_SWEEP_DEAD_RATIO);
        let least = if has_own_default { 0.01 } else { share(MARK_SWEEP_DEAD_RATIO) };
        let limiter = DeadWoodLimiter { mean: share(LIMITER_MEAN), deviation: share(LIMITER_DEVIATION), least };
        let (interval, first_count) = (options.get(&INTERVAL), options.get(&FIRST_COUNT));
        Self { rule, limiter, interval, first_count, collections: 0, last_maximum: 0 }
    }

    fn choose(&mut self, old: &Occupancy, must_free_all: Option<&'static str>) -> DensePrefix {
        self.collections += 1;
        if let Some(why) = must_free_all.or(self.reason_for_maximum(old)) {
            self.last_maximum = self.collections;
            return DensePrefix::maximum_compaction(why, old);
        }
        let cutoff = match self.rule {
            "ratio" => by_reclaimed_ratio(old, &self.limiter),
            _ => by_budget(old, self.limiter.least),
        };
        DensePrefix::new(self.rule, cutoff, old)
    }
}

impl ParallelOld {
    fn reason_for_maximum(&self, old: &Occupancy) -> Option<&'static str> {
        let is_overfull = old.live.iter().sum::<usize>() + old.young_live > old.capacity;
        match self.rule {
            "off" => Some("off"),
            _ if self.collections - self.last_maximum > self.interval => Some(INTERVAL.0.name),
            _ if old.prefix_within(0) == old.whole_regions() => Some("no region has dead space"),
            "ratio" if self.collections == self.first_count => Some(FIRST_COUNT.0.name),
            "budget" if is_overfull => Some("more is live than the old generation holds"),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITER: DeadWoodLimiter = DeadWoodLimiter { mean: 0.5, deviation: 0.8, least: 0.01 };

    /// Whole regions of 100 words.
    fn old(live: &[usize], capacity: usize) -> Occupancy {
        Occupancy { region_words: 100, live: live.to_vec(), used: 100 * live.len(), capacity, young_live: 0 }
    }

    #[test]
    fn the_limiter_has_hotspots_values() {
        for (density, expected) in [(0.0, 0.01), (0.25, 0.0747), (0.5, 0.0985), (0.75, 0.0747), (1.0, 0.01)] {
            assert!((LIMITER.allowance(density) - expected).abs() < 5e-5, "{density}");
        }
    }

    #[test]
    fn the_budget_rule_stops_at_the_region_that_overspends() {
        // The budget is 50 words. Dead so far: 0, 1, 3, 13, 53.
        assert_eq!(by_budget(&old(&[100, 99, 98, 90, 60, 20], 1000), 0.05), 4);
        // The first region alone has 60; denser ones after it do not matter.
        assert_eq!(by_budget(&old(&[40, 100, 100], 1000), 0.05), 0);
        // Exactly 50 fits, and the prefix then runs to the top.
        assert_eq!(by_budget(&old(&[75, 75, 100], 1000), 0.05), 3);
        // The region that holds the top is never kept.
        assert_eq!(by_budget(&Occupancy { used: 250, ..old(&[100, 99, 50], 1000) }, 0.05), 2);
    }

    #[test]
    fn the_ratio_rule_picks_the_best_return_within_the_allowance() {
        // 467 live, 133 dead. Cutoffs 1 to 4 give 133/558.75, 132/534, 130/509.5 and 120/487: .238 .247 .255 .246.
        assert_eq!(by_reclaimed_ratio(&old(&[100, 99, 98, 90, 60, 20], 1000), &LIMITER), 3);
        // Even density: 200/375 at 0 and 160/360 at 1, so everything moves.
        assert_eq!(by_reclaimed_ratio(&old(&[60; 5], 1000), &LIMITER), 0);
        // One hole before dense regions: 110/487.5 at 0, 100/465 at 1, 100/440 at 2, 100/415 at 3, 100/390 at 4.
        assert_eq!(by_reclaimed_ratio(&old(&[90, 100, 100, 100, 0], 1000), &LIMITER), 4);
        // Density .882 allows 4.47% of 1000. Ratios: 118/1102.5, 116/1078, 114/1053.5, ... rise to 100/882 at 9.
        let nearly_full = old(&[98, 98, 98, 98, 98, 98, 98, 98, 98, 0], 1000);
        assert_eq!(by_reclaimed_ratio(&nearly_full, &LIMITER), 9);
        // With a flat 1% allowed, the last cutoff with under 10 dead words to its left is 4.
        assert_eq!(by_reclaimed_ratio(&nearly_full, &DeadWoodLimiter { deviation: 1e6, ..LIMITER }), 4);
    }

    #[test]
    fn some_collections_compact_as_far_as_they_can() {
        let profile = old(&[100, 99, 98, 90, 60, 20], 1000);
        let cutoffs = |settings: &[(&str, &str)], profile: &Occupancy| {
            let mut options = Options::new(ParallelOld::options());
            settings.iter().for_each(|(name, value)| options.set(name, value).unwrap());
            let mut rule = ParallelOld::new(&options);
            [None, None, None, Some("asked")].map(|why| rule.choose(profile, why).cutoff_region)
        };
        assert_eq!(cutoffs(&[], &profile), [4, 4, 4, 1]);
        assert_eq!(cutoffs(&[("HeapMaximumCompactionInterval", "1")], &profile), [4, 1, 4, 1]);
        assert_eq!(cutoffs(&[("DensePrefixRule", "ratio")], &profile), [3, 3, 1, 1]);
        assert_eq!(cutoffs(&[("DensePrefixRule", "off")], &profile), [1; 4]);
        assert_eq!(cutoffs(&[], &Occupancy { young_live: 600, ..profile.clone() }), [1; 4]);
    }
}
