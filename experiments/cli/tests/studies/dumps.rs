//! Heap dumps on the command line and in studies.

#[allow(dead_code)]
#[path = "../../../heaps/tests/dumps/writer.rs"]
mod writer;

use crate::{Desk, assert_says};
use serde_json::Value;
use std::fs;

/// A desk with a dump in the folder `in`, beside a study of it.
fn desk() -> Desk {
    let desk = Desk::with("");
    fs::create_dir(desk.path("in")).unwrap();
    fs::write(desk.path("in/cpus.hprof"), writer::tangle(1000, 1)).unwrap();
    let workloads = r#"["cpus.hprof ops=500", "dump file=cpus.hprof ops=0"]"#;
    desk.write("in/s.toml", &format!("runs = 1\nworkload = {workloads}\npolicy = [\"serial\", \"g1\"]\ncpus = 1"));
    desk
}

#[test]
fn heap_gives_the_shape_and_the_times() {
    let desk = desk();
    let found: Value = serde_json::from_str(&desk.gclab(0, "heap in/cpus.hprof -XX:+UseSerialGC --json")).unwrap();
    assert_eq!((&found["objects"], &found["policy"]), (&1501.into(), &"serial".into()));
    assert_eq!(found["fullgc_ms"].as_array().unwrap().len(), 5);
    assert_says(&desk.gclab(0, "heap in/cpus.hprof"), &["1501 reachable", "fan-out", "median", "mark "]);
    assert_says(&desk.gclab(0, "heap in/cpus.hprof -XX:+DisableExplicitGC"), &["makes no full collection"]);
    assert_says(&desk.gclab(0, "list dump"), &["file ", "churn"]);
}

#[test]
fn a_bad_or_missing_file_is_bad_input() {
    let desk = desk();
    fs::write(desk.path("cut.hprof"), &writer::tangle(1000, 1)[..9000]).unwrap();
    assert_says(&desk.gclab(2, "heap cut.hprof"), &["cut.hprof", "truncated"]);
    assert_says(&desk.gclab(2, "heap in/s.toml"), &["not a Java heap dump"]);
    assert_says(&desk.gclab(2, "run none.hprof"), &["cannot read none.hprof"]);
    assert_says(&desk.gclab(2, "run dump"), &["needs file=PATH"]);
    assert_says(&desk.gclab(2, "run in/cpus.hprof file=cut.hprof"), &["has a file already"]);
    assert_says(&desk.gclab(2, "run list file=cut.hprof"), &["has no key `file`"]);
}

#[test]
fn results_have_the_hash_and_nothing_private_and_refuse_another_file() {
    let desk = desk();
    desk.gclab(0, &format!("sweep {} --out r", desk.path("in/s.toml").display()));
    let sha256 = &desk.manifest("r")["inputs"]["cpus.hprof"];
    assert!(sha256.is_string() && desk.runs("r").iter().all(|run| run["input"]["sha256"] == *sha256));
    for name in ["manifest.json", "runs.jsonl", "summary.csv", "report.html"] {
        let text = desk.read(&format!("r/{name}"));
        let private = [desk.path("in").display().to_string(), String::from_utf8_lossy(writer::SECRET).into()];
        assert!(private.iter().all(|word| !text.contains(word)), "{name}");
    }
    assert_says(&desk.gclab(2, "reproduce r"), &["cannot read", "cpus.hprof"]);
    assert_says(&desk.gclab(0, "reproduce r --inputs in --out again"), &["equal: "]);
    assert_says(&desk.gclab(0, "sweep in/s.toml --out r"), &["4 of 4 runs are already done"]);

    fs::write(desk.path("in/cpus.hprof"), writer::tangle(1000, 2)).unwrap();
    for command in ["sweep in/s.toml --out r", "reproduce r --inputs in --out other"] {
        assert_says(&desk.gclab(2, command), &["cpus.hprof is not the file", sha256.as_str().unwrap()]);
    }
}
