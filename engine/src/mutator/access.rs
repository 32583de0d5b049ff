//! Reading and writing fields. Nothing here can collect.
//!
//! Invariant: every load of a reference from an object goes through [`Mutator::get`], and every store through the
//! barrier.

use super::{Array, DataKey, Dynamic, Either, Mutator, OneOf, Record, Ref, RefKey, Refs, Scalar};
use crate::barrier::{Barrier, Store};
use crate::memory::WORD_BYTES;
use std::ops::Range;

/// A type whose objects have a length.
pub trait Sequence: sealed::Sealed {}
impl<S> Sequence for Array<S> {}
impl<T> Sequence for Refs<T> {}

mod sealed {
    pub trait Sealed {}
    impl<S> Sealed for super::Array<S> {}
    impl<T> Sealed for super::Refs<T> {}
}

impl<B: Barrier> Mutator<B> {
    /// Reads a reference.
    #[inline(always)]
    pub fn get<T, K: RefKey<T>>(&self, holder: Ref<T>, key: K) -> Option<Ref<'_, K::Target>> {
        Ref::new(self.memory.load(key.slot(self.memory, holder.object())))
    }

    /// Writes a reference.
    #[inline(always)]
    pub fn set<'m, T, K: RefKey<T>>(&'m self, holder: Ref<T>, key: K, value: impl Into<Option<Ref<'m, K::Target>>>) {
        self.barrier.store(self.memory, self.store(holder, key, value));
    }

    /// Writes a reference if the field holds `expected`; otherwise returns what it holds.
    #[inline(always)]
    pub fn compare_exchange<'m, T, K: RefKey<T>>(
        &'m self,
        holder: Ref<T>,
        key: K,
        expected: impl Into<Option<Ref<'m, K::Target>>>,
        value: impl Into<Option<Ref<'m, K::Target>>>,
    ) -> Result<(), Option<Ref<'m, K::Target>>> {
        let store = self.store(holder, key, value);
        self.barrier.compare_exchange(self.memory, store, Ref::or_null(expected)).map_err(Ref::new)
    }

    #[inline(always)]
    fn store<'m, T, K: RefKey<T>>(
        &self,
        holder: Ref<T>,
        key: K,
        value: impl Into<Option<Ref<'m, K::Target>>>,
    ) -> Store {
        Store { holder: holder.object(), slot: key.slot(self.memory, holder.object()), value: Ref::or_null(value) }
    }

    /// Copies the elements `range` of `from` into `to`, starting at index `at`. The two may overlap.
    ///
    /// # Panics
    /// If either range is out of bounds. Nothing has then been copied.
    pub fn copy_refs<T>(&self, from: Ref<Refs<T>>, range: Range<usize>, to: Ref<Refs<T>>, at: usize) {
        let fits = range.end <= self.len(from) && at.checked_add(range.len()).is_some_and(|end| end <= self.len(to));
        assert!(range.start <= range.end && fits, "copying {range:?} to index {at} is out of bounds");
        let copy = |offset| self.set(to, at + offset, self.get(from, range.start + offset));
        if at <= range.start { (0..range.len()).for_each(copy) } else { (0..range.len()).rev().for_each(copy) }
    }

    /// Reads a scalar.
    #[inline(always)]
    pub fn read<T, K: DataKey<T>>(&self, holder: Ref<T>, key: K) -> K::Value {
        // SAFETY: the object is live while `holder` is, and the key names a place of this type in it.
        unsafe { Scalar::load(self.memory.data(holder.object(), key.offset(self.memory, holder.object()))) }
    }

    /// Writes a scalar.
    #[inline(always)]
    pub fn write<T, K: DataKey<T>>(&self, holder: Ref<T>, key: K, value: K::Value) {
        // SAFETY: as in `read`.
        unsafe { Scalar::store(self.memory.data(holder.object(), key.offset(self.memory, holder.object())), value) }
    }

    /// Reads every element of an array, in order.
    #[inline(always)]
    pub fn elements<S: Scalar>(&self, array: Ref<Array<S>>) -> impl ExactSizeIterator<Item = S> {
        let offset = crate::memory::Header::elements_offset(size_of::<S>());
        let first = self.memory.data::<u8>(array.object(), 0).wrapping_add(offset).cast::<S>();
        // SAFETY: the iterator borrows the mutator, so the array stays put, and each index is within its length.
        (0..self.len(array)).map(move |index| unsafe { S::load(first.add(index)) })
    }

    /// The length of an array.
    #[inline(always)]
    pub fn len<T: Sequence>(&self, array: Ref<T>) -> usize {
        self.memory.length(array.object())
    }

    /// How many references and how many data words a dynamic object has.
    #[inline]
    pub fn shape(&self, object: Ref<Dynamic>) -> (usize, usize) {
        (self.memory.slots(object.object()).len(), Dynamic::data_words(self.memory, object.object()).len())
    }

    /// The size of an object, header included.
    pub fn bytes<T>(&self, object: Ref<T>) -> usize {
        self.memory.extent(object.object()).len() * WORD_BYTES
    }

    /// Finds out which of two record types an object has.
    #[inline(always)]
    pub fn which<'m, X: Record, Y: Record>(&self, object: Ref<'m, Either<X, Y>>) -> OneOf<'m, X, Y> {
        const { assert!(X::HEADER.type_id() != Y::HEADER.type_id(), "these two types share an id: rename one") };
        if self.memory.header(object.object()).type_id() == X::HEADER.type_id() {
            OneOf::First(object.cast())
        } else {
            OneOf::Second(object.cast())
        }
    }
}
