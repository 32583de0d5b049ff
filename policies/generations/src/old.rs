//! What a scavenge needs from the generation that it promotes into.

use gclab_engine::barrier::Card;
use gclab_engine::memory::Span;
use gclab_engine::space::BumpSpace;

/// An old generation, as the young one sees it.
pub trait OldGeneration: Sync {
    /// A promoting worker's private state.
    type Promoter: Default + Send;

    /// A span that covers every object. It starts where the generation does.
    fn occupied(&self) -> Span;

    /// Finds between `least` and `preferred` words for promoted objects.
    fn promotion_buffer(&self, promoter: &mut Self::Promoter, least: usize, preferred: usize) -> Option<Span>;

    /// Takes a buffer back, and returns how many of the `unused` words are lost.
    fn retire_buffer(&self, promoter: &mut Self::Promoter, used: Span, unused: Span) -> usize;

    /// The scavenge is over, and `promoter` is no longer needed.
    fn finish_promoting(&self, _promoter: Self::Promoter) {}

    /// A scavenge is about to clean card number `card`, whose state is `state`.
    #[inline(always)]
    fn before_cleaning(&self, _card: usize, _state: Card) {}
}

impl OldGeneration for BumpSpace {
    type Promoter = ();

    fn occupied(&self) -> Span {
        self.used()
    }

    fn promotion_buffer(&self, (): &mut (), least: usize, preferred: usize) -> Option<Span> {
        self.allocate(least, preferred)
    }

    fn retire_buffer(&self, (): &mut (), _used: Span, unused: Span) -> usize {
        self.give_back(unused)
    }
}
