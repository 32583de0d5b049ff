//! Builds a graph in a heap, through the safe mutator API alone.
//!
//! Invariant: objects are allocated in their order, and meanwhile only full collections make room, so a policy that
//! slides keeps that order. A table holds them until they are linked, and is gone afterwards.

use crate::{Graph, progress};
use gclab_engine::OutOfMemory;
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Demand;
use gclab_engine::mutator::{Dynamic, Global, Mutator, Ref, Refs, Weak};

/// The bar moves after this many objects.
const OBJECTS_PER_TICK: usize = 1 << 16;

/// The handles that keep a loaded graph alive.
pub struct Loaded {
    /// One for each of [`Graph::roots`].
    pub roots: Vec<Global<Dynamic>>,
    /// One for each of [`Graph::weak_referents`].
    pub weak: Vec<Weak<Dynamic>>,
    /// An array of the objects that the caller asked for, if any.
    pub chosen: Global<Refs<Dynamic>>,
}

/// Loads every object of `graph`. The first data word of each, if it has one, is the object's number.
///
/// Unreachable objects and the loader's table are garbage when this returns; the next full collection frees them.
pub fn load<B: Barrier>(m: &mut Mutator<B>, graph: &Graph, chosen: &[u32]) -> Result<Loaded, OutOfMemory> {
    let bar = progress::step("Filling the heap", graph.total_bytes);
    let tick = |object: usize, half: u64| {
        if object.is_multiple_of(OBJECTS_PER_TICK) {
            bar.set_position((half * 500 + 500 * object as u64 / graph.objects() as u64) * graph.total_bytes / 1000);
        }
    };
    m.root2(|m, table, kept| {
        m.keeping_order(|m| {
            table.set(m.alloc_refs(graph.objects())?.1);
            for object in 0..graph.objects() {
                let (m, fresh) = m.alloc_dynamic(graph.slots(object), graph.bytes(object))?;
                set_stamp(m, fresh, object as u64);
                m.set(table.at(m), object, fresh);
                tick(object, 0);
            }
            if !chosen.is_empty() {
                kept.set(m.alloc_refs(chosen.len())?.1);
            }
            Ok(())
        })?;
        // The caller's next allocation might scavenge what is still young.
        m.demand(Demand::Full);
        for object in 0..graph.objects() {
            let (table, holder) = (table.at(m), element(m, table.at(m), object));
            graph.references(object).for_each(|(slot, target)| m.set(holder, slot, m.get(table, target)));
            tick(object, 1);
            m.poll();
        }
        let find = |object| element(m, table.at(m), object);
        chosen.iter().enumerate().for_each(|(index, &object)| m.set(kept.at(m), index, find(object as usize)));
        Ok(Loaded {
            roots: graph.roots().map(|root| m.global(find(root))).collect(),
            weak: graph.weak_referents().map(|referent| m.weak(find(referent))).collect(),
            chosen: m.global(kept.get(m)),
        })
    })
}

#[inline]
pub(crate) fn element<'m, B: Barrier>(m: &'m Mutator<B>, array: Ref<Refs<Dynamic>>, index: usize) -> Ref<'m, Dynamic> {
    m.get(array, index).expect("the array is full")
}

/// The first data word of `object`, or 0 if it has none.
#[inline]
pub(crate) fn stamp<B: Barrier>(m: &Mutator<B>, object: Ref<Dynamic>) -> u64 {
    if m.shape(object).1 > 0 { m.read(object, 0) } else { 0 }
}

#[inline]
pub(crate) fn set_stamp<B: Barrier>(m: &Mutator<B>, object: Ref<Dynamic>, value: u64) {
    if m.shape(object).1 > 0 {
        m.write(object, 0, value);
    }
}
