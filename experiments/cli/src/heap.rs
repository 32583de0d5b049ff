//! `gclab heap`: a dump's shape, and the time of a full collection of it. It is the `dump` workload without churn.

use crate::Error;
use crate::arguments::Setting;
use crate::run::{describe_policy, join, outcome};
use gclab_engine::events::{Collection, Kind, millis};
use gclab_harness::Registry;
use gclab_harness::record::{Measurements, RunRecord};
use gclab_heaps::{Bucket, Dump, HeapDump, Shape};
use gclab_study::stats::percentile;
use gclab_workloads::{FILE_KEY, SLICES, Workload};
use serde::Serialize;
use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file from `jcmd GC.heap_dump` or `jmap -dump`, plain or gzipped
    #[arg(value_name = "DUMP.hprof")]
    dump: String,
    /// How many full collections to time
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=SLICES as i64))]
    fullgcs: u8,
    #[command(flatten)]
    setting: Setting,
    /// Print the shape and the run record as one JSON line
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Findings<'a> {
    #[serde(flatten)]
    shape: &'a Shape,
    file_bytes: u64,
    /// From opening the file to the end of the collection that frees the loader's table.
    #[serde(skip_serializing_if = "Option::is_none")]
    load_ms: Option<f64>,
    #[serde(flatten)]
    record: &'a RunRecord,
}

pub fn heap(registry: &Registry, arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    let keys = vec![format!("{FILE_KEY}={}", arguments.dump), "ops=0".into(), format!("fullgcs={}", arguments.fullgcs)];
    let run = registry.resolve(&arguments.setting.request(Dump::NAME, keys))?;
    let (dump, mut record) = (run.params.content::<HeapDump>(), run.execute()?);
    if let Some(measured) = &mut record.measured
        && measured.fullgc_collections.iter().all(|collection| collection.kind != Kind::Full)
    {
        measured.fullgc_ms = None;
    }
    let load_ms = record.measured.as_ref().map(|measured| millis(dump.read_time) + measured.start_ms);
    let findings = Findings { shape: &dump.shape, file_bytes: dump.file_bytes, load_ms, record: &record };
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string(&findings).map_err(io::Error::from)?)?;
    } else {
        let file = ("file", format!("{} unpacked, SHA-256 {}", mib(dump.file_bytes), dump.sha256));
        let policy = ("policy", format!("{}, CPUs {:?}", describe_policy(&record), record.cpu_list));
        let times = record.measured.iter().zip(load_ms).flat_map(|(measured, ms)| describe_times(measured, &dump, ms));
        let mut rows = [file].into_iter().chain(describe_shape(&dump.shape)).chain([policy]).chain(times);
        rows.try_for_each(|(label, text)| writeln!(out, "{label:<12} {text}"))?;
    }
    outcome(&record)
}

/// By nearest rank, of a sample that is not empty.
fn median(sample: impl Iterator<Item = f64>) -> f64 {
    percentile(&mut Vec::from_iter(sample), 50.0).expect("the sample is not empty")
}

fn mib(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

fn describe_shape(shape: &Shape) -> [(&'static str, String); 7] {
    let Shape { objects, references, slots, weak_references: weak, dangling_references: dangling, .. } = shape;
    [
        ("objects", format!("{objects} reachable from {} roots, in {}", shape.roots, mib(shape.live_bytes))),
        ("", format!("{} unreachable, in {}", shape.unreachable_objects, mib(shape.unreachable_bytes))),
        ("references", format!("{references} in {slots} slots; besides, {weak} weak and {dangling} dangling")),
        ("sizes", format!("{}; largest {} bytes", shares(&shape.sizes, *objects), shape.largest_bytes)),
        ("fan-out", format!("{}; largest {}", shares(&shape.fan_out, *objects), shape.largest_fan_out)),
        ("depth", format!("{} objects from the roots at most", shape.depth)),
        ("", format!("{:.1} on average", shape.mean_depth)),
    ]
}

/// The cumulative share of each bucket, until nearly all objects are covered.
fn shares(buckets: &[Bucket], objects: u64) -> String {
    let mut covered = 0;
    join(buckets.iter().map_while(|bucket| {
        (covered * 1000 < objects * 995).then(|| {
            covered += bucket.objects;
            format!("{:.1}% up to {}", 100.0 * covered as f64 / objects as f64, bucket.up_to)
        })
    }))
}

fn describe_times(measured: &Measurements, dump: &HeapDump, load_ms: f64) -> Vec<(&'static str, String)> {
    let mut rows = vec![("loading", format!("{load_ms:.0} ms, {:.0} MB/s", dump.file_bytes as f64 / load_ms / 1e3))];
    let Some(times) = &measured.fullgc_ms else {
        rows.push(("full", "none: this policy, with these flags, makes no full collection on request".into()));
        return rows;
    };
    let each = join(times.iter().map(|ms| format!("{ms:.2}")));
    rows.push(("full", format!("median {:.2} ms of {each}", median(times.iter().copied()))));
    rows.push(("phases", median_phases(&measured.fullgc_collections)));
    rows
}

/// The median time of each phase, in the order that they first ran.
fn median_phases(collections: &[Collection]) -> String {
    let phases = collections.iter().flat_map(|collection| &collection.phases);
    join(
        gclab_study::group_by(phases, |phase| &phase.name)
            .into_iter()
            .map(|(name, same)| format!("{name} {:.2} ms", median(same.iter().map(|phase| phase.ms)))),
    )
}
