//! Allocation. An initialiser runs after any collection that the allocation needed, so it can read roots.
//!
//! Invariant: an object has its header, and null or valid references, before a [`Ref`] to it exists.

use super::refill::Room;
use super::types::Tag;
use super::{Array, DataKey, Dynamic, Mutator, Record, Ref, RefKey, Refs, Root, Scalar};
use crate::OutOfMemory;
use crate::barrier::{Barrier, Store};
use crate::memory::{Header, Memory, Object, WORD_BYTES, block};
use std::marker::PhantomData;

/// How far ahead of the allocation pointer memory is prefetched.
const PREFETCH_WORDS: usize = 64;

/// A new object, and the mutator again: the reference keeps the mutable borrow alive, so use this one beside it.
pub type Allocated<'m, B, T> = Result<(&'m Mutator<B>, Ref<'m, T>), OutOfMemory>;

/// An object that is being initialised. Its fields start as null and zero.
pub struct Fresh<'m, B, T> {
    barrier: &'m B,
    memory: Memory,
    object: Object,
    tag: Tag<T>,
}

impl<'m, B: Barrier, T> Fresh<'m, B, T> {
    /// Initialises a reference.
    #[inline(always)]
    pub fn set<K: RefKey<T>>(&self, key: K, value: impl Into<Option<Ref<'m, K::Target>>>) {
        let Self { memory, barrier, .. } = self;
        let store = Store { holder: self.object, slot: key.slot(*memory, self.object), value: Ref::or_null(value) };
        barrier.on_initialise(*memory, store);
        memory.initialise(store.slot, store.value);
    }

    /// Initialises a scalar.
    #[inline(always)]
    pub fn write<K: DataKey<T>>(&self, key: K, value: K::Value) {
        let memory = self.memory;
        // SAFETY: the key lies inside the object, which no other thread can see yet.
        unsafe { memory.data::<K::Value>(self.object, key.offset(memory, self.object)).write(value) }
    }
}

impl<B: Barrier> Mutator<B> {
    /// Allocates a record.
    #[inline(always)]
    pub fn alloc<'m, T: Record>(&'m mut self, init: impl FnOnce(&'m Self, &Fresh<'m, B, T>)) -> Allocated<'m, B, T> {
        let (memory, words) = (self.memory, T::BYTES / WORD_BYTES);
        let room = self.room(T::HEADER, words)?;
        memory.fill(room.object.0 + 1, words - 1, 0);
        init(self, &Fresh { barrier: &self.barrier, memory, object: room.object, tag: PhantomData });
        Ok(self.finish(room))
    }

    /// Allocates an array of `length` null references.
    #[inline(always)]
    pub fn alloc_refs<T>(&mut self, length: usize) -> Allocated<'_, B, Refs<T>> {
        let (room, words) = self.array_room(length, 4, true)?;
        self.zero(room.object, 2, words);
        #[cfg(loom)]
        self.memory.initialise(room.object.cell(3), Object::NULL);
        Ok(self.finish(room))
    }

    /// Allocates an array of scalars, with `element(index)` at each index.
    #[inline(always)]
    pub fn alloc_array<S: Scalar>(
        &mut self,
        length: usize,
        mut element: impl FnMut(usize) -> S,
    ) -> Allocated<'_, B, Array<S>> {
        let (room, _) = self.array_room(length, size_of::<S>(), false)?;
        let first = self.memory.data::<u8>(room.object, 0).wrapping_add(Header::elements_offset(size_of::<S>()));
        for index in 0..length {
            // SAFETY: the array has `length` elements, and no other thread can see it yet.
            unsafe { first.cast::<S>().add(index).write(element(index)) };
        }
        Ok(self.finish(room))
    }

    /// Allocates a copy of the array in `source`.
    ///
    /// # Panics
    /// If `source` is null.
    #[inline(always)]
    pub fn alloc_copy<S: Scalar>(&mut self, source: Root<Array<S>>) -> Allocated<'_, B, Array<S>> {
        let length = self.len(source.get(self).expect("there is an array to copy"));
        let (room, words) = self.array_room(length, size_of::<S>(), false)?;
        let (from, to) = (source.object(), room.object);
        let (bytes, memory) = (words * WORD_BYTES, self.memory);
        if bytes < WORD_BYTES + block::BYTES {
            for offset in (0..length).map(|index| Header::elements_offset(size_of::<S>()) + index * size_of::<S>()) {
                // SAFETY: both arrays have this element, and the new one is private.
                unsafe { memory.data::<S>(to, offset).write(S::load(memory.data(from, offset))) };
            }
        } else {
            let last = bytes - block::BYTES;
            for offset in (WORD_BYTES..last).step_by(block::BYTES).chain([last]) {
                // SAFETY: both arrays are `bytes` long, and the new one is private.
                unsafe { block::copy(memory.data(from, offset), memory.data(to, offset)) };
            }
        }
        Ok(self.finish(room))
    }

    /// Allocates a zeroed object of `bytes` bytes, rounded up to whole words and to what its header and `references`
    /// need. An object above 256 KiB is an array: it gets either references or data, and its size follows from that.
    #[inline]
    pub fn alloc_dynamic(&mut self, references: usize, bytes: usize) -> Allocated<'_, B, Dynamic> {
        let words = bytes.div_ceil(WORD_BYTES).max(references.div_ceil(2).saturating_add(1));
        let (room, body, words) = if words <= Header::MAX_SHORT_WORDS {
            (self.room(Header::record(0, words, references), words)?, 1, words)
        } else {
            let (length, element_bytes) = if references > 0 { (references, 4) } else { (words - 2, 8) };
            let (room, words) = self.array_room(length, element_bytes, references > 0)?;
            (room, 2, words)
        };
        self.zero(room.object, body, words);
        Ok(self.finish(room))
    }

    /// Room for `words` words, with the header written.
    #[inline(always)]
    fn room(&mut self, header: Header, words: usize) -> Result<Room, OutOfMemory> {
        let (memory, top) = (self.memory, self.local.top);
        let room = if top + words <= self.local.limit {
            self.local.top = top + words;
            memory.prefetch(top + PREFETCH_WORDS);
            Room { object: Object(top), is_tenured: false }
        } else {
            let room = self.local.make_room(&self.barrier, words);
            if room.object.is_null() {
                return Err(OutOfMemory);
            }
            room
        };
        memory.set_header(room.object, header);
        Ok(room)
    }

    /// Room for an array, and its size. The length is written, and the first and last word are otherwise zero, so that
    /// padding is the same in every copy.
    #[inline(always)]
    fn array_room(
        &mut self,
        length: usize,
        element_bytes: usize,
        of_references: bool,
    ) -> Result<(Room, usize), OutOfMemory> {
        let stored = u32::try_from(length).map_err(|_| OutOfMemory)?;
        let (header, words) = Header::array(length, element_bytes, of_references);
        let room = self.room(header, words)?;
        // SAFETY: an array has at least two words, and no other thread can see this one yet.
        unsafe {
            self.memory.data::<u64>(room.object, (words - 1) * WORD_BYTES).write(0);
            self.memory.data::<[u32; 2]>(room.object, WORD_BYTES).write([stored, 0]);
        }
        Ok((room, words))
    }

    #[inline(always)]
    fn zero(&self, object: Object, from: usize, words: usize) {
        self.memory.fill(object.0 + from, words - from, 0);
    }

    #[inline(always)]
    fn finish<T>(&self, room: Room) -> (&Self, Ref<'_, T>) {
        if room.is_tenured {
            self.announce(room.object);
        }
        // SAFETY: `room` returns no null object.
        (self, unsafe { Ref::new(room.object).unwrap_unchecked() })
    }

    /// Initialising stores are free only in the nursery.
    #[cold]
    #[inline(never)]
    fn announce(&self, holder: Object) {
        self.local.core.slots.describe(self.memory, holder);
        for slot in self.memory.slots(holder) {
            let value = self.memory.peek(slot);
            if !value.is_null() {
                self.barrier.after_store(self.memory, Store { holder, slot, value });
            }
        }
    }
}
