//! The types of heap objects and of their fields.
//!
//! Invariant: a `Ref<T>` refers to an object laid out as `T`, and a key for `T` yields a place inside such an object.

pub mod layout;

use crate::memory::{Header, Memory, Object, Slot};
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::sync::atomic::{self, Ordering::Relaxed};

/// Invariant in `T`, whatever `T` is.
pub(super) type Tag<T> = PhantomData<fn(T) -> T>;

/// A reference to an object of type `T`, valid until the mutator next gets the chance to collect.
/// Two are equal if they refer to the same object.
pub struct Ref<'m, T>(NonZeroUsize, PhantomData<(&'m (), *const ())>, Tag<T>);

impl<T> Ref<'_, T> {
    #[inline(always)]
    pub(super) fn new(object: Object) -> Option<Self> {
        NonZeroUsize::new(object.0).map(|word| Self(word, PhantomData, PhantomData))
    }

    #[inline(always)]
    pub(super) fn object(self) -> Object {
        Object(self.0.get())
    }

    #[inline(always)]
    pub(super) fn or_null(value: impl Into<Option<Self>>) -> Object {
        value.into().map_or(Object::NULL, Self::object)
    }

    /// Where the object is now, in bytes from the base of the heap.
    pub fn address(self) -> usize {
        self.0.get() * crate::memory::WORD_BYTES
    }
}

impl<'m, T> Ref<'m, T> {
    #[inline(always)]
    pub(super) fn cast<U>(self) -> Ref<'m, U> {
        Ref(self.0, PhantomData, PhantomData)
    }

    /// The same object, as the first kind of an [`Either`].
    #[inline(always)]
    pub fn first<U>(self) -> Ref<'m, Either<T, U>> {
        self.cast()
    }

    /// The same object, as the second kind of an [`Either`].
    #[inline(always)]
    pub fn second<U>(self) -> Ref<'m, Either<U, T>> {
        self.cast()
    }
}

impl<T> PartialEq for Ref<'_, T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
impl<T> Eq for Ref<'_, T> {}

impl<T> std::fmt::Debug for Ref<'_, T> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Ref({:#x})", self.address())
    }
}

/// A type with a fixed set of fields. Declare one with [`record!`](crate::record).
///
/// # Safety
/// Every [`Field`] and [`Data`] of the type lies inside the object that `HEADER` describes, the former among its
/// references and the latter clear of them, and no two overlap.
pub unsafe trait Record: 'static {
    #[doc(hidden)]
    const HEADER: Header;
    /// The size of an object, header included.
    const BYTES: usize;
}

/// An array of scalars.
pub struct Array<S>(Tag<S>);

/// An array of references to `T`.
pub struct Refs<T>(Tag<T>);

/// An object whose numbers of references and of 64-bit data words are chosen when it is allocated. Both are indexed
/// from 0, and its references are to other such objects.
pub enum Dynamic {}

/// An object that is an `A` or a `B`; [`Mutator::which`](super::Mutator::which) tells.
pub struct Either<A, B>(Tag<(A, B)>);

/// What an [`Either`] turned out to be.
pub enum OneOf<'m, A, B> {
    /// It is an `A`.
    First(Ref<'m, A>),
    /// It is a `B`.
    Second(Ref<'m, B>),
}

/// A field of `T` that refers to a `U`.
pub struct Field<T, U>(usize, Tag<(T, U)>);

/// A field of `T` that holds an `S`.
pub struct Data<T, S>(usize, Tag<(T, S)>);

macro_rules! copyable {
    ($(<$($parameter:tt),*> $name:ty;)*) => {$(
        impl<$($parameter),*> Clone for $name {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }
        impl<$($parameter),*> Copy for $name {}
    )*};
}
pub(super) use copyable;
copyable! { <'m, T> Ref<'m, T>; <T, U> Field<T, U>; <T, S> Data<T, S>; }

mod sealed {
    pub trait Sealed {}
    impl<T, U> Sealed for super::Field<T, U> {}
    impl<T, S> Sealed for super::Data<T, S> {}
    impl Sealed for usize {}
}

/// A number that can be stored in an object.
pub trait Scalar: sealed::Sealed + Copy + 'static {
    /// # Safety
    /// `place` is aligned, inside a live object, and accessed only as this type.
    #[doc(hidden)]
    unsafe fn load(place: *mut Self) -> Self;
    /// # Safety
    /// As for `load`.
    #[doc(hidden)]
    unsafe fn store(place: *mut Self, value: Self);
}

macro_rules! scalars {
    ($($scalar:ty: $cell:ident),*) => {$(
        impl sealed::Sealed for $scalar {}
        impl Scalar for $scalar {
            #[inline(always)]
            unsafe fn load(place: *mut Self) -> Self {
                // SAFETY: the caller's promise is what `from_ptr` asks for.
                unsafe { atomic::$cell::from_ptr(place) }.load(Relaxed)
            }

            #[inline(always)]
            unsafe fn store(place: *mut Self, value: Self) {
                // SAFETY: the caller's promise is what `from_ptr` asks for.
                unsafe { atomic::$cell::from_ptr(place) }.store(value, Relaxed)
            }
        }
    )*};
}
scalars!(i8: AtomicI8, u8: AtomicU8, i16: AtomicI16, u16: AtomicU16, i32: AtomicI32, u32: AtomicU32, i64: AtomicI64, u64: AtomicU64);

/// Selects a reference in a `T`: a [`Field`], or an index, which panics if out of bounds.
pub trait RefKey<T>: sealed::Sealed + Copy {
    /// The type referred to.
    type Target;
    #[doc(hidden)]
    fn slot(self, memory: Memory, holder: Object) -> Slot;
}

/// Selects a scalar in a `T`: a [`Data`] field, or an index, which panics if out of bounds.
pub trait DataKey<T>: sealed::Sealed + Copy {
    /// The type stored.
    type Value: Scalar;
    #[doc(hidden)]
    fn offset(self, memory: Memory, holder: Object) -> usize;
}

#[inline(always)]
fn checked(index: usize, length: usize) -> usize {
    #[cold]
    #[inline(never)]
    fn out_of_bounds(index: usize, length: usize) -> ! {
        panic!("index {index} is out of bounds for length {length}")
    }
    if index < length { index } else { out_of_bounds(index, length) }
}

impl<T, U> RefKey<T> for Field<T, U> {
    type Target = U;
    #[inline(always)]
    fn slot(self, _: Memory, holder: Object) -> Slot {
        holder.cell(self.0)
    }
}

impl<T> RefKey<Refs<T>> for usize {
    type Target = T;
    #[inline(always)]
    fn slot(self, memory: Memory, holder: Object) -> Slot {
        holder.cell(3 + checked(self, memory.length(holder)))
    }
}

impl RefKey<Dynamic> for usize {
    type Target = Dynamic;
    #[inline(always)]
    fn slot(self, memory: Memory, holder: Object) -> Slot {
        let (_, cells) = memory.shape(holder, memory.header(holder));
        Slot(cells.start + checked(self, cells.len()))
    }
}

impl<T, S: Scalar> DataKey<T> for Data<T, S> {
    type Value = S;
    #[inline(always)]
    fn offset(self, _: Memory, _: Object) -> usize {
        self.0
    }
}

impl<S: Scalar> DataKey<Array<S>> for usize {
    type Value = S;
    #[inline(always)]
    fn offset(self, memory: Memory, holder: Object) -> usize {
        Header::elements_offset(size_of::<S>()) + size_of::<S>() * checked(self, memory.length(holder))
    }
}

impl Dynamic {
    /// The data words of `object`, counted from its header.
    #[inline(always)]
    pub(super) fn data_words(memory: Memory, object: Object) -> std::ops::Range<usize> {
        let (words, cells) = memory.shape(object, memory.header(object));
        cells.end.div_ceil(2) - object.0..words
    }
}

impl DataKey<Dynamic> for usize {
    type Value = u64;
    #[inline(always)]
    fn offset(self, memory: Memory, holder: Object) -> usize {
        let words = Dynamic::data_words(memory, holder);
        8 * (words.start + checked(self, words.len()))
    }
}
