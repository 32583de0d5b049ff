//! Reads the pauses out of a HotSpot GC log.
//!
//! Invariant: a pause is a whole safepoint in which the collector ran, time to safepoint included, as it is in
//! gclab. A young collection that leads straight into a full one is one full pause. `System.gc()` is left out.

use crate::stats::percentile;
use gclab_engine::events::{Cause, Collection, Kind, PauseEvent};
use gclab_harness::record::Measurements;
use regex_lite::Regex;
use std::ops::RangeInclusive;

/// The patterns of one JDK's log.
pub struct Format {
    /// The line that ends a safepoint. It captures `total` and `reach`.
    safepoint: &'static str,
    ms_per_unit: f64,
    /// A collection, or its first line. It captures the uptime in seconds.
    pause: &'static str,
    /// Whether that uptime is the collection's end.
    is_stamped_at_end: bool,
    /// Full, mixed and young pauses. The first to match holds.
    kinds: [&'static str; 3],
    /// Cycle starts, and promotion, concurrent-mode and evacuation failures.
    incidents: [&'static str; 4],
}

pub const JDK_8: Format = Format {
    safepoint: r"threads were stopped: (?<total>[\d.]+) seconds, Stopping threads took: (?<reach>[\d.]+)",
    ms_per_unit: 1e3,
    pause: r"(\d+\.\d{3}): \[(?:Full GC|GC (?:\(|pause|remark|cleanup))",
    is_stamped_at_end: false,
    kinds: [r"\[Full GC|\[Tenured|\[CMS[^-]", r"\(mixed\)", r"\[DefNew|\[ParNew|\[PSYoungGen|\(young\)"],
    incidents: [
        r"CMS Initial Mark|\(initial-mark\)",
        r"promotion failed|--\[PSYoungGen",
        "concurrent mode failure",
        r"-- \d+[KM]->",
    ],
};

pub const JDK_25: Format = Format {
    safepoint: r"Reaching safepoint: (?<reach>\d+) ns,.* Total: (?<total>\d+) ns",
    ms_per_unit: 1e-6,
    pause: r"\[([\d.]+)s\] GC\(\d+\) (?:[YyO]: )?Pause ",
    is_stamped_at_end: true,
    kinds: ["Pause Full", r"Pause Young \(Mixed\)", "Pause Young"],
    incidents: [
        r"\(Concurrent Start\)|Pause Mark Start|Pause Init Mark",
        "Promotion failed",
        "Pause Degenerated",
        "Evacuation Failure",
    ],
};

impl Format {
    /// The pauses and counts between two uptimes, in milliseconds.
    pub fn read(&self, log: &str, window: RangeInclusive<f64>) -> Measurements {
        let compile = |pattern| Regex::new(pattern).expect("the patterns are valid");
        let (pause, kinds, incidents) = (compile(self.pause), self.kinds.map(compile), self.incidents.map(compile));
        let (mut run, mut read) = (Measurements { start_ms: *window.start(), ..Measurements::default() }, 0);
        for safepoint in compile(self.safepoint).captures_iter(log) {
            let body = &log[std::mem::replace(&mut read, safepoint.get(0).map_or(0, |line| line.end()))..read];
            let stamps = pause.captures_iter(body).filter_map(|line| line.get(1)).collect::<Vec<_>>();
            let (Some(first), Some(last)) = (stamps.first(), stamps.last()) else { continue };
            let number = |text: &str| text.parse().unwrap_or(f64::NAN);
            let [began, ended] = [first, last].map(|stamp| (number(stamp.as_str()) * 1e3).round());
            if !window.contains(&began) || body[first.start()..].contains("(System.gc())") {
                continue;
            }
            let [ms, to_safepoint_ms] = ["total", "reach"].map(|name| number(&safepoint[name]) * self.ms_per_unit);
            let start_ms = if self.is_stamped_at_end { ended - ms } else { began - to_safepoint_ms };
            let mut named = [Kind::Full, Kind::Mixed, Kind::Young].into_iter().zip(&kinds);
            let kind = named.find(|(_, pattern)| pattern.is_match(body)).map_or(Kind::Cycle, |(kind, _)| kind);
            add_pause(&mut run, kind, PauseEvent { id: 0, start_ms, ms, to_safepoint_ms });
            let counts = [
                &mut run.concurrent_cycles,
                &mut run.promotion_failures,
                &mut run.concurrent_mode_failures,
                &mut run.evacuation_failures,
            ];
            counts
                .into_iter()
                .zip(&incidents)
                .for_each(|(count, pattern)| *count += usize::from(pattern.is_match(body)));
        }
        let mut sorted = run.pauses_ms.clone();
        [run.pause_p50_ms, run.pause_p99_ms, run.pause_max_ms] =
            [50.0, 99.0, 100.0].map(|percent| percentile(&mut sorted, percent).unwrap_or(0.0));
        run
    }
}

fn add_pause(run: &mut Measurements, kind: Kind, pause: PauseEvent) {
    let id = run.pause_count as u64;
    run.pause_count += 1;
    run.pause_total_ms += pause.ms;
    run.pauses_ms.push(pause.ms);
    run.pauses.push(PauseEvent { id, ..pause });
    run.young_count += usize::from(kind == Kind::Young);
    run.mixed_count += usize::from(kind == Kind::Mixed);
    run.full_count += usize::from(kind == Kind::Full);
    run.collections.push(Collection {
        thread: None,
        name: "safepoint".into(),
        kind,
        cause: if kind == Kind::Cycle { Cause::Cycle } else { Cause::AllocationFailure },
        pause: Some(id),
        start_ms: pause.start_ms + pause.to_safepoint_ms,
        ms: pause.ms - pause.to_safepoint_ms,
        before: Vec::new(),
        after: Vec::new(),
        incidents: Vec::new(),
        decisions: Default::default(),
        metrics: Default::default(),
        phases: Vec::new(),
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(run: &Measurements) -> Vec<Kind> {
        run.collections.iter().map(|collection| collection.kind).collect()
    }

    #[test]
    fn a_cms_log_gives_whole_safepoints_within_the_window() {
        const STOPPED: &str = "Total time for which application threads were stopped";
        let log = format!(
            "2.171: [GC (Allocation Failure) 2.171: [ParNew: 2560K->256K(2816K), 0.0742468 secs]
            2.246: {STOPPED}: 0.0750635 seconds, Stopping threads took: 0.0000463 seconds
            2.343: [Full GC (System.gc()) 2.343: [CMS: 409K->674K(7168K), 0.0030720 secs]
            2.392: {STOPPED}: 0.0485297 seconds, Stopping threads took: 0.0000402 seconds
            2.500: {STOPPED}: 0.0000921 seconds, Stopping threads took: 0.0000311 seconds
            2.947: [GC (CMS Initial Mark) [1 CMS-initial-mark: 5214K(7168K)] 7527K(9984K), 0.0177172 secs]
            2.964: {STOPPED}: 0.0340000 seconds, Stopping threads took: 0.0160000 seconds
            3.013: [CMS-concurrent-sweep: 0.002/0.002 secs]3.042: [GC (Allocation Failure) 3.042: [ParNew
            3.127: {STOPPED}: 0.0850000 seconds, Stopping threads took: 0.0000348 seconds
            3.876: [GC (Allocation Failure) 3.876: [ParNew: 2560K->2560K(2816K)]3.876: [CMS (concurrent mode failure)
            3.976: {STOPPED}: 0.1000000 seconds, Stopping threads took: 0.0000361 seconds"
        );
        let run = JDK_8.read(&log, 2300.0..=4000.0);
        assert_eq!(kinds(&run), [Kind::Cycle, Kind::Young, Kind::Full]);
        assert_eq!((&run.pauses_ms[..], run.pauses[0].start_ms), (&[34.0, 85.0, 100.0][..], 2931.0));
        assert_eq!([run.concurrent_cycles, run.concurrent_mode_failures, run.promotion_failures], [1, 1, 0]);
    }

    #[test]
    fn a_young_collection_that_leads_into_a_full_one_is_one_pause() {
        let end =
            |ms| format!("Safepoint \"G1\", Reaching safepoint: 5180 ns, At safepoint: 1 ns, Total: {ms}000000 ns");
        let log = format!(
            "[1.779s] GC(2) Pause Young (Mixed) (G1 Evacuation Pause) 6M->5M(10M) 210.109ms
            [1.779s] {}
            [1.952s] GC(3) Pause Young (Concurrent Start) (G1 Evacuation Pause) (Evacuation Failure: Allocation)
            [1.952s] GC(5) Concurrent Mark Cycle
            [2.172s] GC(4) Pause Full (G1 Compaction Pause) 9M->5M(10M) 220.460ms
            [2.172s] {}",
            end(210),
            end(364)
        );
        let run = JDK_25.read(&log, 0.0..=3000.0);
        assert_eq!(kinds(&run), [Kind::Mixed, Kind::Full]);
        assert_eq!([run.pause_total_ms, run.pauses[1].start_ms].map(f64::round), [574.0, 1808.0]);
        assert_eq!([run.concurrent_cycles, run.evacuation_failures], [1, 1]);
    }
}
