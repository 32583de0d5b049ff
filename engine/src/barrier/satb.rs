//! Snapshot-at-the-beginning logging: whatever was reachable when marking began gets marked.
//!
//! Invariant: while the snapshot is active, a mutator logs every reference that it overwrites and every target that
//! it reads from a weak handle. The flag changes only in a pause, and a pause finds every buffer flushed.

use crate::memory::{Bitmap, Object};
use crate::sync::AtomicBool;
use crate::sync::Ordering::Relaxed;
use crate::trace::{Inbox, Marker, Marking};
use std::cell::{Cell, RefCell};
use std::sync::Arc;

/// The shared side of SATB logging.
#[derive(Clone)]
pub struct Snapshot {
    is_active: Arc<AtomicBool>,
    inbox: Inbox,
    marks: Bitmap,
    buffer_entries: usize,
}

impl Snapshot {
    /// Logs to `marker`, in buffers of `buffer_entries`.
    pub fn new(marker: &Marker, buffer_entries: usize) -> Self {
        Self { is_active: Arc::default(), inbox: marker.inbox(), marks: marker.marks(), buffer_entries }
    }

    /// In a pause: starts or stops logging.
    pub fn set_active(&self, is_active: bool) {
        self.is_active.store(is_active, Relaxed);
    }
}

/// One thread's log. A barrier embeds it, and passes on its `flush` and `refresh`.
pub struct SatbBuffer<M> {
    is_active: Cell<bool>,
    scope: M,
    snapshot: Snapshot,
    entries: RefCell<Vec<Object>>,
}

impl<M: Marking> SatbBuffer<M> {
    /// A log of the objects that `scope` covers.
    pub fn new(snapshot: &Snapshot, scope: M) -> Self {
        Self { is_active: Cell::new(false), scope, snapshot: snapshot.clone(), entries: RefCell::default() }
    }

    /// Logs `object()` if marking is running.
    #[inline(always)]
    pub fn log(&self, object: impl FnOnce() -> Object) {
        if self.is_active.get() {
            let object = object();
            if self.scope.covers(object) {
                self.push(object);
            }
        }
    }

    /// Whether [`Self::log`] would log `object`.
    pub fn would_log(&self, object: Object) -> bool {
        self.is_active.get() && self.scope.covers(object)
    }

    #[cold]
    #[inline(never)]
    fn push(&self, object: Object) {
        let mut entries = self.entries.borrow_mut();
        entries.push(object);
        if entries.len() >= self.snapshot.buffer_entries {
            drop(entries);
            self.flush();
        }
    }

    /// Hands the unmarked entries to the marker. Testing a whole buffer at once overlaps the cache misses.
    pub fn flush(&self) {
        let Snapshot { inbox, marks, .. } = &self.snapshot;
        inbox.send(self.entries.borrow_mut().drain(..).filter(|object| !marks.get(object.0)));
    }

    /// Learns whether marking is running.
    pub fn refresh(&self) {
        self.is_active.set(self.snapshot.is_active.load(Relaxed));
    }
}
