//! Minimum and bounded mutator utilization (MMU, BMU). Only pauses count as collector time.
//!
//! Invariant: windows lie inside the run. Some worst window begins where a pause begins or ends where one ends, so
//! only those are tried.

/// The pauses of one run.
pub struct Timeline {
    /// In order, and apart.
    pauses: Vec<Span>,
    length: f64,
}

#[derive(Clone, Copy)]
struct Span {
    start: f64,
    end: f64,
    /// Pause time before `start`.
    before: f64,
}

impl Span {
    fn through(self) -> f64 {
        self.before + self.end - self.start
    }
}

impl Timeline {
    /// From each pause's start and length, in order, in a run from 0 to `length`.
    pub fn new(pauses: impl IntoIterator<Item = (f64, f64)>, length: f64) -> Self {
        let mut spans: Vec<Span> = Vec::new();
        for (start, duration) in pauses {
            let (earliest, before) = spans.last().map_or((0.0, 0.0), |last| (last.end, last.through()));
            // A JVM logs times to the millisecond, so its pauses can seem to overlap.
            let start = start.max(earliest).min(length);
            spans.push(Span { start, end: (start + duration).min(length), before });
        }
        Self { pauses: spans, length }
    }

    /// The least share of any window of this length that the mutators had. `None` if the run is shorter.
    pub fn mmu(&self, window: f64) -> Option<f64> {
        if window > self.length {
            return None;
        }
        let starts = self.pauses.iter().flat_map(|pause| [pause.start, pause.end - window]);
        let paused = |start: f64| self.paused_before(start + window) - self.paused_before(start);
        let worst = starts.map(|start| paused(start.clamp(0.0, self.length - window))).fold(0.0, f64::max);
        Some(share(1.0 - worst / window))
    }

    /// The least MMU of any window of at least this length.
    pub fn bmu(&self, window: f64) -> Option<f64> {
        // Dinkelbach's method: find the stretch that most exceeds the density so far, until none does.
        let mut density = 1.0 - self.mmu(window)?;
        while let Some(denser) = self.denser_stretch(window, density).filter(|denser| *denser > density) {
            density = denser;
        }
        Some(share(1.0 - density))
    }

    fn denser_stretch(&self, window: f64, density: f64) -> Option<f64> {
        let lead = |pause: Span| pause.before - density * pause.start;
        let (mut firsts, mut first, mut best) = (self.pauses.iter().peekable(), None::<Span>, (0.0, None));
        for last in &self.pauses {
            while let Some(&next) = firsts.next_if(|next| next.start <= last.end - window) {
                first = first.filter(|first| lead(*first) <= lead(next)).or(Some(next));
            }
            let Some(first) = first else { continue };
            let (paused, length) = (last.through() - first.before, last.end - first.start);
            if paused - density * length > best.0 {
                best = (paused - density * length, Some(paused / length));
            }
        }
        best.1
    }

    fn paused_before(&self, time: f64) -> f64 {
        let begun = &self.pauses[..self.pauses.partition_point(|pause| pause.start < time)];
        begun.last().map_or(0.0, |pause| pause.before + pause.end.min(time) - pause.start)
    }
}

/// Removes the rounding error that would make a window inside one pause look slightly free.
fn share(utilization: f64) -> f64 {
    if utilization < 1e-9 { 0.0 } else { utilization }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_pauses_give_the_values_worked_by_hand() {
        let run = Timeline::new([(1.0, 1.0), (3.0, 1.0)], 5.0);
        for (window, mmu, bmu) in [(1, 0.0, 0.0), (2, 0.5, 1.0 / 3.0), (3, 1.0 / 3.0, 1.0 / 3.0), (5, 0.6, 0.6)] {
            assert!((run.mmu(window.into()).unwrap() - mmu).abs() < 1e-12, "MMU({window})");
            assert!((run.bmu(window.into()).unwrap() - bmu).abs() < 1e-12, "BMU({window})");
        }
        assert_eq!((run.mmu(6.0), Timeline::new([], 5.0).bmu(1.0)), (None, Some(1.0)));
    }

    #[test]
    fn random_runs_agree_with_trying_every_window() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let odds = random.f64();
            let ticks: Vec<bool> = (0..40).map(|_| random.f64() < odds).collect();
            let run = Timeline::new((0..40).filter(|&at| ticks[at]).map(|at| (at as f64, 1.0)), 40.0);
            let free = |window: &[bool]| window.iter().filter(|paused| !**paused).count() as f64 / window.len() as f64;
            let mmu = |window| ticks.windows(window).map(free).fold(1.0, f64::min);
            for window in 1..=40 {
                assert!((run.mmu(window as f64).unwrap() - mmu(window)).abs() < 1e-9);
                assert!((run.bmu(window as f64).unwrap() - (window..=40).map(mmu).fold(1.0, f64::min)).abs() < 1e-9);
            }
        }
    }
}
