//! The arithmetic behind [`record!`](crate::record).
//!
//! Invariant: references follow the header, and every data field is aligned and overlaps no other field.

use super::{Data, Field, Header, PhantomData};

/// Where data field `index` lies, or the fields end: after the references, largest first, except that a field of
/// up to four bytes fills the gap that an odd number of references leaves.
const fn place(references: usize, sizes: &[usize], index: usize) -> usize {
    let mut end = 8 + 4 * references;
    let mut gap_filler = usize::MAX;
    let mut at = 0;
    while references % 2 == 1 && gap_filler == usize::MAX && at < sizes.len() {
        if sizes[at] <= 4 {
            gap_filler = at;
        }
        at += 1;
    }
    if index == gap_filler {
        return end;
    }
    end = end.next_multiple_of(8);
    let mut size = 8;
    while size > 0 {
        at = 0;
        while at < sizes.len() {
            if sizes[at] == size && at != gap_filler {
                if at == index {
                    return end;
                }
                end += size;
            }
            at += 1;
        }
        size /= 2;
    }
    end
}

/// The size of a record, header included.
pub const fn bytes(references: usize, sizes: &[usize]) -> usize {
    place(references, sizes, sizes.len()).next_multiple_of(8)
}

/// The type id is the FNV-1a hash of the name. `Mutator::which` refuses to compile where two collide.
pub const fn header(name: &str, references: usize, sizes: &[usize]) -> Header {
    let (mut hash, mut at) = (0x811C_9DC5_u32, 0);
    while at < name.len() {
        hash = (hash ^ name.as_bytes()[at] as u32).wrapping_mul(0x0100_0193);
        at += 1;
    }
    Header::record(hash, bytes(references, sizes) / 8, references)
}

/// # Safety
/// Reference number `index` of `T` is declared with the target `U`.
pub const unsafe fn field<T, U>(index: usize) -> Field<T, U> {
    Field(2 + index, PhantomData)
}

/// # Safety
/// `T` has this many references and data of these sizes, of which number `index` is declared as `S`.
pub const unsafe fn data<T, S: super::Scalar>(references: usize, sizes: &[usize], index: usize) -> Data<T, S> {
    Data(place(references, sizes, index), PhantomData)
}

/// Declares types of heap object. Each field becomes a constant of the type, to be used as a key.
///
/// ```
/// use gclab_engine::mutator::{Array, Record};
///
/// gclab_engine::record! {
///     /// A cache entry.
///     struct Entry {
///         refs { NEXT: Entry, VALUE: Array<i8> }
///         data { KEY: i32 }
///     }
/// }
/// assert_eq!(Entry::BYTES, 24);
/// ```
#[macro_export]
macro_rules! record {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $(refs { $($field:ident: $target:ty),* $(,)? })?
            $(data { $($datum:ident: $scalar:ty),* $(,)? })?
        }
    )*) => {$(
        $(#[$attribute])*
        $visibility enum $name {}

        #[allow(non_camel_case_types, dead_code, missing_docs, clippy::upper_case_acronyms)]
        const _: () = {
            enum __References { $($($field,)*)? __Count }
            enum __Data { $($($datum,)*)? __Count }
            const __REFERENCES: usize = __References::__Count as usize;
            const __SIZES: &[usize] = &[$($(::core::mem::size_of::<$scalar>(),)*)?];

            impl $name {
                $($(
                    // SAFETY: the index is that of the field's declaration.
                    $visibility const $field: $crate::mutator::Field<$name, $target> =
                        unsafe { $crate::mutator::layout::field(__References::$field as usize) };
                )*)?
                $($(
                    // SAFETY: the index is that of the field's declaration, in the layout that the header has.
                    $visibility const $datum: $crate::mutator::Data<$name, $scalar> =
                        unsafe { $crate::mutator::layout::data(__REFERENCES, __SIZES, __Data::$datum as usize) };
                )*)?
            }

            // SAFETY: the header and every key come from the same declaration.
            unsafe impl $crate::mutator::Record for $name {
                const HEADER: $crate::memory::Header = $crate::mutator::layout::header(
                    ::core::concat!(::core::module_path!(), "::", ::core::stringify!($name)),
                    __REFERENCES,
                    __SIZES,
                );
                const BYTES: usize = $crate::mutator::layout::bytes(__REFERENCES, __SIZES);
            }
        };
    )*};
}
