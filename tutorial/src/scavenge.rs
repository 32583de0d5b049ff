//! Step 4: what the copier must know to empty the nursery.

use gclab::engine::memory::{Object, Span};
use gclab::engine::space::BumpSpace;
use gclab::engine::trace::{Destination, Evacuation};

/// Every survivor goes straight to the old generation.
#[derive(Clone, Copy)]
pub struct PromoteAll<'a> {
    pub nursery_start: usize,
    pub old: &'a BumpSpace,
}

impl Evacuation for PromoteAll<'_> {
    type Local = ();

    #[inline(always)]
    fn is_condemned(&self, object: Object) -> bool {
        object.0 >= self.nursery_start
    }

    #[inline(always)]
    fn is_tenured(&self, _: Object, _age: usize) -> bool {
        true
    }

    fn buffer(&self, _: &mut (), _: Destination, least: usize, preferred: usize) -> Option<Span> {
        self.old.allocate(least, preferred)
    }

    fn retire(&self, _: &mut (), _: Destination, _used: Span, unused: Span) -> usize {
        self.old.give_back(unused)
    }
}
