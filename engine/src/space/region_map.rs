//! What barriers and tracing loops need to know about the region that an address is in, in one load.
//!
//! The map has a byte per grain rather than per region, so that the shift is a constant. Grain 0 holds null, and never
//! has any trait.
//!
//! Invariant: a region's traits are set before any object in it is published.

use crate::ConfigError;
use crate::collector::Setup;
use crate::memory::{Object, Span, Table};
use crate::sync::AtomicU8;
use crate::sync::Ordering::Relaxed;
use crate::trace::Marking;

/// The size of the smallest region, 64 KiB.
pub const GRAIN_WORDS: usize = if cfg!(loom) { 8 } else { 8192 };

/// A set of facts about a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traits(u8);

impl Traits {
    /// A free region's.
    pub const NONE: Self = Self(0);
    /// It is old or humongous, so its objects are in the slot map and references from it are recorded.
    pub const TENURED: Self = Self(1);
    /// References into it from tenured regions are recorded.
    pub const TRACKED: Self = Self(2);
    /// It is being evacuated.
    pub const CONDEMNED: Self = Self(4);
    /// It was tenured when the running cycle began. Objects elsewhere are live without a mark. A region is closed
    /// to allocation when it gets this trait, so no top-at-mark-start is needed.
    pub const SNAPSHOT: Self = Self(8);
    /// It will be evacuated later in this pause, if there is time.
    pub const OPTIONAL: Self = Self(16);
    /// Mutators allocate in it.
    pub const EDEN: Self = Self(32);

    /// The union of two sets.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A handle to the traits of every region.
#[derive(Clone, Copy)]
pub struct RegionMap(Table<AtomicU8>);

impl RegionMap {
    /// A map in which no region has any trait.
    pub fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        let words = setup.reserved().extent.end;
        setup.storage.table(words.div_ceil(GRAIN_WORDS), words).map(Self)
    }

    /// Whether the region that holds `word` has any of `traits`.
    #[inline(always)]
    pub fn has(self, word: usize, traits: Traits) -> bool {
        self.0.at(word / GRAIN_WORDS).load(Relaxed) & traits.0 != 0
    }

    /// Gives the regions of `span` these `traits` too. One thread at a time may change a region.
    pub fn add(self, span: Span, traits: Traits) {
        self.change(span, |old| old | traits.0);
    }

    /// Takes `traits` from the regions of `span`.
    pub fn remove(self, span: Span, traits: Traits) {
        self.change(span, |old| old & !traits.0);
    }

    pub(super) fn set(self, span: Span, traits: Traits) {
        self.change(span, |_| traits.0);
    }

    fn change(self, span: Span, change: impl Fn(u8) -> u8) {
        for grain in (span.start / GRAIN_WORDS..span.end.div_ceil(GRAIN_WORDS)).map(|grain| self.0.at(grain)) {
            grain.store(change(grain.load(Relaxed)), Relaxed);
        }
    }
}

/// Covers the snapshot.
impl Marking for RegionMap {
    #[inline(always)]
    fn covers(&self, object: Object) -> bool {
        self.has(object.0, Traits::SNAPSHOT)
    }
}
