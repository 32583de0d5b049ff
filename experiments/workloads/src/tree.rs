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
    m.alloc(|_, node| T::label(node, depth, number))
}

/// Allocates each node after its children.
#[inline(always)]
pub fn bottom_up<B: Barrier, T: TreeNode>(m: &mut Mutator<B>, depth: i32, number: i64) -> Built<'_, T> {
    if depth == 0 { Ok(childless(m, 0, number)?.1) } else { two_levels(m, depth, number) }
}

type Built<'m, T> = Result<Ref<'m, T>, OutOfMemory>;

/// A call costs as much as a node, so one level of the recursion is inlined, as HotSpot's compiler does.
fn two_levels<B: Barrier, T: TreeNode>(m: &mut Mutator<B>, depth: i32, number: i64) -> Built<'_, T> {
    parent(
        m,
        (depth, number),
        #[inline(always)]
        |m, depth, number| {
            if depth == 0 { Ok(childless(m, 0, number)?.1) } else { parent(m, (depth, number), bottom_up) }
        },
    )
}

#[inline(always)]
fn parent<B: Barrier, T: TreeNode>(
    m: &mut Mutator<B>,
    (depth, number): (i32, i64),
    child: impl Fn(&mut Mutator<B>, i32, i64) -> Built<'_, T>,
) -> Built<'_, T> {
    m.root2(
        #[inline(always)]
        |m, left, right| {
            let numbers = child_numbers(number);
            left.set(child(m, depth - 1, numbers[0])?);
            right.set(child(m, depth - 1, numbers[1])?);
            let (_, node) = m.alloc(|m, node| {
                node.set(T::CHILDREN[0], left.get(m));
                node.set(T::CHILDREN[1], right.get(m));
                T::label(node, depth, number);
            })?;
            Ok(node)
        },
    )
}
