//! Complete binary trees, whose nodes are numbered as in a heap: the children of `n` are `2n` and `2n + 1`.

use gclab_engine::OutOfMemory;
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Allocated, Field, Fresh, Mutator, Record, Ref};

/// The node of a complete binary tree.
pub trait TreeNode: Record + Sized {
    /// Its left and right reference.
    const CHILDREN: [Field<Self, Self>; 2];

    /// Writes its scalars.
    fn label<B: Barrier>(node: &Fresh<B, Self>, depth: i32, number: i64);
}

#[inline(always)]
pub fn child_numbers(number: i64) -> [i64; 2] {
    [number << 1, number << 1 | 1]
}

/// A node without children.
#[inline(always)]
pub fn childless<B: Barrier, T: TreeNode>(m: &mut Mutator<B>, depth: i32, number: i64) -> Allocated<'_, B, T> {
    m.alloc(|_, node| T::label(&node, depth, number))
}

/// Allocates each node after its children.
#[inline(always)]
pub fn bottom_up<B: Barrier, T: TreeNode>(
    m: &mut Mutator<B>,
    depth: i32,
    number: i64,
) -> Result<Ref<'_, T>, OutOfMemory> {
    if depth == 0 { Ok(childless(m, 0, number)?.1) } else { parent(m, depth, number) }
}

fn parent<B: Barrier, T: TreeNode>(m: &mut Mutator<B>, depth: i32, number: i64) -> Result<Ref<'_, T>, OutOfMemory> {
    m.root2(|m, left, right| {
        let numbers = child_numbers(number);
        left.set(bottom_up(m, depth - 1, numbers[0])?);
        right.set(bottom_up(m, depth - 1, numbers[1])?);
        let (_, node) = m.alloc(|m, node| {
            node.set(T::CHILDREN[0], left.get(m));
            node.set(T::CHILDREN[1], right.get(m));
            T::label(&node, depth, number);
        })?;
        Ok(node)
    })
}
