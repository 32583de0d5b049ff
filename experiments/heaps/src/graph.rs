//! A dump's object graph, outside any heap.
//!
//! Invariant: objects are numbered from 0 in the order of their addresses, and every target is such a number.

use gclab_engine::memory::WORD_BYTES;

/// In a slot, in place of a target.
pub(crate) const NULL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node {
    /// Its references are `slots[first..end]`.
    pub first: u32,
    pub end: u32,
    pub words: u32,
}

/// Every object of a dump, reachable or not, with its size and references.
#[derive(Debug, Default)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) slots: Vec<u32>,
    pub(crate) roots: Vec<u32>,
    pub(crate) weak: Vec<u32>,
    pub(crate) total_bytes: u64,
    pub(crate) dangling: u64,
}

impl Graph {
    /// How many objects there are.
    #[inline]
    pub fn objects(&self) -> usize {
        self.nodes.len()
    }

    /// The size of `object`, header included.
    #[inline]
    pub fn bytes(&self, object: usize) -> usize {
        self.nodes[object].words as usize * WORD_BYTES
    }

    /// How many reference fields or elements `object` has.
    #[inline]
    pub fn slots(&self, object: usize) -> usize {
        (self.nodes[object].end - self.nodes[object].first) as usize
    }

    /// The slot and target of each strong reference of `object`.
    #[inline]
    pub fn references(&self, object: usize) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let Node { first, end, .. } = self.nodes[object];
        let slots = self.slots[first as usize..end as usize].iter().enumerate();
        slots.filter(|(_, target)| **target != NULL).map(|(slot, target)| (slot, *target as usize))
    }

    /// The objects that roots refer to, each once and in order.
    pub fn roots(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.roots.iter().map(|&root| root as usize)
    }

    /// The referent of each weak or phantom reference that has one.
    pub fn weak_referents(&self) -> impl ExactSizeIterator<Item = usize> {
        self.weak.iter().map(|&referent| referent as usize)
    }
}

/// A set of object numbers.
#[derive(Debug)]
pub(crate) struct ObjectSet(Vec<u64>);

impl ObjectSet {
    pub fn new(graph: &Graph) -> Self {
        Self(vec![0; graph.objects().div_ceil(64)])
    }

    #[inline]
    pub fn has(&self, object: usize) -> bool {
        self.0[object / 64] >> (object % 64) & 1 == 1
    }

    /// Returns whether `object` is new.
    #[inline]
    pub fn add(&mut self, object: usize) -> bool {
        let is_new = !self.has(object);
        self.0[object / 64] |= 1 << (object % 64);
        is_new
    }
}
