//! A worker's private work, in an order that hides memory latency.
//!
//! An object that lies near its parent is done at once, depth first, which keeps families together and makes branches
//! predictable. A distant one waits on a stack, and then in a short [`Pipeline`] while its cache lines arrive. So
//! tracing goes from one [`Cluster`] of near objects to the next.

use crate::memory::{Memory, Object};
use crate::workers::Task;

/// Objects this close to their parent count as near.
const NEAR_WORDS: usize = 128;
pub(super) const LINE_WORDS: usize = 8;
/// The most near objects that may wait; more count as distant.
const CLUSTER_ROOM: usize = if cfg!(loom) { 2 } else { 32 };

#[inline(always)]
pub(super) fn is_near(child: Object, parent: Object) -> bool {
    (child.0 + NEAR_WORDS).wrapping_sub(parent.0) < 2 * NEAR_WORDS
}

/// The near objects that are waiting. It is a local variable, so that its count stays in a register.
pub(super) struct Cluster<'a, T> {
    waiting: &'a mut [T; CLUSTER_ROOM],
    count: usize,
}

pub(super) type ClusterRoom<T> = [T; CLUSTER_ROOM];

impl<'a, T: Copy> Cluster<'a, T> {
    #[inline(always)]
    pub fn new(waiting: &'a mut ClusterRoom<T>) -> Self {
        Self { waiting, count: 0 }
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.count < CLUSTER_ROOM
    }

    #[inline(always)]
    pub fn push(&mut self, entry: T) {
        self.waiting[self.count % CLUSTER_ROOM] = entry;
        self.count += 1;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.count = self.count.checked_sub(1)?;
        Some(self.waiting[self.count % CLUSTER_ROOM])
    }
}

/// How far recent clusters reached from their first object, which is how much of the next ones to prefetch.
#[derive(Default)]
pub(super) struct Reach {
    /// Decaying sums, in words: [`Self::SCALE`] times the mean.
    behind: usize,
    ahead: usize,
}

impl Reach {
    const SCALE: usize = 8;
    const MOST_WORDS: usize = 10 * LINE_WORDS;
    /// Clusters vary widely, and a line too many costs far less than a line too few.
    const MARGIN: usize = 3;

    /// A cluster that began at `first` covered the words `lowest..highest`.
    #[inline(always)]
    pub fn observe(&mut self, first: Object, lowest: usize, highest: usize) {
        self.behind += (first.0 - lowest).min(Self::MOST_WORDS);
        self.ahead += (highest - first.0).min(Self::MOST_WORDS);
        self.behind -= self.behind / (Self::SCALE + 1);
        self.ahead -= self.ahead / (Self::SCALE + 1);
    }

    #[inline(always)]
    pub fn prefetch(&self, memory: Memory, first: Object) {
        let lines = |sum: usize| (Self::MARGIN * sum / Self::SCALE + LINE_WORDS / 2) / LINE_WORDS;
        for line in 0..lines(self.behind) {
            memory.prefetch(first.0.wrapping_sub((line + 1) * LINE_WORDS));
        }
        for line in 0..lines(self.ahead) {
            memory.prefetch(first.0 + (line + 1) * LINE_WORDS);
        }
    }
}

/// Pushes `task` if it `is_chosen`, without a branch on that. The stack must have room.
#[inline(always)]
pub(super) fn push_if(stack: &mut Vec<Task>, task: Task, is_chosen: bool) {
    debug_assert!(stack.len() < stack.capacity());
    // SAFETY: the caller has reserved room, and the task is written before it is counted.
    unsafe {
        stack.as_mut_ptr().add(stack.len()).write(task);
        stack.set_len(stack.len() + usize::from(is_chosen));
    }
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

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entered - self.left
    }

    /// The entry that has `places` others before it.
    #[inline(always)]
    pub fn ahead(&self, places: usize) -> Option<T> {
        (self.left + places < self.entered).then(|| self.entries[(self.left + places) % RING])
    }
}
