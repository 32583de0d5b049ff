//! A trace in Chrome's JSON format, which Perfetto opens.
//!
//! Invariant: on each track, slices nest or follow one another. So every thread has its own.

use crate::stops::stops;
use gclab_engine::events::{Collection, Usage};
use gclab_engine::workers::Role;
use gclab_harness::Journal;
use gclab_harness::record::RunRecord;
use serde_json::{Value, json};
use std::io::{self, Write};

struct Trace<'a> {
    /// By number.
    tracks: Vec<String>,
    out: &'a mut dyn Write,
}

/// Writes a track for each mutator, worker and background thread, and counters for the size of each space.
pub fn write_trace(record: &RunRecord, journal: &Journal, out: &mut dyn Write) -> io::Result<()> {
    let name = format!("{} on {}", record.workload, record.policy);
    write!(
        out,
        r#"{{"traceEvents":[{}"#,
        json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": name}})
    )?;
    let mut trace = Trace { tracks: Vec::new(), out };
    let mutators = record.threads.iter().filter(|thread| thread.role == Role::Mutator).map(|thread| thread.index);
    let mutators = 0..=mutators.max().unwrap_or(0);
    for stop in stops(&journal.events) {
        for mutator in mutators.clone() {
            let details =
                json!({"id": stop.pause.id, "kind": stop.kind(), "to_safepoint_ms": stop.pause.to_safepoint_ms});
            trace.slice(&format!("mutator {mutator}"), "pause", (stop.pause.start_ms, stop.pause.ms), details)?;
        }
    }
    journal.events.collections.iter().try_for_each(|collection| trace.collection(collection))?;
    writeln!(trace.out, "]}}")
}

/// Microseconds that are a whole number of nanoseconds, so that a reader's rounding keeps slices nested.
fn micros(ms: f64) -> f64 {
    (ms * 1e6).round() / 1e3
}

impl Trace<'_> {
    fn event(&mut self, event: Value) -> io::Result<()> {
        write!(self.out, ",\n{event}")
    }

    fn slice(&mut self, track: &str, name: &str, (start_ms, ms): (f64, f64), details: Value) -> io::Result<()> {
        let at = self.tracks.iter().position(|known| known == track).unwrap_or(self.tracks.len());
        // Perfetto takes thread 1 for the process's own.
        let thread = at + 2;
        if at == self.tracks.len() {
            self.tracks.push(track.into());
            self.event(json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": thread, "args": {"name": track}}))?;
        }
        let (ts, dur) = (micros(start_ms), micros(ms));
        self.event(json!({"ph": "X", "name": name, "pid": 1, "tid": thread, "ts": ts, "dur": dur, "args": details}))
    }

    fn collection(&mut self, collection: &Collection) -> io::Result<()> {
        let Collection { name, kind, cause, thread, incidents, decisions, start_ms, ms, .. } = collection;
        let track = |worker: usize| match thread {
            Some(thread) => format!("{thread} {worker}"),
            None => format!("worker {worker}"),
        };
        let details = json!({"kind": kind, "cause": cause, "incidents": incidents, "decisions": decisions});
        self.slice(&track(0), name, (*start_ms, *ms), details)?;
        for phase in &collection.phases {
            for (worker, part) in
                phase.workers.iter().enumerate().filter(|(worker, part)| *worker == 0 || part.work_ms > 0.0)
            {
                self.slice(&track(worker), &phase.name, (phase.start_ms, phase.ms), json!(part))?;
            }
            for (start_ms, end_ms) in &phase.waits_ms {
                self.slice(&track(0), "wait", (*start_ms, end_ms - start_ms), json!({}))?;
            }
        }
        self.sizes(*start_ms, &collection.before)?;
        self.sizes(start_ms + ms, &collection.after)
    }

    fn sizes(&mut self, ms: f64, usage: &[Usage]) -> io::Result<()> {
        usage.iter().try_for_each(|Usage { space, used_bytes, capacity_bytes }| {
            let sizes = json!({"used_bytes": used_bytes, "capacity_bytes": capacity_bytes});
            self.event(json!({"ph": "C", "name": space, "pid": 1, "ts": micros(ms), "args": sizes}))
        })
    }
}
