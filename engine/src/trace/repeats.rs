//! Drops references to objects that a marker has pushed lately. In a real heap most references go to a few popular
//! objects, which would fill the prefetch pipeline. A look at their marks would risk a cache miss; this does not.
//!
//! It acts only while tracing jumps about. Where tracing follows the address order, a fuller pipeline interleaves more
//! streams than the processor's own prefetcher follows, and is slower.
//!
//! Invariant: it drops only null, and objects that it has let pass before.

use crate::memory::Object;

const ENTRIES: usize = if cfg!(loom) { 4 } else { 2048 };
/// A cluster that starts this far from the one before is a jump.
const JUMP_WORDS: usize = 8192;

pub(super) struct Repeats {
    passed: [u32; ENTRIES],
    last_cluster: usize,
    /// A bit for each of the last clusters, set if it was a jump.
    jumps: u64,
    is_on: bool,
}

impl Default for Repeats {
    fn default() -> Self {
        Self { passed: [0; ENTRIES], last_cluster: 0, jumps: 0, is_on: false }
    }
}

impl Repeats {
    /// A cluster that began at `first` has been marked.
    #[inline(always)]
    pub fn observe(&mut self, first: Object) {
        let distance = std::mem::replace(&mut self.last_cluster, first.0).abs_diff(first.0);
        self.jumps = self.jumps << 1 | u64::from(distance > JUMP_WORDS);
        self.is_on = self.jumps.count_ones() > u64::BITS / 4;
    }

    #[inline(always)]
    pub fn drops(&mut self, object: Object) -> bool {
        self.is_on && std::mem::replace(&mut self.passed[object.0 % ENTRIES], object.0 as u32) == object.0 as u32
    }
}
