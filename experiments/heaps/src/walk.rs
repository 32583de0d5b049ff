//! The checksum of a loaded graph.
//!
//! Invariant: the graph outside the heap only tells which objects have been visited. All that is hashed is read from
//! the heap, and a pause changes nothing about the order of the visits.

use crate::graph::{Graph, ObjectSet};
use crate::load::stamp;
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Dynamic, Global, Mutator};
use gclab_workloads::Hash;

/// Hashes the size and stamp of the target of every strong reference that `roots` reach, depth first.
pub(crate) fn checksum<B: Barrier>(m: &mut Mutator<B>, graph: &Graph, roots: &[Global<Dynamic>]) -> u64 {
    let (mut hash, mut seen) = (Hash::default(), ObjectSet::new(graph));
    // The bottom of the stack, in handles that survive a pause.
    let roots = graph.roots().zip(roots).filter(|(number, _)| seen.add(*number));
    let mut parked = Vec::from_iter(roots.map(|(number, root)| (number, m.global(root.get(m)))));
    while let Some((number, handle)) = parked.pop() {
        let mut stack = vec![(number, handle.at(m))];
        while !m.should_poll()
            && let Some((number, object)) = stack.pop()
        {
            hash.mix(m.shape(object).0 as i64);
            for (slot, number) in graph.references(number).rev() {
                let Some(target) = m.get(object, slot) else { continue };
                hash.mix((stamp(m, target) ^ (m.bytes(target) as u64) << 32) as i64);
                stack.extend(seen.add(number).then_some((number, target)));
            }
        }
        parked.extend(stack.into_iter().map(|(number, object)| (number, m.global(object))));
        m.poll();
    }
    hash.0
}
