//! What only CMS does, on a real heap under the verifier, with the cycle held at named phases.
#![cfg(debug_assertions)]

use gclab_cms::Cms;
use gclab_engine::barrier::CardBarrier;
use gclab_engine::collector::Demand;
use gclab_engine::events::{Collection, Incident, Kind};
use gclab_engine::mutator::{Dynamic, Global, Mutator};
use gclab_engine::{Heap, HeapConfig};

type M = Mutator<CardBarrier>;

/// 4 MiB old and 1 MiB young. Survivors are promoted at once, and no cycle starts by occupancy.
fn heap(settings: &[(&str, &str)]) -> Heap<CardBarrier> {
    let common = [
        ("MaxHeapSize", "5m"),
        ("MaxNewSize", "1m"),
        ("MaxTenuringThreshold", "0"),
        ("UseCMSInitiatingOccupancyOnly", "true"),
        ("CMSInitiatingOccupancyFraction", "100"),
    ];
    let config = HeapConfig::new::<Cms>(&[&common, settings].concat()).unwrap();
    Heap::new::<Cms>(HeapConfig { verify: true, ..config }).unwrap()
}

/// A table of `length` objects of `bytes`, each numbered with its index.
fn table(m: &mut M, length: usize, bytes: usize) -> Global<Dynamic> {
    let table = m.alloc_dynamic(length, 0).map(|(m, table)| m.global(table)).unwrap();
    for index in 0..length {
        let (m, element) = m.alloc_dynamic(0, bytes).unwrap();
        m.write(element, 0, index as u64);
        m.set(table.at(m), index, element);
    }
    table
}

fn assert_intact(m: &M, table: &Global<Dynamic>, step: usize) {
    for index in (0..m.shape(table.at(m)).0).step_by(step) {
        assert_eq!(m.read(m.get(table.at(m), index).unwrap(), 0), index as u64);
    }
}

/// Runs the cycle, starting one if `start`, until it is about to begin `phase`.
fn run_until(heap: &Heap<CardBarrier>, m: &mut M, start: bool, phase: &'static str) {
    heap.holds().hold_before(phase);
    if start {
        m.demand(Demand::Cycle);
    }
    m.blocking(|| heap.holds().wait_until_held());
}

fn with_incident(collections: &[Collection], incident: Incident) -> &Collection {
    collections.iter().find(|collection| collection.incidents.contains(&incident)).expect("it has happened")
}

/// Leaves an object's only reference in an object that the marker has finished with, and lets a scavenge clean the card.
fn hide_an_object_behind_a_scavenge(heap: &Heap<CardBarrier>) {
    heap.attach(|m| {
        let (scanned, victim) = (table(m, 1, 16), table(m, 1, 16));
        let weak = m.weak(victim.at(m));
        m.demand(Demand::Young);
        drop(victim);
        run_until(heap, m, true, "remark");
        m.set(scanned.at(m), 0, weak.get(m));
        m.demand(Demand::Young);
        run_until(heap, m, false, "reset");
        m.poll();
        assert!(m.get(m.get(scanned.at(m), 0).unwrap(), 0).is_some());
    });
}

#[test]
fn the_mod_union_table_keeps_what_a_scavenge_erases() {
    let heap = heap(&[]);
    hide_an_object_behind_a_scavenge(&heap);
    let remark = heap.take_events().collections.into_iter().find(|collection| collection.name == "remark").unwrap();
    assert_eq!((heap.failure(), remark.counter("mod_union_bits")), (None, Some(1)));
}

#[test]
fn without_it_the_verifier_catches_a_lost_object() {
    let heap = heap(&[]);
    heap.holds().sabotage("mod-union table");
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| hide_an_object_behind_a_scavenge(&heap)));
    let failure = heap.failure().expect("the verifier has spoken");
    assert!(
        outcome.is_err() && failure.contains("`remark`") && failure.contains("reachable but unmarked"),
        "{failure}"
    );
}

#[test]
fn concurrent_mode_failure_in_any_phase_falls_back_to_a_foreground_collection() {
    for phase in ["mark", "preclean", "remark", "sweep"] {
        for (compacts, name) in [("true", "full"), ("false", "foreground sweep")] {
            let heap = heap(&[("UseCMSCompactAtFullCollection", compacts)]);
            heap.attach(|m| {
                let (kept, dropped) = (table(m, 2000, 256), table(m, 6000, 256));
                m.demand(Demand::Young);
                drop(dropped);
                run_until(&heap, m, true, phase);
                let more = table(m, 11_000, 256);
                let collections = heap.take_events().collections;
                assert_eq!(with_incident(&collections, Incident::ConcurrentModeFailure).name, name, "{phase}");
                [kept, more].iter().for_each(|table| assert_intact(m, table, 1));
            });
        }
    }
}

#[test]
fn fragmentation_fails_a_promotion_with_ample_free_space() {
    let heap = heap(&[]);
    heap.attach(|m| {
        let small = table(m, 15_500, 256);
        // So full a heap starts a cycle by itself, which must not begin before the holes are made.
        heap.holds().hold_before("initial mark");
        m.collect();
        (0..15_500).filter(|index| index % 4 != 0).for_each(|index| m.set(small.at(m), index, None));
        run_until(&heap, m, true, "reset");
        let sweep = heap.take_events().collections.into_iter().rfind(|collection| collection.name == "sweep").unwrap();
        let (free, largest) = (sweep.counter("free_bytes").unwrap(), sweep.counter("largest_chunk_bytes").unwrap());
        assert!(free > 2 << 20 && largest < 300 << 10, "{free} bytes are free, {largest} in one chunk");

        let large = table(m, 2, 300 << 10);
        m.demand(Demand::Young);
        let collections = heap.take_events().collections;
        with_incident(&collections, Incident::PromotionFailure);
        assert_eq!(collections.last().unwrap().kind, Kind::Full);
        assert_intact(m, &small, 4);
        assert_intact(m, &large, 1);
    });
}

#[test]
fn what_is_promoted_or_allocated_in_any_phase_survives_the_cycle() {
    for phase in ["mark", "preclean", "remark", "sweep"] {
        let heap = heap(&[("PretenureSizeThreshold", "100k")]);
        heap.attach(|m| {
            drop(table(m, 3000, 256));
            run_until(&heap, m, true, phase);
            let (promoted, direct) = (table(m, 1000, 64), table(m, 2, 150 << 10));
            m.demand(Demand::Young);
            run_until(&heap, m, false, "reset");
            m.demand(Demand::Young);
            [promoted, direct].iter().for_each(|table| assert_intact(m, table, 1));
        });
    }
}

#[test]
fn a_cycle_finishes_although_scavenges_keep_cutting_into_its_marking() {
    let heap = heap(&[("MarkStackSize", "4")]);
    heap.attach(|m| {
        let wide = table(m, 30_000, 16);
        m.collect();
        heap.take_events();
        m.demand(Demand::Cycle);
        while !heap.take_events().collections.iter().any(|collection| collection.name == "sweep") {
            m.demand(Demand::Young);
        }
        assert_intact(m, &wide, 1);
    });
}

#[test]
fn marking_and_precleaning_survive_stack_overflow_on_several_workers() {
    let heap = heap(&[("MarkStackSize", "4"), ("ConcGCThreads", "3")]);
    heap.attach(|m| {
        let (holder, late) = (table(m, 1, 16), table(m, 30_000, 16));
        let (early, weak) = (table(m, 30_000, 16), m.weak(late.at(m)));
        m.collect();
        drop(late);
        run_until(&heap, m, true, "preclean");
        m.set(holder.at(m), 0, weak.get(m));
        run_until(&heap, m, false, "reset");
        [early, m.global(weak.get(m))].iter().for_each(|table| assert_intact(m, table, 1));
    });
    let collections = heap.take_events().collections;
    for name in ["mark", "preclean"] {
        let phase = collections.iter().find(|collection| collection.name == name).unwrap();
        assert!(phase.counter("stack_overflows") > Some(0), "{name}");
    }
}

#[test]
fn what_dies_behind_the_marker_floats_until_the_next_cycle() {
    let heap = heap(&[]);
    heap.attach(|m| {
        let doomed = table(m, 4000, 256);
        run_until(&heap, m, true, "remark");
        drop(doomed);
        let mut swept_bytes = |start| {
            heap.take_events();
            run_until(&heap, m, start, "sweep");
            run_until(&heap, m, false, "reset");
            heap.take_events().collections.iter().find_map(|collection| collection.counter("swept_bytes")).unwrap()
        };
        assert_eq!(swept_bytes(false), 0);
        assert!(swept_bytes(true) >= 4000 * 256);
    });
}
