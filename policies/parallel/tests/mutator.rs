//! The rules of the mutator API that types cannot enforce, and what happens when something panics.

use gclab_engine::barrier::{CardBarrier, NoBarrier};
use gclab_engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab_engine::events::{Kind, Usage};
use gclab_engine::mutator::{Dynamic, Global};
use gclab_engine::options::{Declaration, PARALLEL_GC_THREADS};
use gclab_engine::verify::{Census, Flaw};
use gclab_engine::{ConfigError, Heap, HeapConfig};
use gclab_parallel::Parallel;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;

fn heap() -> Heap<CardBarrier> {
    let config = HeapConfig::new::<Parallel>(&[("MaxHeapSize", "2m")]).unwrap();
    Heap::new::<Parallel>(HeapConfig { verify: true, ..config }).unwrap()
}

#[test]
#[should_panic(expected = "already attached")]
fn a_thread_cannot_hold_two_mutators() {
    let (first, second) = (heap(), heap());
    first.attach(|m| m.blocking(|| second.attach(|_| ())));
}

#[test]
#[should_panic(expected = "belongs to another heap")]
fn a_global_refuses_another_heap() {
    let global: Global<Dynamic> = heap().attach(|m| m.global(None));
    heap().attach(|m| global.get(m).is_some());
}

#[test]
fn unwinding_unlinks_root_frames() {
    heap().attach(|m| {
        let mut weak = None;
        let unwound = catch_unwind(AssertUnwindSafe(|| {
            m.root(|m, root| {
                root.set(m.alloc_dynamic(0, 8).unwrap().1);
                weak = Some(m.weak(root.at(m)));
                m.blocking(|| panic!("on purpose"))
            })
        }));
        m.collect();
        assert!(unwound.is_err() && weak.unwrap().get(m).is_none());
    });
}

/// Allocates nothing, and panics on its second worker while the first is waiting for it.
struct Doomed;

// SAFETY: it grants no memory, so there is nothing to lose.
unsafe impl Policy for Doomed {
    type Barrier = NoBarrier;

    fn options() -> Vec<Declaration> {
        vec![PARALLEL_GC_THREADS.0]
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        setup.reserve(64).map(|_| Self)
    }

    fn barrier(&self) -> NoBarrier {
        NoBarrier
    }

    fn allocate(&self, _: Request) -> Option<Grant> {
        None
    }

    fn collect_for(&self, _: &Pause, _: Request) -> Option<Grant> {
        None
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        let both = Barrier::new(2);
        pause.collection("doomed", Kind::Full, demand.cause(), || {
            pause.phase("panic", |phase| {
                phase.parallel(|worker| {
                    both.wait();
                    assert_eq!(worker.id(), 0, "on purpose");
                })
            })
        });
    }

    fn usage(&self) -> Vec<Usage> {
        Vec::new()
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        census.require("was never allocated", |_| false)
    }
}

#[test]
fn a_panic_in_a_worker_unwinds_every_mutator() {
    let config = HeapConfig::new::<Doomed>(&[("MaxHeapSize", "1m"), ("ParallelGCThreads", "2")]).unwrap();
    let heap = Heap::new::<Doomed>(config).unwrap();
    std::thread::scope(|scope| {
        let poller = scope.spawn(|| {
            heap.attach(|m| {
                loop {
                    m.poll();
                }
            })
        });
        let collector = scope.spawn(|| heap.attach(|m| m.collect()));
        assert!(collector.join().is_err() && poller.join().is_err());
    });
    assert!(heap.failure().unwrap().contains("on purpose"));
}
