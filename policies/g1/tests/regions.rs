//! What only G1 does, on a real heap under the verifier. The conformance kit covers what all policies share.

use gclab_engine::barrier::RegionBarrier;
use gclab_engine::collector::Demand;
use gclab_engine::events::{Cause, Collection, Incident, Kind};
use gclab_engine::mutator::{Dynamic, Global, Mutator, Ref};
use gclab_engine::{Heap, HeapConfig};
use gclab_g1::G1;

type M = Mutator<RegionBarrier>;
const REGION_BYTES: usize = 64 << 10;

/// 64 regions.
fn heap(settings: &[(&str, &str)]) -> Heap<RegionBarrier> {
    let common = [("MaxHeapSize", "4m"), ("G1HeapRegionSize", "64k"), ("MaxTenuringThreshold", "0")];
    let config = HeapConfig::new::<G1>(&[&common, settings].concat()).unwrap();
    Heap::new::<G1>(HeapConfig { verify: true, ..config }).unwrap()
}

fn object(m: &mut M, references: usize, bytes: usize, number: u64) -> Global<Dynamic> {
    let (m, object) = m.alloc_dynamic(references, bytes.max(24 + 4 * references)).unwrap();
    m.write(object, 0, number);
    m.global(object)
}

/// A table of objects of `bytes`, each numbered with its index.
fn table(m: &mut M, length: usize, bytes: usize) -> Global<Dynamic> {
    let table = object(m, length, 0, 0);
    for index in 0..length {
        let element = object(m, 1, bytes, index as u64);
        m.set(table.at(m), index, element.at(m));
    }
    table
}

fn number(m: &M, holder: Ref<Dynamic>, index: usize) -> Option<u64> {
    m.get(holder, index).map(|element| m.read(element, 0))
}

fn total(collections: &[Collection], counter: &str) -> u64 {
    collections.iter().filter_map(|collection| collection.counter(counter)).sum()
}

#[test]
fn a_dead_humongous_array_goes_in_the_next_young_pause() {
    let heap = heap(&[("InitiatingHeapOccupancyPercent", "100")]);
    heap.attach(|m| {
        let holder = object(m, 1, 0, 0);
        m.demand(Demand::Young);
        for round in 0..40 {
            let array = object(m, 0, 5 * REGION_BYTES, round);
            m.set(holder.at(m), 0, array.at(m));
            drop(array);
            m.demand(Demand::Young);
            assert_eq!(number(m, holder.at(m), 0), Some(round));
        }
    });
    let collections = heap.take_events().collections;
    assert_eq!(total(&collections, "humongous_reclaimed"), 39);
    assert!(collections.iter().all(|collection| collection.kind == Kind::Young));
}

#[test]
fn a_humongous_array_that_many_refer_to_stops_costing_every_pause() {
    let heap = heap(&[("InitiatingHeapOccupancyPercent", "100")]);
    heap.attach(|m| {
        let (holders, array) = (table(m, 2000, 512), object(m, 0, REGION_BYTES, 0));
        (0..2000).for_each(|index| m.set(m.get(holders.at(m), index).unwrap(), 0, array.at(m)));
        (0..4).for_each(|_| m.demand(Demand::Young));
    });
    assert_eq!(heap.take_events().collections.last().unwrap().counter("cards"), Some(0));
}

#[test]
fn the_last_resort_closes_the_gaps_between_humongous_objects() {
    let heap = heap(&[]);
    heap.attach(|m| {
        let mut objects: Vec<_> = (0..20).map(|index| Some(object(m, 1, 3 * REGION_BYTES, index))).collect();
        objects.iter_mut().step_by(2).for_each(|object| *object = None);
        let kept: Vec<_> = objects.into_iter().flatten().collect();
        kept.windows(2).for_each(|pair| m.set(pair[0].at(m), 0, pair[1].at(m)));
        heap.take_events();
        object(m, 0, 30 * REGION_BYTES, 99);
        for (index, object) in (1..19).step_by(2).zip(&kept) {
            assert_eq!((m.read(object.at(m), 0), number(m, object.at(m), 0)), (index, Some(index + 2)));
        }
    });
    let last = heap.take_events().collections.into_iter().rfind(|collection| collection.kind == Kind::Full).unwrap();
    assert!(last.cause == Cause::LastResort && last.counter("moved_bytes") > Some(0));
}

/// These steer the cycle, which release builds do not allow.
#[cfg(debug_assertions)]
mod held {
    use super::*;

    fn start_cycle_until(heap: &Heap<RegionBarrier>, m: &mut M, phase: &'static str) {
        heap.holds().hold_before(phase);
        m.demand(Demand::Cycle);
        m.blocking(|| heap.holds().wait_until_held());
    }

    fn go_on_until(heap: &Heap<RegionBarrier>, m: &mut M, phase: &'static str) {
        heap.holds().hold_before(phase);
        m.blocking(|| heap.holds().wait_until_held());
    }

    #[test]
    fn cleanup_frees_dead_regions_and_mixed_pauses_empty_sparse_ones() {
        let heap = heap(&[("G1HeapWastePercent", "0"), ("InitiatingHeapOccupancyPercent", "100")]);
        heap.attach(|m| {
            let (dead, sparse) = (table(m, 4000, 128), table(m, 4000, 256));
            m.demand(Demand::Full);
            drop(dead);
            (0..4000).filter(|index| index % 4 != 0).for_each(|index| m.set(sparse.at(m), index, None));
            heap.take_events();
            start_cycle_until(&heap, m, "clear");
            (0..8).for_each(|_| m.demand(Demand::Young));
            let collections = heap.take_events().collections;
            assert!(total(&collections, "regions_freed") >= 5);
            assert!(collections.iter().filter(|collection| collection.kind == Kind::Mixed).count() >= 2);
            assert!(heap.usage()[2].used_bytes < 400 << 10, "{:?}", heap.usage());
            (0..4000).step_by(4).for_each(|index| assert_eq!(number(m, sparse.at(m), index), Some(index as u64)));
        });
    }

    #[test]
    fn overwritten_references_and_weak_reads_keep_their_targets() {
        let heap = heap(&[]);
        heap.attach(|m| {
            let (from, weakly_held) = (table(m, 1, 0), object(m, 0, 0, 7));
            let weak = m.weak(weakly_held.at(m));
            m.demand(Demand::Young);
            drop(weakly_held);
            start_cycle_until(&heap, m, "mark");
            // The marker never looks inside an object that is newer than the snapshot.
            let hiding_place = object(m, 2, 0, 0);
            m.set(hiding_place.at(m), 0, m.get(from.at(m), 0));
            m.set(from.at(m), 0, None);
            go_on_until(&heap, m, "remark");
            m.set(hiding_place.at(m), 1, weak.get(m));
            go_on_until(&heap, m, "clear");
            assert_eq!([0, 1].map(|index| number(m, hiding_place.at(m), index)), [Some(0), Some(7)]);
        });
        assert_eq!(heap.failure(), None);
    }

    #[test]
    fn marking_survives_stack_overflow_on_several_workers() {
        let heap = heap(&[("MarkStackSize", "4"), ("ConcGCThreads", "3")]);
        heap.attach(|m| {
            let wide = table(m, 30_000, 0);
            m.demand(Demand::Full);
            start_cycle_until(&heap, m, "clear");
            assert_eq!(number(m, wide.at(m), 29_999), Some(29_999));
        });
        assert!(total(&heap.take_events().collections, "stack_overflows") > 0);
    }

    #[test]
    fn evacuation_may_fail_in_any_phase_of_a_cycle() {
        for phase in ["root regions", "mark", "remark", "scrub", "rebuild", "cleanup"] {
            let heap = heap(&[("NewSize", "2m"), ("MaxNewSize", "2m"), ("G1ReservePercent", "0")]);
            heap.attach(|m| {
                let old = table(m, 7000, 256);
                m.demand(Demand::Full);
                start_cycle_until(&heap, m, phase);
                let young = table(m, 6000, 256);
                m.demand(Demand::Young);
                let collections = heap.take_events().collections;
                let last = collections.iter().rfind(|collection| collection.pause.is_some()).unwrap();
                assert!(last.incidents.contains(&Incident::EvacuationFailure), "{phase}");
                go_on_until(&heap, m, "clear");
                m.demand(Demand::Young);
                assert_eq!([&old, &young].map(|table| number(m, table.at(m), 5999)), [Some(5999); 2]);
            });
        }
    }
}
