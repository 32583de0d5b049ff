//! Unified logging, as `-Xlog:gc*` writes it since JDK 9.
//!
//! Invariant: each pause has one line with its whole length, named for the greatest collection in it.

use crate::names::{Family, title};
use crate::stops::{OLD, Size, Spaces, Stop, concurrent_phases, stops};
use crate::{Lines, summary};
use gclab_engine::events::{Collection, Incident, Kind};
use gclab_engine::options::Value;
use gclab_harness::Journal;
use gclab_harness::record::RunRecord;

const OPTIONS_IN_MEBIBYTES: [(&str, &str); 3] = [
    ("Heap Region Size", "G1HeapRegionSize"),
    ("Heap Initial Capacity", "InitialHeapSize"),
    ("Heap Max Capacity", "MaxHeapSize"),
];
const WORKER_OPTIONS: [(&str, &str); 2] =
    [("Parallel Workers", "ParallelGCThreads"), ("Concurrent Workers", "ConcGCThreads")];

/// A concurrent cycle, which has one number for all its phases and pauses.
struct Cycle {
    id: usize,
    start_ms: f64,
    end_ms: f64,
}

struct Log<'a> {
    family: &'a Family,
    record: &'a RunRecord,
    lines: Lines,
}

pub fn lines(family: &Family, record: &RunRecord, journal: &Journal) -> Lines {
    let mut log = Log { family, record, lines: Lines::new() };
    log.opening();
    let (mut cycles, mut next_id) = (Vec::<Cycle>::new(), 0);
    let mut new_id = || {
        next_id += 1;
        next_id - 1
    };
    for stop in stops(&journal.events) {
        match cycles.last_mut().filter(|_| stop.kind() == Kind::Cycle && !stop.has(Incident::CycleStart)) {
            Some(cycle) => {
                cycle.end_ms = stop.end_ms();
                log.pause(cycle.id, &stop);
            }
            None => log.pause(new_id(), &stop),
        }
        if stop.has(Incident::CycleStart) {
            cycles.push(Cycle { id: new_id(), start_ms: stop.end_ms(), end_ms: stop.end_ms() });
        }
    }
    cycles.iter().for_each(|cycle| log.add(cycle.start_ms, "gc", format!("GC({}) Concurrent Mark Cycle", cycle.id)));
    // HotSpot logs refinement only at the debug level.
    for phase in concurrent_phases(&journal.events).filter(|phase| phase.name != "refine") {
        let begun = cycles.partition_point(|cycle| cycle.start_ms <= phase.start_ms);
        if let Some(cycle) = cycles[..begun].last_mut() {
            cycle.end_ms = cycle.end_ms.max(phase.start_ms + phase.ms);
            log.concurrent(cycle.id, phase);
        }
    }
    for Cycle { id, start_ms, end_ms } in cycles {
        log.add(end_ms, "gc", format!("GC({id}) Concurrent Mark Cycle {:.3}ms", end_ms - start_ms));
    }
    summary::lines(family, &journal.usage).into_iter().for_each(|line| log.add(journal.end_ms, "gc,heap,exit", line));
    log.lines
}

impl Log<'_> {
    fn add(&mut self, ms: f64, tags: &str, text: String) {
        self.lines.push((ms, format!("[{:.3}s][info][{tags:<12}] {text}", ms / 1e3)));
    }

    fn option(&self, name: &str) -> Option<u64> {
        if let Some(Value::Number(number)) = self.record.options.get(name) { Some(*number) } else { None }
    }

    fn opening(&mut self) {
        self.add(0.0, "gc", format!("Using {}", self.family.name));
        let cpus = format!("CPUs: {} total, {} available", gclab_engine::os::allowed_cpus().len(), self.record.cpus);
        let size = |bytes: u64| if bytes < 1 << 20 { format!("{}K", bytes >> 10) } else { format!("{}M", bytes >> 20) };
        let sizes = OPTIONS_IN_MEBIBYTES.map(|(label, name)| Some(format!("{label}: {}", size(self.option(name)?))));
        let workers = WORKER_OPTIONS.map(|(label, name)| Some(format!("{label}: {}", self.option(name)?)));
        [Some(cpus)].into_iter().chain(sizes).chain(workers).flatten().for_each(|line| self.add(0.0, "gc,init", line));
    }

    fn pause(&mut self, id: usize, stop: &Stop) {
        let (name, end_ms) = (self.pause_name(stop), stop.end_ms());
        self.add(stop.pause.start_ms, "gc,start", format!("GC({id}) Pause {name}"));
        for phase in stop.held.iter().flat_map(|collection| &collection.phases) {
            let (name, ms) = (title(&phase.name), phase.ms);
            self.add(phase.start_ms + ms, "gc,phases", format!("GC({id}) {name} {ms:.3}ms"));
        }
        if stop.has(Incident::PromotionFailure) {
            self.add(end_ms, "gc,promotion", format!("GC({id}) Promotion failed"));
        }
        let evacuation_failed = stop.has(Incident::EvacuationFailure);
        if evacuation_failed && stop.kind() == Kind::Full {
            self.add(end_ms, "gc", format!("GC({id}) To-space exhausted"));
        }
        self.spaces(stop).into_iter().for_each(|line| self.add(end_ms, "gc,heap", format!("GC({id}) {line}")));
        let failure =
            if evacuation_failed && stop.kind() != Kind::Full { " (Evacuation Failure: Allocation)" } else { "" };
        let (before, after) = stop.change(Spaces::All);
        let sizes = format!("{}M->{}M({}M)", before.used >> 20, after.used >> 20, after.capacity >> 20);
        self.add(end_ms, "gc", format!("GC({id}) Pause {name}{failure} {sizes} {:.3}ms", stop.pause.ms));
    }

    fn pause_name(&self, stop: &Stop) -> String {
        let (first, kind) = (stop.first(), stop.kind());
        let cause = self.family.cause(first.cause, kind);
        match kind {
            Kind::Full => format!("Full ({cause})"),
            Kind::Cycle | Kind::Concurrent => title(&first.name),
            _ if !self.family.is_g1 => format!("Young ({cause})"),
            _ if first.name == "young" => format!("Young (Normal) ({cause})"),
            _ => format!("Young ({}) ({cause})", title(&first.name)),
        }
    }

    fn spaces(&self, stop: &Stop) -> Vec<String> {
        if let Some([young, old]) = self.family.generations {
            let change = |name: &str, spaces| {
                let (before, after) = stop.change(spaces);
                format!("{name}: {before}->{after}")
            };
            let parts = [(young.short, Spaces::Young), ("Eden", Spaces::One("eden")), ("From", Spaces::One("from"))];
            return vec![parts.map(|(name, spaces)| change(name, spaces)).join(" "), change(old.short, OLD)];
        }
        let Some(region) = self.option("G1HeapRegionSize").filter(|_| stop.kind() != Kind::Cycle) else {
            return Vec::new();
        };
        let regions = |name: &'static str| {
            let (before, after) = stop.change(Spaces::One(name));
            let count = |size: Size| if name == "humongous" { size.capacity } else { size.used }.div_ceil(region);
            let line = format!("{} regions: {}->{}", title(name), count(before), count(after));
            if matches!(name, "eden" | "survivor") { format!("{line}({})", after.capacity / region) } else { line }
        };
        ["eden", "survivor", "old", "humongous"].map(regions).into()
    }

    fn concurrent(&mut self, id: usize, phase: &Collection) {
        let name = match &*phase.name {
            "root regions" => "Scan Root Regions".into(),
            "clear" => "Cleanup for Next Mark".into(),
            other => title(other),
        };
        let end_ms = phase.start_ms + phase.ms;
        self.add(phase.start_ms, "gc,marking", format!("GC({id}) Concurrent {name}"));
        self.add(end_ms, "gc,marking", format!("GC({id}) Concurrent {name} {:.3}ms", phase.ms));
        if phase.counter("interrupted").is_some() {
            self.add(end_ms, "gc,marking", format!("GC({id}) Concurrent Mark Abort"));
        }
    }
}
