//! Names for places in a heap. All are offsets from its base, so they mean nothing in another heap.

/// Bytes in a word, the unit of allocation and alignment.
pub const WORD_BYTES: usize = 8;

/// A run of heap words.
pub type Span = std::ops::Range<usize>;

/// An object, named by the word that holds its header. Word 0 is never allocated and stands for null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object(pub usize);

impl Object {
    /// No object.
    pub const NULL: Self = Self(0);

    /// Whether this is [`Object::NULL`].
    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The 32-bit cell `index` cells from the start of the header.
    #[inline(always)]
    pub(crate) fn cell(self, index: usize) -> Slot {
        Slot(2 * self.0 + index)
    }
}

/// A reference field, named by its 32-bit cell. A word has two cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub usize);

impl Slot {
    /// The word that holds the slot.
    #[inline(always)]
    pub fn word(self) -> usize {
        self.0 / 2
    }
}
