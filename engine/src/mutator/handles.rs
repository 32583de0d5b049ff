//! Global and weak handles, which may outlive threads and move between them.
//!
//! Invariant: the heap's table shares each handle's cell, and lets go of it only between collections. So a handle
//! may be dropped at any time, even during a pause.

use super::types::Tag;
use super::{Mutator, Ref};
use crate::barrier::Barrier;
use crate::memory::Object;
use crate::sync::Mutex;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

#[derive(Default)]
struct Cells(Mutex<Vec<Arc<AtomicU32>>>);

impl Cells {
    fn add(&self, object: Object) -> Arc<AtomicU32> {
        let (cell, mut cells) = (Arc::new(AtomicU32::new(object.0 as u32)), self.0.lock());
        if cells.len() == cells.capacity() {
            cells.retain(|cell| Arc::strong_count(cell) > 1);
            let live = cells.len();
            cells.reserve(live);
        }
        cells.push(Arc::clone(&cell));
        cell
    }

    fn in_use(&self) -> Vec<*const AtomicU32> {
        let mut cells = self.0.lock();
        cells.retain(|cell| Arc::strong_count(cell) > 1);
        cells.iter().filter(|cell| cell.load(Relaxed) != 0).map(Arc::as_ptr).collect()
    }
}

/// The handles of one heap.
pub(crate) struct Handles {
    /// Never used by another heap of this process.
    heap: u64,
    strong: Cells,
    weak: Cells,
}

impl Default for Handles {
    fn default() -> Self {
        static HEAPS: AtomicU64 = AtomicU64::new(0);
        Self { heap: HEAPS.fetch_add(1, Relaxed), strong: Cells::default(), weak: Cells::default() }
    }
}

impl Handles {
    /// The non-null strong and weak cells.
    pub(super) fn cells(&self) -> (Vec<*const AtomicU32>, Vec<*const AtomicU32>) {
        (self.strong.in_use(), self.weak.in_use())
    }
}

struct Handle {
    cell: Arc<AtomicU32>,
    heap: u64,
}

impl Handle {
    #[inline(always)]
    fn cell<B>(&self, mutator: &Mutator<B>) -> &AtomicU32 {
        assert!(self.heap == mutator.local.core.handles.heap, "this handle belongs to another heap");
        &self.cell
    }

    /// Pairs with the store in [`Global::set`], so the target's initialising stores are visible.
    #[inline(always)]
    fn load<B>(&self, mutator: &Mutator<B>) -> Object {
        Object(self.cell(mutator).load(Acquire) as usize)
    }
}

/// A root that lasts until it is dropped. Using it with another heap's mutator panics.
pub struct Global<T>(Handle, Tag<T>);

impl<T> Global<T> {
    /// The object, where it is now.
    #[inline(always)]
    pub fn get<'m, B>(&self, mutator: &'m Mutator<B>) -> Option<Ref<'m, T>> {
        Ref::new(self.0.load(mutator))
    }

    /// Like [`Self::get`], for a root that is known to be set.
    #[inline(always)]
    #[track_caller]
    pub fn at<'m, B>(&self, mutator: &'m Mutator<B>) -> Ref<'m, T> {
        self.get(mutator).expect("the root is null")
    }

    /// Keeps `value` alive from now on.
    #[inline(always)]
    pub fn set<'m, B>(&self, mutator: &'m Mutator<B>, value: impl Into<Option<Ref<'m, T>>>) {
        // Pairs with `Handle::load`.
        self.0.cell(mutator).store(Ref::or_null(value).0 as u32, Release);
    }
}

/// A reference that does not keep its target alive. Using it with another heap's mutator panics.
pub struct Weak<T>(Handle, Tag<T>);

impl<T> Weak<T> {
    /// The target, unless a collection has found it unreachable.
    #[inline]
    pub fn get<'m, B: Barrier>(&self, mutator: &'m Mutator<B>) -> Option<Ref<'m, T>> {
        Ref::new(self.0.load(mutator)).inspect(|target| mutator.barrier.on_weak_load(target.object()))
    }
}

impl<B> Mutator<B> {
    /// Makes a global root.
    pub fn global<'m, T>(&'m self, value: impl Into<Option<Ref<'m, T>>>) -> Global<T> {
        let handles = &self.local.core.handles;
        Global(Handle { cell: handles.strong.add(Ref::or_null(value)), heap: handles.heap }, PhantomData)
    }

    /// Makes a weak handle.
    pub fn weak<T>(&self, target: Ref<T>) -> Weak<T> {
        let handles = &self.local.core.handles;
        Weak(Handle { cell: handles.weak.add(target.object()), heap: handles.heap }, PhantomData)
    }
}
