//! Write barriers, and the tables and queues that they feed.
//!
//! Invariant: every reference that a mutator stores passes through its [`Barrier`], and no safepoint falls between
//! the store and the barrier's record of it.

mod card_set;
mod cards;
mod counting;
mod generational;
mod mod_union;
mod refinement;
mod regional;
mod remembered;
mod satb;

pub use card_set::CardSet;
pub(crate) use cards::CardClaims;
pub use cards::{CARD_WORDS, Card, CardList, CardTable};
pub use counting::Counting;
pub use generational::{CardBarrier, CardWatch};
pub use mod_union::ModUnionTable;
pub use refinement::DualCards;
pub use regional::RegionBarrier;
pub use remembered::RememberedSets;
pub use satb::{SatbBuffer, Snapshot};

use crate::memory::{Memory, Object, Slot};
use crate::sync::Ordering::{AcqRel, Acquire};
use crate::sync::racy_point;

/// A mutator's store of a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Store {
    /// The object written to.
    pub holder: Object,
    /// The field written to.
    pub slot: Slot,
    /// The new value, which may be null.
    pub value: Object,
}

/// The code that runs with one thread's reference stores. It is inlined into workloads, so mark its methods
/// `#[inline]` and keep slow paths out of line.
///
/// # Safety
/// A barrier must perform each store exactly as asked, and record whatever its policy relies on. It must not keep a
/// [`Memory`] beyond its own life.
pub unsafe trait Barrier: 'static {
    /// Runs before a store, while the slot still has its old value.
    #[inline(always)]
    fn before_store(&self, _memory: Memory, _store: Store) {}

    /// Runs after a store. It also sees the initial references of an object that was allocated outside the nursery.
    #[inline(always)]
    fn after_store(&self, _memory: Memory, _store: Store) {}

    /// Sees every initialising store. The holder is still private, and the slot was null.
    #[inline(always)]
    fn on_initialise(&self, _memory: Memory, _store: Store) {}

    /// Sees the object that a weak handle has just yielded.
    #[inline(always)]
    fn on_weak_load(&self, _object: Object) {}

    /// Hands over private buffers. Runs before the thread stops for a pause, blocks or detaches.
    fn flush(&self) {}

    /// Reads again whatever a pause or handshake may have changed. Runs before the thread goes on, and when it attaches.
    fn refresh(&self) {}

    /// For untimed runs that count slow paths: whether `store`, which is yet to be made, would get past the barrier's
    /// filters. `None` if the barrier does not tell.
    fn would_record(&self, _memory: Memory, _store: Store) -> Option<bool> {
        None
    }

    /// The whole store. Override it only to replace the write itself, such as by an exchange.
    #[inline(always)]
    fn store(&self, memory: Memory, store: Store) {
        self.before_store(memory, store);
        racy_point(512);
        memory.store(store.slot, store.value);
        racy_point(512);
        self.after_store(memory, store);
    }

    /// Stores only if the slot holds `expected`; otherwise returns what it holds.
    #[inline(always)]
    fn compare_exchange(&self, memory: Memory, store: Store, expected: Object) -> Result<(), Object> {
        self.before_store(memory, store);
        // Pairs with `Memory::load` and `Memory::store`, in both directions.
        match memory.slot_cell(store.slot).compare_exchange(expected.0 as u32, store.value.0 as u32, AcqRel, Acquire) {
            Ok(_) => {
                self.after_store(memory, store);
                Ok(())
            }
            Err(found) => Err(Object(found as usize)),
        }
    }
}

/// For policies that trace the whole heap in every pause.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoBarrier;

// SAFETY: the provided methods store as asked, and a policy that chooses this barrier relies on nothing.
unsafe impl Barrier for NoBarrier {
    fn would_record(&self, _: Memory, _: Store) -> Option<bool> {
        Some(false)
    }
}
