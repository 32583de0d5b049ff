//! Hard cases of timing: mutators that race with a concurrent cycle, with pauses, or with each other.

use super::cells::{Cell, Table, assert_numbers, churn, empty_table, new_cell, numbered_table, renew, take_incidents};
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Demand;
use gclab_engine::events::Incident;
use gclab_engine::mutator::Mutator;
use gclab_engine::{Heap, OutOfMemory};
use gclab_workloads::{Failure, Rng, on_one_thread, on_threads};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const CELLS: usize = 20_000;
const STEPS_PER_DEMAND: usize = 64;
/// A collector that gets no CPU time may never finish its cycle, and that is no fault.
const MOST_DEMANDS: usize = 32;

/// Starts a concurrent cycle and repeats `step` until the next has started, so that steps fall in every phase. With a
/// policy that has no cycles, the steps follow its cheapest collection.
fn throughout_a_cycle<B: Barrier>(
    heap: &Heap<B>,
    m: &mut Mutator<B>,
    mut step: impl FnMut(&mut Mutator<B>) -> Result<(), OutOfMemory>,
) -> Result<(), OutOfMemory> {
    let mut cycles = 0;
    heap.take_events();
    for _ in 0..MOST_DEMANDS {
        m.demand(Demand::Cycle);
        for _ in 0..STEPS_PER_DEMAND {
            step(m)?;
            // An incremental cycle advances only as eden fills.
            churn(m, 64)?;
        }
        cycles += take_incidents(heap).into_iter().filter(|&incident| incident == Incident::CycleStart).count();
        if cycles != 1 {
            break;
        }
    }
    m.demand(Demand::Young);
    Ok(())
}

/// Old objects that only weak handles reach are read, and stored in an array that the marker may have scanned.
pub fn weak_read_during_marking<B: Barrier>(heap: &Heap<B>, m: &mut Mutator<B>) -> Result<(), OutOfMemory> {
    let (rescued, targets) = (empty_table(m, CELLS)?, numbered_table(m, CELLS)?);
    // Gives the marker something to do while the first reads happen.
    let ballast = numbered_table(m, 4 * CELLS)?;
    let weak = |index| m.weak(m.get(targets.at(m), index).expect("it is set"));
    let handles: Vec<_> = (0..CELLS).map(weak).collect();
    m.collect();
    drop(targets);

    let (mut unread, mut was_rescued) = (0..CELLS, vec![false; CELLS]);
    throughout_a_cycle(heap, m, |m| {
        for index in unread.by_ref().take(8) {
            let target = handles[index].get(m);
            was_rescued[index] = target.is_some();
            m.set(rescued.at(m), index, target);
        }
        Ok(())
    })?;
    m.collect();
    assert_numbers(m, &rescued, |index| was_rescued[index].then_some(index));
    assert_numbers(m, &ballast, Some);
    for (index, handle) in handles.iter().enumerate() {
        assert_eq!(handle.get(m), m.get(rescued.at(m), index), "weak handle {index}");
    }
    Ok(())
}

/// One thread copies from an old array that another keeps writing to, and rotates a third array within itself.
pub fn bulk_copy<B: Barrier>(heap: &Heap<B>) -> Result<(), Failure> {
    let [source, copy, ring] = on_one_thread(heap, |m| {
        let tables = [numbered_table(m, CELLS)?, numbered_table(m, CELLS)?, numbered_table(m, CELLS)?];
        m.collect();
        Ok(tables)
    })?;
    let is_done = AtomicBool::new(false);
    on_threads(heap, 2, |m, thread| {
        let (mut rng, mut turned) = (Rng::new(thread as u64), 0);
        if thread == 1 {
            while !is_done.load(Relaxed) {
                renew(m, &source, rng.below(CELLS))?;
            }
            return Ok(());
        }
        throughout_a_cycle(heap, m, |m| {
            let start = rng.below(CELLS);
            m.copy_refs(source.at(m), start..CELLS.min(start + 1000), copy.at(m), start);
            let by = rng.below(CELLS);
            turned += by;
            rotate_left(m, &ring, by)
        })?;
        is_done.store(true, Relaxed);
        assert_numbers(m, &source, Some);
        assert_numbers(m, &copy, Some);
        assert_numbers(m, &ring, |index| Some((index + turned) % CELLS));
        Ok(())
    })
    .map(drop)
}

/// Sets the smaller part aside, so that the larger overlaps itself: downwards or upwards, depending on `by`.
fn rotate_left<B: Barrier>(m: &mut Mutator<B>, ring: &Table, by: usize) -> Result<(), OutOfMemory> {
    let (front, back) = ((0..by, CELLS - by), (by..CELLS, 0));
    let ((small, small_to), (large, large_to)) = if by < CELLS / 2 { (front, back) } else { (back, front) };
    let (m, aside) = m.alloc_refs(small.len())?;
    m.copy_refs(ring.at(m), small.clone(), aside, 0);
    m.copy_refs(ring.at(m), large, ring.at(m), large_to);
    m.copy_refs(aside, 0..small.len(), ring.at(m), small_to);
    Ok(())
}

/// Each of many threads hides an old object behind a young one, overwriting the only old reference to it, and ends.
pub fn threads_that_exit<B: Barrier>(heap: &Heap<B>, m: &mut Mutator<B>) -> Result<(), OutOfMemory> {
    let table = numbered_table(m, CELLS)?;
    m.collect();
    // A prime stride gives each thread a card of its own.
    let (mut indices, mut is_hidden) = ((0..CELLS).map(|step| step * 1009 % CELLS), vec![false; CELLS]);
    throughout_a_cycle(heap, m, |m| {
        let index = indices.next().expect("there are fewer steps than cells");
        is_hidden[index] = true;
        let hide = |m: &mut Mutator<B>| {
            let (m, young) = new_cell(m, index)?;
            m.set(young, Cell::FIRST, m.get(table.at(m), index));
            m.set(table.at(m), index, young);
            Ok(())
        };
        m.blocking(|| on_one_thread(heap, hide)).expect("a failure unwinds this thread too");
        Ok(())
    })?;
    assert_numbers(m, &table, Some);
    for (index, is_hidden) in is_hidden.into_iter().enumerate() {
        let hidden = m.get(table.at(m), index).and_then(|cell| m.get(cell, Cell::FIRST));
        assert_eq!(hidden.map(|cell| m.read(cell, Cell::NUMBER)), is_hidden.then_some(index as u64));
    }
    Ok(())
}

/// The threads that do not allocate: one stays blocked, one blocks over and over, and one is slow to poll.
pub const IDLERS: usize = 3;

/// One thread collects while the idlers each hold a root. If blocking delayed a pause, this would never end.
pub fn threads_that_do_not_allocate<B: Barrier>(heap: &Heap<B>) -> Result<(), Failure> {
    const DELAY: Duration = Duration::from_millis(2);
    let (ready, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let is_over = || is_done.load(Relaxed) || heap.failure().is_some();
    let awake_ms = on_threads(heap, IDLERS + 1, |m, thread| {
        m.root(|m, own| {
            own.set(new_cell(m, thread)?.1);
            ready.fetch_add(1, Relaxed);
            let mut awake_ms = Vec::new();
            while !is_over() {
                match thread {
                    0 if ready.load(Relaxed) > IDLERS => {
                        [Demand::Young, Demand::Full].repeat(4).into_iter().for_each(|demand| m.demand(demand));
                        is_done.store(true, Relaxed);
                    }
                    1 => m.blocking(|| {
                        while !is_over() {
                            std::thread::sleep(DELAY);
                        }
                    }),
                    2 => {
                        m.blocking(|| std::thread::sleep(DELAY / 20));
                        awake_ms.push(heap.now_ms());
                    }
                    3 if m.should_poll() => {
                        std::thread::sleep(DELAY);
                        m.poll();
                    }
                    3 => std::thread::yield_now(),
                    _ => m.poll(),
                }
                assert_eq!(m.read(own.at(m), Cell::NUMBER), thread as u64);
            }
            Ok(awake_ms)
        })
    })?;
    on_one_thread(heap, |_| {
        let pauses = heap.take_events().pauses;
        let delay_ms = gclab_engine::events::millis(DELAY);
        assert!(pauses.iter().any(|pause| pause.to_safepoint_ms >= delay_ms), "no time to safepoint shows the delay");
        for pause in &pauses {
            let stopped = pause.start_ms + pause.to_safepoint_ms..pause.start_ms + pause.ms;
            assert!(!awake_ms.iter().flatten().any(|ms| stopped.contains(ms)), "a thread resumed inside {pause:?}");
        }
        Ok(())
    })
}
