//! When a cycle starts. Too early wastes CPU time; too late ends in concurrent mode failure.
//!
//! Everything here is a pure function of measurements, so it is tested in simulation.

use gclab_generations::{Average, PromotionGuarantee};
use serde::Serialize;

/// HotSpot's `CMSExpAvgFactor`: the weight of each new sample, in percent.
const WEIGHT: u32 = 50;

/// Why a cycle began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The program, or `--stress`, asked.
    Requested,
    /// Occupancy passed `CMSInitiatingOccupancyFraction`.
    Occupancy,
    /// No cycle has been timed yet, and occupancy passed `CMSBootstrapOccupancy`.
    Bootstrap,
    /// At the present rate, a cycle that waited for another scavenge would not finish in time.
    Statistics,
    /// The next scavenge would fail the promotion guarantee.
    PromotionGuarantee,
    /// The old generation had to grow to take an object.
    Growth,
    /// Incremental mode's window opened.
    Window,
    /// A variation's [own trigger](crate::ConcurrentMarkSweep::set_trigger) said so.
    OwnTrigger,
}

/// Averages over past scavenges and cycles. Sizes are in words.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// What scavenges promote.
    pub promoted: PromotionGuarantee,
    /// What mutators allocate directly in the old generation between scavenges.
    pub direct: Average,
    /// The time from one scavenge to the next.
    pub period_ms: Average,
    /// The time from initial mark to the end of the sweep.
    pub cycle_ms: Average,
    /// The background thread's working time in a cycle, per word in use at its start.
    pub work_ms_per_word: Average,
    last_scavenge_ms: Option<f64>,
    /// The clock, the background thread's total working time, and the words in use when the running cycle began.
    cycle_start: Option<(f64, f64, usize)>,
}

impl Default for Statistics {
    fn default() -> Self {
        let [direct, period_ms, cycle_ms, work_ms_per_word] = [Average::new(WEIGHT); 4];
        let promoted = PromotionGuarantee::new(WEIGHT);
        Self { promoted, direct, period_ms, cycle_ms, work_ms_per_word, last_scavenge_ms: None, cycle_start: None }
    }
}

impl Statistics {
    /// A scavenge at `now_ms` promoted `promoted` words, after mutators had allocated `direct` old ones.
    pub(crate) fn observe_scavenge(&mut self, now_ms: f64, promoted: usize, direct: usize) {
        self.promoted.observe(promoted);
        self.direct.add(direct as f64);
        if let Some(last_ms) = self.last_scavenge_ms.replace(now_ms) {
            self.period_ms.add(now_ms - last_ms);
        }
    }

    /// A cycle began with `used` words in the old generation. `worked_ms` is the background thread's running total.
    pub(crate) fn begin_cycle(&mut self, now_ms: f64, worked_ms: f64, used: usize) {
        self.cycle_start = Some((now_ms, worked_ms, used));
    }

    /// The cycle's sweep finished.
    pub(crate) fn end_cycle(&mut self, now_ms: f64, worked_ms: f64) {
        if let Some((start_ms, start_worked_ms, used)) = self.cycle_start.take() {
            self.cycle_ms.add(now_ms - start_ms);
            // HotSpot counts an old generation of under a megabyte as one.
            self.work_ms_per_word.add((worked_ms - start_worked_ms) / used.max(1 << 17) as f64);
        }
    }

    /// How long the background thread has worked on the running cycle.
    pub(crate) fn worked_this_cycle_ms(&self, worked_ms: f64) -> f64 {
        self.cycle_start.map_or(0.0, |(_, start_worked_ms, _)| worked_ms - start_worked_ms)
    }
}

/// The old generation now, and how long it will last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Outlook {
    /// The share of it that is in use.
    pub occupancy: f64,
    /// The words in use.
    #[serde(skip)]
    pub used_words: usize,
    /// Whether the next scavenge would fail the promotion guarantee.
    pub is_guarantee_failing: bool,
    /// The time until a scavenge no longer fits, less the safety margin.
    pub time_left_ms: f64,
}

impl Outlook {
    /// For an old generation of `capacity` words with `free` left, below a young one of `young` words.
    pub(crate) fn new(statistics: &Statistics, capacity: usize, free: usize, young: usize, safety_share: f64) -> Self {
        let spare = free.saturating_sub(statistics.promoted.padded_words().min(young)) as f64;
        let words_per_period = statistics.promoted.mean_words() + statistics.direct.mean();
        let words_per_ms = words_per_period / statistics.period_ms.mean().max(f64::MIN_POSITIVE);
        Self {
            occupancy: 1.0 - free as f64 / capacity as f64,
            used_words: capacity - free,
            is_guarantee_failing: !statistics.promoted.judge(young, free).is_safe,
            time_left_ms: (1.0 - safety_share) * spare / (words_per_ms + 1e-3),
        }
    }
}

/// HotSpot's tests for starting a cycle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trigger {
    /// A cycle starts above this occupancy.
    pub initiating: f64,
    /// Until one has been timed, also from this occupancy.
    pub bootstrap: f64,
    /// Whether to ignore the statistics, and the bootstrap that stands in for them.
    pub is_occupancy_only: bool,
}

/// Whether a cycle is due, with the numbers that decided it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Verdict {
    /// Why it is due, if it is.
    pub reason: Option<Reason>,
    #[serde(flatten)]
    outlook: Outlook,
    time_needed_ms: Option<f64>,
}

impl Trigger {
    /// Decides.
    pub fn judge(&self, statistics: &Statistics, outlook: &Outlook) -> Verdict {
        let is_timed = statistics.cycle_ms.samples() > 0 && statistics.period_ms.samples() > 0;
        let time_needed_ms = is_timed.then(|| statistics.cycle_ms.mean() + statistics.period_ms.mean());
        let reason = match time_needed_ms {
            Some(needed_ms) if !self.is_occupancy_only && needed_ms > outlook.time_left_ms => Some(Reason::Statistics),
            None if !self.is_occupancy_only && outlook.occupancy >= self.bootstrap => Some(Reason::Bootstrap),
            _ if outlook.occupancy > self.initiating => Some(Reason::Occupancy),
            _ => outlook.is_guarantee_failing.then_some(Reason::PromotionGuarantee),
        };
        Verdict { reason, outlook: *outlook, time_needed_ms }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: Trigger = Trigger { initiating: 0.92, bootstrap: 0.5, is_occupancy_only: false };
    const CAPACITY: usize = 1_000_000;
    const LIVE: usize = 300_000;

    /// Scavenges every 10 ms promote `promoted(n)` words, and a cycle takes 80 ms and frees the garbage that was
    /// there when it began. Returns each cycle's reason and starting occupancy, and the number of failures.
    fn simulate(trigger: Trigger, promoted: impl Fn(usize) -> usize) -> (Vec<(Reason, f64)>, usize) {
        let (mut statistics, mut used, mut running) = (Statistics::default(), LIVE, None);
        let (mut cycles, mut failures) = (Vec::new(), 0);
        for step in 0..2000 {
            let now_ms = 10.0 * step as f64;
            if let Some((_, garbage)) = running.take_if(|(end_ms, _)| now_ms >= *end_ms) {
                statistics.end_cycle(now_ms, 0.0);
                used -= garbage;
            }
            used += promoted(step);
            if used > CAPACITY {
                (used, running, failures) = (LIVE, None, failures + 1);
            }
            statistics.observe_scavenge(now_ms, promoted(step), 0);
            let outlook = Outlook::new(&statistics, CAPACITY, CAPACITY - used, 100_000, 0.1);
            if let Some(reason) = trigger.judge(&statistics, &outlook).reason.filter(|_| running.is_none()) {
                statistics.begin_cycle(now_ms, 0.0, used);
                running = Some((now_ms + 80.0, used - LIVE));
                cycles.push((reason, outlook.occupancy));
            }
        }
        (cycles, failures)
    }

    #[test]
    fn statistics_start_late_but_in_time_where_occupancy_alone_fails() {
        let (cycles, failures) = simulate(DEFAULT, |_| 15_000);
        assert_eq!((cycles[0].0, failures), (Reason::Bootstrap, 0));
        assert!(cycles[1..].iter().all(|&(reason, at)| reason == Reason::Statistics && (0.8..0.87).contains(&at)));
        assert!(simulate(Trigger { is_occupancy_only: true, ..DEFAULT }, |_| 15_000).1 > 10);
    }

    #[test]
    fn a_slow_program_is_left_to_the_occupancy_test() {
        let (cycles, failures) = simulate(DEFAULT, |_| 2_000);
        assert!(cycles.len() > 2 && cycles[1..].iter().all(|&(reason, _)| reason == Reason::Occupancy));
        assert_eq!(failures, 0);
    }

    #[test]
    fn it_follows_a_step_and_rides_out_jitter() {
        let (cycles, failures) = simulate(DEFAULT, |step| if step < 1000 { 10_000 } else { 25_000 });
        assert!(failures <= 1 && cycles.last().unwrap().1 < cycles[1].1 - 0.1);
        assert_eq!(simulate(DEFAULT, |step| 10_000 + step * 7919 % 10_000).1, 0);
    }
}
