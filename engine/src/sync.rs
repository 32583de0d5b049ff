//! Every atomic, fence and lock that a racy protocol uses comes from here, so that loom can check the code that ships.

#[cfg(loom)]
use loom::sync as chosen;
#[cfg(not(loom))]
use std::sync as chosen;

pub use chosen::MutexGuard;
pub use chosen::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
#[cfg(loom)]
pub(crate) use loom::thread;
use std::sync::PoisonError;
#[cfg(not(loom))]
pub(crate) use std::thread;
use std::time::Duration;

/// A mutex without poisoning: a panic in a collector fails the whole heap, which says more.
#[derive(Debug)]
pub struct Mutex<T>(chosen::Mutex<T>);

impl<T> Mutex<T> {
    /// Wraps `value`.
    pub fn new(value: T) -> Self {
        Self(chosen::Mutex::new(value))
    }

    /// Blocks until the lock is held.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Unwraps the value.
    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Condvar(chosen::Condvar);

impl Condvar {
    pub fn wait_until<'a, T>(&self, mut guard: MutexGuard<'a, T>, done: impl Fn(&T) -> bool) -> MutexGuard<'a, T> {
        while !done(&guard) {
            guard = self.0.wait(guard).unwrap_or_else(PoisonError::into_inner);
        }
        guard
    }

    /// May return early.
    pub fn wait_at_most<'a, T>(&self, guard: MutexGuard<'a, T>, limit: Duration) -> MutexGuard<'a, T> {
        self.0.wait_timeout(guard, limit).unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// Paces a wait for another thread: spins at first, then gives the CPU away, since that thread may need it.
#[derive(Default)]
pub(crate) struct Patience(#[cfg(not(loom))] crossbeam::utils::Backoff);

impl Patience {
    pub fn wait(&self) {
        #[cfg(loom)]
        loom::thread::yield_now();
        #[cfg(not(loom))]
        self.0.snooze();
    }
}

/// About as long as sleeping and waking would take.
pub(crate) const SPIN_LIMIT: Duration = Duration::from_micros(100);

/// Waits for `done` without sleeping, for at most [`SPIN_LIMIT`]. Returns whether it came.
pub(crate) fn spin_briefly(mut done: impl FnMut() -> bool) -> bool {
    if cfg!(loom) {
        return done();
    }
    let (start, patience) = (std::time::Instant::now(), Patience::default());
    while !done() {
        if start.elapsed() > SPIN_LIMIT {
            return false;
        }
        patience.wait();
    }
    true
}

#[cfg(debug_assertions)]
static YIELDS_AT_RANDOM: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);

/// From now on, every thread of the process sometimes gives its CPU away in the middle of a racy protocol. For
/// torture; absent from release builds.
#[cfg(debug_assertions)]
pub fn yield_at_random() {
    YIELDS_AT_RANDOM.store(true, Ordering::Relaxed);
}

/// Marks a window in which another thread's step matters. Under torture one call in `_odds` yields there.
#[inline(always)]
pub(crate) fn racy_point(_odds: u32) {
    #[cfg(debug_assertions)]
    if YIELDS_AT_RANDOM.load(Ordering::Relaxed) {
        #[cold]
        fn gamble(odds: u32) {
            if fastrand::u32(..odds) == 0 {
                std::thread::yield_now();
            }
        }
        gamble(_odds);
    }
}
