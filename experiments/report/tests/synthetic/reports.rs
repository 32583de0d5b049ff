//! What a report says, and that it says it the same way every time.

use crate::{STUDY, Synthetic, fail, is, slow, synthetic};
use gclab_harness::record::Status;
use gclab_study::analysis::Results;
use std::collections::{BTreeMap, HashMap};
use std::fs;

/// Writes the report, and returns its files by name.
fn files(made: &Synthetic) -> BTreeMap<String, String> {
    gclab_report::write(&Results::load(&made.results.folder).unwrap()).unwrap();
    let root = made.directory.path();
    let figures = fs::read_dir(root.join("figures")).unwrap().map(|entry| entry.unwrap().path());
    let paths = figures.chain(["report.html", "summary.csv"].map(|name| root.join(name)));
    paths.map(|path| (path.file_name().unwrap().display().to_string(), fs::read_to_string(path).unwrap())).collect()
}

/// The rows of `summary.csv` that have these cells.
fn rows(made: &Synthetic, cells: &[(&str, &str)]) -> Vec<HashMap<String, String>> {
    let mut reader = csv::Reader::from_path(made.directory.path().join("summary.csv")).unwrap();
    let rows = reader.deserialize::<HashMap<String, String>>().map(Result::unwrap);
    rows.filter(|row| cells.iter().all(|(column, value)| row[*column] == *value)).collect()
}

fn assert_near(made: &Synthetic, cells: &[(&str, &str)], expected: f64) {
    let [row] = &rows(made, cells)[..] else { panic!("not one row has {cells:?}") };
    let value: f64 = row["value"].parse().unwrap();
    assert!((value / expected - 1.0).abs() < 0.04, "{row:?} should be {expected}");
}

#[test]
fn the_same_runs_in_any_order_give_the_same_bytes() {
    let made = synthetic(STUDY, 1, |_, _| {});
    let first = files(&made);
    assert!(first.contains_key("fig-speed-up-01.svg") && first.contains_key("fig-mutator-utilization-01.svg"));
    let path = made.results.folder.runs_path();
    fs::write(&path, String::from_iter(fs::read_to_string(&path).unwrap().split_inclusive('\n').rev())).unwrap();
    assert!(files(&made) == first);
}

#[test]
fn only_real_differences_are_findings() {
    let made = synthetic(STUDY, 1, |slot, record| slow(record, if is(slot, "policy=c") { 1.5 } else { 1.0 }));
    let findings = gclab_report::write(&made.results).unwrap().findings;
    let about = |start| findings.iter().find_map(|finding| finding.strip_prefix(start)).unwrap();
    assert!(about("b, cpus=2 against a, over 3 workloads: ").starts_with("no clear difference in wall time, total"));
    let slower = about("c, cpus=2 against a, over 3 workloads: wall time ×");
    assert!((slower[..4].parse::<f64>().unwrap() - 1.5).abs() < 0.04, "{slower}");
}

#[test]
fn failed_runs_are_neither_fast_nor_hidden_and_their_workloads_leave_the_means() {
    let made = synthetic(STUDY, 1, |slot, record| match slot.repetition {
        _ if is(slot, "workload=w1,policy=b,cpus=1") => fail(record, Status::OutOfMemory, "too small"),
        _ if is(slot, "workload=w1,policy=b") => slow(record, 0.01),
        Some(0) if is(slot, "workload=w2,policy=c,cpus=1") => {
            slow(record, 0.01);
            record.measured.as_mut().unwrap().checksum = "bad".into();
        }
        _ => {}
    });
    let warnings = gclab_report::write(&made.results).unwrap().warnings.join("\n");
    assert!(warnings.contains("Failed runs: 6") && warnings.contains("did not finish: w1; w2."), "{warnings}");
    let mean = |workload, policy| [("statistic", "mean"), ("workload", workload), ("policy", policy), ("cpus", "1")];
    assert_eq!(rows(&made, &mean("w1", "b")), []);
    let partly_failed = [("metric", "wall_ms"), ("runs", "4"), ("failed", "1")];
    assert_near(&made, &[&mean("w2", "c")[..], &partly_failed].concat(), 100.0);
    assert_near(&made, &[("statistic", "geometric_mean"), ("policy", "b"), ("cpus", "2"), ("metric", "wall_ms")], 1.0);
    assert_eq!(rows(&made, &[("note", "out_of_memory: too small")]).len(), 5);
    assert_eq!(rows(&made, &[("note", "wrong_checksum: only 1 of 30 runs of this workload computed bad")]).len(), 1);
}

#[test]
fn speedups_fits_and_overheads_have_their_known_values() {
    let study = "workload = ['fixed', 'growing ops=9*cpus']\npolicy = 'a'\ncpus = [1, 2, 4, 8, 16]";
    let made = synthetic(study, 1, |slot, record| {
        record.oversubscribed = slot.point.cpus() == 16;
        slow(record, if is(slot, "workload=fixed") { 0.5 + 0.5 / slot.point.cpus() as f64 } else { 1.0 });
    });
    files(&made);
    let wall = |statistic, workload, cpus| {
        [("statistic", statistic), ("workload", workload), ("cpus", cpus), ("metric", "wall_ms")]
    };
    assert_near(&made, &wall("speedup", "fixed", "4"), 1.6);
    assert_near(&made, &wall("efficiency", "fixed", "4"), 0.4);
    assert_near(&made, &wall("efficiency", "growing ops=9*cpus", "8"), 1.0);
    assert_near(&made, &wall("amdahl_sigma", "fixed", ""), 0.5);
    assert_near(&made, &wall("lower_bound_overhead", "fixed", "2"), 1.25);
    assert_eq!(rows(&made, &wall("speedup", "fixed", "16")), []);
    assert_eq!(rows(&made, &[("statistic", "usl_sigma")]), []);
}

#[test]
fn what_users_wrote_stays_text() {
    const TEXT: &str = r#"=1+1 <script>"a" & $b$</script>"#;
    let study = format!("title = '{TEXT}'\nworkload = '{TEXT}'\npolicy = ['a', '{TEXT}']\ncpus = [1, 2]");
    let made = synthetic(&study, 1, |slot, record| {
        if slot.repetition == Some(0) {
            fail(record, Status::Crash, TEXT);
        }
    });
    for (name, text) in files(&made).iter().filter(|(name, _)| *name != "summary.csv") {
        assert!(text.contains("=1+1 &lt;script&gt;&quot;a&quot; &amp; $b$") && !text.contains("<script"), "{name}");
    }
    assert_eq!(rows(&made, &[("statistic", "title")])[0]["note"], format!("'{TEXT}"));
    assert!(rows(&made, &[]).iter().flat_map(HashMap::values).all(|cell| !cell.starts_with('=')));
}
