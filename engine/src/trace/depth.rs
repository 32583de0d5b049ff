//! How deep the graph under a tracing phase is, for the scaling model.
//!
//! No worker can reach an object before one that refers to it. So however many there are, a phase takes as many steps
//! as the shortest path to its farthest object.

use crate::collector::Phase;
use crate::memory::Object;
use crate::workers::lockstep::{self, DEPTH, REACHED};

/// In a modelled phase with one worker: counts the `covered` objects that `seeds` lead to, and their depth.
pub(super) fn count_depth(phase: &Phase, seeds: impl Iterator<Item = Object>, covered: impl Fn(Object) -> bool) {
    if !lockstep::is_on() || phase.workers() > 1 {
        return;
    }
    let (memory, mut seen) = (phase.memory(), vec![0u64; phase.extent().end.div_ceil(64)]);
    let mut is_new = |object: &Object| {
        let (word, bit) = (&mut seen[object.0 / 64], 1 << (object.0 % 64));
        covered(*object) && std::mem::replace(word, *word | bit) & bit == 0
    };
    let (mut level, mut next) = (Vec::from_iter(seeds.filter(&mut is_new)), Vec::new());
    let (mut reached, mut depth) = (0, 0);
    while !level.is_empty() {
        (reached, depth) = (reached + level.len(), depth + 1);
        let slots = level.drain(..).flat_map(|object| memory.slots(object));
        next.extend(slots.map(|slot| memory.peek(slot)).filter(&mut is_new));
        std::mem::swap(&mut level, &mut next);
    }
    phase.count(REACHED, reached);
    phase.count(DEPTH, depth);
}
