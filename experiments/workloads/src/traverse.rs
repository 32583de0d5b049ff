//! Loops over the heap that allocate nothing.
//!
//! Invariant: those that take the mutator mutably poll after every step.

use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Field, Global, Mutator, Ref, RefKey, Refs, Root};

/// Reads a reference that the workload knows to be set.
#[inline(always)]
#[track_caller]
pub fn at<'m, B: Barrier, T, K: RefKey<T>>(m: &'m Mutator<B>, holder: Ref<T>, key: K) -> Ref<'m, K::Target> {
    m.get(holder, key).expect("the reference is null")
}

/// Runs `body` with a stack root that starts as `global`.
#[inline(always)]
pub fn starting_at<B, T, R>(
    m: &mut Mutator<B>,
    global: &Global<T>,
    body: impl FnOnce(&mut Mutator<B>, Root<T>) -> R,
) -> R {
    m.root(|m, root| {
        root.set(global.get(m));
        body(m, root)
    })
}

/// Moves `cursor` on with `step` until it is null. In between polls it stays in a register.
#[inline(always)]
pub fn follow<B: Barrier, T>(
    m: &mut Mutator<B>,
    cursor: Root<T>,
    mut step: impl for<'m> FnMut(&'m Mutator<B>, Ref<'m, T>) -> Option<Ref<'m, T>>,
) {
    let mut here = cursor.get(m);
    while let Some(object) = here {
        here = step(m, object);
        if m.should_poll() {
            cursor.set(here);
            m.poll();
            here = cursor.get(m);
        }
    }
    cursor.clear();
}

/// Visits every `stride`-th element of `array` from index `first` on, skipping nulls.
#[inline(always)]
pub fn each_element<B: Barrier, T>(
    m: &mut Mutator<B>,
    array: &Global<Refs<T>>,
    (first, stride): (usize, usize),
    mut visit: impl FnMut(&Mutator<B>, usize, Ref<T>),
) {
    starting_at(m, array, |m, array| {
        for index in (first..m.len(array.at(m))).step_by(stride) {
            if let Some(element) = m.get(array.at(m), index) {
                visit(m, index, element);
            }
            m.poll();
        }
    });
}

/// Visits a binary tree in pre-order, and leaves `node` null.
pub fn preorder<B: Barrier, T>(
    m: &mut Mutator<B>,
    node: Root<T>,
    [left, right]: [Field<T, T>; 2],
    visit: &mut impl FnMut(&Mutator<B>, Ref<T>),
) {
    m.root(|m, child| {
        while let Some(here) = node.get(m) {
            visit(m, here);
            child.set(m.get(here, left));
            node.set(m.get(here, right));
            m.poll();
            if child.get(m).is_some() {
                preorder(m, child, [left, right], visit);
            }
        }
    });
}
