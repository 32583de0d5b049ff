//! A large random graph that is rewired all the time. Each operation replaces one node and redirects some edges, all
//! chosen uniformly, so stores land all over the old generation and tracing has no locality.
//!
//! A replaced node loses its edges and data but stays reachable for as long as an edge points to it.

use crate::params::INT;
use crate::traverse::{at, each_element};
use crate::{Hash, Key, Params, Rng, SLICES, Workload};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Allocated, Array, Global, Mutator, Ref, Refs};
use gclab_engine::{OutOfMemory, record};

record! {
    pub struct Node {
        refs { EDGES: Refs<Node>, DATA: Array<i64> }
        data { ID: i64 }
    }
}

/// The `graph` workload. Each thread owns a graph.
#[derive(Clone, Copy)]
pub struct Graph {
    ops: usize,
    nodes: usize,
    degree: usize,
    words: usize,
    rewires: usize,
}

impl Workload for Graph {
    const NAME: &'static str = "graph";
    const SUMMARY: &'static str = "A random graph, rewired: write barrier, remembered sets, tracing without locality";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 3_000_000, 60_000, 0..=INT, "Nodes replaced").divided(),
        Key::new("nodes", 400_000, 16_000, 1..=INT, "Nodes in the table").divided(),
        Key::new("degree", 4, 4, 1..=INT, "Edges of each node"),
        Key::new("words", 16, 16, 1..=INT, "Words of data in each node"),
        Key::new("rewires", 2, 2, 0..=INT, "Edges redirected in each operation"),
    ];
    type Part = Global<Refs<Node>>;

    fn recommended_heap(params: &Params) -> u64 {
        params.heap_for_preset(256)
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        let [degree, words, rewires] = ["degree", "words", "rewires"].map(|key| params.get(key));
        Ok(Self { ops: params.share("ops"), nodes: params.share("nodes"), degree, words, rewires })
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, _: usize, mut rng: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        let (graph, mut hash) = (*self, Hash::default());
        m.root(|m, table| {
            table.set(m.alloc_refs(graph.nodes)?.1);
            for slot in 0..graph.nodes {
                let (m, node) = graph.new_node(m, rng.bits() as i64)?;
                m.set(table.at(m), slot, node);
            }
            for slot in 0..graph.nodes {
                graph.connect(m, table.at(m), at(m, table.at(m), slot), &mut rng);
                m.poll();
            }
            for _ in 0..graph.ops {
                let slot = rng.below(graph.nodes);
                let old = at(m, table.at(m), slot);
                hash.mix(m.read(at(m, old, Node::DATA), 0));
                retire(m, old);
                let (m, fresh) = graph.new_node(m, rng.bits() as i64)?;
                let table = table.at(m);
                m.set(table, slot, fresh);
                graph.connect(m, table, fresh, &mut rng);
                for _ in 0..graph.rewires {
                    hash.mix(graph.rewire(m, table, &mut rng));
                }
            }
            Ok((hash.0, m.global(table.get(m))))
        })
    }

    /// Every live node is in the table, or is the retired target of an edge of one that is.
    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, table: &Self::Part) -> u64 {
        let mut hash = Hash::default();
        each_element(m, table, (0, 1), |m, _, node| {
            hash.mix(m.read(node, Node::ID));
            hash.mix_all(m.elements(at(m, node, Node::DATA)));
            let edges = at(m, node, Node::EDGES);
            (0..m.len(edges)).for_each(|edge| hash.mix(m.read(at(m, edges, edge), Node::ID)));
        });
        hash.0
    }

    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, table: &Self::Part, slice: usize) {
        each_element(m, table, (slice, SLICES), |m, slot, node| {
            retire(m, node);
            m.set(table.at(m), slot, None);
        });
    }
}

impl Graph {
    #[inline(always)]
    fn new_node<B: Barrier>(self, m: &mut Mutator<B>, id: i64) -> Allocated<'_, B, Node> {
        m.root2(
            #[inline(always)]
            |m, data, edges| {
                data.set(m.alloc_array(self.words, |i| id.wrapping_add(i as i64))?.1);
                edges.set(m.alloc_refs(self.degree)?.1);
                m.alloc(|m, node| {
                    node.write(Node::ID, id);
                    node.set(Node::EDGES, edges.get(m));
                    node.set(Node::DATA, data.get(m));
                })
            },
        )
    }

    #[inline(always)]
    fn connect<B: Barrier>(self, m: &Mutator<B>, table: Ref<Refs<Node>>, node: Ref<Node>, rng: &mut Rng) {
        let edges = at(m, node, Node::EDGES);
        for edge in 0..self.degree {
            m.set(edges, edge, m.get(table, rng.below(self.nodes)));
        }
    }

    /// Redirects one edge, and returns the id of its old target.
    #[inline(always)]
    fn rewire<B: Barrier>(self, m: &Mutator<B>, table: Ref<Refs<Node>>, rng: &mut Rng) -> i64 {
        let from = at(m, table, rng.below(self.nodes));
        let edge = rng.below(self.degree);
        let to = m.get(table, rng.below(self.nodes));
        let edges = at(m, from, Node::EDGES);
        let id = m.read(at(m, edges, edge), Node::ID);
        m.set(edges, edge, to);
        id
    }
}

#[inline(always)]
fn retire<B: Barrier>(m: &Mutator<B>, node: Ref<Node>) {
    m.set(node, Node::EDGES, None);
    m.set(node, Node::DATA, None);
}
