//! A worker's private work: a stack for depth-first order, and a short queue in which cache misses overlap.
//!
//! Tracing is bound by memory latency. A task near its parent is done at once, which keeps families together; a
//! distant one is prefetched and waits in the queue while others are done.

use crate::memory::Object;
use crate::workers::Task;

/// Objects this close to their parent count as near.
const NEAR_WORDS: usize = 128;

#[inline(always)]
pub(super) fn is_near(child: Object, parent: Object) -> bool {
    (child.0 + NEAR_WORDS).wrapping_sub(parent.0) < 2 * NEAR_WORDS
}

/// Pushes the tasks for which `candidate(index)` says so, last index first, without a branch on the answers.
#[inline(always)]
pub(super) fn push_chosen(stack: &mut Vec<Task>, count: usize, mut candidate: impl FnMut(usize) -> (Task, bool)) {
    stack.reserve(count);
    let (start, mut length, mut index) = (stack.as_mut_ptr(), stack.len(), count);
    while index > 0 {
        index -= 1;
        let (task, is_chosen) = candidate(index);
        // SAFETY: fewer than `count` tasks have been added, and that many are reserved.
        unsafe { start.add(length).write(task) };
        length += usize::from(is_chosen);
    }
    // SAFETY: every task below `length` has been written.
    unsafe { stack.set_len(length) };
}

const RING: usize = 32;

/// A queue that holds at most `DEPTH` entries.
pub(super) struct Pipeline<T, const DEPTH: usize> {
    entries: [T; RING],
    entered: usize,
    left: usize,
}

impl<T: Copy + Default, const DEPTH: usize> Pipeline<T, DEPTH> {
    pub fn new() -> Self {
        const { assert!(DEPTH < RING) };
        Self { entries: [T::default(); RING], entered: 0, left: 0 }
    }

    /// Adds `entry`, and returns the oldest if the queue was full.
    #[inline(always)]
    pub fn push(&mut self, entry: T) -> Option<T> {
        self.entries[self.entered % RING] = entry;
        self.entered += 1;
        if self.entered - self.left > DEPTH { self.pop() } else { None }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        let oldest = self.ahead(0)?;
        self.left += 1;
        Some(oldest)
    }

    /// The entry that has `places` others before it.
    #[inline(always)]
    pub fn ahead(&self, places: usize) -> Option<T> {
        (self.left + places < self.entered).then(|| self.entries[(self.left + places) % RING])
    }
}
