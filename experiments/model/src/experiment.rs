//! The runs behind a model: one in lockstep for each number of workers, and real ones to hold it against.
//!
//! Invariant: they differ only in their workers, and no decision in them rests on a clock. So with one mutator the
//! same costs always give the same predictions.

use crate::tally::{Tally, real_tallies, tallies};
use crate::{Costs, LEAVES_OUT, Measured, Model, PAUSES, Part, Throughput, throughput_lost};
use gclab_engine::options::{MAX_HEAP_SIZE, PARALLEL_GC_THREADS, Value};
use gclab_engine::workers::lockstep::Prices;
use gclab_engine::{ConfigError, os};
use gclab_harness::record::{Measurements, Status};
use gclab_harness::{Cpus, Registry, RunRequest};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

/// The most virtual workers.
pub const MAX_WORKERS: usize = 256;
/// The usual numbers of workers.
pub const DOUBLINGS: [usize; 9] = [1, 2, 4, 8, 16, 32, 64, 128, MAX_WORKERS];
/// The timed full collections, unless the request says.
const FULL_COLLECTIONS: usize = 3;
/// Virtual time does not mind company, so lockstep runs go side by side while their heaps fit in this.
const SIDE_BY_SIDE_BYTES: u64 = 4 << 30;
const ADAPTIVE: &str = "UseAdaptiveSizePolicy";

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

type Parts = Vec<(String, Tally)>;

/// A checked request for a model.
pub struct Experiment<'r> {
    registry: &'r Registry,
    request: RunRequest,
    workers: BTreeSet<usize>,
    cpus: Vec<usize>,
    heap_bytes: u64,
    has_gang: bool,
}

impl<'r> Experiment<'r> {
    /// Checks that `request` can be modelled on each of `workers`. Its CPUs are those that may be used for that.
    pub fn new(registry: &'r Registry, request: &RunRequest, workers: &[usize]) -> Result<Self, ConfigError> {
        let refuse = |why: &str| Err(ConfigError(why.to_owned()));
        let (run, mut request) = (registry.resolve(request)?, request.clone());
        if workers.is_empty() || workers.iter().any(|count| !(1..=MAX_WORKERS).contains(count)) {
            return refuse(&format!("the model takes from 1 to {MAX_WORKERS} workers"));
        } else if run.config.options.is_given(&PARALLEL_GC_THREADS) {
            return refuse("the model sets ParallelGCThreads (--gc-threads) itself; list the counts as its workers");
        } else if request.instruments.census || request.instruments.counters {
            return refuse("the model has no use for --census or --counters");
        }
        if run.policy.declares(ADAPTIVE) {
            request.flags.insert(0, format!("-XX:-{ADAPTIVE}"));
        }
        if !request.keys.iter().any(|key| key.starts_with("fullgcs=")) {
            request.keys.push(format!("fullgcs={FULL_COLLECTIONS}"));
        }
        if registry.resolve(&request)?.options.values().get(ADAPTIVE) == Some(&Value::Switch(true)) {
            return refuse("adaptive sizing follows real pause times, which a modelled run does not have");
        }
        let experiment = Self {
            registry,
            request,
            workers: workers.iter().copied().collect(),
            cpus: run.config.cpus.clone(),
            heap_bytes: run.options.get(&MAX_HEAP_SIZE).unwrap_or(u64::MAX),
            has_gang: run.policy.declares(PARALLEL_GC_THREADS.0.name),
        };
        let any_prices = Some(Costs::new(|_| 1.0).prices());
        for &count in &experiment.workers {
            registry.resolve(&experiment.request_for(count, &experiment.cpus, any_prices))?;
        }
        Ok(experiment)
    }

    /// The CPUs that it may use.
    pub fn cpus(&self) -> &[usize] {
        &self.cpus
    }

    /// Makes the model, with `real_runs` runs on each number of CPUs that is at hand. `progress` hears of each run.
    pub fn model(&self, costs: &Costs, real_runs: usize, progress: &(dyn Fn(&str) + Sync)) -> Result<Model, Failure> {
        let runs = self.in_lockstep(costs.prices(), progress)?;
        let part = |(name, one): &(String, Tally)| {
            let tally = |&count| Some((count, find(&runs[&self.gang(count)], name)?));
            Part::new(name, one, self.workers.iter().filter_map(tally))
        };
        let (priced, unpriced): (Vec<_>, Vec<_>) = runs[&1].iter().partition(|(_, one)| one.ms > 0.0);
        let run = self.registry.resolve(&self.request)?;
        let mut caveats = vec![LEAVES_OUT.to_owned()];
        caveats.extend(
            unpriced.iter().map(|(name, _)| format!("`{name}` does no work that has a cost, and is left out.")),
        );
        if run.params.threads() > 1 {
            caveats.push("Several mutators race, so the heap and the model differ from one time to the next.".into());
        }
        let mut model = Model {
            workload: run.workload.name.into(),
            params: run.params.values().clone(),
            policy: run.policy.spec.name.into(),
            caveats,
            costs_ns: costs.clone(),
            parts: priced.into_iter().map(part).collect(),
            measured_gc_share: None,
            throughput: Vec::new(),
        };
        if real_runs > 0 {
            self.hold_against_reality(&mut model, real_runs, progress)?;
        }
        Ok(model)
    }

    fn gang(&self, workers: usize) -> usize {
        if self.has_gang { workers } else { 1 }
    }

    fn request_for(&self, workers: usize, cpus: &[usize], lockstep: Option<Prices>) -> RunRequest {
        let mut request = RunRequest { cpus: Cpus::List(cpus.to_vec()), ..self.request.clone() };
        request.flags.extend(self.has_gang.then(|| format!("--gc-threads={workers}")));
        request.instruments.lockstep = lockstep;
        // The verifier would spoil real times, and cannot touch virtual ones.
        request.verify &= lockstep.is_some();
        request
    }

    fn perform(&self, workers: usize, cpus: &[usize], lockstep: Option<Prices>) -> Result<Measurements, Failure> {
        let record = self.registry.resolve(&self.request_for(workers, cpus, lockstep))?.execute()?;
        let cause = || format!("with {workers} workers: {}", record.error.unwrap_or_default());
        record.measured.ok_or_else(|| Failure::Run(record.status, cause()))
    }

    fn in_lockstep(&self, prices: Prices, progress: &(dyn Fn(&str) + Sync)) -> Result<BTreeMap<usize, Parts>, Failure> {
        let pending = Mutex::new(BTreeSet::from_iter(self.workers.iter().map(|&count| self.gang(count)).chain([1])));
        let next = || pending.lock().expect("it is not held across a panic").pop_first();
        let lane = |cpu| {
            let run = |workers| {
                progress(&format!("modelling {workers} workers"));
                (workers, self.perform(workers, &[cpu], Some(prices)).map(|run| tallies(&run)))
            };
            std::iter::from_fn(next).map(run).collect::<Vec<_>>()
        };
        let cpus = self.cpus.iter().take((SIDE_BY_SIDE_BYTES / self.heap_bytes).max(1) as usize);
        let outcomes: BTreeMap<_, _> = std::thread::scope(|scope| {
            let lanes = Vec::from_iter(cpus.map(|&cpu| scope.spawn(move || lane(cpu))));
            lanes.into_iter().flat_map(|lane| lane.join().expect("a run reports its own panics")).collect()
        });
        outcomes.into_iter().map(|(workers, parts)| Ok((workers, parts?))).collect()
    }

    fn hold_against_reality(&self, model: &mut Model, runs: usize, progress: &dyn Fn(&str)) -> Result<(), Failure> {
        let at_hand = self.cpus.len().min(os::cpu_quota().unwrap_or(usize::MAX)).max(1);
        let counts = BTreeSet::from_iter(self.workers.range(..=at_hand).copied().chain([1]));
        let (mut real, mut shares) = (BTreeMap::<_, Vec<Parts>>::new(), Vec::new());
        for &count in (0..runs).flat_map(|_| &counts) {
            progress(&format!("measuring {count} CPUs"));
            let run = self.perform(count, &self.cpus[..count], None)?;
            shares.extend((count == 1).then(|| run.pause_total_ms / run.wall_ms));
            real.entry(count).or_default().push(real_tallies(&run));
        }
        for part in &mut model.parts {
            let typical = |count, figure: &dyn Fn(&Tally) -> f64| {
                median(real.get(&count)?.iter().filter_map(|parts| find(parts, &part.name)).map(figure).collect())
            };
            for prediction in &mut part.predictions {
                let (count, modelled) = (prediction.workers, prediction.speedup);
                let times = typical(1, &|one| one.ms).zip(typical(count, &|many| many.ms));
                let measured = |((one_ms, ms), idle_share): ((f64, f64), f64)| Measured {
                    ms,
                    speedup: one_ms / ms,
                    idle_share,
                    error: modelled * ms / one_ms - 1.0,
                };
                let times = times.filter(|&(one_ms, ms)| one_ms > 0.0 && ms > 0.0);
                prediction.measured = times.zip(typical(count, &|many| many.idle_share(count))).map(measured);
            }
        }
        let share = median(shares).expect("one CPU was measured");
        let pauses = model.part(PAUSES).into_iter().flat_map(|part| &part.predictions);
        let throughput = pauses.map(|prediction| Throughput {
            cpus: prediction.workers,
            lost: throughput_lost(share, prediction.speedup, prediction.workers),
            lost_if_serial: throughput_lost(share, 1.0, prediction.workers),
        });
        (model.throughput, model.measured_gc_share) = (throughput.collect(), Some(share));
        Ok(())
    }
}

fn find<'a>(parts: &'a Parts, name: &str) -> Option<&'a Tally> {
    parts.iter().find(|(known, _)| known == name).map(|(_, tally)| tally)
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}
