//! Logs and traces hold every pause of the process, and CMS's log reads like JDK 8's. `.ci/logs` adds outside readers.

use gclab::harness::{Journal, RunRequest};
use gclab_logs::{write_log, write_trace};
use regex_lite::Regex;
use std::collections::BTreeSet;

/// One record of each shape from runs of the workloads' Java twins on OpenJDK 8u472.
const JDK_8: &str = include_str!("jdk8-cms.log");

fn run(flags: &str) -> (Journal, String, serde_json::Value) {
    let registry = gclab::builtin().build();
    let words = |text: &str| text.split(' ').map(String::from).collect();
    let (keys, flags) = (words("size=small warmup=1"), words(flags));
    let run =
        registry.resolve(&RunRequest { workload: "fragment".into(), keys, flags, ..RunRequest::default() }).unwrap();
    let (record, journal) = run.execute_with_journal().unwrap();
    let (mut log, mut trace) = (Vec::new(), Vec::new());
    write_log(&run.policy.spec, &record, &journal, &mut log).unwrap();
    write_trace(&record, &journal, &mut trace).unwrap();
    (journal, String::from_utf8(log).unwrap(), serde_json::from_slice(&trace).unwrap())
}

#[test]
fn logs_and_traces_have_each_pause_once_and_the_familiar_names() {
    let unified = (r"(?m)\] GC\(\d+\) Pause .* ([\d.]+)ms$", 1.0);
    let jdk8 = (r"(?m)^[\d.]+: \[(?:Full )?GC .*, ([\d.]+) secs\]$", 1e3);
    let cases = [
        ("-XX:+UseSerialGC", unified, ["def new generation", "tenured generation"]),
        ("-XX:+UseParallelGC", unified, ["PSYoungGen", "ParOldGen"]),
        ("-XX:-UseParallelOldGC", unified, ["PSYoungGen", "PSOldGen"]),
        ("-XX:+UseG1GC", unified, ["garbage-first heap", "Pause Young (Normal) (G1 Evacuation Pause)"]),
        ("-XX:+UseParNewGC", jdk8, ["par new generation", "[Tenured: "]),
        ("-XX:+UseConcMarkSweepGC", jdk8, ["par new generation", "concurrent mark-sweep generation"]),
        ("-XX:+UseConcMarkSweepGC -XX:-UseParNewGC", jdk8, ["def new generation", "[DefNew: "]),
    ];
    for (flags, (pause, unit_ms), names) in cases {
        let (journal, log, trace) = run(flags);
        let logged = Regex::new(pause)
            .unwrap()
            .captures_iter(&log)
            .map(|found| unit_ms * found[1].parse::<f64>().unwrap())
            .collect();
        let slices = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "pause");
        let traced: Vec<f64> = slices.map(|slice| slice["dur"].as_f64().unwrap() / 1e3).collect();
        let pauses = &journal.events.pauses;
        for found in [logged, traced] {
            assert!(found.len() == pauses.len() && found.len() > 2, "{flags}: {} of {}", found.len(), pauses.len());
            assert!(found.iter().zip(pauses).all(|(ms, pause)| (ms - pause.ms).abs() < 1e-3), "{flags}");
        }
        assert!(names.iter().all(|name| log.contains(name)), "{flags}:\n{log}");
    }
}

/// The lines of `log` with `N` for each number.
fn shapes(log: &str) -> BTreeSet<String> {
    let masked = Regex::new(r"\d+(\.\d+)?").unwrap().replace_all(log, "N");
    masked.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn each_line_of_a_cms_log_has_the_shape_of_one_of_jdk_8s() {
    let not_measured = [
        r" \[Times: .*",
        r"\[Metaspace: [^\]]*\], ",
        r"[\d.]+: \[(weak refs processing|class unloading|scrub \w+ table), [\d.]+ secs\]",
        r" \[0x.*",
    ];
    let real = Regex::new(&not_measured.join("|")).unwrap().replace_all(JDK_8, "");
    // JDK 8's background thread prints the end of an interrupted phase in the middle of the pause's line.
    let real = shapes(&Regex::new(r"\[CMS[\d.]+: \[CMS-concurrent-.*\n").unwrap().replace_all(&real, "[CMS"));

    let variants = ["-XX:CMSInitiatingOccupancyFraction=10", "-XX:+CMSScavengeBeforeRemark", "--heap=12m"];
    let logs = variants.map(|flag| run(&format!("-XX:+UseConcMarkSweepGC --gc-threads=2 -Xmn4m {flag}")).1);
    let ours = shapes(&logs.concat());
    assert_eq!(ours.difference(&real).collect::<Vec<_>>(), Vec::<&String>::new());
    assert!(ours.iter().any(|line| line.contains("[ParNew: ")) && ours.iter().any(|line| line.contains("[CMS: ")));
}
