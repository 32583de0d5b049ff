//! JDK 8's log, as `-XX:+PrintGCDetails -XX:+PrintGCTimeStamps -XX:+PrintGCApplicationStoppedTime` write it.
//!
//! Invariant: each pause has one outer bracket with its whole length, and its collections are nested in that.

use crate::names::{Family, Generation};
use crate::stops::{OLD, Size, Spaces, Stop, concurrent_phases, stops};
use crate::{Lines, summary};
use gclab_engine::events::{Cause, Collection, Incident, Kind, PhaseEvent};
use gclab_harness::Journal;

fn stamp(ms: f64) -> String {
    format!("{:.3}: ", ms / 1e3)
}

fn seconds(ms: f64) -> String {
    format!("{:.7} secs", ms / 1e3)
}

fn change((before, after): (Size, Size)) -> String {
    format!("{}K->{after}", before.used >> 10)
}

pub fn lines(family: &Family, journal: &Journal) -> Lines {
    let generations = family.generations.expect("JDK 8's collectors have two generations");
    let mut lines = Lines::new();
    let mut add = |ms, text: String| lines.push((ms, stamp(ms) + &text));
    for stop in stops(&journal.events) {
        let (ms, stopping_ms) = (stop.pause.ms, stop.pause.to_safepoint_ms);
        let body = if stop.kind() == Kind::Cycle {
            cycle_pause(generations, &stop)
        } else {
            pause(family, generations, &stop)
        };
        add(stop.pause.start_ms, format!("[{body}, {}]", seconds(ms)));
        let stopped = format!("Total time for which application threads were stopped: {:.7} seconds", ms / 1e3);
        add(stop.end_ms(), format!("{stopped}, Stopping threads took: {:.7} seconds", stopping_ms / 1e3));
    }
    for phase in concurrent_phases(&journal.events) {
        let (name, waits) = (phase.name.replace(' ', "-"), phase.phases.iter().flat_map(|phase| &phase.waits_ms));
        let waited_ms: f64 = waits.clone().map(|(start_ms, end_ms)| end_ms - start_ms).sum();
        // An interrupted phase learns of it only after the pause, but it was over when it last gave way.
        let given_up_ms = phase.counter("interrupted").and(waits.last()).map(|(start_ms, _)| *start_ms);
        let end_ms = given_up_ms.unwrap_or(phase.start_ms + phase.ms);
        let (worked, elapsed) = ((phase.ms - waited_ms).max(0.0) / 1e3, (end_ms - phase.start_ms) / 1e3);
        add(phase.start_ms, format!("[CMS-concurrent-{name}-start]"));
        add(end_ms, format!("[CMS-concurrent-{name}: {worked:.3}/{elapsed:.3} secs]"));
    }
    lines.extend(summary::lines(family, &journal.usage).into_iter().map(|line| (journal.end_ms, line)));
    lines
}

/// One generation's bracket.
fn nested(name: &str, start_ms: f64, ms: f64, sizes: (Size, Size)) -> String {
    format!("{}[{name}: {}, {}]", stamp(start_ms), change(sizes), seconds(ms))
}

fn pause(family: &Family, [young, old]: [Generation; 2], stop: &Stop) -> String {
    let (first, kind) = (stop.first(), stop.kind());
    let is_asked_for = first.kind == Kind::Full && matches!(first.cause, Cause::Explicit | Cause::Stress);
    let mut text = format!("{} ({}) ", if is_asked_for { "Full GC" } else { "GC" }, family.cause(first.cause, kind));
    if first.kind == Kind::Full && !is_asked_for {
        // HotSpot logs the scavenge that it refused to try.
        let size = Spaces::Young.size(&first.before);
        text += &nested(young.short, first.start_ms, 0.0, (size, size));
    }
    for collection in &stop.held {
        let (generation, spaces) = if collection.kind == Kind::Full { (old, OLD) } else { (young, Spaces::Young) };
        let name =
            collection.incidents.iter().fold(generation.short.to_owned(), |name, incident| name + remark_on(*incident));
        text += &nested(&name, collection.start_ms, collection.ms, sizes(collection, spaces));
    }
    format!("{text} {}", change(stop.change(Spaces::All)))
}

fn remark_on(incident: Incident) -> &'static str {
    match incident {
        Incident::PromotionFailure => " (promotion failed)",
        Incident::ConcurrentModeFailure => " (concurrent mode failure)",
        Incident::ConcurrentModeInterrupted => " (concurrent mode interrupted)",
        _ => "",
    }
}

fn sizes(collection: &Collection, spaces: Spaces) -> (Size, Size) {
    (spaces.size(&collection.before), spaces.size(&collection.after))
}

/// Initial mark or remark.
fn cycle_pause([young, _]: [Generation; 2], stop: &Stop) -> String {
    let (collection, (_, old), (_, heap)) = (stop.first(), stop.change(OLD), stop.change(Spaces::All));
    if stop.has(Incident::CycleStart) {
        return format!("GC (CMS Initial Mark) [1 CMS-initial-mark: {old}] {heap}");
    }
    let (Size { used, capacity }, _) = stop.change(Spaces::Young);
    let mut text = format!("GC (CMS Final Remark) [YG occupancy: {} K ({} K)]", used >> 10, capacity >> 10);
    let copied = collection.phases.iter().position(|phase| phase.name == "copy");
    let (scavenge, rescan) = collection.phases.split_at(copied.map_or(0, |last| last + 1));
    let total_ms = |phases: &[PhaseEvent]| phases.iter().map(|phase| phase.ms).sum::<f64>();
    if let Some(first) = scavenge.first() {
        let (ms, heap) = (total_ms(scavenge), change(stop.change(Spaces::All)));
        let inner = nested(young.short, first.start_ms, ms, stop.change(Spaces::Young));
        text += &format!("{}[GC (CMS Final Remark) {inner} {heap}, {}]\n", stamp(first.start_ms), seconds(ms));
    }
    if let Some(first) = rescan.first() {
        let how = if first.workers.len() > 1 { "parallel" } else { "non-parallel" };
        text += &format!("{}[Rescan ({how}) , {}]", stamp(first.start_ms), seconds(total_ms(rescan)));
    }
    format!("{text}[1 CMS-remark: {old}] {heap}")
}
