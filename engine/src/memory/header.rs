//! The 8-byte object header. It alone tells a collector an object's size and references: there is no class lookup.
//!
//! ```text
//!  63        48 47        32 31        8   7     6    5   2    1        0
//! | references |   words    |  type id  | free | array | age | stays | forwarded |
//! |        new address      |             unchanged                  |     1     |
//! ```
//!
//! References come first in an object: after the header, or after an array's 32-bit length. An array too long for
//! these fields has `words` 0, and `references` then describes its elements.

use super::{Object, WORD_BYTES};

/// The age at which objects stop ageing.
pub const MAX_AGE: usize = 15;

const FORWARDED: u64 = 1;
const STAYS: u64 = 1 << 1;
const AGE_SHIFT: u32 = 2;
const ARRAY_SHIFT: u32 = 6;
const FREE: u64 = 1 << 7;
const TYPE_SHIFT: u32 = 8;
const TYPE_MASK: u32 = (1 << 24) - 1;
const WORDS_SHIFT: u32 = 32;
const REFERENCES_SHIFT: u32 = 48;
/// In a long array's `references` field, in place of the element size in bytes.
const REFERENCE_ELEMENTS: usize = 0;

/// A header as it was read. See the module for the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub(crate) u64);

impl Header {
    /// The most words that a header can state; its references then fit too.
    pub const MAX_SHORT_WORDS: usize = (1 << 15) - 1;

    pub(crate) const fn record(type_id: u32, words: usize, references: usize) -> Self {
        assert!(words <= Self::MAX_SHORT_WORDS, "only arrays may be this large");
        let (type_id, words, references) = ((type_id & TYPE_MASK) as u64, words as u64, references as u64);
        Self(type_id << TYPE_SHIFT | words << WORDS_SHIFT | references << REFERENCES_SHIFT)
    }

    /// The header and size of an array of `length` references or scalars.
    #[inline(always)]
    pub(crate) fn array(length: usize, element_bytes: usize, of_references: bool) -> (Self, usize) {
        let words = Self::array_words(length, element_bytes);
        let plain = match (words <= Self::MAX_SHORT_WORDS, of_references) {
            (true, true) => Self::record(0, words, length),
            (true, false) => Self::record(0, words, 0),
            (false, true) => Self::record(0, 0, REFERENCE_ELEMENTS),
            (false, false) => Self::record(0, 0, element_bytes),
        };
        (Self(plain.0 | 1 << ARRAY_SHIFT), words)
    }

    /// Where an array's elements begin: after the length, at their own alignment.
    #[inline(always)]
    pub(crate) const fn elements_offset(element_bytes: usize) -> usize {
        12usize.next_multiple_of(element_bytes)
    }

    #[inline(always)]
    fn array_words(length: usize, element_bytes: usize) -> usize {
        (Self::elements_offset(element_bytes) + length * element_bytes).div_ceil(WORD_BYTES)
    }

    /// The first word of a free chunk. It states the whole size in place of both counts.
    pub(crate) fn free_chunk(words: usize) -> Self {
        Self(FREE | (words as u64) << WORDS_SHIFT)
    }

    pub(crate) fn free_words(self) -> Option<usize> {
        (self.0 & FREE != 0).then_some((self.0 >> WORDS_SHIFT) as usize)
    }

    /// Size in words and number of references of a long array with this header.
    pub(crate) fn long_shape(self, length: usize) -> (usize, usize) {
        match self.short_references() {
            REFERENCE_ELEMENTS => (Self::array_words(length, 4), length),
            element_bytes => (Self::array_words(length, element_bytes), 0),
        }
    }

    /// The size in words, or 0 for a long array.
    #[inline(always)]
    pub(crate) fn short_words(self) -> usize {
        (self.0 >> WORDS_SHIFT) as u16 as usize
    }

    /// Meaningful only if [`Self::short_words`] is not 0.
    #[inline(always)]
    pub(crate) fn short_references(self) -> usize {
        (self.0 >> REFERENCES_SHIFT) as usize
    }

    /// The cell of the first reference, counted from the header.
    #[inline(always)]
    pub(crate) fn first_reference(self) -> usize {
        2 + (self.0 >> ARRAY_SHIFT & 1) as usize
    }

    /// Whether this is a record with exactly one reference.
    #[inline(always)]
    pub(crate) fn is_link(self) -> bool {
        self.short_references() == 1 && self.first_reference() == 2
    }

    /// Tells record types apart; 0 for arrays.
    #[inline(always)]
    pub const fn type_id(self) -> u32 {
        self.0 as u32 >> TYPE_SHIFT
    }

    /// How many evacuations the object has survived in the young generation.
    #[inline(always)]
    pub fn age(self) -> usize {
        (self.0 >> AGE_SHIFT) as usize & MAX_AGE
    }

    #[inline(always)]
    pub(crate) fn aged(self) -> Self {
        Self(self.0 + (u64::from(self.age() < MAX_AGE) << AGE_SHIFT))
    }

    /// Everything but the age, which is all that a collection may change.
    pub(crate) fn identity(self) -> u64 {
        self.0 & !((MAX_AGE as u64) << AGE_SHIFT)
    }

    /// Whether a worker has already evacuated the object, or decided that it stays.
    #[inline(always)]
    pub(crate) fn is_settled(self) -> bool {
        self.0 & (FORWARDED | STAYS) != 0
    }

    /// Where `object`, whose settled header this is, now lives.
    #[inline(always)]
    pub(crate) fn new_place(self, object: Object) -> Object {
        if self.0 & FORWARDED != 0 { Object((self.0 >> WORDS_SHIFT) as usize) } else { object }
    }

    #[inline(always)]
    pub(crate) fn forwarded_to(self, copy: Object) -> Self {
        Self(u64::from(self.0 as u32) | FORWARDED | (copy.0 as u64) << WORDS_SHIFT)
    }

    /// Self-forwarding is a bit, so the size survives it.
    pub(crate) fn staying(self, stays: bool) -> Self {
        Self(if stays { self.0 | STAYS } else { self.0 & !STAYS })
    }
}
