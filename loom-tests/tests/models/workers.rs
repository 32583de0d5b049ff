//! Two workers in a pause: the hand-over of a job, marking, and sliding.

use crate::protocol::{Protocol, require};
use gclab_engine::barrier::NoBarrier;
use gclab_engine::collector::Grant::Tenured;
use gclab_engine::collector::Pause;
use gclab_engine::memory::{Object, WORD_BYTES};
use gclab_engine::runtime::Fault::{Drop, Relax, Split};
use gclab_engine::runtime::thread::race;
use gclab_engine::sync::AtomicUsize;
use gclab_engine::sync::Ordering::Relaxed;
use gclab_engine::trace::{CHUNK_WORDS, Compactor, Marker};
use gclab_engine::{Lab, Node, racer};

/// The total of a counter over the collections so far.
fn counted<B>(lab: &Lab<B>, counter: &str) -> u64 {
    lab.heap.take_events().collections.iter().filter_map(|collection| collection.counter(counter)).sum()
}

/// Two jobs, so that the helper can come to the second without being woken.
fn jobs() -> &'static str {
    let (lab, _) = Lab::new((16, 2), |_, _| Ok(()), |_| NoBarrier);
    let (input, outputs, mut helped) = (AtomicUsize::new(0), [0, 0].map(AtomicUsize::new), 0);
    let lead = || {
        lab.pause(|phase| {
            for job in 1..=2 {
                input.store(job, Relaxed);
                let workers = phase.parallel(|worker| {
                    require!(input.load(Relaxed) == job, "a helper saw stale input");
                    outputs[worker.id()].store(job, Relaxed);
                    worker.id()
                });
                require!(workers.iter().all(|&id| outputs[id].load(Relaxed) == job), "the leader saw stale output");
                helped += workers.len() - 1;
            }
        });
    };
    race([racer("leader", lead)]);
    ["alone", "helped once", "helped twice"][helped]
}

#[test]
fn handing_a_job_to_a_helper() {
    Protocol::holds("Handing a job to a helper", 2, jobs, &["alone", "helped once", "helped twice"])
        .twin("opening the gate relaxed", (Relax, "fetch_add", "workers/gang.rs"), "stale input")
        .twin("entering relaxed", (Relax, "compare_exchange", "workers/gang.rs"), "stale input")
        .twin("leaving relaxed", (Relax, "fetch_sub", "workers/gang.rs"), "stale output")
        .twin("waiting for helpers relaxed", (Relax, "load", "workers/gang.rs"), "stale output")
        .print();
}

/// An object with five children, which is enough to be shared. All their marks are in one word of the bitmap.
fn marking() -> &'static str {
    let (lab, marker) = Lab::new((24, 2), |setup, _| Marker::new(setup), |_| NoBarrier);
    let (parent, children) = (Object(8), [12, 14, 16, 18, 20].map(Object));
    let _root = lab.heap.attach(|m| {
        children.into_iter().for_each(|child| drop(lab.rooted(m, Tenured(child))));
        lab.plan(Tenured(parent));
        m.alloc_dynamic(children.len(), 0).map(|(m, parent)| m.global(parent))
    });
    lab.memory.slots(parent).zip(children).for_each(|(slot, child)| lab.memory.store(slot, child));
    let mark = || {
        lab.pause(|phase| {
            marker.trace_roots(phase, (8, 24));
            require!(marker.marks().count(8..24) == 14, "marking ended with a reachable object unmarked");
        });
    };
    race([racer("leader", mark)]);
    if counted(&lab, "steals") > 0 { "shared" } else { "not shared" }
}

#[test]
fn mark_bits_sharing_and_termination() {
    Protocol::holds("Mark bits, work sharing and termination", 1, marking, &["shared", "not shared"])
        .twin("setting marks split in two", (Split, "fetch_or", "trace/pen.rs"), "unmarked")
        .twin("dropping the atomics on a relaxed load", (Relax, "load", "workers/sharing.rs"), "unmarked")
        .twin("idle workers not counted", (Drop, "fetch_sub", "workers/sharing.rs"), "maximum number of branches")
        .print();
}

/// Two chunks with an object each, which refer to each other. The second lands where the first was.
fn sliding() -> &'static str {
    let (start, end) = (CHUNK_WORDS, 3 * CHUNK_WORDS);
    let equip = |setup: &mut _, _: &_| Marker::new(setup).and_then(|marker| Compactor::new(setup, marker));
    let (lab, compactor) = Lab::new((end, 2), equip, |_| NoBarrier);
    let root = lab.heap.attach(|m| {
        let [first, second] = [start + 2, start + CHUNK_WORDS].map(|word| lab.rooted(m, Tenured(Object(word))));
        m.set(first.at(m), Node::FIRST, second.at(m));
        m.set(second.at(m), Node::SECOND, first.at(m));
        first
    });
    let used = &[start..start + CHUNK_WORDS, start + CHUNK_WORDS..end];
    let compact = |pause: &Pause| compactor.collect(pause, used, |_| false, |plan| plan.relocate(start..end, start));
    race([racer("leader", || lab.collector(1, |gc| gc.pause("full", compact)))]);

    let (first, second) = (Object(lab.heap.attach(|m| root.at(m).address()) / WORD_BYTES), Object(start + 2));
    let fields = [first, second].map(|object| Vec::from_iter(lab.memory.slots(object).map(|it| lab.memory.peek(it))));
    require!(fields == [[second, Object::NULL], [Object::NULL, first]], "an object was overwritten: {fields:?}");
    if counted(&lab, "shadow_chunks") > 0 { "through the shadow" } else { "directly" }
}

#[test]
fn claiming_chunks_in_a_compaction() {
    Protocol::holds("Claiming chunks in a compaction", 1, sliding, &["directly", "through the shadow"])
        .twin("\"source is read\" relaxed", (Relax, "store", "trace/slide.rs"), "overwritten")
        .twin("its load relaxed", (Relax, "load", "trace/slide.rs"), "overwritten")
        .print();
}
