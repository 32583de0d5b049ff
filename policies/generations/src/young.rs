//! Eden and the two survivor spaces.
//!
//! Invariant: between collections, young objects are in eden and in from-space. To-space is empty unless even a full
//! collection could not empty it, and until it is there can be no scavenge.

use crate::Layout;
use gclab_engine::ConfigError;
use gclab_engine::barrier::{Card, CardTable, CardWatch};
use gclab_engine::collector::{Grant, Request, Setup};
use gclab_engine::events::Usage;
use gclab_engine::memory::{MAX_HEAP_BYTES, Object, Span, WORD_BYTES};
use gclab_engine::options::{Declaration, Flag};
use gclab_engine::space::BumpSpace;
use gclab_engine::sync::{AtomicUsize, Ordering::Relaxed};
use gclab_engine::verify::{Census, Flaw};

/// The size of a worker's buffer in survivor space.
pub const YOUNG_PLAB_SIZE: Flag<u64> =
    Flag::number("YoungPLABSize", 2..=1 << 20, 4096, "Words in a worker's buffer in survivor space");
/// The size of a worker's buffer in the old generation.
pub const OLD_PLAB_SIZE: Flag<u64> =
    Flag::number("OldPLABSize", 2..=1 << 20, 4096, "Words in a worker's buffer in the old generation");
/// The size from which objects are allocated old.
pub const PRETENURE_SIZE_THRESHOLD: Flag<u64> = Flag::size(
    "PretenureSizeThreshold",
    0..=MAX_HEAP_BYTES,
    0,
    "Objects this large that miss the thread's buffer are allocated old; 0 is off",
);

/// The young generation, and the cards that record references into it.
pub struct Young {
    /// Where objects are born.
    pub eden: BumpSpace,
    /// The card table, and what its barriers record.
    pub watch: CardWatch,
    pub(crate) survivors: [BumpSpace; 2],
    /// Which of `survivors` is from-space.
    pub(crate) from: AtomicUsize,
    pub(crate) buffer_words: [usize; 2],
    pretenure_words: usize,
}

impl Young {
    /// The options that size the workers' buffers.
    pub fn buffer_options() -> [Declaration; 2] {
        [YOUNG_PLAB_SIZE.0, OLD_PLAB_SIZE.0]
    }

    /// An empty young generation.
    pub fn new(setup: &mut Setup, layout: &Layout) -> Result<Self, ConfigError> {
        let watch = CardWatch::new(CardTable::new(setup)?, layout.eden.start);
        let options = setup.options();
        let pretenure_bytes = Some(options.get(&PRETENURE_SIZE_THRESHOLD) as usize).filter(|&bytes| bytes > 0);
        Ok(Self {
            eden: BumpSpace::new(layout.eden.clone()),
            watch,
            survivors: layout.survivors.clone().map(BumpSpace::new),
            from: AtomicUsize::new(0),
            buffer_words: [YOUNG_PLAB_SIZE, OLD_PLAB_SIZE].map(|flag| options.get(&flag) as usize),
            pretenure_words: pretenure_bytes.map_or(usize::MAX, |bytes| bytes.div_ceil(WORD_BYTES)),
        })
    }

    /// Allocates in eden.
    pub fn allocate(&self, request: Request) -> Option<Grant> {
        self.eden.allocate(request.words, request.preferred_words(self.eden.span().len())).map(Grant::Nursery)
    }

    /// Whether an object of `words` words belongs in the old generation from the start.
    pub fn is_pretenured(&self, words: usize) -> bool {
        words >= self.pretenure_words || words > self.eden.span().len()
    }

    /// The survivor space that holds the survivors.
    pub fn from_space(&self) -> &BumpSpace {
        &self.survivors[self.from.load(Relaxed)]
    }

    /// The survivor space that the next scavenge fills.
    pub fn to_space(&self) -> &BumpSpace {
        &self.survivors[1 - self.from.load(Relaxed)]
    }

    /// Whether there is an empty space to scavenge into.
    pub fn can_scavenge(&self) -> bool {
        self.to_space().used().is_empty()
    }

    /// Eden and the survivor spaces, in address order.
    pub fn spaces(&self) -> [&BumpSpace; 3] {
        [&self.eden, &self.survivors[0], &self.survivors[1]]
    }

    /// How many words are allocated.
    pub fn used_words(&self) -> usize {
        self.spaces().iter().map(|space| space.used().len()).sum()
    }

    /// Whether `object` is young.
    #[inline(always)]
    pub fn contains(&self, object: Object) -> bool {
        object.0 >= self.watch.young_start
    }

    /// How full eden, from-space and to-space are, followed by `old`.
    pub fn usage(&self, old: Usage) -> Vec<Usage> {
        vec![self.eden.usage("eden"), self.from_space().usage("from"), self.to_space().usage("to"), old]
    }

    /// Checks the spaces, the slot map and the cards. `is_allocated_old` judges the words of an old object.
    pub fn audit(&self, census: &Census, is_allocated_old: impl Fn(&Span) -> bool) -> Result<(), Flaw> {
        let is_allocated =
            |words: Span| self.spaces().iter().any(|space| space.holds(&words)) || is_allocated_old(&words);
        census.require("lies in free space", is_allocated)?;
        census.require_slot_map(|object| !self.contains(object))?;
        census.require_references("is young, but an old object refers to it from a clean card", |slot, target| {
            let is_old_to_young = slot.word() < self.watch.young_start && self.contains(target);
            !is_old_to_young || self.watch.cards.get(CardTable::card_of(slot)) != Card::Clean
        })
    }
}
