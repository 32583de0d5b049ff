//! Access to the words of one heap.
//!
//! Under loom, which has no mixed-size atomics, headers and slots are two arrays of model atomics beside the plain
//! bytes that hold scalar data. Whatever copies or clears words does so in all three.

use super::{Header, Object, Slot, Span, Storage, Table, WORD_BYTES, prefetch};
use crate::ConfigError;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU32, AtomicU64};
use std::ops::Range;

/// How many words [`Memory::overcopy`] may read and write past the end of what it was asked to copy.
pub(crate) const OVERCOPY_WORDS: usize = if cfg!(loom) { 0 } else { 4 };

/// Fills freed memory under `--verify`. As a header it is a free chunk, and as a reference it is outside most heaps.
pub(crate) const POISON: u64 = 0xDEAD_DE8C_DEAD_DE8C;

/// A handle to the words of a heap. It trusts every address that it is given.
#[derive(Clone, Copy)]
pub struct Memory {
    bytes: Table<u8>,
    #[cfg(loom)]
    headers: Table<AtomicU64>,
    #[cfg(loom)]
    slots: Table<AtomicU32>,
}

impl Memory {
    pub(crate) fn new(storage: &mut Storage, words: usize) -> Result<Self, ConfigError> {
        let padded = words + OVERCOPY_WORDS;
        Ok(Self {
            bytes: storage.bytes(padded * WORD_BYTES, padded)?,
            #[cfg(loom)]
            headers: storage.table(words, words)?,
            #[cfg(loom)]
            slots: storage.table(2 * words, words)?,
        })
    }

    /// The address of the byte `offset` bytes into `object`.
    #[inline(always)]
    pub(crate) fn data<T>(self, object: Object, offset: usize) -> *mut T {
        let index = object.0 * WORD_BYTES + offset;
        debug_assert!(std::ptr::eq(self.bytes.at(index), self.bytes.address(index)));
        self.bytes.address(index).cast()
    }

    #[inline(always)]
    pub(crate) fn header_cell(&self, object: Object) -> &AtomicU64 {
        #[cfg(loom)]
        return self.headers.at(object.0);
        #[cfg(not(loom))]
        // SAFETY: the word is inside the reservation and aligned, and it is used as a header (`memory`, 2 and 3).
        unsafe {
            AtomicU64::from_ptr(self.data(object, 0))
        }
    }

    /// The atomic cell of `slot`, for a barrier that needs an operation of its own.
    #[inline(always)]
    pub fn slot_cell(&self, slot: Slot) -> &AtomicU32 {
        #[cfg(loom)]
        return self.slots.at(slot.0);
        #[cfg(not(loom))]
        // SAFETY: the cell is inside the reservation and aligned, and it is used as a slot (`memory`, 2 and 3).
        unsafe {
            AtomicU32::from_ptr(self.data(Object::NULL, 4 * slot.0))
        }
    }

    /// Reads the header of `object`.
    #[inline(always)]
    pub fn header(self, object: Object) -> Header {
        Header(self.header_cell(object).load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn set_header(self, object: Object, header: Header) {
        self.header_cell(object).store(header.0, Relaxed);
    }

    /// Reads a reference. Pairs with [`Self::store`], so the target's initialising stores are visible.
    #[inline(always)]
    pub fn load(self, slot: Slot) -> Object {
        Object(self.slot_cell(slot).load(Acquire) as usize)
    }

    /// Writes a reference, with no barrier. Pairs with [`Self::load`].
    #[inline(always)]
    pub fn store(self, slot: Slot, value: Object) {
        self.slot_cell(slot).store(value.0 as u32, Release);
    }

    /// Reads a reference where a safepoint already orders everything, or the target is not followed.
    #[inline(always)]
    pub fn peek(self, slot: Slot) -> Object {
        Object(self.slot_cell(slot).load(Relaxed) as usize)
    }

    /// Writes a reference in a pause.
    #[inline(always)]
    pub(crate) fn poke(self, slot: Slot, value: Object) {
        self.slot_cell(slot).store(value.0 as u32, Relaxed);
    }

    /// Writes a reference into an object that no other thread can see yet.
    #[inline(always)]
    pub(crate) fn initialise(self, slot: Slot, value: Object) {
        #[cfg(loom)]
        self.poke(slot, value);
        #[cfg(not(loom))]
        // SAFETY: the object is private. A plain write lets the compiler drop the zeroing that it overwrites.
        unsafe {
            self.data::<u32>(Object::NULL, 4 * slot.0).write(value.0 as u32);
        }
    }

    /// The length of `array`.
    #[inline(always)]
    pub(crate) fn length(self, array: Object) -> usize {
        // SAFETY: an array has its length after the header, written once before the array is published.
        unsafe { self.data::<u32>(array, WORD_BYTES).read() as usize }
    }

    /// The size in words and the reference cells of `object`, whose header is `header`.
    #[inline(always)]
    pub(crate) fn shape(self, object: Object, header: Header) -> (usize, Range<usize>) {
        let (words, references) = match header.short_words() {
            0 => header.long_shape(self.length(object)),
            words => (words, header.short_references()),
        };
        let first = object.cell(header.first_reference()).0;
        (words, first..first + references)
    }

    /// The words that `object` occupies.
    #[inline(always)]
    pub fn extent(self, object: Object) -> Span {
        object.0..object.0 + self.shape(object, self.header(object)).0
    }

    /// The reference fields of `object`.
    #[inline(always)]
    pub fn slots(self, object: Object) -> impl DoubleEndedIterator<Item = Slot> + ExactSizeIterator {
        self.shape(object, self.header(object)).1.map(Slot)
    }

    #[inline(always)]
    pub(crate) fn prefetch(self, word: usize) {
        prefetch(self.bytes.address(word.wrapping_mul(WORD_BYTES)));
    }

    /// Sets `words` words from `start`, which no other thread may access, to `value`.
    #[inline(always)]
    pub(crate) fn fill(self, start: usize, words: usize, value: u64) {
        // SAFETY: the span is inside the reservation, and the caller has it to itself.
        unsafe { std::slice::from_raw_parts_mut(self.data::<u64>(Object(start), 0), words) }.fill(value);
        #[cfg(loom)]
        for word in start..start + words {
            self.set_header(Object(word), Header(value));
            (0..2).for_each(|cell| self.poke(Object(word).cell(cell), Object(value as u32 as usize)));
        }
    }

    /// Copies `words` words into `other`, which may be this memory. Spans may overlap if `to` is not above `from`.
    /// Nobody else may write the source or access the destination.
    #[inline(always)]
    pub(crate) fn copy(self, from: usize, other: Self, to: usize, words: usize) {
        // SAFETY: both spans are inside their reservations, and the caller excludes races.
        unsafe { self.data::<u64>(Object(from), 0).copy_to(other.data(Object(to), 0), words) };
        #[cfg(loom)]
        for (from, to) in (0..words).map(|word| (Object(from + word), Object(to + word))) {
            other.set_header(to, self.header(from));
            (0..2).for_each(|cell| other.poke(to.cell(cell), self.peek(from.cell(cell))));
        }
    }

    /// Like [`Self::copy`], but in whole blocks of [`OVERCOPY_WORDS`], which is far cheaper than `memcpy` for small
    /// objects. The destination must have that much to spare.
    #[inline(always)]
    pub(crate) fn overcopy(self, from: usize, to: usize, words: usize) {
        if OVERCOPY_WORDS == 0 {
            return self.copy(from, self, to, words);
        }
        let mut done = 0;
        loop {
            // SAFETY: the reservation is padded for the read, and the caller owns the words written.
            unsafe { super::block::copy(self.data(Object(from + done), 0), self.data(Object(to + done), 0)) };
            done += OVERCOPY_WORDS;
            if done >= words {
                break;
            }
        }
    }
}
