//! The figures that one run yields, each defined once.
//!
//! Invariant: a figure that the record does not support is absent. A total over no events is 0; a mean over none is
//! absent.

use crate::stats::{self, Timeline};
use gclab_engine::barrier::CARD_WORDS;
use gclab_engine::events::{Cause, Collection, Kind};
use gclab_engine::memory::WORD_BYTES;
use gclab_engine::os::counters;
use gclab_engine::trace::CHUNK_WORDS;
use gclab_harness::record::Measurements;
use std::collections::BTreeMap;

const MIB: f64 = (1 << 20) as f64;
/// The prefix of the total time in one phase, as in `phase_ms:scavenge/copy`.
pub const PHASE_MS: &str = "phase_ms:";

/// The prefix of the total time in one collection or concurrent phase, as in `collection_ms:remark`.
pub(crate) const COLLECTION_MS: &str = "collection_ms:";
/// The prefix of a policy's or a workload's own figure, as in `own:logged_fields`.
pub const OWN: &str = "own:";

/// One kind of figure.
pub struct Metric {
    /// Its name in `summary.csv` and in claims.
    pub name: &'static str,
    /// Its name and unit on a chart.
    pub label: &'static str,
    of: fn(&Run) -> Option<f64>,
}

const fn metric(name: &'static str, label: &'static str, of: fn(&Run) -> Option<f64>) -> Metric {
    Metric { name, label, of }
}

/// Every figure of a timed run, apart from those per phase.
static TIMED: &[Metric] = &[
    metric("wall_ms", "Wall time (ms)", |run| Some(run.wall_ms)),
    metric("cpu_ms", "CPU time (ms)", |run| Some(run.cpu_ms)),
    metric("mutator_ms", "Mutator time (ms)", |run| Some(run.wall_ms - run.pause_total_ms)),
    metric("mutator_cpu_ms", "CPU time outside the collector (ms)", |run| Some(run.mutator_cpu_ms())),
    metric("throughput_ops_per_s", "Throughput (operations/s)", |run| Some(run.ops? * 1e3 / run.wall_ms)),
    metric("gc_overhead_percent", "Time paused (%)", |run| Some(100.0 * run.pause_total_ms / run.wall_ms)),
    metric("pause_total_ms", "Total pause (ms)", |run| Some(run.pause_total_ms)),
    metric("pause_p50_ms", "Median pause (ms)", |run| run.if_paused(run.pause_p50_ms)),
    metric("pause_p99_ms", "99th percentile pause (ms)", |run| run.if_paused(run.pause_p99_ms)),
    metric("pause_max_ms", "Longest pause (ms)", |run| run.if_paused(run.pause_max_ms)),
    metric("young_mean_ms", "Mean young collection (ms)", |run| run.mean_ms(Kind::Young)),
    metric("mixed_mean_ms", "Mean mixed collection (ms)", |run| run.mean_ms(Kind::Mixed)),
    metric("full_mean_ms", "Mean full collection (ms)", |run| run.mean_ms(Kind::Full)),
    metric("fullgc_ms", "Requested full collection (ms)", |run| mean(run.fullgc_ms.clone()?)),
    metric("to_safepoint_max_ms", "Longest time to safepoint (ms)", |run| {
        run.pauses.iter().map(|pause| pause.to_safepoint_ms).reduce(f64::max)
    }),
    metric("pauses_per_s", "Pauses per second", |run| Some(run.pause_count as f64 * 1e3 / run.wall_ms)),
    metric("young_count", "Young collections", |run| Some(run.young_count as f64)),
    metric("mixed_count", "Mixed collections", |run| Some(run.mixed_count as f64)),
    metric("full_count", "Full collections", |run| Some(run.full_count as f64)),
    metric("concurrent_cycles", "Concurrent cycles", |run| Some(run.concurrent_cycles as f64)),
    metric("promotion_failures", "Promotion failures", |run| Some(run.promotion_failures as f64)),
    metric("concurrent_mode_failures", "Concurrent mode failures", |run| Some(run.concurrent_mode_failures as f64)),
    metric("evacuation_failures", "Evacuation failures", |run| Some(run.evacuation_failures as f64)),
    metric("concurrent_cpu_ms", "Concurrent CPU time (ms)", |run| Some(run.total("cpu_us")? / 1e3)),
    metric("worker_idle_percent", "Workers idle in pauses (%)", |run| run.idle_percent()),
    metric("survival_percent", "Young generation that survives (%)", |run| {
        run.young_percent("copied_bytes", 1, &["eden", "survivor"])
    }),
    metric("cards_percent", "Old generation on marked cards (%)", |run| {
        run.young_percent("cards", CARD_WORDS * WORD_BYTES, &["old", "humongous"])
    }),
    metric("copied_mb", "Copied (MiB)", |run| Some(run.total("copied_bytes")? / MIB)),
    metric("promoted_mb", "Promoted (MiB)", |run| Some(run.total("promoted_bytes")? / MIB)),
    metric("buffer_waste_mb", "Copy buffers wasted (MiB)", |run| Some(run.total("buffer_waste_bytes")? / MIB)),
    metric("moved_mb", "Moved by compaction (MiB)", |run| Some(run.total("moved_bytes")? / MIB)),
    metric("chunks_per_worker", "Fewest live chunks per worker in a compaction", |run| {
        run.collections.iter().chain(&run.fullgc_collections).filter_map(chunks_per_worker).reduce(f64::min)
    }),
    metric("fragmentation_percent", "Free space outside the largest chunk (%)", |run| {
        mean(run.collections.iter().filter_map(fragmentation_percent))
    }),
    metric("peak_rss_mb", "Peak resident memory (MiB)", |run| Some(run.peak_rss_mb? as f64)),
    metric("metadata_mb", "Side tables (MiB)", |run| Some(run.footprint.as_ref()?.table_bytes? as f64 / MIB)),
    metric("footprint_mb", "Heap and side tables (MiB)", |run| {
        run.footprint.as_ref().and_then(|it| Some((it.heap_bytes? + it.table_bytes?) as f64 / MIB))
    }),
    metric("huge_pages_mb", "In huge pages (MiB)", |run| Some(run.footprint.as_ref()?.huge_page_bytes? as f64 / MIB)),
    metric("cycles", "Cycles", |run| run.total("cycles")),
    metric("instructions", "Instructions", |run| run.total("instructions")),
    metric("cache_misses", "Cache misses", |run| run.total("cache_misses")),
    metric("tlb_misses", "Data TLB read misses", |run| run.total("tlb_misses")),
    metric("task_clock_ns", "Task clock (ns)", |run| run.total("task_clock_ns")),
    metric("page_faults", "Page faults", |run| run.total("page_faults")),
    metric("counter_coverage_percent", "Least counter coverage (%)", |run| run.coverage_percent()),
    metric("counters_missed", "Counter values missed", |run| run.total(counters::MISSED)),
    metric("latency_p50_ms", "Median request latency (ms)", |run| run.latency("p50")),
    metric("latency_p99_ms", "99th percentile request latency (ms)", |run| run.latency("p99")),
    metric("latency_p99.9_ms", "99.9th percentile request latency (ms)", |run| run.latency("p99.9")),
    metric("latency_max_ms", "Longest request latency (ms)", |run| run.latency("max")),
    metric("mmu_10ms", "MMU at 10 ms", |run| run.timeline.mmu(10.0)),
    metric("mmu_100ms", "MMU at 100 ms", |run| run.timeline.mmu(100.0)),
    metric("bmu_10ms", "BMU at 10 ms", |run| run.timeline.bmu(10.0)),
    metric("bmu_100ms", "BMU at 100 ms", |run| run.timeline.bmu(100.0)),
];

/// Every figure of an untimed run.
static UNTIMED: &[Metric] = &[
    metric("reclaim_delay_mb", "Death to reclamation (MiB allocated)", |run| {
        Some(run.census.as_ref()?.reclaim_delay_bytes? / MIB)
    }),
    metric("floating_garbage_mb", "Floating garbage (MiB)", |run| {
        Some(run.census.as_ref()?.floating_garbage_bytes? / MIB)
    }),
    metric("reachable_mb", "Most reachable (MiB)", |run| Some(run.census.as_ref()?.peak_reachable_bytes? as f64 / MIB)),
    metric("barrier_stores", "Reference stores", |run| Some(run.census.as_ref()?.stores as f64)),
    metric("barrier_slow_paths", "Stores on the slow path", |run| Some(run.census.as_ref()?.slow_path_stores? as f64)),
];

/// Every metric that has a fixed name.
pub(crate) fn all_metrics() -> impl Iterator<Item = &'static Metric> {
    TIMED.iter().chain(UNTIMED)
}

/// What to call the metric `name` on a chart.
pub fn label(name: &str) -> &str {
    all_metrics().find(|metric| metric.name == name).map_or(name.trim_start_matches(OWN), |metric| metric.label)
}

/// The pauses of a run, with time counted from its start.
pub fn timeline(run: &Measurements) -> Timeline {
    Timeline::new(run.pauses.iter().map(|pause| (pause.start_ms - run.start_ms, pause.ms)), run.wall_ms)
}

/// Every figure of a run that performed `ops` operations.
pub(super) fn figures(measured: &Measurements, ops: Option<u64>) -> Vec<(String, f64)> {
    let run = Run { measured, ops: ops.map(|ops| ops as f64), timeline: timeline(measured) };
    let (metrics, phases) = if run.census.is_some() { (UNTIMED, Vec::new()) } else { (TIMED, run.phase_figures()) };
    let named = metrics.iter().filter_map(|metric| Some((metric.name.to_owned(), (metric.of)(&run)?)));
    let own = run.metrics.iter().filter(|_| run.census.is_none()).map(|(name, total)| (format!("{OWN}{name}"), *total));
    named.chain(phases).chain(own).filter(|(_, value)| value.is_finite() && *value >= 0.0).collect()
}

struct Run<'a> {
    measured: &'a Measurements,
    ops: Option<f64>,
    timeline: Timeline,
}

impl std::ops::Deref for Run<'_> {
    type Target = Measurements;

    fn deref(&self) -> &Measurements {
        self.measured
    }
}

impl Run<'_> {
    fn if_paused(&self, value: f64) -> Option<f64> {
        (self.pause_count > 0).then_some(value)
    }

    fn mean_ms(&self, kind: Kind) -> Option<f64> {
        mean(self.collections.iter().filter(|it| it.kind == kind && it.cause != Cause::Explicit).map(|it| it.ms))
    }

    fn latency(&self, percentile: &str) -> Option<f64> {
        self.latency_ms.as_ref()?.get(percentile).copied()
    }

    fn total(&self, counter: &str) -> Option<f64> {
        self.counter(counter).map(|total| total as f64)
    }

    /// Over the young collections: `counter`, in units of so many bytes, against what was used in `spaces`.
    fn young_percent(&self, counter: &str, unit_bytes: usize, spaces: &[&str]) -> Option<f64> {
        let young = || self.collections.iter().filter(|collection| collection.kind == Kind::Young);
        let counted = young().filter_map(|collection| collection.counter(counter)).reduce(|a, b| a + b)?;
        let used = young().flat_map(|collection| &collection.before).filter(|usage| spaces.contains(&&*usage.space));
        Some(100.0 * counted as f64 * unit_bytes as f64 / used.map(|usage| usage.used_bytes as f64).sum::<f64>())
    }

    /// How much of the most multiplexed counter's total was counted rather than estimated.
    fn coverage_percent(&self) -> Option<f64> {
        self.unavailable_counters.as_ref()?;
        let share = |(name, estimated)| Some(self.total(estimated).unwrap_or(0.0) / self.total(name)?.max(1.0));
        let estimated = counters::COUNTERS.into_iter().zip(counters::ESTIMATED).filter_map(share).reduce(f64::max);
        Some(100.0 * (1.0 - estimated?))
    }

    /// The time that the workers were busy and idle in pauses.
    fn worker_ms(&self) -> (f64, f64) {
        let paused = self.collections.iter().filter(|collection| collection.kind != Kind::Concurrent);
        let workers = paused.flat_map(|collection| &collection.phases).flat_map(|phase| &phase.workers);
        workers.fold((0.0, 0.0), |(busy, idle), part| (busy + part.work_ms + part.steal_ms, idle + part.idle_ms))
    }

    fn idle_percent(&self) -> Option<f64> {
        let (busy, idle) = self.worker_ms();
        (busy > 0.0).then(|| 100.0 * idle / (busy + idle))
    }

    /// CPU time less what is plainly due to the collector. It errs high, which keeps the lower-bound overhead a lower
    /// bound: where workers are not recorded, as in a JVM, a pause counts as one busy thread.
    fn mutator_cpu_ms(&self) -> f64 {
        let (busy, _) = self.worker_ms();
        let collector =
            (if busy > 0.0 { busy } else { self.pause_total_ms }) + self.total("cpu_us").unwrap_or(0.0) / 1e3;
        // A worker that was descheduled seems busy all the while, so one thread between pauses is the least.
        (self.cpu_ms - collector).max(self.cpu_ms.min(self.wall_ms - self.pause_total_ms))
    }

    /// Each collection's and phase's time, and its perf-event counters if they were read, as in `cycles:scavenge/copy`.
    fn phase_figures(&self) -> Vec<(String, f64)> {
        let counters = if self.unavailable_counters.is_some() { &counters::COUNTERS[..] } else { &[] };
        let (mut totals, mut wholes) = (BTreeMap::<_, f64>::new(), BTreeMap::<_, f64>::new());
        let requested = self.fullgc_collections.iter().map(|collection| ("requested ", collection));
        for (prefix, collection) in self.collections.iter().map(|collection| ("", collection)).chain(requested) {
            let prefix = if collection.kind == Kind::Concurrent { "concurrent " } else { prefix };
            if !collection.phases.is_empty() {
                *wholes.entry((prefix, &collection.name)).or_default() += collection.ms;
            }
            for phase in &collection.phases {
                let mut add =
                    |what, value| *totals.entry((what, prefix, &collection.name, &phase.name)).or_default() += value;
                add(PHASE_MS.trim_end_matches(':'), phase.ms);
                for &name in counters {
                    phase.workers.iter().filter_map(|part| part.counters.get(name)).for_each(|n| add(name, *n as f64));
                }
            }
        }
        let named =
            |((what, prefix, collection, phase), total)| (format!("{what}:{prefix}{collection}/{phase}"), total);
        let wholes = wholes.into_iter().map(|((prefix, name), ms)| (format!("{COLLECTION_MS}{prefix}{name}"), ms));
        totals.into_iter().map(named).chain(wholes).collect()
    }
}

/// For a compaction on several workers.
fn chunks_per_worker(full: &Collection) -> Option<f64> {
    let workers = full.phases.iter().find(|phase| phase.name == "compact")?.workers.len();
    let chunks = full.counter("live_bytes")? as f64 / (CHUNK_WORDS * WORD_BYTES) as f64;
    (workers > 1).then(|| chunks / workers as f64)
}

fn fragmentation_percent(sweep: &Collection) -> Option<f64> {
    let (free, largest) = (sweep.counter("free_bytes")?, sweep.counter("largest_chunk_bytes")?);
    (free > 0).then(|| 100.0 * (1.0 - largest as f64 / free as f64))
}

fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = Vec::from_iter(values);
    (!values.is_empty()).then(|| stats::mean(&values))
}
