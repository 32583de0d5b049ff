//! Three classic barriers for a concurrent marker, and one that only looks right.
//!
//! A marker loses an object if the only reference to it is stored in an object that it has already scanned. Each
//! barrier prevents that in its own way.

use gclab_engine::barrier::{Barrier, CardWatch, SatbBuffer, Store};
use gclab_engine::memory::{Bitmap, Memory, Object};

/// A thread's log of objects for the marker, which keeps those in a range of addresses.
pub type Log = SatbBuffer<(usize, usize)>;

/// Dijkstra's insertion barrier: the object that is stored turns grey. Roots have no barrier, so they need a rescan.
pub struct Dijkstra(pub Log);

// SAFETY: it keeps the provided store, and logs every reference that enters the heap during marking.
unsafe impl Barrier for Dijkstra {
    #[inline]
    fn after_store(&self, _: Memory, store: Store) {
        self.0.log(|| store.value);
    }

    fn flush(&self) {
        self.0.flush();
    }

    fn refresh(&self) {
        self.0.refresh();
    }
}

/// Yuasa's deletion barrier: the object that is overwritten turns grey, so the snapshot at the start survives.
pub struct Yuasa(pub Log);

// SAFETY: it keeps the provided store, and logs every reference that leaves the heap or a weak handle during marking.
unsafe impl Barrier for Yuasa {
    #[inline]
    fn before_store(&self, memory: Memory, store: Store) {
        self.0.log(|| memory.load(store.slot));
    }

    #[inline]
    fn on_weak_load(&self, object: Object) {
        self.0.log(|| object);
    }

    fn flush(&self) {
        self.0.flush();
    }

    fn refresh(&self) {
        self.0.refresh();
    }
}

/// Steele's barrier: an object that is given an unmarked reference turns grey again, by way of its card.
pub struct Steele {
    /// The card table, and whether marking is running.
    pub watch: CardWatch,
    /// The mark bitmap.
    pub marks: Bitmap,
}

// SAFETY: it keeps the provided store. Marks are only ever added during marking, so a stale read records too much.
unsafe impl Barrier for Steele {
    #[inline]
    fn after_store(&self, _: Memory, store: Store) {
        if self.watch.is_marking() && !store.value.is_null() && !self.marks.get(store.value.0) {
            self.watch.cards.dirty(store.slot);
        }
    }
}

/// **Wrong.** It skips holders that are not marked yet, since the marker has yet to scan them. But the marker may
/// have scanned one whose mark this thread cannot see.
pub struct HastySteele(pub Steele);

// SAFETY: it is not, which is what the checker shows. No policy uses it.
unsafe impl Barrier for HastySteele {
    #[inline]
    fn after_store(&self, memory: Memory, store: Store) {
        if self.0.marks.get(store.holder.0) {
            self.0.after_store(memory, store);
        }
    }
}
