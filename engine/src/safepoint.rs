//! Stopping and resuming every thread that touches the heap.
//!
//! A thread is *running* between [`Safepoint::enter`] and [`Safepoint::leave`], and only then may it touch the heap.
//!
//! Invariants:
//! 1. Between a successful [`Safepoint::stop`] and [`Safepoint::resume`], no thread is running.
//! 2. Every change of state happens under one mutex, which orders all heap accesses on either side of a pause.
//! 3. A thread that waited through a pause runs before the next one, so frequent pauses starve nobody.

use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicU64, Condvar, Mutex, MutexGuard, spin_briefly};
use crossbeam::utils::CachePadded;

/// A running thread's proof of which requests it has already seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

#[derive(Default)]
struct State {
    running: usize,
    /// Threads that will be running when the pause ends.
    waiting: usize,
    stopping: bool,
    /// The request that the last finished pause answered.
    resumed: u64,
    /// The latest handshake's request, and how many threads have yet to leave since it.
    handshake: u64,
    unanswered: usize,
}

#[derive(Default)]
pub(crate) struct Safepoint {
    /// Counts stops and handshakes. Written under the mutex; polled without it, as a hint to take it.
    requests: CachePadded<AtomicU64>,
    state: Mutex<State>,
    left: Condvar,
    resumed: Condvar,
}

impl Safepoint {
    /// Whether the holder of `ticket` should leave and enter again.
    #[inline(always)]
    pub fn is_requested(&self, ticket: Ticket) -> bool {
        self.requests.load(Relaxed) != ticket.0
    }

    /// Starts running, after any pause in progress.
    pub fn enter(&self) -> Ticket {
        self.enter_locked(self.state.lock())
    }

    fn enter_locked(&self, mut state: MutexGuard<State>) -> Ticket {
        if !state.stopping {
            state.running += 1;
            return Ticket(self.requests.load(Relaxed));
        }
        state.waiting += 1;
        let earlier = state.resumed;
        Ticket(self.resumed.wait_until(state, |state| state.resumed != earlier).resumed)
    }

    /// Stops running.
    pub fn leave(&self, ticket: Ticket) {
        drop(self.leave_locked(ticket));
    }

    fn leave_locked(&self, ticket: Ticket) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.running -= 1;
        let answers = ticket.0 < state.handshake;
        state.unanswered -= usize::from(answers);
        if (state.stopping && state.running == 0) || (answers && state.unanswered == 0) {
            self.left.notify_all();
        }
        state
    }

    /// Leaves and enters in one step.
    pub fn pass(&self, ticket: Ticket) -> Ticket {
        self.enter_locked(self.leave_locked(ticket))
    }

    /// Makes every running thread pass at its next poll, and waits for none.
    pub fn nudge(&self) {
        let _state = self.state.lock();
        self.requests.fetch_add(1, Relaxed);
    }

    /// Stops all other threads. If one of them asked first, waits through its pause and returns a new ticket instead.
    pub fn stop(&self, ticket: Ticket) -> Result<(), Ticket> {
        let mut state = self.leave_locked(ticket);
        if state.stopping {
            return Err(self.enter_locked(state));
        }
        state.stopping = true;
        self.requests.fetch_add(1, Relaxed);
        if state.running > 0 {
            drop(state);
            if !spin_briefly(|| self.state.lock().running == 0) {
                drop(self.left.wait_until(self.state.lock(), |state| state.running == 0));
            }
        }
        Ok(())
    }

    /// Ends the caller's pause; it is running again. `released` is called once the others are free to go.
    pub fn resume(&self, released: impl FnOnce()) -> Ticket {
        let mut state = self.state.lock();
        let waiting = std::mem::take(&mut state.waiting);
        state.stopping = false;
        state.running = waiting + 1;
        state.resumed = self.requests.load(Relaxed);
        let ticket = Ticket(state.resumed);
        released();
        drop(state);
        if waiting > 0 {
            self.resumed.notify_all();
        }
        ticket
    }

    /// Waits until every thread that is running now has left once, without stopping them together.
    pub fn handshake(&self, ticket: Ticket) -> Ticket {
        let mut state = self.leave_locked(ticket);
        state.handshake = self.requests.fetch_add(1, Relaxed) + 1;
        state.unanswered = state.running;
        self.enter_locked(self.left.wait_until(state, |state| state.unanswered == 0))
    }
}
