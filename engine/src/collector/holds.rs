//! Lets a test run a concurrent cycle up to a named phase and keep it there. Absent from release builds.

use crate::sync::{Condvar, Mutex};

#[derive(Default)]
struct State {
    before: Option<&'static str>,
    reached: bool,
    abandoned: bool,
    sabotaged: Option<&'static str>,
}

/// A test's control over the background threads of one heap.
#[derive(Default)]
pub struct Holds {
    state: Mutex<State>,
    changed: Condvar,
}

impl Holds {
    /// Makes background threads wait just before the phase or pause `name`, and releases any earlier hold.
    pub fn hold_before(&self, name: &'static str) {
        self.change(|state| (state.before, state.reached) = (Some(name), false));
    }

    /// Lets the background threads go on.
    pub fn release(&self) {
        self.change(|state| (state.before, state.reached) = (None, false));
    }

    /// Waits until a thread is held, or the heap has failed. Call it from a safe region, as pauses may come first.
    pub fn wait_until_held(&self) {
        drop(self.changed.wait_until(self.state.lock(), |state| state.reached || state.abandoned));
    }

    /// Makes the policy skip its safeguard `name`, so that a test can see the verifier catch the result.
    pub fn sabotage(&self, name: &'static str) {
        self.change(|state| state.sabotaged = Some(name));
    }

    pub(super) fn is_sabotaged(&self, name: &str) -> bool {
        self.state.lock().sabotaged == Some(name)
    }

    pub(super) fn applies_to(&self, name: &str) -> bool {
        self.state.lock().before == Some(name)
    }

    pub(super) fn wait_at(&self, name: &str) {
        self.change(|state| state.reached |= state.before == Some(name));
        drop(self.changed.wait_until(self.state.lock(), |state| state.before != Some(name) || !state.reached));
    }

    pub(super) fn abandon(&self) {
        self.change(|state| state.abandoned = true);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }
}
