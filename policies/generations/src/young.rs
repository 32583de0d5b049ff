//! Eden and the two survivor spaces.
//!
//! Invariant: between collections, young objects are in eden and in from-space. To-space is empty unless even a full
//! collection could not empty it, and until it is there can be no scavenge.

use crate::sizes::divide;
use crate::{CopyBuffers, Extent, Layout, NEW_RATIO};
use gclab_engine::ConfigError;
use gclab_engine::barrier::{Card, CardTable, CardWatch};
use gclab_engine::collector::{Grant, Request, Setup};
use gclab_engine::events::Usage;
use gclab_engine::memory::{MAX_HEAP_BYTES, Object, Span, WORD_BYTES};
use gclab_engine::options::{Declaration, Flag, USE_COND_CARD_MARK, mutator_options};
use gclab_engine::space::BumpSpace;
use gclab_engine::sync::{AtomicUsize, Ordering::Relaxed};
use gclab_engine::verify::{Census, Flaw};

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
    pub(crate) buffers: CopyBuffers,
    pub(crate) extent: Extent,
    pub(crate) survivor_parts: usize,
    pub(crate) new_ratio: usize,
    pretenure_words: usize,
}

impl Young {
    /// The options of the layout, of the mutators and of their barrier.
    pub fn options() -> Vec<Declaration> {
        [&Layout::options()[..], &mutator_options(), &[USE_COND_CARD_MARK.0]].concat()
    }

    /// An empty young generation, at its least size.
    pub fn new(setup: &mut Setup, layout: &Layout) -> Result<Self, ConfigError> {
        let (extent, end) = (layout.young.clone(), layout.young.span.end);
        let mut watch = CardWatch::new(CardTable::new(setup)?, extent.span.start);
        let (buffers, options) = (CopyBuffers::new(setup, usize::MAX), setup.options());
        watch.is_conditional = options.get(&USE_COND_CARD_MARK);
        let pretenure_bytes = Some(options.get(&PRETENURE_SIZE_THRESHOLD) as usize).filter(|&bytes| bytes > 0);
        let (eden, survivor) = divide(extent.least, layout.survivor_parts);
        Ok(Self {
            eden: BumpSpace::new(extent.first(eden)),
            watch,
            survivors: [end - 2 * survivor..end - survivor, end - survivor..end].map(BumpSpace::new),
            from: AtomicUsize::new(0),
            buffers,
            extent,
            survivor_parts: layout.survivor_parts,
            new_ratio: options.get(&NEW_RATIO) as usize,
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
    pub fn audit(&self, census: &Census, is_allocated_old: impl Fn(Span) -> bool) -> Result<(), Flaw> {
        let is_allocated =
            |words: Span| self.spaces().iter().any(|space| space.holds(&words)) || is_allocated_old(words);
        census.require("lies in free space", is_allocated)?;
        census.require_slot_map(|object| !self.contains(object))?;
        census.require_references("is young, but an old object refers to it from a clean card", |slot, target| {
            let is_old_to_young = slot.word() < self.watch.young_start && self.contains(target);
            !is_old_to_young || self.watch.cards.get(CardTable::card_of(slot)) != Card::Clean
        })
    }
}
