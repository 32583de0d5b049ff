//! The options that govern every mutator of a heap. They hold at their defaults unless the policy declares them.

use crate::memory::{MAX_HEAP_BYTES, WORD_BYTES};
use crate::options::{Declaration, Flag, Options};

const USE_TLAB: Flag<bool> = Flag::switch("UseTLAB", true, "Threads allocate from their own buffers");
const RESIZE_TLAB: Flag<bool> =
    Flag::switch("ResizeTLAB", true, "Size those buffers for eden and the number of threads");
const TLAB_SIZE: Flag<u64> =
    Flag::size("TLABSize", 0..=MAX_HEAP_BYTES, 0, "A buffer's size until it is resized, after a pause; 0 is computed");
const DISABLE_EXPLICIT_GC: Flag<bool> = Flag::switch("DisableExplicitGC", false, "Ignore explicit collections");

/// For a policy that sizes buffers with [`Request::preferred_words`](crate::collector::Request::preferred_words): the
/// options for those buffers, and `DisableExplicitGC`.
pub fn mutator_options() -> [Declaration; 4] {
    [USE_TLAB.0, RESIZE_TLAB.0, TLAB_SIZE.0, DISABLE_EXPLICIT_GC.0]
}

#[derive(Clone, Copy)]
pub(crate) struct MutatorRules {
    pub uses_buffers: bool,
    pub collects_on_request: bool,
    resizes_buffers: bool,
    stated_words: Option<usize>,
}

impl MutatorRules {
    pub fn new(options: &Options) -> Self {
        Self {
            uses_buffers: options.get(&USE_TLAB),
            collects_on_request: !options.get(&DISABLE_EXPLICIT_GC),
            resizes_buffers: options.get(&RESIZE_TLAB),
            stated_words: Some((options.get(&TLAB_SIZE) as usize).div_ceil(WORD_BYTES)).filter(|&words| words > 0),
        }
    }

    /// The size of the next buffer of a thread whose first had `first_words`, unless the policy is to choose it.
    pub fn fixed_buffer_words(self, first_words: Option<usize>, pauses: impl Fn() -> u64) -> Option<usize> {
        if self.resizes_buffers {
            self.stated_words.filter(|_| pauses() == 0)
        } else {
            self.stated_words.or(first_words)
        }
    }
}
