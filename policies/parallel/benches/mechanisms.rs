//! The engine's mechanisms, per object, on one worker and on all. Collections are timed by their own events.
#![allow(missing_docs)]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use gclab_engine::barrier::CardBarrier;
use gclab_engine::collector::Demand;
use gclab_engine::mutator::{Global, Mutator, Ref};
use gclab_engine::{Heap, HeapConfig, os, record};
use gclab_parallel::Parallel;
use std::hint::black_box;
use std::time::Duration;

const DEPTH: u32 = 18;
const NODES: u64 = (2 << DEPTH) - 1;

record! {
    struct Node {
        refs { LEFT: Node, RIGHT: Node }
        data { VALUE: u64 }
    }
}

fn heap(workers: usize) -> Heap<CardBarrier> {
    let workers = workers.to_string();
    let settings = [("MaxHeapSize", "256m"), ("MaxNewSize", "64m"), ("ParallelGCThreads", &workers)];
    let heap = Heap::new::<Parallel>(HeapConfig::new::<Parallel>(&settings).unwrap()).unwrap();
    heap.pin_mutator(0);
    heap
}

fn tree(m: &mut Mutator<CardBarrier>, depth: u32) -> Ref<'_, Node> {
    m.root2(|m, left, right| {
        if depth > 0 {
            left.set(tree(m, depth - 1));
            right.set(tree(m, depth - 1));
        }
        let made = m.alloc(|m, node| {
            node.set(Node::LEFT, left.get(m));
            node.set(Node::RIGHT, right.get(m));
        });
        made.unwrap().1
    })
}

fn rooted_tree(m: &mut Mutator<CardBarrier>, depth: u32) -> Global<Node> {
    m.root(|m, root| {
        root.set(tree(m, depth));
        m.global(root.get(m))
    })
}

fn mutator(criterion: &mut Criterion) {
    heap(1).attach(|m| {
        criterion.bench_function("allocate", |bencher| {
            bencher.iter(|| black_box(m.alloc(|_, node| node.write(Node::VALUE, 1)).unwrap().1.address()));
        });
        let old = rooted_tree(m, 0);
        m.collect();
        let young = rooted_tree(m, 0);
        for (name, holder) in [("barrier/young to young", &young), ("barrier/old to young", &old)] {
            let (holder, value) = (holder.at(m), young.at(m));
            criterion.bench_function(name, |bencher| {
                bencher.iter(|| m.set(black_box(holder), Node::LEFT, black_box(value)))
            });
        }
    });
}

fn collector(criterion: &mut Criterion) {
    let mut counts = vec![1, os::allowed_cpus().len()];
    counts.dedup();
    for (phase, demand) in [("copy", Demand::Young), ("mark", Demand::Explicit), ("compact", Demand::Explicit)] {
        let mut group = criterion.benchmark_group(phase);
        group.throughput(Throughput::Elements(NODES)).sample_size(20);
        for &workers in &counts {
            let heap = heap(workers);
            let once = || {
                heap.attach(|m| {
                    m.collect();
                    let _live = rooted_tree(m, DEPTH);
                    m.demand(demand);
                });
                let collection = heap.take_events().collections.pop().unwrap();
                Duration::from_secs_f64(collection.phases.iter().find(|event| event.name == phase).unwrap().ms / 1e3)
            };
            group.bench_function(format!("{workers} workers"), |bencher| {
                bencher.iter_custom(|rounds| (0..rounds).map(|_| once()).sum())
            });
        }
    }
}

criterion_group!(benches, mutator, collector);
criterion_main!(benches);
