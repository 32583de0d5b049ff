//! One word of tracing work.
//!
//! ```text
//!  63  62         33 32          0
//! | 0 |  run length |  position   |
//! | 1 | part number |   object    |
//! ```

use std::ops::Range;

const LENGTH_SHIFT: u32 = 33;
const LONGEST_RUN: usize = 1 << 29;
const PART: u64 = 1 << 63;

/// A single position (an object to mark, or a slot to update), a run of slots to scan, or a part of a large
/// object to copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Task(u64);

impl Task {
    /// A run is scanned whole up to this many slots, and halved above it.
    pub const RUN_SLOTS: usize = if cfg!(loom) { 2 } else { 256 };

    #[inline(always)]
    pub fn single(position: usize) -> Self {
        Self(position as u64)
    }

    #[inline(always)]
    pub fn position(self) -> usize {
        (self.0 & ((1 << LENGTH_SHIFT) - 1)) as usize
    }

    pub fn part(object: usize, number: usize) -> Self {
        Self(PART | (number as u64) << LENGTH_SHIFT | object as u64)
    }

    /// The number of a part.
    #[inline(always)]
    pub fn as_part(self) -> Option<usize> {
        (self.0 & PART != 0).then_some(((self.0 & !PART) >> LENGTH_SHIFT) as usize)
    }

    /// The slots of a run. A part passes for one, so that single positions need only this test.
    #[inline(always)]
    pub fn as_run(self) -> Option<Range<usize>> {
        let length = (self.0 >> LENGTH_SHIFT) as usize;
        (length != 0).then(|| self.position()..self.position() + length)
    }

    /// Splits a task off the end of `slots` again and again, and returns the short start that is left. The largest
    /// tasks come first, so they lie deepest in a stack and are the ones given away.
    pub fn split(mut slots: Range<usize>, mut push: impl FnMut(Self)) -> Range<usize> {
        while slots.len() > Self::RUN_SLOTS {
            let length = (slots.len() / 2).min(LONGEST_RUN);
            slots.end -= length;
            push(Self(slots.end as u64 | (length as u64) << LENGTH_SHIFT));
        }
        slots
    }
}
