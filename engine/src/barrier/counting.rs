//! Counts what another barrier does. It calls that barrier through a vtable, so it is only for untimed runs.

use super::{Barrier, Store};
use crate::events::StoreTally;
use crate::heap::Core;
use crate::memory::{Memory, Object};
use std::cell::Cell;
use std::sync::Arc;

/// The barrier of a heap made by [`Heap::counting`](crate::Heap::counting).
pub struct Counting {
    inner: Box<dyn Barrier>,
    stores: Cell<u64>,
    recorded: Cell<Option<u64>>,
    core: Arc<Core>,
}

impl Counting {
    pub(crate) fn new(inner: Box<dyn Barrier>, core: &Arc<Core>) -> Self {
        Self { inner, stores: Cell::new(0), recorded: Cell::new(Some(0)), core: Arc::clone(core) }
    }

    fn count(&self, memory: Memory, store: Store) {
        self.stores.update(|stores| stores + 1);
        self.recorded.update(|recorded| Some(recorded? + u64::from(self.inner.would_record(memory, store)?)));
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        let tally =
            StoreTally { at_ms: self.core.clock.now_ms(), stores: self.stores.get(), recorded: self.recorded.get() };
        self.core.events.lock().store_tallies.push(tally);
    }
}

#[deny(clippy::missing_trait_methods)]
// SAFETY: it passes every call on to the policy's own barrier.
unsafe impl Barrier for Counting {
    fn before_store(&self, memory: Memory, store: Store) {
        self.inner.before_store(memory, store);
    }

    fn after_store(&self, memory: Memory, store: Store) {
        self.inner.after_store(memory, store);
    }

    fn on_initialise(&self, memory: Memory, store: Store) {
        self.inner.on_initialise(memory, store);
    }

    fn on_weak_load(&self, object: Object) {
        self.inner.on_weak_load(object);
    }

    fn flush(&self) {
        self.inner.flush();
    }

    fn refresh(&self) {
        self.inner.refresh();
    }

    fn would_record(&self, memory: Memory, store: Store) -> Option<bool> {
        self.inner.would_record(memory, store)
    }

    fn store(&self, memory: Memory, store: Store) {
        self.count(memory, store);
        self.inner.store(memory, store);
    }

    fn compare_exchange(&self, memory: Memory, store: Store, expected: Object) -> Result<(), Object> {
        self.count(memory, store);
        self.inner.compare_exchange(memory, store, expected)
    }
}
