//! What the conformance kit does not ask: the textbook collectors' own weak points.

use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Policy;
use gclab_engine::events::Incident;
use gclab_engine::mutator::{Global, Mutator};
use gclab_engine::{Heap, HeapConfig, OutOfMemory, record};
use gclab_textbook::{MarkCompact, RefCount, Semispace};

record! {
    struct Link {
        refs { NEXT: Link }
    }
}

fn heap<P: Policy>(settings: &[(&str, &str)]) -> Heap<P::Barrier> {
    let config = HeapConfig::new::<P>(&[&[("MaxHeapSize", "1m")], settings].concat()).unwrap();
    Heap::new::<P>(HeapConfig { verify: true, ..config }).unwrap()
}

fn prepend<B: Barrier>(m: &mut Mutator<B>, list: &Global<Link>) -> Result<(), OutOfMemory> {
    m.alloc(|m, link| link.set(Link::NEXT, list.get(m))).map(|(m, link)| list.set(m, link))
}

/// Makes twenty lists of a quarter of the heap each, which live through a collection and are then dropped.
fn drop_lists(backup_trace: &str, are_rings: bool) -> Result<(), OutOfMemory> {
    heap::<RefCount>(&[("RCBackupTrace", backup_trace)]).attach(|m| {
        for _ in 0..20 {
            let list = m.global(None);
            prepend(m, &list)?;
            let last = m.global(list.get(m));
            (0..16_000).try_for_each(|_| prepend(m, &list))?;
            m.set(last.at(m), Link::NEXT, list.get(m).filter(|_| are_rings));
            m.demand(gclab_engine::collector::Demand::Young);
        }
        Ok(())
    })
}

#[test]
fn counting_alone_frees_lists_but_leaks_cycles() {
    assert_eq!(drop_lists("false", false), Ok(()));
    assert_eq!(drop_lists("false", true), Err(OutOfMemory));
}

#[test]
fn the_backup_trace_frees_cycles() {
    assert_eq!(drop_lists("true", true), Ok(()));
}

#[test]
fn a_semispace_that_does_not_fit_in_the_other_is_compacted() {
    let heap = heap::<Semispace>(&[]);
    heap.attach(|m| {
        // Seven of the first size leave an eighth of a copy buffer unused, and the second is placed after that.
        let mut keep = |words: usize| m.alloc_dynamic(0, 8 * words).map(|(m, it)| (words, m.global(it))).ok();
        let mut kept: Vec<_> =
            [[513; 7].as_slice(), &[5000]].concat().into_iter().cycle().map_while(&mut keep).collect();
        kept.extend(std::iter::from_fn(|| keep(64)));
        assert!(kept.iter().map(|(words, _)| words).sum::<usize>() > 65536 - 64, "the whole half can be used");
    });
    let mut incidents = heap.take_events().collections.into_iter().flat_map(|collection| collection.incidents);
    assert!(incidents.any(|incident| incident == Incident::EvacuationFailure));
}

#[test]
fn the_gaps_that_copying_leaves_do_not_refuse_an_object_that_fits() {
    heap::<Semispace>(&[("ParallelGCThreads", "1")]).attach(|m| {
        let mut keep = |words: usize| m.alloc_dynamic(0, 8 * words).map(|(m, it)| m.global(it));
        let _kept: Vec<_> = [[513; 7].as_slice(), &[5000]].concat().repeat(7).into_iter().map(&mut keep).collect();
        drop(keep(500));
        assert!(keep(5000).is_ok());
    });
}

#[test]
fn refused_requests_do_not_count_against_later_ones() {
    heap::<MarkCompact>(&[]).attach(|m| {
        let _kept = m.alloc_array(300 << 10, |_| 0_u8).map(|(m, array)| m.global(array));
        (0..100).for_each(|_| assert!(m.alloc_array(800 << 10, |_| 0_u8).is_err()));
        assert_eq!((0..100_000).try_for_each(|_| m.alloc::<Link>(|_, _| ()).map(drop)), Ok(()));
    });
}

#[test]
fn a_heap_in_which_every_collection_frees_a_crumb_runs_out_and_recovers() {
    live_on_crumbs(heap::<MarkCompact>(&[]));
    live_on_crumbs(heap::<RefCount>(&[]));
    live_on_crumbs(heap::<RefCount>(&[("RCBackupTrace", "false")]));
}

fn live_on_crumbs<B: Barrier>(heap: Heap<B>) {
    heap.attach(|m| {
        let ballast = m.alloc_array((1 << 20) - 1024, |_| 0_u8).map(|(m, array)| m.global(array)).unwrap();
        let churn = |m: &mut Mutator<_>| (0..1_000_000).try_for_each(|_| m.alloc::<Link>(|_, _| ()).map(drop));
        assert_eq!(churn(m), Err(OutOfMemory));
        assert_eq!(heap.take_events().pauses.len(), 101);
        drop(ballast);
        assert_eq!(churn(m), Ok(()));
    });
}
