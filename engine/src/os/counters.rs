//! perf-event counters of the calling thread, in user mode.
//!
//! Each is opened alone, so that the kernel shares out too few hardware counters rather than refuse them all.
//!
//! Invariant: a counter that could not be opened, or never ran in an interval, gives no value for it.

/// The counters' names in a worker's events.
pub const COUNTERS: [&str; 6] =
    ["cycles", "instructions", "cache_misses", "tlb_misses", "task_clock_ns", "page_faults"];
/// For each of [`COUNTERS`], the part of its value that is an estimate for time in which it was multiplexed out.
pub const ESTIMATED: [&str; 6] = [
    "cycles_estimated",
    "instructions_estimated",
    "cache_misses_estimated",
    "tlb_misses_estimated",
    "task_clock_ns_estimated",
    "page_faults_estimated",
];
/// Counts the values that are missing because their counter was multiplexed out throughout.
pub const MISSED: &str = "counters_missed";

/// A counter's total, and the nanoseconds for which it has been enabled and has really run.
#[derive(Clone, Copy)]
struct Total {
    count: u64,
    enabled: u64,
    running: u64,
}

/// All counters of one thread at one moment.
pub(crate) struct Reading([Option<Total>; COUNTERS.len()]);

impl Reading {
    /// Opens the thread's counters if this is its first reading.
    pub fn now() -> Self {
        Self(kernel::read())
    }

    /// Reports what the thread has done since this reading.
    pub fn report_since(&self, count: impl FnMut(&'static str, usize)) {
        self.report_until(&Self::now(), count);
    }

    fn report_until(&self, later: &Self, mut count: impl FnMut(&'static str, usize)) {
        for (index, totals) in self.0.iter().zip(later.0).enumerate() {
            let (Some(then), Some(now)) = totals else { continue };
            let (seen, enabled, running) =
                (now.count - then.count, now.enabled - then.enabled, now.running - then.running);
            let Some(scaled) = (u128::from(seen) * u128::from(enabled)).checked_div(running.into()) else {
                count(MISSED, 1);
                continue;
            };
            count(COUNTERS[index], scaled as usize);
            if running < enabled {
                count(ESTIMATED[index], (scaled as u64 - seen) as usize);
            }
        }
    }
}

/// Those of [`COUNTERS`] that this machine lacks, or that this user may not read.
pub fn unavailable_counters() -> Vec<&'static str> {
    COUNTERS.into_iter().zip(Reading::now().0).filter(|(_, total)| total.is_none()).map(|(name, _)| name).collect()
}

#[cfg(target_os = "linux")]
mod kernel {
    use super::{COUNTERS, Total};
    use perf_event::events::{Cache, CacheOp, CacheResult, Event, Hardware, Software, WhichCache};
    use perf_event::{Builder, Counter};
    use std::cell::RefCell;

    thread_local! {
        static OPEN: RefCell<[Option<Counter>; COUNTERS.len()]> = RefCell::new(events().map(open));
    }

    fn events() -> [Event; COUNTERS.len()] {
        [
            Hardware::CPU_CYCLES.into(),
            Hardware::INSTRUCTIONS.into(),
            Hardware::CACHE_MISSES.into(),
            Cache { which: WhichCache::DTLB, operation: CacheOp::READ, result: CacheResult::MISS }.into(),
            Software::TASK_CLOCK.into(),
            Software::PAGE_FAULTS.into(),
        ]
    }

    fn open(event: Event) -> Option<Counter> {
        let mut counter = Builder::new().kind(event).build().ok()?;
        counter.enable().ok().map(|()| counter)
    }

    pub fn read() -> [Option<Total>; COUNTERS.len()] {
        let read = |counter: &mut Option<Counter>| {
            let total = counter.as_mut()?.read_count_and_time().ok()?;
            Some(Total { count: total.count, enabled: total.time_enabled, running: total.time_running })
        };
        OPEN.with_borrow_mut(|counters| counters.each_mut().map(read))
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub fn read() -> [Option<super::Total>; super::COUNTERS.len()] {
        Default::default()
    }
}

#[test]
fn multiplexed_counters_are_scaled_and_flagged_and_missing_ones_are_never_zero() {
    let total = |count, enabled, running| Some(Total { count, enabled, running });
    let then = Reading([total(10, 100, 50), total(7, 100, 100), total(5, 100, 20), None, total(0, 1, 1), None]);
    let now = Reading([total(40, 200, 75), total(9, 200, 200), total(5, 200, 20), None, total(0, 2, 2), None]);
    let mut reported = Vec::new();
    then.report_until(&now, |name, value| reported.push((name, value)));
    let expected = [("cycles", 120), ("cycles_estimated", 90), ("instructions", 2), (MISSED, 1), ("task_clock_ns", 0)];
    assert_eq!(reported, expected);
}
