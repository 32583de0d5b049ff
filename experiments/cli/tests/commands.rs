//! `gclab run` and `gclab list`, as a user meets them.

use gclab::harness::record::{RunRecord, Status};
use serde_json::Value;
use std::process::Command;

/// The exit status, standard output and standard error.
fn gclab(arguments: &str) -> (i32, String, String) {
    let done = Command::new(env!("CARGO_BIN_EXE_gclab")).args(arguments.split_whitespace()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (done.status.code().expect("no signal ends it"), text(done.stdout), text(done.stderr))
}

fn record(arguments: &str) -> Value {
    let (status, out, errors) = gclab(&format!("run {arguments} --json"));
    assert_eq!((status, out.lines().count(), errors.as_str()), (0, 1, ""), "{arguments}");
    serde_json::from_str(&out).unwrap()
}

#[test]
fn bad_input_exits_with_2_and_names_the_cause() {
    let cases: &[(&str, &[&str])] = &[
        ("run", &["<WORKLOAD>"]),
        ("rum splay", &["'run'"]),
        ("run splya", &["no workload `splya`", "nearest is splay"]),
        ("run splay node=5", &["no key `node`", "nearest is nodes"]),
        ("run splay nodes", &["`nodes` is not key=value"]),
        ("run splay size=tiny", &["small or default"]),
        ("run splay depth=21", &["depth=21", "0 to 20"]),
        ("run splay ops=-1", &["ops=-1", "whole number"]),
        ("run splay ops=99999999999999999999", &["0 to 2147483647"]),
        ("run splay threads=0", &["1 to 1024"]),
        ("run splay nodes=100 threads=4", &["32 per thread", "128"]),
        ("run cache entries=100 keys=50", &["keys=50", "at least 100"]),
        ("run cache rate=1 threads=2", &["rate=1", "1 per thread"]),
        ("run strata livemb=1 threads=64", &["livemb=1", "at least 8"]),
        ("run splay --policy paralel", &["no policy `paralel`", "nearest is parallel"]),
        ("run splay --polcy serial", &["--policy"]),
        ("run splay -XX:SurvivorRation=4", &["-XX:SurvivorRation=4", "nearest is SurvivorRatio"]),
        ("run splay -XX:+UseSerialGc", &["nearest is UseSerialGC"]),
        ("run splay -XX:UseSerialGC", &["-XX:+Name", "UseSerialGC"]),
        ("run splay -XX:SurvivorRatio=0", &["must be 1 to"]),
        ("run splay -XX:+Foo -verbose:gc -Xss1m", &["3 flags", "-XX:+Foo", "-verbose:gc", "-Xss1m"]),
        ("run splay --policy serial -XX:InitialSurvivorRatio=4", &["an option of parallel", "not of serial"]),
        ("run splay --policy serial --gc-threads 2", &["--gc-threads=2", "one worker"]),
        ("run splay -XX:-UseCompressedOops", &["32 bits"]),
        ("run splay -XX:+UseSerialGC -XX:+UseParallelGC", &["-XX:+UseParallelGC with -XX:+UseSerialGC"]),
        ("run splay --policy serial -XX:+UseParallelGC", &["-XX:+UseParallelGC with -XX:+UseSerialGC"]),
        ("run splay -Xmx99999999999999g", &["overflows"]),
        ("run splay --heap 33g", &["1m to 32g"]),
        ("run splay --heap 1.5g", &["whole number"]),
        ("run splay -Xms64m -Xmx32m", &["64m", "32m"]),
        ("run splay --heap 32m --young 64m", &["young generation of 64m", "heap of 32m"]),
        ("run splay --cpus 0", &["may use 1 to"]),
        ("run splay --cpus 100000", &["may use 1 to"]),
        ("run splay --cpu-list 1000", &["CPU 1000 is not allowed"]),
        ("run splay --cpu-list 3-1", &["`3-1`"]),
        ("run splay --cpus 1 --cpu-list 0", &["cannot be used with"]),
        ("run splay --stress 0", &["at least 1 byte"]),
        ("run splay --stress lots", &["`lots`"]),
        ("list serail", &["nearest is serial"]),
    ];
    for (arguments, phrases) in cases {
        let (status, out, errors) = gclab(arguments);
        assert_eq!((status, out.as_str()), (2, ""), "{arguments}: {errors}");
        phrases.iter().for_each(|phrase| assert!(errors.contains(phrase), "{arguments}: no `{phrase}` in {errors}"));
    }
}

#[test]
fn a_heap_too_small_exits_with_3_and_no_thread_waits_for_another() {
    for workload in ["list", "pipeline threads=4", "strata threads=2", "gcbench size=small array=2000000000"] {
        let (status, out, errors) = gclab(&format!("run {workload} --heap 8m --json"));
        let record: RunRecord = serde_json::from_str(&out).unwrap();
        assert_eq!((status, record.status, record.measured), (3, Status::OutOfMemory, None), "{workload}");
        assert_eq!(errors, "error: the managed heap is out of memory: it has 8m; give it more with --heap\n");
    }
}

#[test]
fn the_record_has_every_key_of_a_run_on_hotspot() {
    let record = record("cache size=small fullgcs=3 warmup=1 --cpus 1");
    let keys = "workload params checksum wall_ms cpu_ms pauses_ms pause_count pause_total_ms pause_p50_ms pause_p99_ms \
        pause_max_ms young_count mixed_count full_count concurrent_cycles promotion_failures concurrent_mode_failures \
        evacuation_failures fullgc_ms fullgc_checksum latency_ms policy cpus status collections";
    keys.split(' ').for_each(|key| assert!(!record[key].is_null(), "{key}"));
    assert_eq!(record["peak_rss_mb"].is_u64(), cfg!(target_os = "linux"));
    assert_eq!([&record["policy"], &record["status"], &record["checksum"]], ["parallel", "ok", "702805a56006a57d"]);
    assert_eq!([&record["cpus"], &record["options"]["MaxHeapSize"]], [1, 16 << 20]);
    assert_eq!(record["fullgc_ms"].as_array().unwrap().len(), 3);
    let count = |key: &str| record[key].as_u64().unwrap();
    assert!(count("young_count") > 0 && count("young_count") + count("full_count") == count("pause_count"));
}

#[test]
fn the_last_of_two_flags_holds_whatever_their_form() {
    let options = |flags| record(&format!("list size=small ops=0 {flags}"))["options"].clone();
    let later = options("-Xmx64m --young 2m --heap 24m -Xmn4M --gc-threads 3 -XX:ParallelGCThreads=5");
    assert_eq!([&later["MaxHeapSize"], &later["MaxNewSize"], &later["ParallelGCThreads"]], [24 << 20, 4 << 20, 5]);
    assert_eq!(options("-Xms20m")["MaxHeapSize"], 20 << 20);
}

#[test]
fn flags_that_state_what_holds_are_accepted_anywhere() {
    let flags = "--gc-threads 4 --gc-threads 1 -XX:+UnlockExperimentalVMOptions -XX:+AlwaysPreTouch -XX:-UseParallelGC";
    assert_eq!(record(&format!("-XX:+UseSerialGC list {flags} size=small"))["policy"], "serial");
}

#[test]
fn the_summary_and_the_lists_are_readable() {
    let cases: [(&str, &[&str]); 4] = [
        ("run splay size=small fullgcs=1", &["heap 16m", "as on HotSpot", "pauses", "timed full"]),
        ("list", &["gcbench", "strata", "-XX:+UseSerialGC", "(the default)"]),
        ("list splay", &["Recommended heap: 256m", "nodes", "100000", "fullgcs"]),
        ("list serial", &["SurvivorRatio", "MaxHeapSize"]),
    ];
    for (arguments, phrases) in cases {
        let (status, out, errors) = gclab(arguments);
        assert_eq!((status, errors.as_str()), (0, ""), "{arguments}");
        phrases.iter().for_each(|phrase| assert!(out.contains(phrase), "{arguments}: no `{phrase}` in {out}"));
    }
}
