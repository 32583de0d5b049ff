//! Sets mark bits for one worker. Neighbouring objects share a bitmap word, so it holds that word back until it moves
//! to another, and pays for one atomic operation instead of one per object.
//!
//! Invariant: every bit reaches the bitmap by the time that the pen is dropped.

use crate::memory::{Bitmap, Object, low_bits};
use crate::sync::Ordering::Relaxed;
use crate::sync::racy_point;
use crate::workers::lockstep::{Mode, Unit};
use std::marker::PhantomData;

pub(super) struct Pen<W: Mode> {
    marks: Bitmap,
    index: usize,
    /// That word as it was read, with the bits set since.
    bits: u64,
    mode: PhantomData<W>,
}

impl<W: Mode> Pen<W> {
    /// Starts on word 0, which covers only null.
    #[inline(always)]
    pub fn new(marks: Bitmap) -> Self {
        Self { marks, index: 0, bits: marks.word(0), mode: PhantomData }
    }

    #[inline(always)]
    pub fn is_marked(&mut self, object: Object) -> bool {
        if object.0 / 64 != self.index {
            self.move_to(object.0 / 64);
        }
        self.bits >> (object.0 % 64) & 1 != 0
    }

    /// Marks the `words` words of `object`, which [`Self::is_marked`] was last asked about. Returns whether they reach
    /// the end of the bitmap word.
    #[inline(always)]
    pub fn mark(&mut self, object: Object, words: usize) -> bool {
        let (shift, end) = (object.0 % 64, object.0 + words);
        if shift + words < 64 {
            self.bits |= low_bits(words) << shift;
            return false;
        }
        self.bits |= u64::MAX << shift;
        (self.index + 1..end / 64).for_each(|index| self.marks.cell(index).store(u64::MAX, Relaxed));
        W::charge(Unit::Block, words / 64);
        self.move_to(end / 64);
        self.bits |= low_bits(end % 64);
        true
    }

    #[inline(always)]
    fn move_to(&mut self, index: usize) {
        self.write_back();
        (self.index, self.bits) = (index, self.marks.word(index));
    }

    /// Runs `body`, which sets bits by other means.
    #[inline(always)]
    pub fn lifted<R>(&mut self, body: impl FnOnce() -> R) -> R {
        self.move_to(0);
        body()
    }

    #[inline(always)]
    fn write_back(&self) {
        if self.bits != 0 {
            Self::set(self.marks, self.index, self.bits);
        }
    }

    /// Sets `bits` in word `index` at once.
    #[inline(always)]
    pub fn set(marks: Bitmap, index: usize, bits: u64) {
        if W::SHARED {
            W::write_marks(index);
            racy_point(128);
            marks.cell(index).fetch_or(bits, Relaxed);
        } else {
            marks.cell(index).store(marks.word(index) | bits, Relaxed);
        }
    }
}

impl<W: Mode> Drop for Pen<W> {
    #[inline(always)]
    fn drop(&mut self) {
        self.write_back();
    }
}
