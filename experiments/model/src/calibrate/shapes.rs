//! The small heaps that costs are measured on. Each brings out one kind of work, and none is a workload's.

use gclab_engine::OutOfMemory;
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Dynamic, Global, Mutator, Refs};
use std::ops::Range;

/// Scattered nodes are large, so that a few of them are enough to overflow the caches.
const SMALL: (usize, usize) = (1 << 19, 24);
const LARGE: (usize, usize) = (1 << 19, 128);
const BUFFERS: (usize, usize) = (1 << 12, 4 << 10);
const NULLS: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    /// One long array of nulls.
    Nulls,
    /// A list in address order.
    List,
    /// A list in random order.
    ScatteredList,
    /// A balanced tree, laid out depth first.
    Tree,
    /// The same with a dead object after each node.
    SparseTree,
    /// A balanced tree in random order.
    ScatteredTree,
    /// A balanced tree of large nodes.
    Buffers,
}

impl Shape {
    /// Allocates it, and returns its root.
    pub fn build<B: Barrier>(self, m: &mut Mutator<B>) -> Result<Global<Dynamic>, OutOfMemory> {
        let is_scattered = matches!(self, Self::ScatteredList | Self::ScatteredTree);
        let references = if matches!(self, Self::List | Self::ScatteredList) { 1 } else { 2 };
        let (nodes, bytes) = match self {
            Self::Nulls => return m.alloc_dynamic(NULLS, 0).map(|(m, array)| m.global(array)),
            Self::Buffers => BUFFERS,
            _ if is_scattered => LARGE,
            _ => SMALL,
        };
        let table: Global<Refs<Dynamic>> = m.alloc_refs(nodes).map(|(m, table)| m.global(table))?;
        for index in 0..nodes {
            let (m, node) = m.alloc_dynamic(references, bytes)?;
            m.set(table.at(m), index, node);
        }
        let mut order = Vec::from_iter(0..nodes);
        if is_scattered {
            fastrand::Rng::with_seed(1).shuffle(&mut order);
        }
        if self == Self::SparseTree {
            order.retain(|index| index % 2 == 0);
        }
        let (m, table) = (&*m, table.at(m));
        let node = |place: usize| m.get(table, order[place]).expect("the table is full");
        let mut pending: Vec<Range<usize>> = Vec::from_iter(std::iter::once(0..order.len()));
        while let Some(Range { start, end }) = pending.pop() {
            let middle = if references == 1 { end } else { (start + 1).midpoint(end) };
            for (field, below) in [start + 1..middle, middle..end].into_iter().enumerate() {
                if !below.is_empty() {
                    m.set(node(start), field, node(below.start));
                    pending.push(below);
                }
            }
        }
        Ok(m.global(node(0)))
    }

    /// Stores into every fourth card of [`Self::Nulls`].
    pub fn dirty_cards<B: Barrier>(m: &mut Mutator<B>, nulls: &Global<Dynamic>) -> Result<(), OutOfMemory> {
        let (m, young) = m.alloc_dynamic(0, 0)?;
        (0..NULLS).step_by(256).for_each(|index| m.set(nulls.at(m), index, young));
        Ok(())
    }
}
