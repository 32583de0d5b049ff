//! Zeroed arrays of atomics that a heap owns and everything else borrows by pointer.
//!
//! Invariant: a [`Table`] is used only while the [`Storage`] that made it lives. The heap drops its storage last.

use super::{Span, WORD_BYTES};
use crate::ConfigError;
use crate::os::{Footprint, Nodes, Reservation};
use crate::sync::{AtomicU8, AtomicU32, AtomicU64};

/// An atomic for which all-zero bytes are the default value.
pub(crate) trait Entry: Default + Send + Sync + 'static {}
impl Entry for AtomicU8 {}
impl Entry for AtomicU32 {}
impl Entry for AtomicU64 {}

pub(crate) struct Table<T> {
    start: *const T,
    #[cfg(any(debug_assertions, loom))]
    length: usize,
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Table<T> {}
// SAFETY: a table is a shared slice of `T`, which is `Sync`.
unsafe impl<T: Sync> Send for Table<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Table<T> {}

impl<T> Table<T> {
    fn new(start: *const T, _length: usize) -> Self {
        Self {
            start,
            #[cfg(any(debug_assertions, loom))]
            length: _length,
        }
    }

    #[inline(always)]
    pub fn at(&self, index: usize) -> &T {
        #[cfg(any(debug_assertions, loom))]
        assert!(index < self.length, "index {index} is outside a table of {}", self.length);
        // SAFETY: the storage is alive and the index is inside it (invariants 1 and 2 of `memory`).
        unsafe { &*self.start.add(index) }
    }

    /// Any index will do, as nothing is accessed.
    #[inline(always)]
    pub fn address(self, index: usize) -> *mut T {
        self.start.wrapping_add(index).cast_mut()
    }
}

/// Owns a heap's words and side tables.
#[derive(Default)]
pub(crate) struct Storage {
    /// Each with the number of heap words that it describes, and its size in bytes.
    reservations: Vec<(Reservation, usize, usize)>,
    #[cfg(loom)]
    modelled: Vec<Box<dyn std::any::Any + Send + Sync>>,
}

impl Storage {
    /// Plain zeroed bytes that describe heap words `0..heap_words` evenly.
    pub fn bytes(&mut self, bytes: usize, heap_words: usize) -> Result<Table<u8>, ConfigError> {
        let reservation = Reservation::new(bytes)
            .map_err(|error| ConfigError(format!("cannot reserve {} MiB of address space: {error}", bytes >> 20)))?;
        let table = Table::new(reservation.start(), bytes);
        self.reservations.push((reservation, heap_words, bytes));
        Ok(table)
    }

    /// `length` zeroed atomics that describe heap words `0..heap_words` evenly.
    pub fn table<T: Entry>(&mut self, length: usize, heap_words: usize) -> Result<Table<T>, ConfigError> {
        #[cfg(not(loom))]
        let start = self.bytes(length * size_of::<T>(), heap_words)?.start.cast();
        #[cfg(loom)]
        let start = {
            let entries: Vec<T> = (0..length).map(|_| T::default()).collect();
            let (start, _) = (entries.as_ptr(), heap_words);
            self.modelled.push(Box::new(entries));
            start
        };
        Ok(Table::new(start, length))
    }

    /// Puts the heap and every table on the nodes that `how` comes to for `cpus`.
    pub fn place(&self, how: Nodes, cpus: &[usize]) -> Result<(), ConfigError> {
        let nodes = how.resolve(cpus)?;
        let bound = self.reservations.iter().try_for_each(|(reservation, ..)| reservation.bind(how, &nodes));
        bound.map_err(|error| ConfigError(format!("the kernel refuses to place memory as {how}: {error}")))
    }

    /// The heap is reserved before its tables.
    pub fn footprint(&self) -> Footprint {
        let mut all = self.reservations.iter().map(|(reservation, ..)| reservation);
        all.next().map(|heap| Footprint::of(heap, all)).unwrap_or_default()
    }

    /// Gives the memory of the free heap words in `span` back to the system. Side tables keep theirs.
    pub fn release(&self, span: Span) {
        /// The largest page of any supported platform.
        const PAGE_BYTES: usize = 64 << 10;
        let bytes =
            (span.start * WORD_BYTES).next_multiple_of(PAGE_BYTES)..span.end * WORD_BYTES / PAGE_BYTES * PAGE_BYTES;
        if !bytes.is_empty() {
            // SAFETY: the heap's words are reserved before any table, and free words hold nothing (promise 1 of `Policy`).
            unsafe { self.reservations[0].0.release(bytes) }
        }
    }

    /// Faults in the heap words of `span` and the part of every table that describes them.
    pub fn touch(&self, span: Span) {
        for (reservation, heap_words, bytes) in &self.reservations {
            let scale = |word: usize| (word.min(*heap_words) as u128 * *bytes as u128 / *heap_words as u128) as usize;
            reservation.touch(scale(span.start)..scale(span.end));
        }
    }
}
