//! Dumps in a heap, under the verifier.

use crate::writer::{LONG, Writer, tangle};
use crate::{parse, specimen};
use gclab_cms::Cms;
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Policy;
use gclab_engine::mutator::Mutator;
use gclab_engine::{Heap, HeapConfig};
use gclab_g1::G1;
use gclab_heaps::{Dump, Graph, Loaded, load};
use gclab_parallel::Parallel;
use gclab_serial::Serial;
use gclab_workloads::{Description, Rng, Workload, drive};

fn heap<P: Policy>(size: &str, stress_bytes: Option<u64>) -> Heap<P::Barrier> {
    let config = HeapConfig::new::<P>(&[("MaxHeapSize", size), ("MaxNewSize", "2m")]).unwrap();
    Heap::new::<P>(HeapConfig { verify: true, stress_bytes, ..config }).unwrap()
}

/// Checks that the heap is the graph, object for object, and returns the address of each reachable one.
fn addresses<B: Barrier>(m: &Mutator<B>, graph: &Graph, loaded: &Loaded) -> Vec<usize> {
    let mut addresses = vec![None; graph.objects()];
    let mut stack = Vec::from_iter(graph.roots().zip(loaded.roots.iter().map(|root| root.at(m))));
    while let Some((number, object)) = stack.pop() {
        if let Some(known) = addresses[number].replace(object.address()) {
            assert_eq!(known, object.address());
            continue;
        }
        assert_eq!((m.bytes(object), m.shape(object).0), (graph.bytes(number), graph.slots(number)));
        let filled = (0..graph.slots(number)).filter(|&slot| m.get(object, slot).is_some());
        assert!(filled.eq(graph.references(number).map(|(slot, _)| slot)));
        stack.extend(graph.references(number).map(|(slot, target)| (target, m.get(object, slot).unwrap())));
    }
    addresses.into_iter().flatten().collect()
}

/// How often the next object of `file` lies at a lower address.
fn steps_back<P: Policy>(file: &[u8]) -> usize {
    let (graph, heap) = (parse(file).unwrap().graph, heap::<P>("32m", None));
    heap.attach(|m| {
        let loaded = load(m, &graph, &[]).unwrap();
        m.collect();
        addresses(m, &graph, &loaded).windows(2).filter(|pair| pair[1] < pair[0]).count()
    })
}

#[test]
fn a_dump_several_times_the_size_of_eden_keeps_its_address_order() {
    let file = tangle(100_000, 1);
    assert_eq!([steps_back::<Serial>(&file), steps_back::<Parallel>(&file), steps_back::<Cms>(&file)], [0; 3]);
    // G1 takes its regions of 1 MiB from the top down, so the order holds within each.
    let regions = parse(&file).unwrap().shape.live_bytes.div_ceil(1 << 20) as usize;
    assert!(steps_back::<G1>(&file) <= regions);
}

#[test]
fn arrays_keep_their_size_on_both_sides_of_the_long_header() {
    let mut writer = Writer::new(8);
    for (index, length) in (32_762..32_768).enumerate() {
        let id = 0x1000 + 0x100 * index as u64;
        writer.scalars(id, LONG, length);
        writer.references(id + 8, &vec![id; 2 * length + index % 2]);
        writer.root(id + 8);
    }
    assert_eq!(steps_back::<Serial>(&writer.finish()), 0);
}

#[test]
fn a_weak_referent_lives_only_while_something_else_holds_it() {
    let graph = parse(&specimen(8)).unwrap().graph;
    heap::<Serial>("8m", None).attach(|m| {
        let loaded = load(m, &graph, &[]).unwrap();
        assert!(loaded.weak.iter().all(|weak| weak.get(m).is_some()));
        m.collect();
        assert_eq!(addresses(m, &graph, &loaded).len(), 15);
        assert_eq!(Vec::from_iter(loaded.weak.iter().map(|weak| weak.get(m).is_some())), [false, true]);
    });
}

fn params(file: &[u8], words: &str) -> gclab_workloads::Params {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("x"), file).unwrap();
    Description::of::<Dump>().params_in(folder.path(), &Vec::from_iter(words.split(' ').chain(["file=x"]))).unwrap()
}

/// The checksums before and after the timed full collections.
fn checksums<P: Policy>(words: &str, stress_bytes: Option<u64>) -> (u64, u64) {
    let params = params(&tangle(10_000, 2), &format!("ops=30000 churn=50 keep=50 fullgcs=2 {words}"));
    let outcome = drive::<Dump, _>(&heap::<P>("8m", stress_bytes), &params).unwrap();
    (outcome.checksum, outcome.full.unwrap().checksum)
}

#[test]
fn churn_gives_one_checksum_on_every_policy() {
    let mut all = std::collections::HashSet::new();
    for words in ["threads=1", "threads=3", "seed=2", "ops=0"] {
        let (first, stress) = (checksums::<Serial>(words, None), Some(128 << 10));
        let others =
            [checksums::<Parallel>(words, None), checksums::<Cms>(words, stress), checksums::<G1>(words, stress)];
        assert_eq!(others, [first; 3], "{words}");
        assert!(all.insert(first.0) && all.insert(first.1 ^ 1));
    }
}

#[test]
fn churn_leaves_exactly_as_much_alive() {
    let params = params(&tangle(10_000, 3), "ops=20000 churn=100 keep=100 part=64");
    let heap = heap::<Parallel>("8m", None);
    heap.attach(|m| {
        let dump = Dump::new(m, &params).unwrap();
        let survey = |m: &mut Mutator<_>| {
            m.collect();
            (heap.usage().iter().map(|space| space.used_bytes).sum::<u64>(), dump.walk(m, &0))
        };
        let before = survey(m);
        dump.run(m, 0, Rng::new(1)).unwrap();
        let after = survey(m);
        assert!(after.0 == before.0 && after.1 != before.1, "{before:?} became {after:?}");
        dump.drop_slice(m, &0, 0);
        assert!(survey(m).0 < before.0);
    });
}
