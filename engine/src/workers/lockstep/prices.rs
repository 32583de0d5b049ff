//! What a virtual worker is charged for, and where its time is lost.

use serde::{Deserialize, Serialize};

/// A unit of work that has a price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Reading one reference, or one entry of a list.
    Scan,
    /// Waiting for memory, with no other miss to overlap.
    Stall,
    /// Marking an object.
    Mark,
    /// Marking a link of a chain, on the marker's short path.
    MarkLink,
    /// Taking an object to mark through the stack and the prefetch queue.
    MarkDistant,
    /// What an atomic write of a word of marks adds to a plain one.
    MarkAtomic,
    /// What it adds to that if another worker wrote that cache line of marks last.
    MarkTransfer,
    /// Copying an object, apart from its words.
    Copy,
    /// Taking a slot to update through the stack and the prefetch queue.
    CopyDistant,
    /// What atomic forwarding adds to plain forwarding.
    CopyAtomic,
    /// Moving one word.
    Word,
    /// Reading or writing a card in bulk.
    Card,
    /// Listing a marked card.
    MarkedCard,
    /// One pass over 64 words' worth of a side table.
    Block,
    /// Planning one chunk of a compaction.
    Chunk,
    /// Giving a reference its new address.
    Update,
    /// Finding a run of live words to slide.
    Run,
    /// Taking a cache line from another CPU.
    Transfer,
    /// The call that wakes a sleeping thread.
    WakeCall,
    /// The time from that call until the thread runs.
    WakeDelay,
}

impl Unit {
    /// Each unit in order, with the counter that tells how many of it a phase was charged for.
    pub const COUNTERS: [(Self, &str); 20] = [
        (Self::Scan, "scans"),
        (Self::Stall, "stalls"),
        (Self::Mark, "marks"),
        (Self::MarkLink, "marked_links"),
        (Self::MarkDistant, "distant_marks"),
        (Self::MarkAtomic, "atomic_marks"),
        (Self::MarkTransfer, "transferred_marks"),
        (Self::Copy, "copies"),
        (Self::CopyDistant, "distant_copies"),
        (Self::CopyAtomic, "atomic_copies"),
        (Self::Word, "words"),
        (Self::Card, "bulk_cards"),
        (Self::MarkedCard, "marked_cards"),
        (Self::Block, "blocks"),
        (Self::Chunk, "chunks"),
        (Self::Update, "updates"),
        (Self::Run, "runs"),
        (Self::Transfer, "transfers"),
        (Self::WakeCall, "wake_calls"),
        (Self::WakeDelay, "wake_delays"),
    ];
}

/// The time that each [`Unit`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prices([u32; Unit::COUNTERS.len()]);

impl Prices {
    /// From nanoseconds. Prices are kept in whole picoseconds, up to 4 ms.
    pub fn from_ns(price: impl Fn(Unit) -> f64) -> Self {
        Self(Unit::COUNTERS.map(|(unit, _)| (price(unit) * 1e3).round() as u32))
    }

    pub(super) fn picoseconds(&self, unit: Unit) -> u64 {
        self.0[unit as usize].into()
    }
}

/// Why a virtual worker is not at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The leader is between jobs.
    Serial,
    /// It has yet to wake, or is waking another.
    Waking,
    /// It waits for a task.
    Starved,
    /// It waits for another worker to vacate the destination of a chunk.
    Dependent,
    /// It has finished, and others have not.
    Finished,
    /// It is taking a shared cache line, or queueing for one.
    Contended,
}

impl Loss {
    /// Each loss in order, with the counter that gives its nanoseconds over all workers of a phase.
    pub const COUNTERS: [(Self, &str); 6] = [
        (Self::Serial, "serial_ns"),
        (Self::Waking, "waking_ns"),
        (Self::Starved, "starved_ns"),
        (Self::Dependent, "dependent_ns"),
        (Self::Finished, "finished_ns"),
        (Self::Contended, "contended_ns"),
    ];
}

#[test]
fn the_tables_are_in_the_order_that_indexes_them() {
    assert!(Unit::COUNTERS.iter().enumerate().all(|(index, (unit, _))| *unit as usize == index));
    assert!(Loss::COUNTERS.iter().enumerate().all(|(index, (loss, _))| *loss as usize == index));
}
