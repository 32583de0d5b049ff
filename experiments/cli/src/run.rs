//! `gclab run`: one run, as a summary or as a JSON line.

use crate::Error;
use crate::arguments::RunArguments;
use gclab_engine::events::Collection;
use gclab_engine::options::{Value, format_size};
use gclab_engine::os::counters::{COUNTERS, ESTIMATED};
use gclab_harness::Registry;
use gclab_harness::record::{CensusFigures, Measurements, RunRecord, Status};
use gclab_logs::{write_log, write_trace};
use gclab_workloads::expected;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Print the run record as one JSON line
    #[arg(long)]
    json: bool,
    /// Write a GC log in HotSpot's format
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Write a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

/// A file that is opened before the run, so that a bad path costs no time, and replaced only after it.
struct Output<'a>(&'a Path);

impl<'a> Output<'a> {
    fn open(path: &'a Path) -> Result<Self, Error> {
        let opened = File::options().append(true).create(true).open(path);
        opened.map(|_| Self(path)).map_err(|error| Error::Input(format!("cannot write {}: {error}", path.display())))
    }

    fn write(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let written = File::create(self.0)
            .map(BufWriter::new)
            .and_then(|mut file| contents(&mut file).and_then(|()| file.flush()));
        written.map_err(|error| Error::Other(format!("cannot write {}: {error}", self.0.display())))
    }
}

pub fn run(registry: &Registry, arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    let run = registry.resolve(&arguments.run.request())?;
    let [log, trace] = [&arguments.log, &arguments.trace].map(|path| path.as_deref().map(Output::open).transpose());
    let (log, trace) = (log?, trace?);
    if log.as_ref().zip(trace.as_ref()).is_some_and(|(log, trace)| log.0 == trace.0) {
        return Err(Error::Input("--log and --trace name the same file".into()));
    }
    let (record, journal) = run.execute_with_journal()?;
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string(&record).map_err(io::Error::from)?)?;
    } else if let Some(measured) = &record.measured {
        summarise(&record, measured, out)?;
    }
    log.map(|log| log.write(|file| write_log(&run.policy.spec, &record, &journal, file))).transpose()?;
    trace.map(|trace| trace.write(|file| write_trace(&record, &journal, file))).transpose()?;
    outcome(&record)
}

/// The error of a run that failed.
pub fn outcome(record: &RunRecord) -> Result<(), Error> {
    match record.error.clone() {
        None => Ok(()),
        Some(cause) if record.status == Status::OutOfMemory => Err(Error::OutOfMemory(cause)),
        Some(cause) => Err(Error::Other(cause)),
    }
}

fn summarise(record: &RunRecord, measured: &Measurements, out: &mut dyn Write) -> io::Result<()> {
    let mut row = |label: &str, text: String| writeln!(out, "{label:<12} {text}");
    let keys = record.params.iter().map(|(key, value)| format!(" {key}={value}"));
    row("workload", record.workload.clone() + &keys.collect::<String>())?;
    record.input.iter().try_for_each(|input| row("file", format!("SHA-256 {}", input.sha256)))?;
    row("policy", describe_policy(record))?;
    let crowding = if record.oversubscribed { ", oversubscribed" } else { "" };
    row("cpus", format!("{} {:?}{crowding}", record.cpus, record.cpu_list))?;
    let is_known = expected::checksum(&record.workload, &record.params).is_some();
    row("checksum", format!("{}{}", measured.checksum, if is_known { ", as on HotSpot" } else { "" }))?;
    if let Some(census) = &measured.census {
        return describe_census(census).into_iter().try_for_each(|(label, text)| row(label, text));
    }

    let &Measurements { wall_ms, cpu_ms, pause_count, pause_total_ms: total, .. } = measured;
    row("time", format!("{wall_ms:.1} ms elapsed, {cpu_ms:.1} ms of CPU"))?;
    row("pauses", format!("{pause_count} in {total:.1} ms, {:.1}% of the time", 100.0 * total / wall_ms))?;
    if pause_count > 0 {
        let &Measurements { pause_p50_ms: p50, pause_p99_ms: p99, pause_max_ms: max, .. } = measured;
        row("", format!("median {p50:.2} ms, p99 {p99:.2} ms, longest {max:.2} ms"))?;
        row("collections", describe_counts(measured))?;
        row("phases", describe_phases(&measured.collections))?;
    }
    for (why, pauses) in goal_misses(&measured.collections) {
        row("goal missed", format!("in {pauses} of {pause_count} pauses: {why}"))?;
    }
    if let Some(times) = &measured.fullgc_ms {
        row("timed full", join(times.iter().map(|ms| format!("{ms:.2} ms"))))?;
        row("", describe_phases(&measured.fullgc_collections))?;
    }
    if let Some(latency) = &measured.latency_ms {
        row("latency", join(["p50", "p99", "p99.9", "max"].map(|key| format!("{key} {:.3} ms", latency[key]))))?;
    }
    if !measured.metrics.is_empty() {
        row(
            "own metrics",
            join(measured.metrics.iter().map(|(name, total)| format!("{name} {}", (total * 1e3).round() / 1e3))),
        )?;
    }
    if let Some(unavailable) = &measured.unavailable_counters {
        row("counters", describe_counters(measured, unavailable))?;
    }
    measured.peak_rss_mb.map_or(Ok(()), |peak| row("memory", format!("{peak} MiB resident at the peak")))
}

fn describe_census(census: &CensusFigures) -> [(&'static str, String); 4] {
    let mib = |bytes: Option<f64>| bytes.map_or("unknown".to_owned(), |bytes| format!("{:.1} MiB", bytes / 1048576.0));
    let slow = census.slow_path_stores.map_or("an unknown number".to_owned(), |count| count.to_string());
    [
        ("reachable", format!("{} at most", mib(census.peak_reachable_bytes.map(|bytes| bytes as f64)))),
        ("promptness", format!("{} allocated from death to reclamation", mib(census.reclaim_delay_bytes))),
        ("floating", format!("{} of garbage left by a collection", mib(census.floating_garbage_bytes))),
        ("barrier", format!("{} stores, {slow} on the slow path", census.stores)),
    ]
}

fn describe_counters(measured: &Measurements, unavailable: &[String]) -> String {
    join(COUNTERS.into_iter().zip(ESTIMATED).map(|(name, estimated)| {
        match (measured.counter(name), measured.counter(estimated)) {
            _ if unavailable.iter().any(|missing| missing == name) => format!("{name} unavailable"),
            (None, _) => format!("{name} never read"),
            (Some(total), None) => format!("{name} {total}"),
            (Some(total), Some(part)) => format!("{name} {total} (multiplexed; {part} of it estimated)"),
        }
    }))
}

pub fn describe_policy(record: &RunRecord) -> String {
    let shown = [("heap", "MaxHeapSize"), ("young", "MaxNewSize"), ("GC threads", "ParallelGCThreads")];
    let values = shown.into_iter().filter_map(|(label, option)| match record.options.get(option)? {
        Value::Number(bytes) if option.ends_with("Size") => Some(format!("{label} {}", format_size(*bytes))),
        Value::Number(count) => Some(format!("{label} {count}")),
        _ => None,
    });
    format!("{}: {}", record.policy, join(values))
}

fn describe_counts(measured: &Measurements) -> String {
    let counts = [
        ("young", measured.young_count),
        ("mixed", measured.mixed_count),
        ("full", measured.full_count),
        ("concurrent cycles", measured.concurrent_cycles),
        ("promotion failures", measured.promotion_failures),
        ("concurrent mode failures", measured.concurrent_mode_failures),
        ("evacuation failures", measured.evacuation_failures),
    ];
    join(counts.into_iter().filter(|(_, count)| *count > 0).map(|(label, count)| format!("{label} {count}")))
}

/// How many pauses ran past their goal, by the reason that the policy gave.
fn goal_misses(collections: &[Collection]) -> BTreeMap<&str, usize> {
    let reasons =
        collections.iter().filter_map(|collection| collection.decisions.get("prediction")?["missed_because"].as_str());
    let mut misses = BTreeMap::new();
    reasons.for_each(|why| *misses.entry(why).or_default() += 1);
    misses
}

/// The total time of each phase, in the order that they first ran.
fn describe_phases(collections: &[Collection]) -> String {
    let mut totals: Vec<(&str, f64)> = Vec::new();
    for phase in collections.iter().flat_map(|collection| &collection.phases) {
        match totals.iter_mut().find(|(name, _)| *name == phase.name) {
            Some((_, total)) => *total += phase.ms,
            None => totals.push((&phase.name, phase.ms)),
        }
    }
    join(totals.iter().map(|(name, ms)| format!("{name} {ms:.1} ms")))
}

pub fn join(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join(", ")
}
