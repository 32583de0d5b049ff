//! Statistics, verdicts and reports on seeded synthetic records, whose truth is known.

mod reports;
mod verdicts;

use gclab_engine::events::PauseEvent;
use gclab_harness::record::{Measurements, RunRecord, Status};
use gclab_study::analysis::Results;
use gclab_study::folder::{FORMAT, Folder, Manifest, Slot, StoredRun};
use gclab_study::{Point, Study};
use tempfile::TempDir;

/// Three workloads on policies `a`, `b` and `c`, with 1 and 2 CPUs.
const STUDY: &str = r#"
runs = 5
workload = ["w1", "w2", "w3"]
policy = ["a", "b", "c"]
cpus = [1, 2]
"#;

/// A results folder, which lasts as long as this does.
struct Synthetic {
    results: Results,
    directory: TempDir,
}

/// Each run takes 100 ms, a fifth of it paused, with a spread of 2%, until `alter` has had its way.
fn synthetic(study: &str, seed: u64, alter: impl Fn(&Slot, &mut RunRecord)) -> Synthetic {
    let (directory, study) = (TempDir::new().unwrap(), Study::parse("study.toml", study).unwrap());
    let points = study.method.axes.iter().rev().fold(vec![Point::default()], |points, (axis, values)| {
        points.iter().flat_map(|point| values.iter().map(|value| point.with(axis, &value.text))).collect()
    });
    let (mut random, mut lines) = (fastrand::Rng::with_seed(seed), String::new());
    let mut noisy = |ms: f64| ms * (1.0 + 0.02 * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0));
    for (repetition, point) in (0..study.runs).flat_map(|round| points.iter().map(move |point| (round, point))) {
        let (wall_ms, ms) = (noisy(100.0), noisy(20.0));
        let measured = Measurements {
            checksum: "c0ffee".into(),
            wall_ms,
            cpu_ms: wall_ms,
            pause_count: 1,
            pause_total_ms: ms,
            pause_max_ms: ms,
            pauses_ms: vec![ms],
            pauses: vec![PauseEvent { id: 0, start_ms: 30.0, ms, to_safepoint_ms: 0.0 }],
            ..Measurements::default()
        };
        let workload = point.get("workload").unwrap().into();
        let mut record = RunRecord { workload, status: Status::Ok, measured: Some(measured), ..RunRecord::default() };
        let slot = Slot { point: point.clone(), repetition: Some(repetition) };
        alter(&slot, &mut record);
        lines += &(serde_json::to_string(&StoredRun { slot, node: None, steal_ms: None, record }).unwrap() + "\n");
    }
    let folder = Folder(directory.path().to_owned());
    folder.claim(&study).unwrap();
    folder.write_manifest(&Manifest { format: FORMAT, points, ..Manifest::default() }).unwrap();
    std::fs::write(folder.runs_path(), lines).unwrap();
    Synthetic { results: Results::load(&folder).unwrap(), directory }
}

fn is(slot: &Slot, filter: &str) -> bool {
    filter.parse::<gclab_study::Filter>().unwrap().accepts(&slot.point)
}

fn slow(record: &mut RunRecord, factor: f64) {
    let measured = record.measured.as_mut().unwrap();
    measured.wall_ms *= factor;
    measured.pause_total_ms *= factor;
}

fn fail(record: &mut RunRecord, status: Status, cause: &str) {
    (record.status, record.error, record.measured) = (status, Some(cause.to_owned()), None);
}
