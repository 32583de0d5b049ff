//! Parallel Scavenge's options, and the size policy that they amount to.

use crate::sizing::{Goals, SizePolicy};
use gclab_engine::ConfigError;
use gclab_engine::memory::MAX_AGE;
use gclab_engine::options::{Declaration, Flag, Options, PARALLEL_GC_THREADS};
use gclab_generations::{
    FreeRatios, Generations, NEW_SIZE, OLD_PLAB_SIZE, SURVIVOR_RATIO, Tenuring, YOUNG_PLAB_SIZE, Young,
};

const ANY: u64 = u32::MAX as u64;

pub(crate) const MAXIMUM_COMPACTION_ON_SYSTEM_GC: Flag<bool> =
    Flag::switch("UseMaximumCompactionOnSystemGC", true, "Explicit collections leave nothing dead");
pub(crate) const SCAVENGE_BEFORE_FULL_GC: Flag<bool> =
    Flag::switch("ScavengeBeforeFullGC", false, "Begin an explicit collection with a scavenge, as JDK 8 does");
const INITIAL_SURVIVOR_RATIO: Flag<Option<u64>> = Flag::derived(
    "InitialSurvivorRatio",
    3..=65538,
    "8, or SurvivorRatio + 2",
    "Young size over one survivor space's, at the start",
);
const MIN_SURVIVOR_RATIO: Flag<Option<u64>> = Flag::derived(
    "MinSurvivorRatio",
    3..=65538,
    "3, or SurvivorRatio + 2",
    "Largest young size over the largest survivor space",
);
const ADAPTIVE: Flag<bool> = Flag::switch("UseAdaptiveSizePolicy", true, "Resize the spaces to meet the goals");
const PAUSE_GOAL: Flag<Option<u64>> = Flag::derived("MaxGCPauseMillis", 1..=ANY, "none", "The pause goal");
const TIME_RATIO: Flag<u64> =
    Flag::number("GCTimeRatio", 0..=ANY, 99, "The throughput goal: mutator time over collection time");
const INITIAL_THRESHOLD: Flag<u64> =
    Flag::number("InitialTenuringThreshold", 0..=MAX_AGE as u64 + 1, 7, "The tenuring threshold at the start");
const YOUNG_INCREMENT: Flag<u64> =
    Flag::number("YoungGenerationSizeIncrement", 0..=100, 20, "Percent by which eden grows");
const OLD_INCREMENT: Flag<u64> =
    Flag::number("TenuredGenerationSizeIncrement", 0..=100, 20, "Percent by which free old space grows");
const DECREMENT_SCALE: Flag<u64> =
    Flag::number("AdaptiveSizeDecrementScaleFactor", 1..=ANY, 4, "A step of growth over a step of shrinking");
const OVERHEAD_LIMIT: Flag<bool> =
    Flag::switch("UseGCOverheadLimit", true, "Give up after five full collections in a row past both limits");
const TIME_LIMIT: Flag<u64> = Flag::number("GCTimeLimit", 0..=100, 98, "That limit on the percent of time collecting");
const FREE_LIMIT: Flag<u64> = Flag::number("GCHeapFreeLimit", 0..=100, 2, "That limit on the percent left free");

const OF_SIZE_POLICY: [Declaration; 10] = [
    PAUSE_GOAL.0,
    TIME_RATIO.0,
    MIN_SURVIVOR_RATIO.0,
    INITIAL_THRESHOLD.0,
    YOUNG_INCREMENT.0,
    OLD_INCREMENT.0,
    DECREMENT_SCALE.0,
    OVERHEAD_LIMIT.0,
    TIME_LIMIT.0,
    FREE_LIMIT.0,
];

pub(crate) fn declarations() -> Vec<Declaration> {
    let own = [
        PARALLEL_GC_THREADS.0,
        YOUNG_PLAB_SIZE.0,
        OLD_PLAB_SIZE.0,
        MAXIMUM_COMPACTION_ON_SYSTEM_GC.0,
        SCAVENGE_BEFORE_FULL_GC.0,
        INITIAL_SURVIVOR_RATIO.0,
        ADAPTIVE.0,
    ];
    [&Young::options()[..], &FreeRatios::lax_options(), &Tenuring::limit_options(), &own, &OF_SIZE_POLICY].concat()
}

/// The young generation's size over one survivor space's: at the start, and at the least.
pub(crate) fn survivor_parts(options: &mut Options) -> (usize, usize) {
    let stated = options.is_given(&SURVIVOR_RATIO).then(|| options.get(&SURVIVOR_RATIO) + 2);
    let least = options.resolve(&MIN_SURVIVOR_RATIO, stated.unwrap_or(3));
    let initial = options.resolve(&INITIAL_SURVIVOR_RATIO, stated.unwrap_or(8).max(least));
    (initial as usize, least as usize)
}

/// The first tenuring threshold, and the size policy if it is on.
pub(crate) fn sizing(
    options: &Options,
    heap: &Generations,
    least_parts: usize,
) -> Result<(usize, Option<SizePolicy>), ConfigError> {
    let (max, initial) = (Tenuring::new(options)?.max, options.get(&INITIAL_THRESHOLD) as usize);
    if !options.get(&ADAPTIVE) {
        // Turning the overhead limit off states what holds.
        let mut unused = OF_SIZE_POLICY.to_vec();
        unused.retain(|option| option.name != OVERHEAD_LIMIT.0.name);
        return options.refuse_given(&unused, "with -XX:-UseAdaptiveSizePolicy").map(|()| (max, None));
    }
    if initial > max && options.is_given(&INITIAL_THRESHOLD) {
        return Err(ConfigError(format!("InitialTenuringThreshold={initial} is above the greatest threshold, {max}")));
    }
    let thresholds = if max > MAX_AGE { max..=max } else { max.min(1)..=max };
    let threshold = if max > MAX_AGE { max } else { initial.min(max) };
    let (young, share) = (heap.young.extent(), |flag| options.get(&flag) as f64 / 100.0);
    // With -Xms equal to -Xmx the young generation has one size, and HotSpot's goals then cannot move eden.
    let states_goal = options.is_given(&PAUSE_GOAL) || options.is_given(&TIME_RATIO);
    let least_young = if states_goal && !options.is_given(&NEW_SIZE) { 0 } else { young.least };
    let goals = Goals {
        pause_ms: options.get(&PAUSE_GOAL).map_or(f64::INFINITY, |ms| ms as f64),
        cost: 1.0 / (1.0 + options.get(&TIME_RATIO) as f64),
        increments: [YOUNG_INCREMENT, OLD_INCREMENT].map(share),
        decrement_scale: options.get(&DECREMENT_SCALE) as f64,
        young: least_young..=young.span.len(),
        most_survivor: young.span.len() / least_parts,
        most_old: heap.old_extent.span.len(),
        thresholds,
        overhead_limit: options.get(&OVERHEAD_LIMIT).then(|| (share(TIME_LIMIT), share(FREE_LIMIT))),
    };
    Ok((threshold, Some(SizePolicy::new(goals, heap.young.eden.span().len(), heap.old_extent.least, threshold))))
}
