//! Stack roots, and the view of all roots that a pause gets.
//!
//! Invariant: a thread's root frames form a list through its native stack. The thread changes the list only while
//! it is running, and a pause reads it only while it is not.

use super::types::{Tag, copyable};
use super::{Mutator, Ref};
use crate::heap::Core;
use crate::memory::Object;
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Precedes the cells of a frame.
#[repr(C)]
struct Link {
    outer: *const Link,
    cells: u32,
}

#[repr(C)]
struct Frame<const N: usize> {
    link: Link,
    cells: [Cell<u32>; N],
}

/// The innermost frame of one thread.
pub(super) struct FrameHead(Cell<*const Link>);

impl Default for FrameHead {
    fn default() -> Self {
        Self(Cell::new(std::ptr::null()))
    }
}

// SAFETY: the safepoint keeps the owner and a pause from using the list at the same time (module invariant).
unsafe impl Send for FrameHead {}
// SAFETY: as for `Send`.
unsafe impl Sync for FrameHead {}

/// A reference that survives collections, for as long as the closure that was given it runs. It starts as null.
pub struct Root<'s, T>(&'s Cell<u32>, Tag<T>);
copyable! { <'s, T> Root<'s, T>; }

impl<T> Root<'_, T> {
    /// The object, where it is now.
    #[inline(always)]
    pub fn get<B>(self, _mutator: &Mutator<B>) -> Option<Ref<'_, T>> {
        Ref::new(self.object())
    }

    /// Like [`Self::get`], for a root that is known to be set.
    #[inline(always)]
    #[track_caller]
    pub fn at<B>(self, mutator: &Mutator<B>) -> Ref<'_, T> {
        self.get(mutator).expect("the root is null")
    }

    /// Keeps `value` alive from now on.
    #[inline(always)]
    pub fn set<'m>(self, value: impl Into<Option<Ref<'m, T>>>) {
        self.0.set(Ref::or_null(value).0 as u32);
    }

    /// Keeps nothing alive from now on.
    #[inline(always)]
    pub fn clear(self) {
        self.0.set(0);
    }

    #[inline(always)]
    pub(super) fn object(self) -> Object {
        Object(self.0.get() as usize)
    }
}

impl<B> Mutator<B> {
    /// Runs `body` with one root.
    #[inline(always)]
    pub fn root<'m, T, R>(&'m mut self, body: impl FnOnce(&'m mut Self, Root<T>) -> R) -> R {
        self.frame(
            #[inline(always)]
            |m, [a]| body(m, Root(a, PhantomData)),
        )
    }

    /// Runs `body` with two roots.
    #[inline(always)]
    pub fn root2<'m, T, U, R>(&'m mut self, body: impl FnOnce(&'m mut Self, Root<T>, Root<U>) -> R) -> R {
        self.frame(
            #[inline(always)]
            |m, [a, b]| body(m, Root(a, PhantomData), Root(b, PhantomData)),
        )
    }

    /// Runs `body` with `N` roots of one type.
    #[inline(always)]
    pub fn roots<'m, const N: usize, T, R>(&'m mut self, body: impl FnOnce(&'m mut Self, [Root<T>; N]) -> R) -> R {
        self.frame(
            #[inline(always)]
            |m, cells: &[_; N]| body(m, cells.each_ref().map(|cell| Root(cell, PhantomData))),
        )
    }

    #[inline(always)]
    fn frame<'m, const N: usize, R>(&'m mut self, body: impl FnOnce(&'m mut Self, &[Cell<u32>; N]) -> R) -> R {
        /// Unlinks the frame, also on unwinding. The head lies outside the mutator, which the result may still borrow.
        struct Unlink(*const FrameHead, *const Link);

        impl Drop for Unlink {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the mutator keeps its post alive, and outlives this call.
                unsafe { (*self.0).0.set(self.1) }
            }
        }

        let head = &self.local.post.frames;
        let frame = Frame { link: Link { outer: head.0.get(), cells: N as u32 }, cells: [const { Cell::new(0) }; N] };
        let _unlink = Unlink(head, frame.link.outer);
        head.0.set(std::ptr::from_ref(&frame).cast());
        body(self, &frame.cells)
    }
}

/// The cells of all non-null roots and weak handles, for the length of one pause.
pub struct Roots {
    strong: Vec<*const AtomicU32>,
    weak: Vec<*const AtomicU32>,
}

// SAFETY: the cells are atomic, and stay put for the pause that owns this value.
unsafe impl Sync for Roots {}

impl Roots {
    /// Also retires every mutator's buffer. The world must be stopped.
    pub(crate) fn gather(core: &Core) -> Self {
        let (mut strong, weak) = core.handles.cells();
        for post in core.threads.posts.lock().iter() {
            let unused = std::mem::take(&mut *post.unused.lock());
            if !unused.is_empty() {
                core.policy.retire(unused);
            }
            let mut link = post.frames.0.get();
            while !link.is_null() {
                // SAFETY: the thread is stopped inside every frame of its list, and a frame's cells follow its link.
                unsafe {
                    let first = link.add(1).cast::<AtomicU32>();
                    let cells = (0..(*link).cells as usize).map(|index| first.add(index));
                    strong.extend(cells.filter(|&cell| (*cell).load(Relaxed) != 0));
                    link = (*link).outer;
                }
            }
        }
        Self { strong, weak }
    }

    /// How many strong roots there are.
    pub fn count(&self) -> usize {
        self.strong.len()
    }

    /// The objects that strong roots refer to. None is null.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        (0..self.count()).map(|index| self.get(index))
    }

    /// The targets of the weak handles, in a fixed order. Those cleared in this pause are null.
    pub fn weak_objects(&self) -> impl Iterator<Item = Object> {
        self.weak.iter().map(|&cell| Object(self.cell(cell).load(Relaxed) as usize))
    }

    pub(crate) fn get(&self, index: usize) -> Object {
        Object(self.cell(self.strong[index]).load(Relaxed) as usize)
    }

    pub(crate) fn set(&self, index: usize, object: Object) {
        self.cell(self.strong[index]).store(object.0 as u32, Relaxed);
    }

    /// Replaces the target of every weak handle with `fate(target)`; null clears the handle.
    pub fn update_weak(&self, fate: impl Fn(Object) -> Object) {
        for (&cell, target) in self.weak.iter().zip(self.weak_objects()).filter(|(_, target)| !target.is_null()) {
            self.cell(cell).store(fate(target).0 as u32, Relaxed);
        }
    }

    fn cell(&self, cell: *const AtomicU32) -> &AtomicU32 {
        // SAFETY: no frame is unlinked and no handle's cell is freed during a pause.
        unsafe { &*cell }
    }
}
