//! Runs that fail.

use crate::{Desk, TINY, assert_says};
use gclab::{PolicySpec, Registry};
use gclab_study::analysis::Results;
use gclab_study::folder::{Build, Folder};
use gclab_study::{Lab, Plan, Site, Study, status_name};
use std::process::Command;

#[test]
fn running_out_of_memory_is_kept_and_fails_the_sweep() {
    let desk = Desk::with(&format!("{}heap = ['2m', '16m']", TINY.replace("nodes=20000", "nodes=150000")));
    assert_says(&desk.gclab(1, "sweep s.toml --out r"), &["4 of the runs failed", "out_of_memory"]);
    for run in desk.runs("r") {
        let is_small = run["slot"]["point"]["heap"] == "2m";
        assert_eq!((run["status"] == "out_of_memory", run["wall_ms"].is_null()), (is_small, is_small));
    }
    assert_says(&desk.read("r/report.html"), &["Failed runs", "give it more with --heap"]);
}

#[test]
fn a_hang_is_ended_and_kept() {
    let desk =
        Desk::with("runs = 1\ntimeout_seconds = 0.2\nworkload = 'list size=small ops=2000000000'\npolicy = 'serial'");
    assert_says(&desk.gclab(1, "sweep s.toml --out r"), &["timeout: still running after 0.2 s"]);
    assert_eq!(desk.runs("r")[0]["status"], "timeout");
}

#[test]
fn crashes_and_wrong_checksums_are_kept_but_an_interruption_is_not() {
    let desk =
        Desk::with(&format!("{}heap = ['11m', '12m', '13m', '14m', '15m', '16m']", TINY.replace(", \"parallel\"", "")));
    let script = format!(
        r#"#!/bin/sh
        case "$*" in
            *-Xmx11534336*) kill -KILL $$ ;;
            *-Xmx12582912*) echo 'not a record' ;;
            *-Xmx13631488*) '{0}' "$@"; echo 'failed on the way out' >&2; exit 101 ;;
            *-Xmx14680064*) '{0}' "$@" | sed 's/"checksum":"/&0/' ;;
            *-Xmx15728640*) mkdir '{1}' 2>/dev/null && kill -INT $$; exec '{0}' "$@" ;;
            *) exec '{0}' "$@" ;;
        esac"#,
        env!("CARGO_BIN_EXE_gclab"),
        desk.path("interrupted").display(),
    );
    desk.write("text", &script);
    // A file that this process has open for writing while another test forks could not be executed.
    assert!(Command::new("install").args([desk.path("text"), desk.path("gclab")]).status().unwrap().success());

    let registry = Registry::builder().policy::<gclab_serial::Serial>(PolicySpec::new("serial", ""));
    let registry = registry.workload::<gclab::workloads::List>().build();
    let lab = Lab::new(&registry, desk.path("gclab"), Build::default());
    let (study, folder) = (Study::read(&desk.path("s.toml")).unwrap(), Folder(desk.path("r")));
    let sweep = || Plan::new(&lab, &study, Site::Here).unwrap().sweep(&folder);
    assert_eq!(sweep().unwrap_err().to_string(), "interrupted");
    sweep().unwrap();

    let outcomes = Results::load(&folder).unwrap().outcomes;
    let causes =
        ["crash: signal: 9", "crash: exit status: 0: not a record", "on the way out", "wrong_checksum: only 2 of 6"];
    for (outcome, cause) in outcomes.iter().zip(causes) {
        assert!(outcome.samples.is_empty() && outcome.failures.len() == 2);
        assert_says(&format!("{}: {}", status_name(outcome.failures[0].0), outcome.failures[0].1), &[cause]);
    }
    assert!(outcomes[4..].iter().all(|outcome| outcome.finished == 2 && outcome.is_sound()));
}
