//! Carries out a compaction's plan: updates references and moves words, a chunk at a time, on all workers.
//!
//! Pieces are claimed in address order. A piece may be written once every piece whose source it overwrites has been
//! read. If one has not, the worker packs into its shadow chunk instead, which frees its own source at once, and
//! copies the shadow out a moment later. So even where every piece depends on the one before, all workers stay busy.
//!
//! Invariants:
//! 1. A piece's source, and its part of the slot map, belong to its worker until `is_read` is set.
//! 2. A worker waits only after setting its own `is_read`, and only for pieces claimed earlier. So no wait is circular.

use super::compact::{Addresses, BLOCK_WORDS};
use super::plan::{CHUNK_WORDS, Piece};
use crate::collector::Phase;
use crate::memory::{Bitmap, Memory, Slot, SlotMap, WORD_BYTES, set_bits, with_popcount};
use crate::sync::Ordering::{Acquire, Release};
use crate::sync::{AtomicBool, racy_point};
use crate::workers::lockstep::{self, Loss, Unit};
use crate::workers::{Claims, Worker};
use std::ops::Range;

pub(super) struct Slider<'a> {
    memory: Memory,
    slots: SlotMap,
    addresses: Addresses,
    shadows: Memory,
    pieces: &'a [Piece],
    is_read: Vec<AtomicBool>,
}

impl<'a> Slider<'a> {
    pub fn new(phase: &Phase, addresses: Addresses, shadows: Memory, pieces: &'a [Piece]) -> Self {
        let is_read = pieces.iter().map(|_| AtomicBool::new(false)).collect();
        Self { memory: phase.memory(), slots: phase.slots(), addresses, shadows, pieces, is_read }
    }

    pub fn run(&self, phase: &Phase) {
        // Where nothing moves, no reference changes.
        let is_still = |piece: &Piece| piece.stays() || piece.words == 0 || self.is_packed(piece);
        let updates = !self.pieces.iter().all(is_still);
        let claims = Claims::new(0..self.pieces.len(), 1);
        phase.parallel(|worker| {
            let (mut moved, mut shadowed) = (0, 0);
            let mut slot_bits = vec![0; CHUNK_WORDS / 32 + 2];
            for index in claims.iter().flatten() {
                let piece = &self.pieces[index];
                with_popcount(
                    #[inline(always)]
                    || {
                        if piece.stays() && updates {
                            self.update::<true>(piece);
                        } else if !piece.stays() {
                            self.update::<false>(piece);
                            shadowed += usize::from(self.relocate(worker, index, &mut slot_bits));
                            moved += if self.is_packed(piece) { 0 } else { piece.words };
                        }
                    },
                );
            }
            worker.count("moved_bytes", moved * WORD_BYTES);
            worker.count("shadow_chunks", shadowed);
        });
    }

    /// Whether the live words of `piece` are already where they belong.
    fn is_packed(&self, piece: &Piece) -> bool {
        let packed = piece.to..piece.to + piece.words;
        piece.to == piece.source.start && self.addresses.marks.find(false, packed.clone()) == packed.end
    }

    /// Updates the references of the live objects in the source, in place.
    #[inline(always)]
    fn update<const STAYS: bool>(&self, piece: &Piece) {
        const PREFETCH_CARDS: usize = 8;
        let (memory, addresses) = (self.memory, self.addresses);
        if piece.words == 0 {
            return;
        }
        let mut updated = 0;
        for (index, mask) in Bitmap::words_of(2 * piece.source.start..2 * piece.source.end) {
            let live = if STAYS { mask } else { mask & SlotMap::marked_cells(addresses.marks, index) };
            let ahead = index + PREFETCH_CARDS;
            let is_needed = || {
                if STAYS {
                    self.slots.0.word(ahead) != 0
                } else {
                    (addresses.marks.word(ahead / 2) >> (ahead % 2 * 32)) as u32 != 0
                }
            };
            if ahead * 32 < piece.source.end && is_needed() {
                (0..4).for_each(|line| memory.prefetch(ahead * 32 + line * 8));
            }
            let cells = self.slots.0.word(index) & live;
            updated += cells.count_ones() as usize;
            for cell in set_bits(cells) {
                let slot = Slot(index * 64 + cell);
                let (old, new) = (memory.peek(slot), addresses.new_place(memory.peek(slot)));
                // A line that stays should stay clean too.
                if !STAYS || new != old {
                    memory.poke(slot, new);
                }
            }
        }
        lockstep::charge(Unit::Update, updated);
        lockstep::charge(Unit::Block, 3 * piece.source.len() / BLOCK_WORDS);
    }

    /// Moves the live words of piece `index` and their slot bits. Returns whether they went through the shadow.
    #[inline(always)]
    fn relocate(&self, worker: &mut Worker, index: usize, slot_bits: &mut [u64]) -> bool {
        let Piece { source, to, words } = self.pieces[index].clone();
        let earlier = &self.pieces[..index];
        let overwritten = earlier.partition_point(|other| other.source.end <= to)
            ..earlier.partition_point(|other| other.source.start < to + words);
        // Pairs with the store below: the other worker's reads of its source are over.
        let is_free = || words == 0 || overwritten.clone().all(|other| self.is_read[other].load(Acquire));
        lockstep::pace();
        let is_direct = is_free();
        racy_point(4);
        let shadow = worker.id() * CHUNK_WORDS;
        let (target, start) = if is_direct { (self.memory, to) } else { (self.shadows, shadow) };

        slot_bits.fill(0);
        let (mut done, mut copied, mut runs) = (0, 0, 0);
        for run in self.addresses.marks.runs(true, source.clone()) {
            if !is_direct || run.start != to + done {
                self.memory.copy(run.start, target, start + done, run.len());
                copied += run.len();
            }
            copy_bits(self.slots.0, 2 * run.start..2 * run.end, slot_bits, 2 * (to % 32 + done));
            (done, runs) = (done + run.len(), runs + 1);
        }
        lockstep::charge(Unit::Word, copied);
        lockstep::charge(Unit::Run, runs);
        lockstep::charge(Unit::Block, 3 * (source.len() + words) / BLOCK_WORDS);
        lockstep::pace();
        self.slots.forget(source);
        // Pairs with the loads in `is_free`.
        self.is_read[index].store(true, Release);
        lockstep::release_all();

        if !is_direct {
            worker.wait_for(Loss::Dependent, || is_free().then_some(()));
            self.shadows.copy(shadow, self.memory, to, words);
            lockstep::charge(Unit::Word, words);
        }
        self.slots.0.merge(2 * to..2 * (to + words), slot_bits);
        !is_direct
    }
}

/// ORs `bits` of `from` into `to`, starting at bit `at`.
#[inline(always)]
fn copy_bits(from: Bitmap, bits: Range<usize>, to: &mut [u64], at: usize) {
    let mut next = bits.start;
    while next < bits.end {
        let count = (64 - next % 64).min(bits.end - next);
        let place = at + next - bits.start;
        let moved = u128::from(from.word(next / 64) >> (next % 64) & u64::MAX >> (64 - count)) << (place % 64);
        to[place / 64] |= moved as u64;
        to[place / 64 + 1] |= (moved >> 64) as u64;
        next += count;
    }
}
