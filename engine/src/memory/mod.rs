//! Heap words, object layout and side tables.
//!
//! Invariants:
//! 1. A [`Memory`], and every table made beside it, is a plain handle to storage that lives as long as its heap.
//! 2. Callers pass addresses inside the reservation. Debug builds check; release builds rely on the policy's promise.
//! 3. Headers are accessed as 64-bit cells and reference slots as 32-bit cells, never the other way round.
//! 4. The heap is never walked object by object, so gaps need no fillers. The [`SlotMap`] says where references are.

mod address;
mod bitmap;
pub(crate) mod block;
mod cpu;
mod header;
mod slot_map;
mod table;
mod word_table;
mod words;

pub use address::{Object, Slot, Span, WORD_BYTES};
pub use bitmap::Bitmap;
pub(crate) use bitmap::{low_bits, set_bits};
pub(crate) use cpu::{prefetch, with_popcount};
pub use header::{Header, MAX_AGE};
pub use slot_map::SlotMap;
pub(crate) use table::{Storage, Table};
pub use word_table::WordTable;
pub use words::Memory;
pub(crate) use words::{OVERCOPY_WORDS, POISON};

/// The largest heap: a reference is a 32-bit count of words.
pub const MAX_HEAP_BYTES: u64 = 32 << 30;
