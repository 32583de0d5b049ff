//! What the copier's fast path leaves: large objects, full buffers, and objects that find no room.
//!
//! Invariant: room is found before an object is claimed, so a worker that has claimed one always finishes its copy.

use super::{Body, Copier, SMALL_WORDS};
use crate::memory::{Header, Object, SlotMap};
use crate::trace::frontier::LINE_WORDS;
use crate::trace::{Destination, Evacuation};
use crate::workers::Task;
use crate::workers::lockstep::{self, Mode, Unit};
use std::ops::Range;

/// A buffer is retired early only for an object smaller than this fraction of it; others are placed on their own.
const RETIRE_FRACTION: usize = 8;
/// An object of more than a few times this size is copied in parts, which workers can share.
const PART_WORDS: usize = 2048;
/// The body of a leaf up to this size waits while its first lines are prefetched.
const DEFERRED_WORDS: usize = 4 * PART_WORDS;
const BODY_PREFETCH_WORDS: usize = 256;

static BUFFER_SOURCES: [Destination; 2] = [Destination::Survivor, Destination::Old];

impl<E: Evacuation, W: Mode> Copier<'_, E, W> {
    /// Settles any object in any state of the buffers, and returns its new place. It never copies past its end.
    #[inline(never)]
    pub(super) fn settle_slowly(&mut self, object: Object, header: Header) -> Object {
        if header.is_settled() {
            return header.new_place(object);
        }
        let (memory, mut destination) = (self.memory, self.destination(object, header));
        let (words, cells) = memory.shape(object, header);
        let mut room = self.room(object, destination, words);
        if room.is_none() && destination == Destination::Survivor {
            (destination, self.done.overflowed) = (Destination::Old, true);
            room = self.room(object, destination, words);
        }
        let Some((copy, is_buffered)) = room else { return self.leave_in_place(object, header, cells) };
        let (span, none) = (copy.0..copy.0 + words, copy.0..copy.0);
        if let Err(place) = Self::claim(memory, object, header, header.forwarded_to(copy)) {
            if !is_buffered {
                self.wasted_words += self.plan.retire(&mut self.local, destination, none, span);
            }
            return place;
        }
        let is_in_parts = W::SHARED && !is_buffered && words > 4 * PART_WORDS;
        // The word after the header has an array's length.
        let is_deferred = cells.is_empty() && (SMALL_WORDS..=DEFERRED_WORDS).contains(&words);
        let body = if is_in_parts || is_deferred { 1 } else { words - 1 };
        memory.copy(object.0 + 1, memory, copy.0 + 1, body);
        if is_deferred {
            self.defer_body((object.0 + 2, copy.0 + 2, words - 2));
        }
        W::charge(Unit::Word, body);
        self.finish_copy(object, header, copy, destination, words);
        let first = copy.cell(header.first_reference()).0;
        let (cells, is_described) = (first..first + cells.len(), self.slot_map_for(destination).is_some());
        if is_buffered {
            let buffer = &mut self.buffers[destination as usize];
            buffer.top += words;
            if is_described {
                buffer.note_slots(cells.clone());
            }
        } else {
            if is_described {
                self.slot_map.0.set(cells.clone());
            }
            self.plan.retire(&mut self.local, destination, span.clone(), span.end..span.end);
        }
        if is_in_parts {
            self.stack.extend((0..words.div_ceil(PART_WORDS)).rev().map(|number| Task::part(object.0, number)));
        } else {
            self.scan(cells);
        }
        copy
    }

    /// Requests the lines of a body that has no references, and copies one whose lines have had time to arrive.
    #[inline(always)]
    fn defer_body(&mut self, (from, to, words): Body) {
        for offset in (0..words.min(BODY_PREFETCH_WORDS)).step_by(LINE_WORDS) {
            self.memory.prefetch(from + offset + LINE_WORDS);
            self.memory.prefetch(to + offset + LINE_WORDS);
        }
        W::charge(Unit::Word, words);
        if let Some((from, to, words)) = self.bodies.push((from, to, words)) {
            self.memory.copy(from, self.memory, to, words);
        }
    }

    /// Copies and scans one part of the forwarded `object`. The task's hand-over has published the copy's first words.
    #[inline(never)]
    pub(super) fn copy_part(&mut self, object: Object, number: usize) {
        let (memory, copy) = (self.memory, self.memory.header(object).new_place(object));
        let (words, cells) = memory.shape(copy, memory.header(copy));
        let (start, end) = (number * PART_WORDS, words.min((number + 1) * PART_WORDS));
        let first = start.max(2);
        memory.copy(object.0 + first, memory, copy.0 + first, end - first);
        W::charge(Unit::Word, end - first);
        let first_cell = cells.start.max(copy.cell(2 * start).0);
        self.scan(first_cell..cells.end.min(copy.cell(2 * end).0).max(first_cell));
    }

    /// Where a copy of `words` words can go, and whether that is the top of the buffer.
    #[inline(always)]
    fn room(&mut self, object: Object, destination: Destination, words: usize) -> Option<(Object, bool)> {
        let (index, usual) = (destination as usize, self.plan.buffer_words(destination));
        let free = self.buffers[index].end - self.buffers[index].top;
        if words > free {
            if self.is_full[index] || self.plan.is_pinned(object, words) {
                return None;
            }
            // Stands for the space's shared top.
            lockstep::contend(&BUFFER_SOURCES[index]);
            if words > usual || (words > usual / RETIRE_FRACTION && free > usual / RETIRE_FRACTION) {
                return Some((Object(self.plan.buffer(&mut self.local, destination, words, words)?.start), false));
            }
            self.retire(destination);
            let span = self.plan.buffer(&mut self.local, destination, words, usual);
            self.is_full[index] = span.is_none() && words <= SMALL_WORDS;
            self.buffers[index].open(span?);
            self.buffers_opened += 1;
        }
        Some((Object(self.buffers[index].top), true))
    }

    pub(super) fn retire(&mut self, destination: Destination) {
        let slot_map = self.slot_map_for(destination);
        let (used, unused) = self.buffers[destination as usize].close(slot_map);
        if used.start < unused.end {
            self.wasted_words += self.plan.retire(&mut self.local, destination, used, unused);
        }
    }

    #[inline(always)]
    fn slot_map_for(&self, destination: Destination) -> Option<SlotMap> {
        (destination == Destination::Old || self.plan.describes_survivors()).then_some(self.slot_map)
    }

    #[cold]
    fn leave_in_place(&mut self, object: Object, header: Header, cells: Range<usize>) -> Object {
        if let Err(place) = Self::claim(self.memory, object, header, header.staying(true)) {
            return place;
        }
        self.done.stayed.push(object);
        self.scan(cells);
        object
    }
}
