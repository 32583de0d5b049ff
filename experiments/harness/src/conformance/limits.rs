//! Hard cases of space: requests that cannot be met, and heaps that are nearly full.

use super::cells::{Cell, assert_list, assert_numbers, churn, new_cell, numbered_table, prepend};
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Demand;
use gclab_engine::events::{Incident, Kind};
use gclab_engine::mutator::{Mutator, Record};
use gclab_engine::options::MAX_HEAP_SIZE;
use gclab_engine::{Heap, OutOfMemory};
use gclab_workloads::Rng;

fn heap_bytes<B>(heap: &Heap<B>) -> usize {
    heap.config().options.get(&MAX_HEAP_SIZE).expect("each case sets it") as usize
}

/// Objects larger than the heap, and lengths whose size in bytes wraps around 32 or 64 bits.
pub fn absurd_sizes<B: Barrier>(heap: &Heap<B>, m: &mut Mutator<B>) -> Result<(), OutOfMemory> {
    let table = numbered_table(m, 1000)?;
    let wrapping = [29, 30, 32, 61, 62].map(|shift| (1 << shift) + 1);
    for length in [heap_bytes(heap), u32::MAX as usize, usize::MAX].into_iter().chain(wrapping) {
        let granted = [
            m.alloc_array(length, |_| 0_u8).is_ok(),
            m.alloc_array(length, |_| 0_u64).is_ok(),
            m.alloc_refs::<Cell>(length).is_ok(),
            m.alloc_dynamic(length, 0).is_ok(),
            m.alloc_dynamic(0, length).is_ok(),
        ];
        assert_eq!(granted, [false; 5], "a length of {length}");
    }
    churn(m, 2 * heap_bytes(heap) / 1024)?;
    assert_numbers(m, &table, Some);
    Ok(())
}

/// A list grows until memory runs out, with `garbage` dead cells after each live one. With any garbage, the last
/// collections each free almost nothing.
pub fn fill_up<B: Barrier>(heap: &Heap<B>, m: &mut Mutator<B>, garbage: usize) -> Result<(), OutOfMemory> {
    // If each collection leaves a quarter less room than the last, about fifty exhaust any heap.
    const MOST_PAUSES: usize = 1000;
    let (list, mut length, mut pauses) = (m.global(None), 0, 0);
    while prepend(m, &list, length, false).is_ok() {
        length += 1;
        if (0..garbage).any(|_| new_cell(m, 0).is_err()) {
            break;
        }
        pauses += heap.take_events().pauses.len();
        assert!(pauses <= MOST_PAUSES, "after {pauses} pauses memory has still not run out");
    }
    assert!(length * Cell::BYTES > heap_bytes(heap) / 3, "memory ran out with only {length} cells alive");
    assert_list(m, &list, length, false);

    list.set(m, None);
    let refilled = (0..length / 2).try_for_each(|number| prepend(m, &list, number, false));
    assert!(refilled.is_ok(), "memory ran out again, though the list that filled it had been dropped");
    churn(m, heap_bytes(heap) / 1024)?;
    assert_list(m, &list, length / 2, false);
    Ok(())
}

/// In a heap of 16 MiB with 4 young, the old generation fills in steps so small that no policy expects trouble. Then
/// comes a young graph, full of shared objects, for which there is no room.
pub fn failed_promotion<B: Barrier>(heap: &Heap<B>, m: &mut Mutator<B>) -> Result<(), OutOfMemory> {
    const STEP_KIB: usize = 128;
    const BALLAST_KIB: usize = 11 << 10;
    const CELLS: usize = (2400 << 10) / (Cell::BYTES + 4);
    let ballast = m.global(None);
    for kib in 1..=BALLAST_KIB {
        let (shared, block) = m.alloc_dynamic(1, 1024)?;
        shared.set(block, 0, ballast.get(shared));
        ballast.set(shared, block);
        if kib % STEP_KIB == 0 {
            m.demand(Demand::Young);
        }
    }
    let edges = || {
        let mut rng = Rng::new(1);
        (0..CELLS)
            .flat_map(|from| [(from, Cell::FIRST), (from, Cell::SECOND)])
            .map(move |edge| (edge, rng.below(CELLS)))
    };
    let table = numbered_table(m, CELLS)?;
    let cells = table.at(m);
    edges().for_each(|((from, field), to)| m.set(m.get(cells, from).expect("it is set"), field, m.get(cells, to)));

    m.demand(Demand::Young);
    let collections = heap.take_events().collections;
    let is_failure = |incident: &_| matches!(incident, Incident::PromotionFailure | Incident::EvacuationFailure);
    let has_failed = collections.iter().flat_map(|collection| &collection.incidents).any(is_failure);
    let never_evacuates = collections.iter().all(|collection| collection.kind == Kind::Full);
    assert!(has_failed || never_evacuates, "no failure to promote or evacuate was recorded");
    ballast.set(m, None);
    for _ in 0..2 {
        assert_numbers(m, &table, Some);
        for ((from, field), to) in edges() {
            let target = m.get(table.at(m), from).and_then(|cell| m.get(cell, field));
            assert_eq!(target, m.get(table.at(m), to), "an edge of cell {from} leads to a second copy");
        }
        churn(m, heap_bytes(heap) / 1024)?;
    }
    Ok(())
}
