//! Runs a short script on a verified heap, and reads figures from what the heap recorded.

use gclab::Registry;
use gclab_engine::collector::{Demand, Policy};
use gclab_engine::events::{Collection, Usage};
use gclab_engine::mutator::Dynamic;
use gclab_engine::{Heap, HeapConfig};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const OBJECTS_PER_KIB: usize = 8;
const MOST_OBJECTS: usize = 100_000;
/// Only bounds a test that fails.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Outcome {
    collections: Vec<Collection>,
    usage: Vec<Usage>,
}

/// The heap has 24 MiB unless `flags` say otherwise. The steps of `script` are separated by commas; N is in KiB.
///
/// | Step | Does |
/// |---|---|
/// | `keep N`, `churn N` | allocates small objects that live, or garbage |
/// | `big N` | allocates one dead array |
/// | `thin K`, `cut N` | drops every K-th live object, or the last ones |
/// | `young K`, `full K`, `explicit K`, `cycle K` | demands K collections |
/// | `await NAME` | waits for the end of the next collection or concurrent phase of that name |
pub fn run(registry: &Registry, flags: &str, script: &str) -> Outcome {
    let flags: Vec<_> = ["-Xmx24m", "-XX:ParallelGCThreads=1"].into_iter().chain(flags.split_whitespace()).collect();
    let (policy, options) = registry.configure(None, &flags).unwrap();
    let config = HeapConfig { verify: true, ..HeapConfig::with_options(options) };
    match policy.spec.name {
        "serial" => perform::<gclab_serial::Serial>(config, script),
        "parnew" => perform::<gclab_serial::ParNew>(config, script),
        "parallel" => perform::<gclab_parallel::Parallel>(config, script),
        "ps-serial" => perform::<gclab_parallel::ParallelWithSerialOld>(config, script),
        "g1" => perform::<gclab_g1::G1>(config, script),
        _ => perform::<gclab_cms::Cms>(config, script),
    }
}

fn perform<P: Policy>(config: HeapConfig, script: &str) -> Outcome {
    let heap = Heap::new::<P>(config).unwrap();
    let (mut collections, mut awaited, mut kept) = (Vec::<Collection>::new(), 0, 0);
    heap.attach(|m| {
        let table = m.alloc_refs::<Dynamic>(MOST_OBJECTS).map(|(m, table)| m.global(table)).unwrap();
        for (verb, argument) in script.split(", ").map(|step| step.split_once(' ').unwrap_or((step, "1"))) {
            let number = argument.parse().unwrap_or(0);
            match verb {
                "keep" => (0..number * OBJECTS_PER_KIB).for_each(|_| {
                    let (m, object) = m.alloc_dynamic(1, 112).unwrap();
                    m.set(table.at(m), kept, object);
                    kept += 1;
                }),
                "churn" => (0..number).for_each(|_| _ = m.alloc_dynamic(0, 1016).unwrap()),
                "big" => _ = m.alloc_array(number << 7, |_| 0_i64).unwrap(),
                "thin" => (0..kept).step_by(number).for_each(|index| m.set(table.at(m), index, None)),
                "cut" => (kept - number * OBJECTS_PER_KIB..kept).for_each(|index| m.set(table.at(m), index, None)),
                "young" => (0..number).for_each(|_| m.demand(Demand::Young)),
                "full" => (0..number).for_each(|_| m.demand(Demand::Full)),
                "cycle" => (0..number).for_each(|_| m.demand(Demand::Cycle)),
                "explicit" => (0..number).for_each(|_| m.collect()),
                "await" => {
                    let start = Instant::now();
                    awaited += loop {
                        collections.extend(heap.take_events().collections);
                        if let Some(at) = collections[awaited..].iter().position(|ended| ended.name == argument) {
                            break at + 1;
                        }
                        assert!(start.elapsed() < PATIENCE, "`{argument}` never ended");
                        m.blocking(|| std::thread::sleep(Duration::from_millis(1)));
                    };
                }
                _ => panic!("there is no step `{verb}`"),
            }
        }
    });
    collections.extend(heap.take_events().collections);
    Outcome { collections, usage: heap.usage() }
}

impl Outcome {
    /// The values of one figure, in order.
    ///
    /// | Figure | Values |
    /// |---|---|
    /// | `used SPACE`, `capacity SPACE` | its bytes at the end; `heap` is all spaces |
    /// | `sum COUNTER` | its total |
    /// | `names` | those of all collections and phases |
    /// | `ms NAME`, `workers NAME`, `waits NAME` | for each collection of that name |
    /// | `decision NAME/FIELD` | for each collection that made it |
    pub fn read(&self, figure: &str) -> Vec<Value> {
        let (what, name) = figure.split_once(' ').unwrap_or((figure, ""));
        let (all, spaces) =
            (self.collections.iter(), self.usage.iter().filter(|usage| [&*usage.space, "heap"].contains(&name)));
        let named = all.clone().filter(|collection| collection.name == name);
        match what {
            "used" => vec![json!(spaces.map(|usage| usage.used_bytes).sum::<u64>())],
            "capacity" => vec![json!(spaces.map(|usage| usage.capacity_bytes).sum::<u64>())],
            "sum" => vec![json!(all.filter_map(|collection| collection.counter(name)).sum::<u64>())],
            "names" => {
                all.flat_map(|one| one.phases.iter().map(|phase| json!(phase.name)).chain([json!(one.name)])).collect()
            }
            "ms" => named.map(|collection| json!(collection.ms)).collect(),
            "workers" => named.map(|collection| json!(collection.phases[0].workers.len())).collect(),
            "waits" => named.map(|collection| json!(collection.phases[0].waits_ms.len())).collect(),
            "decision" => all.filter_map(|one| json!(one.decisions).pointer(&format!("/{name}")).cloned()).collect(),
            _ => panic!("there is no figure `{what}`"),
        }
    }

    /// The last value of a figure that is a number.
    pub fn number(&self, figure: &str) -> f64 {
        self.read(figure).last().and_then(Value::as_f64).unwrap_or(f64::NAN)
    }
}
