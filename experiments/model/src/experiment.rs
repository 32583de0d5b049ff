//! The runs behind a model: one whose collections are rehearsed, and perhaps real ones to hold it against.
//!
//! Invariant: no decision in them rests on a clock. So with one mutator, the same costs give the same predictions.

use crate::tally::{Parts, Tally};
use crate::{Costs, LEAVES_OUT, MAX_WORKERS, Measured, Model, PAUSES, Part, Throughput, throughput_lost};
use gclab_engine::events::Rehearsal;
use gclab_engine::options::{PARALLEL_GC_THREADS, Value};
use gclab_engine::workers::lockstep::Lockstep;
use gclab_engine::{ConfigError, os};
use gclab_harness::record::{Measurements, Status};
use gclab_harness::{Cpus, Registry, Run, RunRequest};
use std::collections::{BTreeMap, BTreeSet};

/// The usual numbers of workers.
pub const DOUBLINGS: [usize; 9] = [1, 2, 4, 8, 16, 32, 64, 128, MAX_WORKERS];
/// The timed full collections, unless the request says.
const FULL_COLLECTIONS: usize = 1;
/// Switches that must be off, and why.
const UNMODELLED: [(&str, &str); 2] = [
    ("UseAdaptiveSizePolicy", "it follows real pause times, which rehearsals lengthen"),
    ("ResizePLAB", "it would size buffers for the one real worker"),
];

/// Why there is no model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The request cannot be modelled.
    Refused(String),
    /// One of its runs failed.
    Run(Status, String),
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Refused(error.0)
    }
}

/// A checked request for a model.
pub struct Experiment<'r> {
    registry: &'r Registry,
    request: RunRequest,
    workers: BTreeSet<usize>,
    cpus: Vec<usize>,
    has_gang: bool,
}

impl<'r> Experiment<'r> {
    /// Checks that `request` can be modelled on each of `workers`. Its CPUs are those that may be used for that.
    pub fn new(registry: &'r Registry, request: &RunRequest, workers: &[usize]) -> Result<Self, ConfigError> {
        let refuse = |why: &str| Err(ConfigError(why.to_owned()));
        if workers.is_empty() || workers.iter().any(|count| !(1..=MAX_WORKERS).contains(count)) {
            return refuse(&format!("the model takes from 1 to {MAX_WORKERS} workers"));
        } else if request.instruments.census || request.instruments.counters {
            return refuse("the model has no use for --census or --counters");
        }
        let (run, mut request) = (registry.resolve(request)?, request.clone());
        if run.config.options.is_given(&PARALLEL_GC_THREADS) {
            return refuse("the model varies ParallelGCThreads (--gc-threads) itself; list the counts as its workers");
        }
        let declared = UNMODELLED.iter().filter(|(name, _)| run.policy.declares(name));
        request.flags.splice(0..0, declared.map(|(name, _)| format!("-XX:-{name}")));
        if !request.keys.iter().any(|key| key.starts_with("fullgcs=")) {
            request.keys.push(format!("fullgcs={FULL_COLLECTIONS}"));
        }
        let (cpus, has_gang) = (run.config.cpus, run.policy.declares(PARALLEL_GC_THREADS.0.name));
        let experiment = Self { registry, request, workers: workers.iter().copied().collect(), cpus, has_gang };
        let options = experiment.rehearsed_run(&Costs::new(|_| 1.0))?.options.values();
        match UNMODELLED.iter().find(|(name, _)| options.get(*name) == Some(&Value::Switch(true))) {
            Some((name, why)) => refuse(&format!("the model cannot honour {name}: {why}")),
            None => Ok(experiment),
        }
    }

    /// The CPUs that it may use.
    pub fn cpus(&self) -> &[usize] {
        &self.cpus
    }

    /// Runs the workload once, and makes the model.
    pub fn model(&self, costs: &Costs) -> Result<Model, Failure> {
        let run = self.rehearsed_run(costs)?;
        let (measured, rehearsals) = execute(&run)?;
        let on = |count| Parts::rehearsed(&measured, &rehearsals, self.gang(count));
        let (real, one) = (Parts::new(&measured, |collection| &collection.phases), on(1));
        let many = Vec::from_iter(self.workers.iter().map(|&count| (count, on(count))));
        let real_ms = |name: &str| real.get(name).map_or(0.0, |tally| tally.ms);
        let part = |(name, one): &(String, Tally)| {
            let counts = many.iter().filter_map(|(count, parts)| Some((*count, parts.get(name)?)));
            Part::new(name, real_ms(name), one, counts)
        };
        let (priced, unpriced): (Vec<_>, Vec<_>) = one.0.iter().partition(|(_, one)| one.ms > 0.0);
        let parts = Vec::from_iter(priced.into_iter().map(part));

        let mut caveats = vec![LEAVES_OUT.to_owned()];
        caveats.extend(unpriced.iter().map(|(name, _)| format!("The work of `{name}` has no cost, and is left out.")));
        if run.params.threads() > 1 {
            caveats.push("Several mutators race, so the heap and the model differ from one time to the next.".into());
        }
        // The run's pauses include the rehearsals, but their phases do not.
        let share = real_ms(PAUSES) / (real_ms(PAUSES) + measured.wall_ms - measured.pause_total_ms);
        let pauses = parts.iter().filter(|part| part.name == PAUSES).flat_map(|part| &part.predictions);
        let throughput = pauses.map(|prediction| Throughput {
            cpus: prediction.workers,
            lost: throughput_lost(share, prediction.speedup, prediction.workers),
            lost_if_serial: throughput_lost(share, 1.0, prediction.workers),
        });
        Ok(Model {
            workload: run.workload.name.into(),
            params: run.params.values().clone(),
            input_sha256: run.params.file().map(|(_, fingerprint)| fingerprint.sha256.clone()),
            policy: run.policy.spec.name.into(),
            caveats,
            costs_ns: costs.clone(),
            measured_gc_share: share,
            throughput: throughput.collect(),
            parts,
        })
    }

    /// The numbers of workers that have a CPU each here, and 1.
    pub fn measurable_counts(&self) -> BTreeSet<usize> {
        let at_hand = self.cpus.len().min(os::cpu_quota().unwrap_or(usize::MAX));
        self.workers.iter().copied().filter(|count| *count <= at_hand).chain([1]).collect()
    }

    /// Adds to `model` what `runs` real runs on each measurable count come to. `progress` hears each run's count.
    pub fn check(&self, model: &mut Model, runs: usize, mut progress: impl FnMut(usize)) -> Result<(), Failure> {
        let mut real = BTreeMap::<_, Vec<Parts>>::new();
        for count in (0..runs).flat_map(|_| self.measurable_counts()) {
            progress(count);
            // The verifier would spoil real times.
            let request = RunRequest { verify: false, ..self.request_on(&self.cpus[..count], count) };
            real.entry(count).or_default().push(Parts::measured(&execute(&self.registry.resolve(&request)?)?.0));
        }
        for part in &mut model.parts {
            let typical = |count, figure: &dyn Fn(&Tally) -> f64| {
                let tallies = real.get(&count)?.iter().filter_map(|parts| parts.get(&part.name));
                median(tallies.filter(|tally| tally.ms > 0.0).map(figure).collect())
            };
            let measured = |count, modelled: f64| {
                let ms = typical(count, &|many| many.ms)?;
                let (speedup, idle_share) =
                    (typical(1, &|one| one.ms)? / ms, typical(count, &|many| many.idle_share(count))?);
                Some(Measured { ms, speedup, idle_share, error: modelled / speedup - 1.0 })
            };
            part.predictions.iter_mut().for_each(|one| one.measured = measured(one.workers, one.speedup));
        }
        Ok(())
    }

    fn gang(&self, workers: usize) -> usize {
        if self.has_gang { workers } else { 1 }
    }

    fn request_on(&self, cpus: &[usize], workers: usize) -> RunRequest {
        let mut request = RunRequest { cpus: Cpus::List(cpus.to_vec()), ..self.request.clone() };
        request.flags.extend(self.has_gang.then(|| format!("--gc-threads={workers}")));
        request
    }

    fn rehearsed_run(&self, costs: &Costs) -> Result<Run<'r>, ConfigError> {
        let counts = Vec::from_iter(self.workers.iter().map(|&count| self.gang(count)).chain([1]));
        let mut request = self.request_on(&self.cpus, 1);
        request.instruments.lockstep = Some(Lockstep::new(costs.prices(), &counts));
        self.registry.resolve(&request)
    }
}

fn execute(run: &Run) -> Result<(Measurements, Vec<Rehearsal>), Failure> {
    let (record, journal) = run.execute_with_journal()?;
    let measured = record.measured.ok_or(Failure::Run(record.status, record.error.unwrap_or_default()))?;
    Ok((measured, journal.events.rehearsals))
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}
