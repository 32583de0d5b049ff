//! Measures the [`Costs`]. Each unit has a benchmark: one phase of a real collection of a small heap, in which that
//! unit stands out. A rehearsal counts the units of that phase, and the costs are those that account for all the times.

mod shapes;
mod threads;

use crate::Costs;
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::{Demand, Policy};
use gclab_engine::events::PhaseEvent;
use gclab_engine::workers::lockstep::{Lockstep, Unit};
use gclab_engine::{ConfigError, Heap, HeapConfig};
use shapes::Shape;
use std::collections::BTreeMap;

/// A disturbance can last a second, so the benchmarks take turns, and each one's fastest time counts.
const PASSES: usize = 3;
const REPETITIONS: usize = 2;
/// Each benchmark is dominated by its own unit or by those before it, so a few rounds settle the costs.
const ROUNDS: usize = 20;
/// Eden holds the largest shape.
const SETTINGS: [(&str, &str); 3] =
    [("MaxHeapSize", "224m"), ("MaxNewSize", "112m"), ("UseAdaptiveSizePolicy", "false")];

/// The collection that is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// A scavenge of the new shape.
    Scavenge,
    /// A full collection that moves the new shape.
    Move,
    /// A full collection of the shape where that one left it.
    Revisit,
    /// A scavenge, with the shape in the old generation.
    CleanCards,
    /// The same after stores into it.
    DirtyCards,
}

/// A unit, and the shape, collection, phase and number of workers that price it.
type Benchmark = (Unit, Shape, Step, &'static str, usize);

const BENCHMARKS: [Benchmark; 16] = [
    (Unit::Block, Shape::ScatteredList, Step::Revisit, "addresses", 1),
    (Unit::Chunk, Shape::ScatteredList, Step::Revisit, "summary", 1),
    (Unit::Card, Shape::ScatteredList, Step::CleanCards, "cards", 1),
    (Unit::MarkedCard, Shape::Nulls, Step::DirtyCards, "cards", 1),
    (Unit::Scan, Shape::Nulls, Step::Revisit, "mark", 1),
    (Unit::MarkLink, Shape::List, Step::Revisit, "mark", 1),
    (Unit::Stall, Shape::ScatteredList, Step::Revisit, "mark", 1),
    (Unit::Mark, Shape::Tree, Step::Revisit, "mark", 1),
    (Unit::MarkDistant, Shape::ScatteredTree, Step::Revisit, "mark", 1),
    (Unit::MarkTransfer, Shape::ScatteredTree, Step::Revisit, "mark", 2),
    (Unit::Word, Shape::Buffers, Step::Scavenge, "copy", 1),
    (Unit::Copy, Shape::Tree, Step::Scavenge, "copy", 1),
    (Unit::CopyDistant, Shape::ScatteredTree, Step::Scavenge, "copy", 1),
    (Unit::CopyAtomic, Shape::Tree, Step::Scavenge, "copy", 2),
    (Unit::Update, Shape::Tree, Step::Move, "compact", 1),
    (Unit::Run, Shape::SparseTree, Step::Move, "compact", 1),
];

/// The time of a benchmark, and the units that it consists of.
struct Equation {
    unit: Unit,
    ns: f64,
    counts: BTreeMap<Unit, f64>,
}

impl Costs {
    /// Runs the micro-benchmarks on the first two of `cpus`, which takes a few seconds. `P` is a Parallel collector.
    /// With one CPU, a miss to memory stands in for the transfer of a cache line.
    pub fn measure<P: Policy>(cpus: &[usize]) -> Result<Self, ConfigError> {
        let cpus = &cpus[..cpus.len().min(2)];
        // A thread of its own, as it gets pinned.
        let timing = std::thread::scope(|scope| scope.spawn(|| equations::<P>(cpus)).join());
        let equations = timing.expect("benchmarks do not panic")?;
        let counts = [(Unit::MarkAtomic, 1.0)].into();
        let atomic = Equation { unit: Unit::MarkAtomic, ns: threads::atomic_ns(), counts };
        let mut ns = solve(&Vec::from_iter(equations.into_iter().chain([atomic])));
        let pair = [cpus[0], cpus[cpus.len() - 1]];
        let transfer = if cpus.len() > 1 { threads::transfer_ns(pair) } else { ns[&Unit::Stall] };
        let (call, delay) = threads::wake_ns(pair);
        ns.extend([(Unit::Transfer, transfer), (Unit::WakeCall, call), (Unit::WakeDelay, delay)]);
        Ok(Self::new(|unit| ns[&unit]))
    }
}

fn equations<P: Policy>(cpus: &[usize]) -> Result<Vec<Equation>, ConfigError> {
    let heap = |workers: usize| {
        let mut config = HeapConfig { cpus: cpus.to_vec(), ..HeapConfig::new::<P>(&SETTINGS)? };
        config.options.set("ParallelGCThreads", &workers.to_string())?;
        config.instruments.lockstep = Some(Lockstep::new(Costs::new(|_| 1.0).prices(), &[workers]));
        Heap::new::<P>(config)
    };
    let heaps = [heap(1)?, heap(2)?];
    heaps[0].pin_mutator(0);
    let mut trials =
        BTreeMap::from(BENCHMARKS.map(|(_, shape, step, _, workers)| ((shape, step, workers), Trial::default())));
    for _ in 0..PASSES {
        trials.iter_mut().for_each(|(&(shape, step, workers), trial)| trial.repeat(&heaps[workers - 1], shape, step));
    }
    let equation = |(unit, shape, step, name, workers): Benchmark| {
        let Trial { counted, timed } = &trials[&(shape, step, workers)];
        let is_named = |phase: &&PhaseEvent| phase.name == name;
        let busy_ms = |phase: &PhaseEvent| {
            let busy: f64 = phase.workers.iter().map(|worker| worker.work_ms + worker.steal_ms).sum();
            busy.min(phase.ms * cpus.len() as f64)
        };
        let ms = timed.iter().filter(is_named).map(busy_ms).fold(f64::MAX, f64::min);
        let counters = &counted.iter().find(is_named).expect("the collection has the phase").workers[0].counters;
        let counts = Unit::COUNTERS.iter().filter_map(|(unit, name)| Some((*unit, *counters.get(*name)? as f64)));
        Equation { unit, ns: ms * 1e6, counts: counts.collect() }
    };
    Ok(BENCHMARKS.map(equation).into())
}

/// The phases of one step: as rehearsed, and as they really ran in every repetition.
#[derive(Default)]
struct Trial {
    counted: Vec<PhaseEvent>,
    timed: Vec<PhaseEvent>,
}

impl Trial {
    fn repeat<B: Barrier>(&mut self, heap: &Heap<B>, shape: Shape, step: Step) {
        let mut root = None;
        let uses_it_up = matches!(step, Step::Scavenge | Step::Move);
        for _ in 0..REPETITIONS {
            heap.attach(|m| {
                if uses_it_up || root.is_none() {
                    drop(root.take());
                    m.collect();
                    root = Some(shape.build(m).expect("the shape fits"));
                    if !uses_it_up {
                        m.collect();
                    }
                }
                if let Some(root) = root.as_ref().filter(|_| step == Step::DirtyCards) {
                    Shape::dirty_cards(m, root).expect("eden is empty");
                }
                heap.rehearse(if self.counted.is_empty() { |_| true } else { |_| false });
                m.demand(if matches!(step, Step::Move | Step::Revisit) { Demand::Explicit } else { Demand::Young });
                heap.rehearse(|_| false);
            });
            let mut events = heap.take_events();
            self.counted.extend(events.rehearsals.into_iter().flat_map(|rehearsal| rehearsal.phases));
            self.timed.extend(events.collections.pop().expect("there was a collection").phases);
        }
    }
}

/// Gauss and Seidel's method, with no cost below 0.
fn solve(equations: &[Equation]) -> BTreeMap<Unit, f64> {
    let mut costs = BTreeMap::new();
    for Equation { unit, ns, counts } in equations.iter().cycle().take(ROUNDS * equations.len()) {
        costs.remove(unit);
        let others: f64 = counts.iter().filter_map(|(other, count)| Some(costs.get(other)? * count)).sum();
        costs.insert(*unit, ((ns - others) / counts[unit]).max(0.0));
    }
    costs
}

#[test]
fn solving_recovers_costs_that_depend_on_each_other() {
    let equation = |unit, ns, counts: &[_]| Equation { unit, ns, counts: counts.iter().copied().collect() };
    let costs = solve(&[
        equation(Unit::MarkLink, 2080.0, &[(Unit::MarkLink, 1000.0), (Unit::Stall, 1.0)]),
        equation(Unit::Stall, 82_000.0, &[(Unit::MarkLink, 1000.0), (Unit::Stall, 1000.0)]),
        equation(Unit::MarkAtomic, 1900.0, &[(Unit::MarkLink, 1000.0), (Unit::MarkAtomic, 10.0)]),
    ]);
    let found = [Unit::MarkLink, Unit::Stall, Unit::MarkAtomic].map(|unit| (costs[&unit] * 1e6).round() / 1e6);
    assert_eq!(found, [2.0, 80.0, 0.0]);
}
