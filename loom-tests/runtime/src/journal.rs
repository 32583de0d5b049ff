//! What the threads of the current execution have done, in order, since its race began.

use std::cell::{Cell, RefCell};

/// Something that a thread did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Act {
    /// It accessed an atomic.
    Access {
        /// The atomic's number, in order of creation.
        cell: usize,
        /// The value that it read.
        read: Option<u64>,
        /// The value that it wrote.
        written: Option<u64>,
        /// Whether it read a value that had already been overwritten.
        is_stale: bool,
        /// Whether it asked for `SeqCst`, which loom treats as `AcqRel`.
        is_sequential: bool,
    },
    /// It ran a fence.
    Fence,
    /// It put tasks for these objects or slots where a worker can take them.
    Offer(Vec<usize>),
    /// Anything else, in words.
    Note(String),
}

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The name of the thread.
    pub thread: String,
    /// What it did.
    pub act: Act,
}

thread_local! {
    static ENTRIES: RefCell<Option<Vec<Entry>>> = const { RefCell::new(None) };
    static CELLS: Cell<usize> = const { Cell::new(0) };
}

/// Adds to the journal, on behalf of the current thread.
pub fn record(act: Act) {
    ENTRIES.with_borrow_mut(|entries| {
        if let Some(entries) = entries {
            entries.push(Entry { thread: loom::thread::current().name().unwrap_or_default().to_owned(), act });
        }
    });
}

/// Reads the journal so far.
pub fn read<R>(reader: impl FnOnce(&[Entry]) -> R) -> R {
    ENTRIES.with_borrow(|entries| reader(entries.as_deref().unwrap_or_default()))
}

/// The number that the next atomic will get.
pub fn next_cell() -> usize {
    CELLS.get()
}

pub(crate) fn new_cell() -> usize {
    CELLS.replace(CELLS.get() + 1)
}

pub(crate) fn open() {
    ENTRIES.set(Some(Vec::new()));
}

pub(crate) fn reset() {
    ENTRIES.set(None);
    CELLS.set(0);
}
