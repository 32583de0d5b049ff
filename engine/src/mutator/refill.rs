//! The slow path of allocation: polling, stress, new buffers, and collections that make room.
//!
//! Invariant: no safepoint falls between getting memory here and initialising the object in it.

use super::thread::Local;
use crate::barrier::Barrier;
use crate::collector::{Demand, Grant, Request};
use crate::memory::{Object, Span, WORD_BYTES};
use std::sync::atomic::Ordering::Relaxed;

/// The fast path polls after this many words, which bounds the time to safepoint of a thread that allocates.
const POLL_WORDS: usize = 2048;
/// A buffer is kept while more than this fraction of it is free; an object that misses it is allocated on its own.
const REFILL_WASTE_FRACTION: usize = 64;

/// Room for one object. The object is null if memory has run out.
pub(super) struct Room {
    pub object: Object,
    pub is_tenured: bool,
}

impl Local {
    #[cold]
    #[inline(never)]
    pub fn make_room(&mut self, barrier: &dyn Barrier, words: usize) -> Room {
        if words > self.core.extent.len() {
            return Room { object: Object::NULL, is_tenured: false };
        }
        let mut stride = POLL_WORDS;
        if let Some(interval) = self.core.config.stress_bytes {
            let interval = interval.div_ceil(WORD_BYTES as u64);
            stride = stride.min(interval as usize / 4);
            self.stress(barrier, words, interval);
        }
        if self.core.safepoint.is_requested(self.ticket.get()) {
            self.pass(barrier);
        }
        if self.top + words > self.end {
            if self.core.is_survey_due() {
                self.pause(barrier, |_, _| ());
            }
            let grant = self.obtain(barrier, words);
            self.core.note_grant(if let Some(Grant::Nursery(span)) = &grant { span.len() } else { words });
            match grant {
                Some(Grant::Nursery(span)) if span.len() > words => {
                    self.first_buffer_words.get_or_insert(span.len() - words);
                    self.replace_buffer(span);
                }
                Some(Grant::Nursery(span)) => return Room { object: Object(span.start), is_tenured: false },
                Some(Grant::Tenured(object)) => return Room { object, is_tenured: true },
                None => return Room { object: Object::NULL, is_tenured: false },
            }
        }
        let object = Object(self.top);
        self.top += words;
        self.counted = self.top;
        self.limit = self.end.min(self.top + stride);
        Room { object, is_tenured: false }
    }

    fn obtain(&mut self, barrier: &dyn Barrier, words: usize) -> Option<Grant> {
        let mut compacts_first = self.keeps_order;
        if compacts_first {
            self.replace_buffer(0..0);
        }
        // Only a thread that is already unwinding gets here on a failed heap.
        while self.core.failure().is_none() {
            let (core, rules) = (&self.core, self.core.mutator_rules);
            let wants_buffer = rules.uses_buffers && self.end - self.top <= self.buffer_words / REFILL_WASTE_FRACTION;
            let buffer_words = rules.fixed_buffer_words(self.first_buffer_words, || core.pauses.load(Relaxed));
            let request = Request { words, wants_buffer, mutators: core.threads.count.load(Relaxed), buffer_words };
            if let Some(grant) = self.core.policy.allocate(request) {
                return Some(grant);
            }
            if std::mem::take(&mut compacts_first) {
                self.demand(barrier, Demand::Full);
                continue;
            }
            let request = Request { wants_buffer: rules.uses_buffers, ..request };
            if core.futility.is_exhausted() {
                // The program may have dropped data since, so look once more.
                self.demand(barrier, Demand::Full);
                if self.core.futility.gives_up() {
                    return None;
                }
                continue;
            }
            // If another thread's pause comes first, it has probably made room.
            if let Some(verdict) = self.pause(barrier, |core, pause| core.policy.collect_for(pause, request)) {
                return verdict;
            }
        }
        None
    }

    /// Retires the buffer, and allocates from `span` from now on.
    pub fn replace_buffer(&mut self, span: Span) {
        if self.top < self.end {
            self.core.policy.retire(self.top..self.end);
        }
        self.buffer_words = span.len();
        (self.top, self.limit, self.counted, self.end) = (span.start, span.start, span.start, span.end);
    }

    fn stress(&mut self, barrier: &dyn Barrier, words: usize, interval: u64) {
        let fresh = (self.top - std::mem::replace(&mut self.counted, self.top) + words) as u64;
        let earlier = self.core.stressed_words.fetch_add(fresh, Relaxed);
        let round = (earlier + fresh) / interval;
        if round != earlier / interval {
            // Full collections are the rarest, as each abandons the cycle that is running.
            let demand = match round % 64 {
                0 => Demand::Full,
                turn if turn % 8 == 1 => Demand::Cycle,
                _ => Demand::Young,
            };
            self.demand(barrier, demand);
        }
    }
}
