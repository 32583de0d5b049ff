//! The untimed mode that follows true reachability, to tell how much garbage a collector holds and for how long.
//!
//! Invariant: in this mode every pause ends with a [`Survey`], and there is a pause at least every
//! [`SURVEYS_PER_HEAP`]th of the heap allocated.

use super::Census;
use crate::events::Survey;
use crate::heap::Core;
use crate::memory::WORD_BYTES;
use crate::mutator::Roots;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const SURVEYS_PER_HEAP: usize = 16;

/// The allocation clock. Buffers count whole, as they do in a policy's usage.
#[derive(Default)]
pub(crate) struct Surveyor {
    granted_words: AtomicUsize,
    surveyed_at: AtomicUsize,
}

impl Core {
    pub(crate) fn note_grant(&self, words: usize) {
        if self.config.instruments.census {
            self.surveyor.granted_words.fetch_add(words, Relaxed);
        }
    }

    pub(crate) fn is_survey_due(&self) -> bool {
        let Surveyor { granted_words, surveyed_at } = &self.surveyor;
        self.config.instruments.census
            && granted_words.load(Relaxed) >= surveyed_at.load(Relaxed) + self.extent.len() / SURVEYS_PER_HEAP
    }

    /// At the end of pause number `pause`.
    pub(crate) fn survey(&self, roots: &Roots, pause: u64) {
        if !self.config.instruments.census {
            return;
        }
        let census = Census::take(self, roots).unwrap_or_else(|flaw| panic!("the census found a damaged heap: {flaw}"));
        let reachable = census.objects[..census.strong].iter().map(|(object, _)| self.memory.extent(*object).len());
        let (granted, mut events) = (self.surveyor.granted_words.load(Relaxed), self.events.lock());
        self.surveyor.surveyed_at.store(granted, Relaxed);
        let collection = events.collections.last().filter(|collection| collection.pause == Some(pause));
        // After a collection the policy may have granted a buffer already, which the clock has yet to count.
        let usage = collection.map_or_else(|| self.policy.usage(), |collection| collection.after.clone());
        let survey = Survey {
            at_ms: self.clock.now_ms(),
            allocated_bytes: (granted * WORD_BYTES) as u64,
            used_bytes: usage.iter().map(|space| space.used_bytes).sum(),
            reachable_bytes: (reachable.sum::<usize>() * WORD_BYTES) as u64,
            follows: collection.map(|collection| collection.kind),
        };
        events.surveys.push(survey);
    }
}
