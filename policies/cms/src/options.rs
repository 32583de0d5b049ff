//! CMS's options, with JDK 8's names and defaults, and the settings that they amount to.

use crate::incremental::Window;
use crate::trigger::Trigger;
use gclab_engine::ConfigError;
use gclab_engine::collector::Setup;
use gclab_engine::memory::{MAX_HEAP_BYTES, WORD_BYTES};
use gclab_engine::options::{
    CONC_GC_THREADS, Declaration, EXPLICIT_GC_INVOKES_CONCURRENT, Flag, MARK_STACK_OPTIONS, PARALLEL_GC_THREADS, Unset,
    mark_stack_limit,
};
use gclab_engine::space::Coalescing;
use gclab_generations::{
    CopyBuffers, FreeRatios, MAX_TENURING_THRESHOLD, MIN_HEAP_FREE_RATIO, PRETENURE_SIZE_THRESHOLD, Tenuring, Young,
};
use std::time::Duration;

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

pub(crate) const INCREMENTAL_MODE: Flag<bool> =
    Flag::switch("CMSIncrementalMode", false, "Ration concurrent work between scavenges");
const PARALLEL_SCAVENGE: Flag<bool> = Flag::switch("UseParNewGC", true, "Use all workers in a scavenge");
const YIELD: Flag<bool> = Flag::switch("CMSYield", true, "Let pauses interrupt a concurrent phase");
const INITIATING_FRACTION: Flag<Option<u64>> = Flag::derived(
    "CMSInitiatingOccupancyFraction",
    0..=100,
    "92, from CMSTriggerRatio",
    "Percent of the old generation above which a cycle starts",
);
const TRIGGER_RATIO: Flag<u64> =
    Flag::number("CMSTriggerRatio", 0..=100, 80, "Percent of MinHeapFreeRatio to fill before a cycle");
const OCCUPANCY_ONLY: Flag<bool> =
    Flag::switch("UseCMSInitiatingOccupancyOnly", false, "Do not start cycles by statistics");
const BOOTSTRAP_OCCUPANCY: Flag<u64> =
    Flag::number("CMSBootstrapOccupancy", 0..=100, 50, "Percent at which the first cycle starts");
const WAIT_DURATION: Flag<u64> =
    Flag::number("CMSWaitDuration", 1..=DAY_MS, 2000, "Most milliseconds between two tests of the trigger");
const SAFETY_FACTOR: Flag<u64> = Flag::number(
    "CMSIncrementalSafetyFactor",
    0..=100,
    10,
    "Percent to take off the time until the old generation is full",
);
const PRECLEANING: Flag<bool> = Flag::switch("CMSPrecleaningEnabled", true, "Preclean before remark");
const ABORTABLE_TIME: Flag<u64> = Flag::number(
    "CMSMaxAbortablePrecleanTime",
    0..=DAY_MS,
    5000,
    "Most milliseconds to wait for a good time to remark",
);
const REMARK_EDEN_SIZE: Flag<u64> = Flag::size(
    "CMSScheduleRemarkEdenSizeThreshold",
    0..=MAX_HEAP_BYTES,
    2 << 20,
    "Remark at once if eden holds no more than this",
);
const REMARK_EDEN_PENETRATION: Flag<u64> =
    Flag::number("CMSScheduleRemarkEdenPenetration", 0..=100, 50, "Percent of eden at which to remark");
const SCAVENGE_BEFORE_REMARK: Flag<bool> =
    Flag::switch("CMSScavengeBeforeRemark", false, "Begin remark with a scavenge");
const PARALLEL_INITIAL_MARK: Flag<bool> =
    Flag::switch("CMSParallelInitialMarkEnabled", true, "Use all workers in initial mark");
const PARALLEL_REMARK: Flag<bool> = Flag::switch("CMSParallelRemarkEnabled", true, "Use all workers in remark");
const COALESCE_POLICY: Flag<u64> = Flag::number(
    "FLSCoalescePolicy",
    0..=4,
    2,
    "Merge dead blocks: never; if both sizes, the run's, or either is in surplus; always",
);
const COMPACT_AT_FULL: Flag<bool> =
    Flag::switch("UseCMSCompactAtFullCollection", true, "Let foreground collections compact");
const FULL_GCS_BEFORE_COMPACTION: Flag<u64> = Flag::number(
    "CMSFullGCsBeforeCompaction",
    0..=u32::MAX as u64,
    0,
    "Foreground collections since the last concurrent sweep that only sweep",
);
const PARALLEL_COMPACTION: Flag<bool> =
    Flag::switch("CMSParallelFullGC", false, "Use all workers in a foreground compaction, which HotSpot cannot");

pub(crate) const TRIGGER_OPTIONS: [Declaration; 4] =
    [INITIATING_FRACTION.0, TRIGGER_RATIO.0, OCCUPANCY_ONLY.0, BOOTSTRAP_OCCUPANCY.0];

pub(crate) struct Settings {
    pub trigger: Trigger,
    pub wait: Duration,
    pub safety_share: f64,
    pub concurrent_workers: usize,
    pub mark_stack_tasks: usize,
    pub parallel_scavenge: bool,
    pub yields: bool,
    pub precleans: bool,
    pub abortable_preclean_ms: f64,
    pub remark_eden_words: usize,
    pub remark_eden_percent: usize,
    pub scavenges_before_remark: bool,
    pub parallel_initial_mark: bool,
    pub parallel_remark: bool,
    pub coalescing: Coalescing,
    pub compacts: bool,
    pub sweeps_before_compaction: u64,
    pub parallel_compaction: bool,
    pub explicit_is_concurrent: bool,
}

impl Settings {
    pub fn options(is_incremental: bool) -> Vec<Declaration> {
        let own = [
            Declaration { default: Unset::Number(6), ..MAX_TENURING_THRESHOLD.0 },
            PRETENURE_SIZE_THRESHOLD.0,
            PARALLEL_GC_THREADS.0,
            CONC_GC_THREADS.0,
            PARALLEL_SCAVENGE.0,
            YIELD.0,
            EXPLICIT_GC_INVOKES_CONCURRENT.0,
            INITIATING_FRACTION.0,
            TRIGGER_RATIO.0,
            OCCUPANCY_ONLY.0,
            BOOTSTRAP_OCCUPANCY.0,
            WAIT_DURATION.0,
            SAFETY_FACTOR.0,
            PRECLEANING.0,
            ABORTABLE_TIME.0,
            REMARK_EDEN_SIZE.0,
            REMARK_EDEN_PENETRATION.0,
            SCAVENGE_BEFORE_REMARK.0,
            PARALLEL_INITIAL_MARK.0,
            PARALLEL_REMARK.0,
            COALESCE_POLICY.0,
            COMPACT_AT_FULL.0,
            FULL_GCS_BEFORE_COMPACTION.0,
            PARALLEL_COMPACTION.0,
            Declaration { default: Unset::Switch(is_incremental), ..INCREMENTAL_MODE.0 },
        ];
        [
            &Young::options()[..],
            &Tenuring::options(),
            &CopyBuffers::options(),
            &FreeRatios::options(),
            &MARK_STACK_OPTIONS,
            &own,
            &Window::options(),
        ]
        .concat()
    }

    pub fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        use Coalescing::*;
        let (workers, options) = (setup.workers() as u64, setup.options());
        if options.get(&INCREMENTAL_MODE) {
            let tests = [INITIATING_FRACTION.0, TRIGGER_RATIO.0, OCCUPANCY_ONLY.0, BOOTSTRAP_OCCUPANCY.0];
            options.refuse_given(&tests, "with CMSIncrementalMode, where each window starts a cycle")?;
        }
        let free = options.get(&MIN_HEAP_FREE_RATIO);
        let initiating = options.resolve(&INITIATING_FRACTION, 100 - free + options.get(&TRIGGER_RATIO) * free / 100);
        let share = |percent: u64| percent as f64 / 100.0;
        Ok(Self {
            trigger: Trigger {
                initiating: share(initiating),
                bootstrap: share(options.get(&BOOTSTRAP_OCCUPANCY)),
                is_occupancy_only: options.get(&OCCUPANCY_ONLY),
            },
            wait: Duration::from_millis(options.get(&WAIT_DURATION)),
            safety_share: share(options.get(&SAFETY_FACTOR)),
            concurrent_workers: options.resolve(&CONC_GC_THREADS, workers.div_ceil(4)) as usize,
            mark_stack_tasks: mark_stack_limit(options)?,
            parallel_scavenge: options.get(&PARALLEL_SCAVENGE),
            yields: options.get(&YIELD),
            precleans: options.get(&PRECLEANING),
            abortable_preclean_ms: options.get(&ABORTABLE_TIME) as f64,
            remark_eden_words: options.get(&REMARK_EDEN_SIZE) as usize / WORD_BYTES,
            remark_eden_percent: options.get(&REMARK_EDEN_PENETRATION) as usize,
            scavenges_before_remark: options.get(&SCAVENGE_BEFORE_REMARK),
            parallel_initial_mark: options.get(&PARALLEL_INITIAL_MARK),
            parallel_remark: options.get(&PARALLEL_REMARK),
            coalescing: [Never, Both, Run, Either, Always][options.get(&COALESCE_POLICY) as usize],
            compacts: options.get(&COMPACT_AT_FULL),
            sweeps_before_compaction: options.get(&FULL_GCS_BEFORE_COMPACTION),
            parallel_compaction: options.get(&PARALLEL_COMPACTION),
            explicit_is_concurrent: options.get(&EXPLICIT_GC_INVOKES_CONCURRENT),
        })
    }
}
