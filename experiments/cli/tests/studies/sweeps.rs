//! Sweeps that work, and what they leave.

use crate::{Desk, TINY, assert_says};
use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn a_sweep_killed_in_mid_write_loses_nothing_and_resumes() {
    let desk = Desk::with(&TINY.replace("runs = 2", "runs = 12"));
    let mut sweep = desk.command("sweep s.toml --out r").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(sweep.stderr.take().unwrap()).lines();
    progress.find(|line| line.as_ref().unwrap().starts_with("[4/24]")).unwrap().unwrap();
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    // Wherever the kill fell, cut the third line short, as one in the middle of writing it would have.
    let written = desk.read("r/runs.jsonl");
    let lines = Vec::from_iter(written.split_inclusive('\n'));
    assert!(lines.len() >= 3);
    desk.write("r/runs.jsonl", &[lines[0], lines[1], &lines[2][..100]].concat());

    assert_says(&desk.gclab(0, "report r"), &["Runs still to do: 22"]);
    assert_says(&desk.gclab(0, "sweep s.toml --out r"), &["2 of 24 runs are already done"]);
    assert!(desk.read("r/runs.jsonl").starts_with(&lines[..2].concat()));
    let slots = Vec::from_iter(desk.runs("r").iter().map(|run| run["slot"].to_string()));
    assert_eq!((slots.len(), HashSet::<_>::from_iter(&slots).len()), (24, 24));

    let page = desk.read("r/report.html");
    std::fs::remove_file(desk.path("r/report.html")).unwrap();
    desk.gclab(0, "report r");
    assert!(desk.read("r/report.html") == page);
}

#[test]
fn other_settings_builds_and_machines_are_never_mixed_in() {
    let desk = Desk::with(TINY);
    desk.gclab(0, "sweep s.toml --out r");
    let stored = || ["study.toml", "manifest.json", "runs.jsonl"].map(|name| desk.read(&format!("r/{name}")));
    let changes = [
        ("s.toml", "ops=40000", "ops=40001", "another `workload`"),
        ("s.toml", "runs = 2", "runs = 1", "with 2 runs"),
        ("s.toml", "cpus = 1", "cpus = 1\nseed = 9", "other settings"),
        ("r/manifest.json", "\"binary_sha1\": \"", "\"binary_sha1\": \"0", "build.binary_sha1"),
        ("r/manifest.json", "\"platform\": \"", "\"platform\": \"not ", "machine.platform"),
        ("r/manifest.json", "\"format\": 1", "\"format\": 2", "format 2"),
    ];
    for (file, from, to, cause) in changes {
        desk.edit(file, from, to);
        let before = stored();
        assert_says(&desk.gclab(2, "sweep s.toml --out r"), &[cause]);
        assert_eq!(stored(), before);
        desk.edit(file, to, from);
    }
    assert_says(&desk.gclab(2, "sweep s.toml --out ."), &["other files"]);

    let lock = std::fs::File::open(desk.path("r/.lock")).unwrap();
    lock.lock().unwrap();
    assert_says(&desk.gclab(2, "sweep s.toml --out r"), &["still running"]);
    lock.unlock().unwrap();

    desk.edit("s.toml", "runs = 2", "title = 'More'\nruns = 3 # one more");
    assert_says(&desk.gclab(0, "sweep s.toml --out r"), &["4 of 6 runs are already done", "More"]);
}

#[test]
fn heaps_can_be_multiples_of_the_minimum() {
    const WORKLOAD: &str = "list size=small ops=40000";
    let desk = Desk::with(&format!("runs = 1\nworkload = '{WORKLOAD}'\npolicy = 'serial'\nheap = ['1x', '2.5x']"));
    let said = desk.gclab(0, &format!("minheap {WORKLOAD} --policy serial"));
    let mib: u64 = said.lines().next().unwrap().trim_end_matches('m').parse().unwrap();
    desk.gclab(3, &format!("run {WORKLOAD} --policy serial --heap {}m", mib - 1));
    desk.gclab(0, "sweep s.toml --out r");
    assert_eq!(desk.manifest("r")["minimum_heaps"][WORKLOAD], mib << 20);
    let heaps = HashSet::from_iter(desk.runs("r").iter().map(|run| run["options"]["MaxHeapSize"].as_u64().unwrap()));
    assert_eq!(heaps, [mib << 20, (5 * mib).div_ceil(2) << 20].into_iter().collect::<HashSet<_>>());
    assert!(desk.path("r/figures/fig-time-against-heap-size-01.svg").exists());
}

#[test]
fn work_heap_and_threads_can_follow_the_cpus() {
    let study =
        "runs = 1\nworkload = 'list size=small ops=900*cpus'\npolicy = 'parallel'\nthreads = 'cpus'\nheap = '12m*cpus'";
    let desk = Desk::with(study);
    desk.gclab(0, "sweep s.toml --out r");
    let (run, cpus) = (&desk.runs("r")[0], gclab::engine::os::allowed_cpus().len());
    assert_eq!([&run["cpus"], &run["params"]["threads"], &run["options"]["ParallelGCThreads"]], [cpus; 3]);
    assert_eq!([&run["params"]["ops"], &run["options"]["MaxHeapSize"]], [900 * cpus, (12 << 20) * cpus]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_sweep_keeps_to_its_allowed_cpus_and_records_oversubscription() {
    let id = *gclab::engine::os::allowed_cpus().last().unwrap();
    let desk =
        Desk::with("runs = 1\nworkload = 'list size=small'\npolicy = 'parallel'\ncpus = 'all'\ngc_threads = [1, 2]");
    let confined = || {
        // The sweep inherits the mask of the thread that starts it.
        assert!(core_affinity::set_for_current(core_affinity::CoreId { id }));
        desk.gclab(0, "sweep s.toml --out r")
    };
    let said = std::thread::scope(|scope| scope.spawn(confined).join().unwrap());
    assert_says(&said, &["Points with more threads than CPUs: 1"]);
    let (runs, topology) = (desk.runs("r"), &desk.manifest("r")["machine"]["topology"]);
    assert!(runs.len() == 2 && topology[0]["id"] == id && topology[1].is_null());
    for run in runs {
        assert!(run["threads"].as_array().unwrap().iter().all(|thread| thread["cpu"] == id), "{}", run["threads"]);
        assert_eq!(run["oversubscribed"], run["slot"]["point"]["gc_threads"] == "2");
    }
}

#[test]
fn inert_barriers_see_the_same_stores_and_a_census_is_never_a_time() {
    let policies = "['inert-none', 'inert-card', 'inert-card -XX:+InertMarking', 'inert-g1', 'serial']";
    let desk = Desk::with(&format!("runs = 1\nworkload = 'graph size=small'\npolicy = {policies}\ncensus = true"));
    desk.gclab(0, "sweep s.toml --out r");
    let runs = desk.runs("r");
    let figure = |number: usize, name: &str| runs[5 + number]["census"][name].as_f64().unwrap();
    assert!((1..5).all(|number| figure(number, "stores") == figure(0, "stores")));
    let [none, card, marking, regions] = [0, 1, 2, 3].map(|number| figure(number, "slow_path_stores"));
    assert!(none == 0.0 && 0.0 < card && card < marking && card == regions, "{none} {card} {marking} {regions}");
    // A full compaction leaves no garbage, and a scavenge leaves what died after it was promoted.
    assert!(figure(0, "floating_garbage_bytes") == 0.0 && figure(4, "floating_garbage_bytes") > 0.0);
    assert!(
        0.0 < figure(0, "reclaim_delay_bytes") && figure(0, "reclaim_delay_bytes") < figure(4, "reclaim_delay_bytes")
    );
    let summary = desk.read("r/summary.csv");
    let walls = Vec::from_iter(summary.lines().filter(|row| row.starts_with("mean,") && row.contains(",wall_ms,")));
    assert!(walls.len() == 5 && walls.iter().all(|row| row.ends_with(",1,0,")), "{walls:?}");
}

#[test]
fn each_counter_is_either_read_for_each_phase_or_named_as_unavailable() {
    let desk = Desk::with("runs = 1\nworkload = 'splay size=small'\npolicy = 'parallel'\ncounters = true");
    let said = desk.gclab(0, "sweep s.toml --out r");
    let run = &desk.runs("r")[0];
    let leader = &run["collections"][0]["phases"][0]["workers"][0]["counters"];
    for name in gclab::engine::os::counters::COUNTERS {
        if run["unavailable_counters"].as_array().unwrap().contains(&name.into()) {
            assert_says(&said, &["Counters unavailable", name]);
            assert!(leader[name].is_null() && !desk.read("r/summary.csv").contains(&format!(",{name}")));
        } else {
            assert!(leader[name].is_u64() || leader["counters_missed"].is_u64(), "{name}: {leader}");
        }
    }
    let footprint = |part: &str| run["footprint"][part].as_u64().unwrap();
    assert!(footprint("heap_bytes") >= 16 << 20 && (1..16 << 20).contains(&footprint("table_bytes")));
}

#[test]
fn reproduce_lists_differences_and_what_cannot_run_and_fails_on_disagreement() {
    let desk = Desk::with(&TINY.replace("runs = 2", "runs = 4"));
    desk.gclab(0, "sweep s.toml --out r");
    desk.edit("r/manifest.json", "\"platform\": \"", "\"platform\": \"another ");
    let said = desk.gclab(0, "reproduce r --quick --only policy=serial --out a");
    assert_says(&said, &["machine.platform: was another", "agrees     checksum of list", "REPRODUCED IN PART"]);
    assert_eq!(desk.runs("a").len(), 3);
    assert_says(&desk.gclab(2, "reproduce r --only policy=cereal"), &["nearest is policy=serial"]);
    assert_says(&desk.gclab(2, "reproduce r --out ./r"), &["--out"]);

    for file in ["r/manifest.json", "r/runs.jsonl"] {
        desk.edit(file, "\"parallel\"", "\"theirs\"");
    }
    desk.edit("r/runs.jsonl", "\"checksum\":\"", "\"checksum\":\"0");
    let said = desk.gclab(1, "reproduce r --out b");
    assert_says(&said, &["not run    list", "no policy `theirs`", "differs    checksum", "NOT REPRODUCED"]);
}
