//! A contiguous space that is filled from its start.
//!
//! Invariant: `start <= top <= end`, and exactly the words below `top` are allocated. The bounds change only in a pause.

use crate::collector::{Grant, Phase, Request};
use crate::events::Usage;
use crate::memory::{Object, Span};
use crate::sync::AtomicUsize;
use crate::sync::Ordering::Relaxed;
use crossbeam::utils::CachePadded;

/// A space that threads allocate from by bumping a shared pointer.
pub struct BumpSpace {
    top: CachePadded<AtomicUsize>,
    start: AtomicUsize,
    end: AtomicUsize,
}

impl BumpSpace {
    /// An empty space over `span`.
    pub fn new(span: Span) -> Self {
        Self { top: AtomicUsize::new(span.start).into(), start: span.start.into(), end: span.end.into() }
    }

    /// Takes `preferred` words, or all that are left if that is at least `least`.
    #[inline]
    pub fn allocate(&self, least: usize, preferred: usize) -> Option<Span> {
        let end = self.end.load(Relaxed);
        let bumped = |top: usize| end.min(top + preferred.max(least));
        let start = self.top.fetch_update(Relaxed, Relaxed, |top| (top + least <= end).then(|| bumped(top))).ok()?;
        Some(start..bumped(start))
    }

    /// Answers a mutator's `request` from this space, as a nursery.
    #[inline]
    pub fn grant(&self, request: Request) -> Option<Grant> {
        self.allocate(request.words, request.preferred_words(self.span().len())).map(Grant::Nursery)
    }

    /// Answers `request` with room for one object that the slot map will describe.
    pub fn grant_tenured(&self, request: Request) -> Option<Grant> {
        self.allocate(request.words, request.words).map(|span| Grant::Tenured(Object(span.start)))
    }

    /// Takes `unused` back if nothing has been allocated after it. Returns how many words are lost instead.
    pub fn give_back(&self, unused: Span) -> usize {
        let is_last =
            !unused.is_empty() && self.top.compare_exchange(unused.end, unused.start, Relaxed, Relaxed).is_ok();
        if is_last { 0 } else { unused.len() }
    }

    /// All of the space's words.
    #[inline]
    pub fn span(&self) -> Span {
        self.start.load(Relaxed)..self.end.load(Relaxed)
    }

    /// The allocated words.
    #[inline]
    pub fn used(&self) -> Span {
        self.start.load(Relaxed)..self.top.load(Relaxed)
    }

    /// The words not yet allocated.
    pub fn free(&self) -> Span {
        self.top.load(Relaxed)..self.end.load(Relaxed)
    }

    /// Whether all of `span` is allocated.
    pub fn holds(&self, span: &Span) -> bool {
        let used = self.used();
        used.start <= span.start && span.end <= used.end
    }

    /// In a pause: declares exactly the words below `top` allocated.
    pub fn set_top(&self, top: usize) {
        debug_assert!(self.span().start <= top && top <= self.span().end);
        self.top.store(top, Relaxed);
    }

    /// In a pause: frees the words from `top` up, which are [poisoned](Phase::poison), and allocates all below.
    pub fn truncate(&self, phase: &Phase, top: usize) {
        phase.poison(top..self.used().end);
        self.set_top(top);
    }

    /// In a pause: frees everything.
    pub fn clear(&self, phase: &Phase) {
        self.truncate(phase, self.span().start);
    }

    /// In a pause: moves the bounds to `span`, which must begin with whatever is allocated.
    pub fn set_span(&self, span: Span) {
        let used = self.used();
        assert!(used.is_empty() || (span.start == used.start && span.end >= used.end), "resizing would lose objects");
        self.start.store(span.start, Relaxed);
        self.end.store(span.end, Relaxed);
        self.set_top(span.start + used.len());
    }

    /// How full the space is, under the name `space`.
    pub fn usage(&self, space: &'static str) -> Usage {
        Usage::of_words(space, self.used().len(), self.span().len())
    }
}
