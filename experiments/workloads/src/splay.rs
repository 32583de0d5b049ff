//! A splay tree of constant size whose entries carry payload trees. Each operation inserts a random key and removes
//! its predecessor, so nearly everything survives the young generation and dies later, and splaying keeps storing
//! young references into old nodes.

use crate::params::INT;
use crate::traverse::{at, preorder, starting_at};
use crate::{Hash, Key, Params, Rng, SLICES, Workload};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Array, Either, Field, Global, Mutator, OneOf, Ref, Root};
use gclab_engine::{OutOfMemory, record};

const LEAF_NUMBERS: usize = 10;
const LEAF_TEXT: usize = 20;

type Payload = Either<Branch, Leaf>;

record! {
    pub struct Node {
        refs { LEFT: Node, RIGHT: Node, PAYLOAD: Payload }
        data { KEY: i64 }
    }

    pub struct Branch {
        refs { LEFT: Payload, RIGHT: Payload }
    }

    pub struct Leaf {
        refs { NUMBERS: Array<i32>, TEXT: Array<i8> }
    }
}

/// The `splay` workload. Each thread owns a tree.
pub struct Splay {
    ops: usize,
    nodes: usize,
    depth: usize,
}

impl Workload for Splay {
    const NAME: &'static str = "splay";
    const SUMMARY: &'static str = "A splay tree with payloads: promotion of nearly everything, old-to-young stores";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 800_000, 20_000, 0..=INT, "Insertions, each followed by a removal").divided(),
        Key::new("nodes", 100_000, 4000, SLICES as u64..=INT, "Entries that stay alive").divided(),
        Key::new("depth", 3, 3, 0..=20, "Depth of each entry's payload tree"),
    ];
    type Part = Global<Node>;

    fn recommended_heap(params: &Params) -> u64 {
        params.heap_for_preset(256)
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        Ok(Self { ops: params.share("ops"), nodes: params.share("nodes"), depth: params.get("depth") })
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, _: usize, mut rng: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        let mut hash = Hash::default();
        m.root2(|m, root, payload| {
            for step in 0..self.nodes + self.ops {
                let key = splay_to_fresh_key(m, root, &mut rng);
                payload.set(new_payload(m, self.depth, key as u32)?);
                insert(m, root, key, payload)?;
                if step >= self.nodes {
                    read_one_path(m, remove_below_root(m, root), &mut hash);
                }
            }
            Ok((hash.0, m.global(root.get(m))))
        })
    }

    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, root: &Self::Part) -> u64 {
        let mut hash = Hash::default();
        each_node(m, root, |m, node| {
            hash.mix(m.read(node, Node::KEY));
            if let Some(payload) = m.get(node, Node::PAYLOAD) {
                hash = walk_payload(m, payload, hash);
            }
        });
        hash.0
    }

    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, root: &Self::Part, slice: usize) {
        each_node(m, root, |m, node| {
            if m.read(node, Node::KEY) as usize % SLICES == slice {
                m.set(node, Node::PAYLOAD, None);
            }
        });
    }
}

/// Draws keys until one is not in the tree, whose root is then that key's neighbour.
#[inline(always)]
fn splay_to_fresh_key<B: Barrier>(m: &Mutator<B>, root: Root<Node>, rng: &mut Rng) -> i64 {
    loop {
        let key = (rng.bits() >> 1) as i64;
        let top = root.get(m).map(|top| splay(m, top, key));
        root.set(top);
        if top.is_none_or(|top| m.read(top, Node::KEY) != key) {
            return key;
        }
    }
}

/// Makes a new root, which takes over `payload`.
#[inline(always)]
fn insert<B: Barrier>(
    m: &mut Mutator<B>,
    root: Root<Node>,
    key: i64,
    payload: Root<Payload>,
) -> Result<(), OutOfMemory> {
    let (m, node) = m.alloc(|m, node| {
        node.write(Node::KEY, key);
        node.set(Node::PAYLOAD, payload.get(m));
    })?;
    payload.clear();
    match root.get(m) {
        Some(top) if key < m.read(top, Node::KEY) => {
            m.set(node, Node::LEFT, m.get(top, Node::LEFT));
            m.set(node, Node::RIGHT, top);
            m.set(top, Node::LEFT, None);
        }
        Some(top) => {
            m.set(node, Node::LEFT, top);
            m.set(node, Node::RIGHT, m.get(top, Node::RIGHT));
            m.set(top, Node::RIGHT, None);
        }
        None => {}
    }
    root.set(node);
    Ok(())
}

/// Removes the root's predecessor, or the root if it has none.
#[inline(always)]
fn remove_below_root<'m, B: Barrier>(m: &'m Mutator<B>, root: Root<Node>) -> Ref<'m, Node> {
    let top = root.at(m);
    let Some(left) = m.get(top, Node::LEFT) else {
        root.set(m.get(top, Node::RIGHT));
        return top;
    };
    let removed = splay(m, left, m.read(top, Node::KEY));
    m.set(top, Node::LEFT, m.get(removed, Node::LEFT));
    removed
}

#[inline(always)]
fn read_one_path<B: Barrier>(m: &Mutator<B>, node: Ref<Node>, hash: &mut Hash) {
    let key = m.read(node, Node::KEY);
    let (mut payload, mut path) = (at(m, node, Node::PAYLOAD), key);
    let leaf = loop {
        match m.which(payload) {
            OneOf::First(branch) => payload = at(m, branch, if path & 1 == 0 { Branch::LEFT } else { Branch::RIGHT }),
            OneOf::Second(leaf) => break leaf,
        }
        path >>= 1;
    };
    hash.mix(key);
    hash.mix(m.read(at(m, leaf, Leaf::NUMBERS), LEAF_NUMBERS - 1));
    hash.mix(m.read(at(m, leaf, Leaf::TEXT), LEAF_TEXT - 1));
}

/// The nodes that a splay has passed on one side. Each hangs from the `inward` field of the one before.
struct Passed<'m> {
    first: Option<Ref<'m, Node>>,
    last: Option<Ref<'m, Node>>,
    inward: Field<Node, Node>,
    outward: Field<Node, Node>,
}

impl<'m> Passed<'m> {
    /// Moves `top` one or two levels inward and returns true, unless the path ends there.
    #[inline(always)]
    fn descend<B: Barrier>(
        &mut self,
        m: &'m Mutator<B>,
        top: &mut Ref<'m, Node>,
        is_past: impl Fn(i64) -> bool,
    ) -> bool {
        let Some(mut child) = m.get(*top, self.inward) else { return false };
        if is_past(m.read(child, Node::KEY)) {
            m.set(*top, self.inward, m.get(child, self.outward));
            m.set(child, self.outward, *top);
            *top = child;
            let Some(next) = m.get(child, self.inward) else { return false };
            child = next;
        }
        match self.last.replace(*top) {
            Some(last) => m.set(last, self.inward, *top),
            None => self.first = Some(*top),
        }
        *top = child;
        true
    }

    #[inline(always)]
    fn hang_from<B: Barrier>(self, m: &'m Mutator<B>, top: Ref<'m, Node>) {
        if let Some(last) = self.last {
            m.set(last, self.inward, m.get(top, self.outward));
            m.set(top, self.outward, self.first);
        }
    }
}

/// Splays top-down. Returns the new root: the node with this key, or the last one on its path.
fn splay<'m, B: Barrier>(m: &'m Mutator<B>, mut top: Ref<'m, Node>, key: i64) -> Ref<'m, Node> {
    let mut smaller = Passed { first: None, last: None, inward: Node::RIGHT, outward: Node::LEFT };
    let mut larger = Passed { first: None, last: None, inward: Node::LEFT, outward: Node::RIGHT };
    loop {
        let here = m.read(top, Node::KEY);
        let has_moved = if key < here {
            larger.descend(m, &mut top, |child| key < child)
        } else {
            key != here && smaller.descend(m, &mut top, |child| key > child)
        };
        if !has_moved {
            break;
        }
    }
    smaller.hang_from(m, top);
    larger.hang_from(m, top);
    top
}

#[inline(always)]
fn new_payload<B: Barrier>(m: &mut Mutator<B>, depth: usize, tag: u32) -> Result<Ref<'_, Payload>, OutOfMemory> {
    if depth > 0 {
        return new_branch(m, depth, tag);
    }
    m.root2(
        #[inline(always)]
        |m, numbers, text| {
            numbers.set(m.alloc_array(LEAF_NUMBERS, |i| tag.wrapping_add(i as u32) as i32)?.1);
            text.set(m.alloc_array(LEAF_TEXT, |i| (tag >> i) as i8)?.1);
            let (_, leaf) = m.alloc(|m, leaf| {
                leaf.set(Leaf::NUMBERS, numbers.get(m));
                leaf.set(Leaf::TEXT, text.get(m));
            })?;
            Ok(leaf.second())
        },
    )
}

fn new_branch<B: Barrier>(m: &mut Mutator<B>, depth: usize, tag: u32) -> Result<Ref<'_, Payload>, OutOfMemory> {
    m.root2(|m, left, right| {
        left.set(new_payload(m, depth - 1, tag << 1)?);
        right.set(new_payload(m, depth - 1, tag << 1 | 1)?);
        let (_, branch) = m.alloc(|m, branch| {
            branch.set(Branch::LEFT, left.get(m));
            branch.set(Branch::RIGHT, right.get(m));
        })?;
        Ok(branch.first())
    })
}

/// Random keys keep the recursion shallow.
fn each_node<B: Barrier>(m: &mut Mutator<B>, root: &Global<Node>, mut visit: impl FnMut(&Mutator<B>, Ref<Node>)) {
    starting_at(m, root, |m, root| preorder(m, root, [Node::LEFT, Node::RIGHT], &mut visit));
}

fn walk_payload<B: Barrier>(m: &Mutator<B>, payload: Ref<Payload>, mut hash: Hash) -> Hash {
    match m.which(payload) {
        OneOf::First(branch) => {
            hash = walk_payload(m, at(m, branch, Branch::LEFT), hash);
            walk_payload(m, at(m, branch, Branch::RIGHT), hash)
        }
        OneOf::Second(leaf) => {
            hash.mix_all(m.elements(at(m, leaf, Leaf::NUMBERS)));
            hash.mix_all(m.elements(at(m, leaf, Leaf::TEXT)));
            hash
        }
    }
}
