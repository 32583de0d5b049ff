//! What the model says of one workload on one policy.
//!
//! Invariant: a figure from a real run is in a [`Measured`], or has `measured` in its name. All others are modelled.

use crate::tally::Tally;
use crate::{Costs, Limit};
use gclab_engine::workers::lockstep::{DEPTH, REACHED};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The part that sums the pauses of the measured iteration.
pub const PAUSES: &str = "all pauses";
/// The part that sums the timed full collections.
pub const FULL: &str = "full collections";
/// To stand beside every figure of the model.
pub const LEAVES_OUT: &str = "The model leaves out memory bandwidth, NUMA, shared caches, safepoints, and how parallel \
                              copying scatters the heap, so it is optimistic on many CPUs.";

/// The predictions for a workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The workload's name.
    pub workload: String,
    /// The value of each of its keys.
    pub params: BTreeMap<String, u64>,
    /// The SHA-256 of the file that it read, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_sha256: Option<String>,
    /// The policy's name.
    pub policy: String,
    /// What the model does not cover: [`LEAVES_OUT`], and whatever else applies to this one.
    pub caveats: Vec<String>,
    /// What each unit of work was taken to cost.
    pub costs_ns: Costs,
    /// [`PAUSES`] and [`FULL`], and then each phase, as in `young: copy`.
    pub parts: Vec<Part>,
    /// The share of the run that its collections really took, on one worker.
    pub measured_gc_share: f64,
    /// What follows from that share and the speed-up of [`PAUSES`].
    pub throughput: Vec<Throughput>,
}

/// One phase, or several, summed over a run's collections.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// What it sums.
    pub name: String,
    /// What it really took on one worker. The model is checked for ratios only, and its times can be far from this.
    pub measured_ms: f64,
    /// The time that no number of workers could shorten: serial work, and the longest chain or indivisible step.
    pub critical_path_ms: f64,
    /// The time on one worker over the critical path.
    pub ideal_speedup: f64,
    /// Where objects are traced: how many there are for each one on the deepest path. This is the heap shape's limit,
    /// whatever the engine and the costs.
    pub shape_limit: Option<f64>,
    /// From the fewest workers to the most.
    pub predictions: Vec<Prediction>,
}

/// A part on one number of workers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// How many.
    pub workers: usize,
    /// The time that it would take.
    pub ms: f64,
    /// The time on one worker over that.
    pub speedup: f64,
    /// The share of all workers' time in which they had nothing to do.
    pub idle_share: f64,
    /// Why the speed-up is not higher.
    pub limit: Limit,
    /// The same on real CPUs, if there are enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measured>,
}

/// Medians of real runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// See [`Prediction::ms`].
    pub ms: f64,
    /// See [`Prediction::speedup`].
    pub speedup: f64,
    /// See [`Prediction::idle_share`].
    pub idle_share: f64,
    /// The modelled speed-up over this one, less 1.
    pub error: f64,
}

/// The share of an application's throughput that goes to pauses, if it scales perfectly itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Throughput {
    /// For the application and the workers alike.
    pub cpus: usize,
    /// With the modelled speed-up.
    pub lost: f64,
    /// With none.
    pub lost_if_serial: f64,
}

/// The share of time in pauses on `cpus`, where it is `gc_share` on one, and pauses shrink by `speedup`.
pub fn throughput_lost(gc_share: f64, speedup: f64, cpus: usize) -> f64 {
    let paused = gc_share / speedup;
    paused / (paused + (1.0 - gc_share) / cpus as f64)
}

impl Model {
    /// The part of this name.
    pub fn part(&self, name: &str) -> Option<&Part> {
        self.parts.iter().find(|part| part.name == name)
    }
}

impl Part {
    /// From the part's tally on one worker, and on each count to report.
    pub(crate) fn new<'a>(
        name: &str,
        measured_ms: f64,
        one: &Tally,
        counts: impl Iterator<Item = (usize, &'a Tally)>,
    ) -> Self {
        let predict = |(workers, many): (usize, &Tally)| Prediction {
            workers,
            ms: many.ms,
            speedup: one.ms / many.ms,
            idle_share: many.idle_share(workers),
            limit: Limit::of(one, many, workers),
            measured: None,
        };
        // Counters hold whole nanoseconds.
        let critical_path_ms = one.critical_path_ms.max(1e-6).min(one.ms);
        Self {
            name: name.to_owned(),
            measured_ms,
            critical_path_ms,
            ideal_speedup: one.ms / critical_path_ms,
            shape_limit: (one.counter(DEPTH) > 0.0).then(|| one.counter(REACHED) / one.counter(DEPTH)),
            predictions: counts.filter(|(_, many)| many.ms > 0.0).map(predict).collect(),
        }
    }

    /// The prediction for this many workers.
    pub fn on(&self, workers: usize) -> Option<&Prediction> {
        self.predictions.iter().find(|prediction| prediction.workers == workers)
    }
}

#[test]
fn one_percent_in_a_serial_collector_costs_a_quarter_on_32_cpus() {
    let percent = |speedup, cpus| (100.0 * throughput_lost(0.01, speedup, cpus)).round();
    assert_eq!([percent(1.0, 1), percent(1.0, 32), percent(32.0, 32)], [1.0, 24.0, 1.0]);
}
