//! Loom, as the engine sees it when it is compiled for a model. On top of loom's own search it adds:
//!
//! - a [journal] of each execution, from which a failure's story is told;
//! - [twins](Twin), which break one operation of the shipped code without a line in the engine;
//! - every order of starting the threads, as loom alone misses schedules that depend on it.
//!
//! Invariant: all threads of a model take turns on one real thread, so its thread-local state is theirs in common.

mod atomic;
pub mod journal;
mod search;
pub mod thread;
mod twin;

pub use search::{Failure, Report, Search, fail};
pub use twin::{Fault, Twin};

/// The parts of `std::sync` that the engine uses.
pub mod sync {
    pub use loom::sync::MutexGuard;
    use std::sync::{LockResult, PoisonError};

    /// Model atomics.
    pub mod atomic {
        pub use crate::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
        pub use std::sync::atomic::Ordering;
    }

    /// A model mutex.
    #[derive(Debug, Default)]
    pub struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        /// Wraps `value`.
        pub fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        /// Blocks until the lock is held.
        pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
            crate::search::halt_if_over();
            self.0.lock()
        }

        /// Unwraps the value.
        pub fn into_inner(self) -> LockResult<T> {
            self.0.into_inner()
        }
    }

    /// A condition variable whose notifications a twin can drop.
    #[derive(Debug, Default)]
    pub struct Condvar(loom::sync::Condvar);

    impl Condvar {
        /// Waits for a notification.
        pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
            self.0.wait(guard)
        }

        /// Waits for a notification: no time passes in a model.
        pub fn wait_timeout<'a, T>(
            &self,
            guard: MutexGuard<'a, T>,
            _: std::time::Duration,
        ) -> LockResult<(MutexGuard<'a, T>, ())> {
            Ok((self.wait(guard).unwrap_or_else(PoisonError::into_inner), ()))
        }

        /// Wakes every waiter.
        #[track_caller]
        pub fn notify_all(&self) {
            if crate::twin::fault("notify_all") != Some(crate::Fault::Drop) {
                self.0.notify_all();
            }
        }
    }
}
