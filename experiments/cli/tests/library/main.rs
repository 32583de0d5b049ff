//! Tests of the library, through its public API only. They share one binary, so that the workloads are compiled once.

mod conformance;
mod extension;
mod flags;
mod logs;
mod manual;
mod script;
mod selection;
mod torture;
mod workloads;

use gclab::Registry;
use gclab::harness::record::RunRecord;

/// The exit status of a command, and the record that it prints.
fn run_json(registry: &Registry, arguments: &str) -> (u8, RunRecord) {
    let mut out = Vec::new();
    let status = gclab::execute(registry, format!("run {arguments} --json").split(' '), &mut out);
    (status, serde_json::from_slice(&out).expect("the output is a run record"))
}
