//! G1's options, with JDK 25's names, and the settings that they amount to.

use crate::capacity::TIME_RATIO;
use crate::prediction::{CautiousPredictor, HotSpotPredictor, Predictor};
use crate::sizing::{Limits, Planner};
use crate::threshold::MarkingThreshold;
use gclab_engine::ConfigError;
use gclab_engine::collector::Setup;
use gclab_engine::memory::WORD_BYTES;
use gclab_engine::options::{
    CONC_GC_THREADS, Declaration, EXPLICIT_GC_INVOKES_CONCURRENT, Flag, MARK_STACK_OPTIONS, Options,
    PARALLEL_GC_THREADS, Unset, format_size, mark_stack_limit, mutator_options,
};
use gclab_engine::space::{GRAIN_WORDS, RegionSpace};
use gclab_generations::{
    CopyBuffers, FreeRatios, MARK_SWEEP_DEAD_RATIO, MAX_NEW_SIZE, NEW_RATIO, NEW_SIZE, SURVIVOR_RATIO, Tenuring,
};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// Eden, a survivor region, an old one and one to copy into.
const LEAST_REGIONS: usize = 4;

const REGION_SIZE: Flag<Option<u64>> = Flag::derived_size(
    "G1HeapRegionSize",
    (GRAIN_WORDS * WORD_BYTES) as u64..=512 << 20,
    "a 2048th of the heap, from 1m to 32m",
    "Size of a region, a power of two",
);
const PAUSE_GOAL: Flag<u64> = Flag::number("MaxGCPauseMillis", 1..=DAY_MS, 200, "The pause goal");
const PAUSE_INTERVAL: Flag<Option<u64>> = Flag::derived(
    "GCPauseIntervalMillis",
    2..=DAY_MS + 1,
    "MaxGCPauseMillis + 1",
    "Window in which pauses should add up to no more than the goal",
);
const PREDICTOR: Flag<&str> = Flag::choice(
    "G1Predictor",
    &["cautious", "hotspot"],
    "Plan for a bad pause, or for a usual one and let the interval override the goal",
);
const CONFIDENCE: Flag<u64> = Flag::number(
    "G1ConfidencePercent",
    0..=100,
    50,
    "Selects HotSpot's predictor: 100 less its percent of a deviation",
);
const NEW_PERCENT: Flag<u64> =
    Flag::number("G1NewSizePercent", 0..=100, 0, "Least young size as a percent of the heap; HotSpot has 5");
const MAX_NEW_PERCENT: Flag<u64> =
    Flag::number("G1MaxNewSizePercent", 0..=100, 60, "Largest young size as a percent of the heap");
const RESERVE_PERCENT: Flag<u64> =
    Flag::number("G1ReservePercent", 0..=50, 10, "Percent of the heap that eden leaves free");
const INITIATING_PERCENT: Flag<u64> =
    Flag::number("InitiatingHeapOccupancyPercent", 0..=100, 45, "Tenured percent of the heap that starts a cycle");
const ADAPTIVE_THRESHOLD: Flag<bool> =
    Flag::switch("G1UseAdaptiveIHOP", true, "Adapt that threshold to the marking time");
const ADAPTIVE_SAMPLES: Flag<u64> =
    Flag::number("G1AdaptiveIHOPNumInitialSamples", 1..=u32::MAX as u64, 3, "Cycles before it adapts");
const LIVE_THRESHOLD: Flag<u64> =
    Flag::number("G1MixedGCLiveThresholdPercent", 0..=100, 85, "Old regions at least this live are not evacuated");
const WASTE_PERCENT: Flag<u64> =
    Flag::number("G1HeapWastePercent", 0..=100, 5, "Reclaimable percent of the heap that is not worth collecting");
const MIXED_COUNT: Flag<Option<u64>> = Flag::derived(
    "G1MixedGCCountTarget",
    1..=u32::MAX as u64,
    "none; HotSpot has 8",
    "Most mixed pauses after a cycle, even past the goal",
);
const OLD_REGION_PERCENT: Flag<u64> =
    Flag::number("G1OldCSetRegionThresholdPercent", 0..=100, 10, "Most old regions in a pause, as a percent of all");
const REFINEMENT_THREADS: Flag<u64> = Flag::number("G1ConcRefinementThreads", 0..=1, 1, "Threads that refine cards");
const SATB_BUFFER: Flag<u64> = Flag::number("G1SATBBufferSize", 1..=1 << 20, 1024, "Entries in a thread's SATB buffer");
const EAGER_RECLAIM: Flag<bool> =
    Flag::switch("G1EagerReclaimHumongousObjects", true, "Free dead humongous scalar arrays in every pause");

pub(crate) const PREDICTOR_OPTIONS: [Declaration; 2] = [PREDICTOR.0, CONFIDENCE.0];
pub(crate) const THRESHOLD_OPTIONS: [Declaration; 3] = [INITIATING_PERCENT.0, ADAPTIVE_THRESHOLD.0, ADAPTIVE_SAMPLES.0];

pub(crate) struct Settings {
    pub concurrent_workers: usize,
    pub mark_stack_tasks: usize,
    pub satb_buffer_entries: usize,
    pub live_threshold_percent: usize,
    pub dead_percent: usize,
    pub refines: bool,
    pub reclaims_eagerly: bool,
    pub explicit_is_concurrent: bool,
}

impl Settings {
    pub fn options() -> Vec<Declaration> {
        let free_young = Unset::Derived("from the pause goal");
        let own = [
            Declaration { default: free_young, ..NEW_SIZE.0 },
            Declaration { default: free_young, ..MAX_NEW_SIZE.0 },
            Declaration { default: free_young, ..NEW_RATIO.0 },
            Declaration { help: "Young size over its survivors'", ..SURVIVOR_RATIO.0 },
            Declaration {
                help: "Dead percent of a region that a full collection leaves in place",
                ..MARK_SWEEP_DEAD_RATIO.0
            },
            PARALLEL_GC_THREADS.0,
            CONC_GC_THREADS.0,
            TIME_RATIO.0,
            EXPLICIT_GC_INVOKES_CONCURRENT.0,
            REGION_SIZE.0,
            PAUSE_GOAL.0,
            PAUSE_INTERVAL.0,
            PREDICTOR.0,
            CONFIDENCE.0,
            NEW_PERCENT.0,
            MAX_NEW_PERCENT.0,
            RESERVE_PERCENT.0,
            INITIATING_PERCENT.0,
            ADAPTIVE_THRESHOLD.0,
            ADAPTIVE_SAMPLES.0,
            LIVE_THRESHOLD.0,
            WASTE_PERCENT.0,
            MIXED_COUNT.0,
            OLD_REGION_PERCENT.0,
            REFINEMENT_THREADS.0,
            SATB_BUFFER.0,
            EAGER_RECLAIM.0,
        ];
        [
            &own[..],
            &Tenuring::options(),
            &CopyBuffers::options(),
            &FreeRatios::options(),
            &MARK_STACK_OPTIONS,
            &mutator_options(),
        ]
        .concat()
    }

    pub fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let (workers, options) = (setup.workers() as u64, setup.options());
        Ok(Self {
            concurrent_workers: options.resolve(&CONC_GC_THREADS, ((workers + 2) / 4).max(1)) as usize,
            mark_stack_tasks: mark_stack_limit(options)?,
            satb_buffer_entries: options.get(&SATB_BUFFER) as usize,
            live_threshold_percent: options.get(&LIVE_THRESHOLD) as usize,
            dead_percent: options.get(&MARK_SWEEP_DEAD_RATIO) as usize,
            refines: options.get(&REFINEMENT_THREADS) > 0,
            reclaims_eagerly: options.get(&EAGER_RECLAIM),
            explicit_is_concurrent: options.get(&EXPLICIT_GC_INVOKES_CONCURRENT),
        })
    }
}

pub(crate) fn region_words(setup: &mut Setup) -> Result<usize, ConfigError> {
    let heap_bytes = (setup.max_words() * WORD_BYTES) as u64;
    let bytes = setup.options().resolve(&REGION_SIZE, (heap_bytes / 2048).next_power_of_two().clamp(1 << 20, 32 << 20));
    let (size, heap) = (format_size(bytes), format_size(heap_bytes));
    if !bytes.is_power_of_two() {
        let nearest = format_size(bytes.next_power_of_two());
        Err(ConfigError(format!("G1HeapRegionSize={size} is not a power of two; the next is {nearest}")))
    } else if heap_bytes < LEAST_REGIONS as u64 * bytes {
        Err(ConfigError(format!(
            "a heap of {heap} has fewer than {LEAST_REGIONS} regions of {size}; set G1HeapRegionSize"
        )))
    } else {
        Ok(bytes as usize / WORD_BYTES)
    }
}

fn young_regions(options: &Options, regions: &RegionSpace) -> Result<std::ops::RangeInclusive<usize>, ConfigError> {
    let (count, region_bytes) = (regions.count(), regions.region_words() * WORD_BYTES);
    let by_size = |flag: Flag<Option<u64>>| options.get(&flag).map(|bytes: u64| bytes as usize / region_bytes);
    let by_percent = |flag| regions.capacity() * options.get(&flag) as usize / 100;
    let by_ratio = options.is_given(&NEW_RATIO).then(|| regions.capacity() / (options.get(&NEW_RATIO) as usize + 1));
    let (least, most) = (by_size(NEW_SIZE).or(by_ratio), by_size(MAX_NEW_SIZE).or(by_ratio));
    if least.is_some() && most.is_some() {
        options.refuse_given(&[NEW_PERCENT.0, MAX_NEW_PERCENT.0], "when the young size is given")?;
    }
    let least = least.unwrap_or(by_percent(NEW_PERCENT).min(most.unwrap_or(count))).max(1);
    let most = most.unwrap_or(by_percent(MAX_NEW_PERCENT).max(least).min(count - 1)).max(1);
    if least > most || most >= count {
        let size = |regions: usize| format_size((regions * region_bytes) as u64);
        let (least, most, heap) = (size(least), size(most), size(count));
        return Err(ConfigError(format!(
            "a young generation of {least} to {most} does not suit a heap of {heap}: it must be at most {}",
            size(count - 1)
        )));
    }
    Ok(least..=most)
}

pub(crate) fn planner(options: &mut Options, regions: &RegionSpace) -> Result<Planner, ConfigError> {
    let goal = options.get(&PAUSE_GOAL);
    let window = options.resolve(&PAUSE_INTERVAL, goal + 1);
    if window <= goal {
        return Err(ConfigError(format!("GCPauseIntervalMillis={window} must be above MaxGCPauseMillis={goal}")));
    }
    if options.is_given(&CONFIDENCE) && !options.is_given(&PREDICTOR) {
        options.set(PREDICTOR.0.name, "hotspot")?;
    }
    let is_hotspot = options.get(&PREDICTOR) == "hotspot";
    let predictor: Box<dyn Predictor> = match is_hotspot {
        true => Box::new(HotSpotPredictor::new(1.0 - options.get(&CONFIDENCE) as f64 / 100.0)),
        false => options
            .refuse_given(&[CONFIDENCE.0], "with G1Predictor=cautious")
            .map(|()| Box::new(CautiousPredictor::default()))?,
    };
    Ok(Planner::new(limits(options, regions)?, predictor))
}

/// The planner's limits at the heap's present capacity.
pub(crate) fn limits(options: &Options, regions: &RegionSpace) -> Result<Limits, ConfigError> {
    let goal = options.get(&PAUSE_GOAL);
    let (region_words, percent) =
        (regions.region_words(), |flag| (regions.capacity() * options.get(&flag) as usize).div_ceil(100));
    Ok(Limits {
        region_words,
        goal_ms: goal as f64,
        window_ms: options.get(&PAUSE_INTERVAL).unwrap_or(goal + 1) as f64,
        young: young_regions(options, regions)?,
        survivor_ratio: options.get(&SURVIVOR_RATIO) as usize,
        reserve: percent(RESERVE_PERCENT),
        most_old: percent(OLD_REGION_PERCENT),
        mixed_pauses: options.get(&MIXED_COUNT).map(|pauses| pauses as usize),
        waste_words: regions.capacity() * region_words * options.get(&WASTE_PERCENT) as usize / 100,
        mmu_overrides_goal: options.get(&PREDICTOR) == "hotspot",
    })
}

pub(crate) fn marking_threshold(options: &Options, regions: &RegionSpace) -> MarkingThreshold {
    let share = |percent: u64| regions.capacity() * regions.region_words() * percent as usize / 100;
    let target = share(100u64.saturating_sub(options.get(&RESERVE_PERCENT) + options.get(&WASTE_PERCENT)));
    let adaptive = options.get(&ADAPTIVE_THRESHOLD).then(|| (target, options.get(&ADAPTIVE_SAMPLES) as u32));
    MarkingThreshold::new(share(options.get(&INITIATING_PERCENT)), adaptive)
}
