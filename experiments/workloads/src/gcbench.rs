//! GCBench, after Ellis, Kovac and Boehm: complete binary trees of many lifetimes, built top-down (older nodes
//! receive younger children) and bottom-up, beside a long-lived tree and array.

use crate::params::INT;
use crate::traverse::{at, preorder, starting_at};
use crate::tree::{TreeNode, bottom_up, child_numbers, childless};
use crate::{Hash, Key, Params, Rng, SLICES, Workload};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Array, Field, Fresh, Global, Mutator, Root};
use gclab_engine::{OutOfMemory, record};

/// The subtrees this far below the root of the long-lived tree are the slices.
const SLICE_DEPTH: u32 = SLICES.ilog2();

record! {
    pub struct Node {
        refs { LEFT: Node, RIGHT: Node }
        data { DEPTH: i32, TAG: i32 }
    }
}

impl TreeNode for Node {
    const CHILDREN: [Field<Self, Self>; 2] = [Self::LEFT, Self::RIGHT];

    #[inline(always)]
    fn label<B: Barrier>(node: &Fresh<B, Self>, depth: i32, number: i64) {
        node.write(Self::DEPTH, depth);
        node.write(Self::TAG, number as i32);
    }
}

/// The `gcbench` workload. Every thread runs the whole benchmark, so work and live set grow with `threads`.
pub struct GcBench(Params);

impl Workload for GcBench {
    const NAME: &'static str = "gcbench";
    const SUMMARY: &'static str = "Binary trees of many lifetimes: allocation rate, copying of deep young trees";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 2, 1, 0..=INT, "Rounds over all depths"),
        Key::new("stretch", 21, 15, 0..=28, "Depth of the first tree, which also sets the work per depth"),
        Key::new("longlived", 20, 14, SLICE_DEPTH as u64..=28, "Depth of the tree that stays alive"),
        Key::new("array", 2_000_000, 50_000, 0..=INT, "Length of the array that stays alive"),
        Key::new("mindepth", 4, 4, 0..=28, "Depth of the smallest temporary trees"),
        Key::new("maxdepth", 18, 12, 0..=28, "Depth of the largest temporary trees"),
    ];
    type Part = (Global<Node>, Global<Array<i64>>);

    fn recommended_heap(params: &Params) -> u64 {
        params.heap_for_preset(256) * params.threads() as u64
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        Ok(Self(params.clone()))
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, _: usize, mut rng: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        let [stretch, long_lived_depth, min_depth, max_depth] =
            ["stretch", "longlived", "mindepth", "maxdepth"].map(|key| self.0.get(key) as i32);
        let (rounds, length) = (self.0.get("ops"), self.0.get("array"));
        let node_count = |depth: i32| (2_u32 << depth) - 1;
        let mut hash = Hash::default();
        m.roots(|m, [temporary, long_lived]| {
            temporary.set(bottom_up(m, stretch, rng.bits() as i64)?);
            probe_and_drop(m, temporary, rng.bits(), &mut hash);

            top_down(m, long_lived, long_lived_depth, rng.bits() as i64)?;
            let (shared, array) = m.alloc_array(length, |i| if i < length / 2 { rng.bits() as i64 } else { 0 })?;
            let part = (shared.global(long_lived.get(shared)), shared.global(array));
            long_lived.clear();

            for depth in (0..rounds).flat_map(|_| (min_depth..=max_depth).step_by(2)) {
                let trees = 2 * node_count(stretch) / node_count(depth);
                for _ in 0..trees {
                    top_down(m, temporary, depth, rng.bits() as i64)?;
                    probe_and_drop(m, temporary, rng.bits(), &mut hash);
                }
                for _ in 0..trees {
                    temporary.set(bottom_up(m, depth, rng.bits() as i64)?);
                    probe_and_drop(m, temporary, rng.bits(), &mut hash);
                }
            }
            Ok((hash.0, part))
        })
    }

    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, (long_lived, array): &Self::Part) -> u64 {
        let mut hash = Hash::default();
        starting_at(m, long_lived, |m, root| {
            preorder(m, root, Node::CHILDREN, &mut |m, node| {
                hash.mix(m.read(node, Node::DEPTH));
                hash.mix(m.read(node, Node::TAG));
            });
        });
        hash.mix_all(m.elements(array.at(m)));
        hash.0
    }

    /// The bits of `slice`, lowest first, spell the path to the subtree that is cut off.
    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, (long_lived, _): &Self::Part, slice: usize) {
        let turn = |level: u32| Node::CHILDREN[slice >> level & 1];
        let parent = (0..SLICE_DEPTH - 1).fold(long_lived.at(m), |node, level| at(m, node, turn(level)));
        m.set(parent, turn(SLICE_DEPTH - 1), None);
    }
}

#[inline(always)]
fn top_down<B: Barrier>(m: &mut Mutator<B>, root: Root<Node>, depth: i32, tag: i64) -> Result<(), OutOfMemory> {
    root.set(childless(m, depth, tag)?.1);
    if depth == 0 { Ok(()) } else { populate(m, root, depth, tag) }
}

#[inline(always)]
fn populate<B: Barrier>(m: &mut Mutator<B>, node: Root<Node>, depth: i32, tag: i64) -> Result<(), OutOfMemory> {
    let tags = child_numbers(tag);
    let (shared, left) = childless(m, depth - 1, tags[0])?;
    shared.set(node.at(shared), Node::LEFT, left);
    let (shared, right) = childless(m, depth - 1, tags[1])?;
    shared.set(node.at(shared), Node::RIGHT, right);
    if depth == 1 { Ok(()) } else { populate_children(m, node, depth - 1, tag) }
}

fn populate_children<B: Barrier>(
    m: &mut Mutator<B>,
    node: Root<Node>,
    depth: i32,
    tag: i64,
) -> Result<(), OutOfMemory> {
    m.root(|m, child| {
        let tags = child_numbers(tag);
        child.set(m.get(node.at(m), Node::LEFT));
        populate(m, child, depth, tags[0])?;
        child.set(m.get(node.at(m), Node::RIGHT));
        populate(m, child, depth, tags[1])
    })
}

/// Reads one path from the root to a leaf.
#[inline(always)]
fn probe_and_drop<B: Barrier>(m: &Mutator<B>, tree: Root<Node>, mut path: u64, hash: &mut Hash) {
    let mut here = tree.get(m);
    while let Some(node) = here {
        hash.mix(m.read(node, Node::TAG));
        here = m.get(node, if path & 1 == 0 { Node::LEFT } else { Node::RIGHT });
        path >>= 1;
    }
    tree.clear();
}
