//! Ends a program whose live data all but fills its heap, which could otherwise collect for days.
//!
//! Invariant: it judges by bytes and never by time, so a run's outcome does not depend on the machine.

use crate::events::{Cause, Collection, Kind, Usage};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Memory has run out after this many futile collections in a row.
const PATIENCE: usize = 100;
/// A collection is futile if it frees less than one part in this many of the heap.
const PARTS: u64 = 100;

/// Counts the full collections that allocation needed and that gained almost nothing.
#[derive(Default)]
pub(crate) struct Futility(AtomicUsize);

impl Futility {
    pub fn observe(&self, collection: &Collection) {
        let totals = |spaces: &[Usage]| {
            spaces.iter().fold((0, 0), |(used, size), space| (used + space.used_bytes, size + space.capacity_bytes))
        };
        let ((used_before, size_before), (used, size)) = (totals(&collection.before), totals(&collection.after));
        if size > size_before || used_before.saturating_sub(used) >= size / PARTS {
            self.0.store(0, Relaxed);
        } else if collection.kind == Kind::Full && !matches!(collection.cause, Cause::Explicit | Cause::Stress) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.0.load(Relaxed) >= PATIENCE
    }

    /// Whether to refuse an allocation instead of collecting. It starts afresh then, as the program may drop data.
    pub fn gives_up(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |futile| (futile >= PATIENCE).then_some(0)).is_ok()
    }
}
