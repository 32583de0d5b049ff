//! Heaps whose scaling is known, at fixed costs. Every rehearsal is also verified.

use gclab_engine::OutOfMemory;
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Demand;
use gclab_engine::events::{Kind, Rehearsal};
use gclab_engine::mutator::{Dynamic, Global, Mutator};
use gclab_engine::workers::lockstep::{Lockstep, Loss, Unit};
use gclab_engine::{Heap, HeapConfig};
use gclab_harness::{PolicySpec, Registry, RunRequest};
use gclab_model::{Costs, Experiment, FULL, Limit, Model, PAUSES};
use gclab_parallel::Parallel;
use gclab_workloads::{GcBench, List, Splay};

fn costs() -> Costs {
    Costs::new(|unit| match unit {
        Unit::Card => 0.02,
        Unit::Word | Unit::Block => 0.5,
        Unit::MarkAtomic | Unit::CopyAtomic => 1.0,
        Unit::Transfer | Unit::Stall => 50.0,
        Unit::WakeCall | Unit::WakeDelay => 2000.0,
        _ => 3.0,
    })
}

fn registry() -> Registry {
    let policies = Registry::builder()
        .policy::<Parallel>(PolicySpec::new("parallel", ""))
        .policy::<gclab_serial::Serial>(PolicySpec::new("serial", ""))
        .policy::<gclab_parallel::ParallelWithSerialOld>(PolicySpec::new("ps-serial", ""));
    policies.workload::<List>().workload::<GcBench>().workload::<Splay>().build()
}

fn request(policy: &str, words: &str) -> RunRequest {
    let (flags, mut keys): (Vec<_>, Vec<_>) =
        words.split(' ').map(String::from).partition(|word| word.starts_with('-'));
    RunRequest {
        workload: keys.remove(0),
        keys,
        flags,
        policy: Some(policy.into()),
        verify: true,
        ..Default::default()
    }
}

fn model(policy: &str, words: &str, workers: &[usize]) -> Model {
    Experiment::new(&registry(), &request(policy, words), workers).unwrap().model(&costs()).unwrap()
}

#[test]
fn a_list_is_marked_no_faster_by_many_workers() {
    let model = model("parallel", "list size=small ops=20000", &[2, 32]);
    let mark = model.part("full: mark").unwrap();
    assert!(mark.shape_limit.unwrap() < 1.01 && mark.ideal_speedup < 1.05, "{mark:?}");
    for prediction in &mark.predictions {
        assert!((0.9..1.05).contains(&prediction.speedup) && prediction.limit == Limit::LongChain, "{prediction:?}");
    }
    assert!(mark.on(32).unwrap().idle_share > 0.95);
    assert_eq!(model.part("full: summary").unwrap().on(32).unwrap().limit, Limit::SerialWork);
}

#[test]
fn the_same_costs_give_the_same_predictions() {
    let predictions = || {
        let parts = model("parallel", "splay size=small ops=4000", &[3, 256]).parts.into_iter();
        Vec::from_iter(parts.map(|part| (part.name, part.critical_path_ms, part.predictions)))
    };
    let first = predictions();
    assert!(first.iter().any(|(name, ..)| name == "young: copy"));
    assert_eq!(first, predictions());
}

#[test]
fn a_serial_collection_stays_serial_and_costs_throughput() {
    let serial = model("serial", "gcbench size=small", &[32]);
    let pauses = serial.part(PAUSES).unwrap().on(32).unwrap();
    assert_eq!((pauses.speedup, pauses.limit), (1.0, Limit::OneWorker));
    assert!(serial.throughput[0].lost > serial.measured_gc_share);

    let paired = model("ps-serial", "splay size=small ops=4000", &[8]);
    assert_eq!(paired.part(FULL).unwrap().on(8).unwrap().limit, Limit::OneWorker);
    assert!(paired.part("young: copy").unwrap().on(8).unwrap().speedup > 2.0);
}

#[test]
fn what_cannot_be_modelled_is_refused_by_name() {
    let registry = registry();
    for (words, workers, named) in [
        ("list", 0, "1 to 256"),
        ("list", 257, "1 to 256"),
        ("list --gc-threads=2", 2, "ParallelGCThreads"),
        ("list -XX:+UseAdaptiveSizePolicy", 2, "UseAdaptiveSizePolicy"),
        ("list -XX:+ResizePLAB", 2, "ResizePLAB"),
    ] {
        let refusal = Experiment::new(&registry, &request("parallel", words), &[workers]).err().unwrap();
        assert!(refusal.0.contains(named), "{refusal}");
    }
    let mut config = HeapConfig::new::<gclab_cms::Cms>(&[("MaxHeapSize", "16m")]).unwrap();
    config.instruments.lockstep = Some(Lockstep::new(costs().prices(), &[2]));
    assert!(config.check::<gclab_cms::Cms>().unwrap_err().0.contains("background threads"));
}

/// Rehearses one collection of what `build` makes, on 1 and on `workers`.
fn rehearse(
    demand: Demand,
    workers: usize,
    build: impl FnOnce(&mut Mutator<gclab_engine::barrier::CardBarrier>) -> Global<Dynamic>,
) -> [Rehearsal; 2] {
    let settings = [("MaxHeapSize", "64m"), ("MaxNewSize", "32m"), ("ParallelGCThreads", "2")];
    let mut config = HeapConfig { verify: true, ..HeapConfig::new::<Parallel>(&settings).unwrap() };
    config.instruments.lockstep = Some(Lockstep::new(costs().prices(), &[1, workers]));
    let heap = Heap::new::<Parallel>(config).unwrap();
    heap.attach(|m| {
        let _root = build(m);
        heap.rehearse(|_| true);
        m.demand(demand);
    });
    let events = heap.take_events();
    assert_eq!(events.collections.last().unwrap().kind == Kind::Young, demand == Demand::Young);
    events.rehearsals.try_into().unwrap()
}

fn speedup([one, many]: &[Rehearsal; 2], phase: &str) -> f64 {
    let ms = |rehearsal: &Rehearsal| rehearsal.phases.iter().find(|event| event.name == phase).unwrap().ms;
    ms(one) / ms(many)
}

fn tree<B: Barrier>(m: &mut Mutator<B>, depth: u32) -> Result<Global<Dynamic>, OutOfMemory> {
    let node = m.alloc_dynamic(2, 24).map(|(m, node)| m.global(node))?;
    for field in (0..2).filter(|_| depth > 0) {
        let child = tree(m, depth - 1)?;
        m.set(node.at(m), field, child.at(m));
    }
    Ok(node)
}

#[test]
fn a_balanced_tree_scales_nearly_linearly_and_all_time_is_accounted_for() {
    let full = rehearse(Demand::Explicit, 8, |m| tree(m, 18).unwrap());
    let young = rehearse(Demand::Young, 8, |m| tree(m, 18).unwrap());
    for (rehearsals, phase) in [(&full, "mark"), (&full, "compact"), (&young, "copy")] {
        let speedup = speedup(rehearsals, phase);
        assert!((6.5..=8.0).contains(&speedup), "{phase}: {speedup}");
    }
    for phase in full.iter().chain(&young).flat_map(|rehearsal| &rehearsal.phases) {
        let lost_ns: u64 = Loss::COUNTERS.iter().map(|(_, name)| phase.workers[0].counters[*name]).sum();
        let accounted = phase.workers.iter().map(|worker| worker.work_ms).sum::<f64>() + lost_ns as f64 / 1e6;
        assert!((accounted - phase.ms * phase.workers.len() as f64).abs() < 1e-5, "{}", phase.name);
    }
}

#[test]
fn workers_share_the_copying_of_a_huge_array() {
    const LENGTH: usize = (1 << 20) + 77;
    for references in [0, LENGTH] {
        let rehearsals = rehearse(Demand::Young, 8, |m| {
            let array = m.alloc_dynamic(references, 4 * LENGTH).map(|(m, array)| m.global(array)).unwrap();
            for index in (0..LENGTH / 2 - 2).step_by(61).chain([LENGTH / 2 - 3]).filter(|_| references == 0) {
                m.write(array.at(m), index, index as u64);
            }
            for index in (0..references).step_by(61).chain(references.checked_sub(1)) {
                let (m, element) = m.alloc_dynamic(0, 16).unwrap();
                m.set(array.at(m), index, element);
            }
            array
        });
        assert!(speedup(&rehearsals, "copy") > 5.0, "{}", speedup(&rehearsals, "copy"));
    }
}
