//! The MMU tracker: at most so many milliseconds of pauses in any window of so many.
//!
//! Invariant: it holds the pauses that overlap the window before the latest, in order. Past a limit the oldest two are
//! joined into one as long as both, which errs on the side of waiting.

use std::collections::VecDeque;

const MOST_PAUSES: usize = 64;

/// Recent pauses, and what they leave of the budget.
#[derive(Clone, Debug)]
pub struct MmuTracker {
    budget_ms: f64,
    window_ms: f64,
    pauses: VecDeque<(f64, f64)>,
}

impl MmuTracker {
    /// Allows `budget_ms` of pauses in any `window_ms`.
    pub fn new(budget_ms: f64, window_ms: f64) -> Self {
        Self { budget_ms, window_ms, pauses: VecDeque::new() }
    }

    /// Records a pause. One that starts no later than the last extends it.
    pub fn add(&mut self, start_ms: f64, end_ms: f64) {
        self.pauses.pop_back_if(|last| last.0 >= start_ms);
        self.pauses.push_back((start_ms, end_ms));
        while self.pauses.pop_front_if(|oldest| oldest.1 < end_ms - self.window_ms).is_some() {}
        if self.pauses.len() > MOST_PAUSES {
            let (start, end) = self.pauses.pop_front().expect("there are many");
            self.pauses[0].0 -= end - start;
        }
    }

    /// The longest pause from `start_ms` that keeps the window that ends with it within the budget.
    pub fn allowance(&self, start_ms: f64) -> f64 {
        // An older pause that reaches into the window counts whole: ending sooner would only let more of it in.
        let (mut later_ms, mut allowed_ms) = (0.0, self.budget_ms);
        for &(start, end) in self.pauses.iter().rev() {
            if start_ms + allowed_ms - self.window_ms >= end {
                break;
            }
            later_ms += end - start;
            allowed_ms = (self.budget_ms - later_ms).max(0.0);
        }
        allowed_ms
    }

    /// The least wait from `now_ms` after which a pause of `length_ms` keeps its window within the budget.
    pub fn delay(&self, now_ms: f64, length_ms: f64) -> f64 {
        let length_ms = length_ms.min(self.budget_ms);
        let mut room_ms = self.budget_ms - length_ms;
        for &(start, end) in self.pauses.iter().rev() {
            if end - start > room_ms {
                return (end - room_ms + self.window_ms - length_ms - now_ms).max(0.0);
            }
            room_ms -= end - start;
        }
        0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_use_up_the_budget_until_they_leave_the_window() {
        let mut tracker = MmuTracker::new(10.0, 50.0);
        tracker.add(0.0, 4.0);
        tracker.add(20.0, 23.0);
        assert_eq!([30.0, 47.0, 63.0].map(|start| tracker.allowance(start)), [3.0, 7.0, 10.0]);
        // A pause of 5 may overlap 2 of the first pause, so it ends at 52 at the earliest.
        assert_eq!([3.0, 5.0, 10.0].map(|length| tracker.delay(30.0, length)), [0.0, 17.0, 33.0]);
    }
}
