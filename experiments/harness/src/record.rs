//! The run record: one JSON line that says everything about one run.
//!
//! Invariant: only a run whose status is `ok` has measurements, and a figure that was not measured is absent.

pub use crate::census::CensusFigures;
use gclab_engine::events::{Collection, PauseEvent};
use gclab_engine::options::Value;
use gclab_engine::os::Footprint;
use gclab_engine::workers::ThreadPlacement;
use gclab_workloads::Fingerprint;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It finished.
    Ok,
    /// The managed heap was too small.
    OutOfMemory,
    /// It panicked, failed verification or was killed.
    #[default]
    Crash,
    /// It ran past its time limit.
    Timeout,
    /// It computed something other than it should have.
    WrongChecksum,
}

/// One run of one workload on one policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    /// The workload's name.
    pub workload: String,
    /// The value of each of its keys.
    pub params: BTreeMap<String, u64>,
    /// The hash and shape of the file that it read, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Fingerprint>,
    /// The policy's name.
    pub policy: String,
    /// How many CPUs the run had.
    pub cpus: usize,
    /// How it ended.
    pub status: Status,
    /// The cause, if it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The value that each of the policy's options had.
    #[serde(default)]
    pub options: BTreeMap<String, Value>,
    /// The CPUs that the run had.
    #[serde(default)]
    pub cpu_list: Vec<usize>,
    /// The whole CPUs that a control group's quota is worth, if that is fewer than the process may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_quota: Option<usize>,
    /// Where each thread ran.
    #[serde(default)]
    pub threads: Vec<ThreadPlacement>,
    /// Whether more threads had to run at once than there were CPUs. Such a run is no scaling point.
    #[serde(default)]
    pub oversubscribed: bool,
    /// What was measured.
    #[serde(flatten)]
    pub measured: Option<Measurements>,
}

/// The figures of the measured iteration. Explicit collections are left out of pauses and counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurements {
    /// The workload's checksum, as 16 hexadecimal digits.
    pub checksum: String,
    /// Elapsed time.
    pub wall_ms: f64,
    /// CPU time of all threads.
    pub cpu_ms: f64,
    /// Each pause, in order.
    pub pauses_ms: Vec<f64>,
    /// How many pauses there were.
    pub pause_count: usize,
    /// Their sum.
    pub pause_total_ms: f64,
    /// Their median, by nearest rank.
    pub pause_p50_ms: f64,
    /// Their 99th percentile, by nearest rank.
    pub pause_p99_ms: f64,
    /// The longest.
    pub pause_max_ms: f64,
    /// Pauses that collected only the young generation.
    pub young_count: usize,
    /// Pauses that also collected part of the old generation.
    pub mixed_count: usize,
    /// Pauses that collected the whole heap.
    pub full_count: usize,
    /// Concurrent cycles begun.
    pub concurrent_cycles: usize,
    /// Pauses in which promotion failed.
    pub promotion_failures: usize,
    /// Pauses that overtook a running cycle.
    pub concurrent_mode_failures: usize,
    /// Pauses in which evacuation failed.
    pub evacuation_failures: usize,
    /// The process's peak resident memory up to the end of the iteration, in MiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_rss_mb: Option<u64>,
    /// The memory of the heap and its tables at the end of the run, and where it lay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub footprint: Option<Footprint>,
    /// With `--counters`: those that this machine could not give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unavailable_counters: Option<Vec<String>>,
    /// With `--census`: its findings. The run's times then mean nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub census: Option<CensusFigures>,
    /// With `fullgcs`: each timed full collection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fullgc_ms: Option<Vec<f64>>,
    /// With `fullgcs`: the checksum of a walk after them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fullgc_checksum: Option<String>,
    /// For workloads that serve requests: `p50`, `p99`, `p99.9` and `max`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<BTreeMap<String, f64>>,
    /// The totals of the policy's and the workload's own figures.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
    /// When the iteration began, on the clock of `pauses` and `collections`.
    #[serde(default)]
    pub start_ms: f64,
    /// The pauses of the iteration, with their start times.
    #[serde(default)]
    pub pauses: Vec<PauseEvent>,
    /// The collections and concurrent phases of the iteration.
    #[serde(default)]
    pub collections: Vec<Collection>,
    /// With `fullgcs`: the timed full collections in detail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fullgc_collections: Vec<Collection>,
}

impl Measurements {
    /// The sum of the counter `name` over the iteration's collections, if any of them has it.
    pub fn counter(&self, name: &str) -> Option<u64> {
        self.collections.iter().filter_map(|collection| collection.counter(name)).reduce(|a, b| a + b)
    }
}
