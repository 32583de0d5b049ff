//! Study files, and the plans that they give.

use crate::{Desk, TINY, assert_says, finish};

#[test]
fn a_mistake_names_its_line_and_key_before_anything_runs() {
    let claim = "[[claim]]\ntext = 'x'\nratio = 1\nto = 'policy=serial'\n";
    let cases: &[(&str, &[&str])] = &[
        ("haep = '1g'", &["line 5, `haep`", "nearest is `heap`"]),
        ("heap = [\n'1g',\n'1gb']", &["line 7, `heap`", "`1gb`"]),
        ("heap = 256", &["line 5, `heap`", "must be 1m to"]),
        ("heap = '3X'", &["line 5, `heap`"]),
        ("heap = '1,5x'", &["line 5, `heap`", "such as 1.5x"]),
        ("heap = '99999999t*cpus'", &["line 5, `heap`", "overflows"]),
        ("heap = ['16m', '16m']", &["line 5, `heap`", "twice"]),
        ("heap = []", &["line 5, `heap`", "empty"]),
        ("heap = '16m'\nyoung = '1g'", &["line 6, `young`"]),
        ("heap = 1g", &["line 5"]),
        ("runs = 3", &["line 5", "duplicate"]),
        ("seed = -1", &["line 5, `seed`"]),
        ("census = 'yes'", &["line 5, `census`"]),
        ("placement = 'near'", &["line 5, `placement`", "compact or spread"]),
        ("memory = 'node:999'", &["line 5, `memory`"]),
        ("threads = 0", &["line 5, `threads`", "1 to 1024"]),
        ("minheap_policy = 'seriall'", &["line 5, `minheap_policy`"]),
        ("[keys]\nops = [1, 2]", &["line 6, `ops`", "set twice"]),
        ("[keys]\nstrid = 1", &["line 6, `strid`", "nearest is stride"]),
        ("[options]\nSurvivorRation = 4", &["line 6, `SurvivorRation`", "nearest is SurvivorRatio"]),
        ("[options]\nSurvivorRatio = [4, 0]", &["line 6, `SurvivorRatio`", "must be 1 to"]),
        ("[options]\nG1HeapRegionSize = '1m'", &["line 6", "no policy of this study", "option of g1"]),
        ("[options]\nheap = '1g'", &["line 6, `heap`", "above [options]"]),
        (&format!("{claim}of = 'policy=parallel'\nmetric = 'wall'"), &["line 10, `metric`", "wall_ms"]),
        (&format!("{claim}of = 'policy=paralel'\nmetric = 'wall_ms'"), &["line 5, `of`", "policy=parallel"]),
    ];
    let replacements: &[(&str, &str, &[&str])] = &[
        ("list", "lits", &["line 2, `workload`", "nearest is list"]),
        ("\"parallel\"", "'paralel'", &["line 3, `policy`", "nearest is parallel"]),
        ("\"parallel\"", "'parallel --verify'", &["line 3, `policy`", "`--verify`"]),
        ("\"parallel\"", "'hotspot25:g1'", &["line 3, `policy`", "JDK25_HOME"]),
        ("\"parallel\"", "'hotspot11:g1'", &["line 3, `policy`", "hotspot8 and hotspot25"]),
        ("cpus = 1", "cpus = [1, 5000]", &["line 4, `cpus`", "may use 1 to"]),
        ("cpus = 1", "cpus = 'many'", &["line 4, `cpus`"]),
        ("runs = 2", "runs = 50001", &["100002 runs", "limit is 100000"]),
        ("workload", "#", &["`workload` is required"]),
    ];
    let added = cases.iter().map(|(lines, parts)| (format!("{TINY}{lines}"), parts));
    for (study, parts) in added.chain(replacements.iter().map(|(from, to, parts)| (TINY.replace(from, to), parts))) {
        let desk = Desk::with(&study);
        assert_says(&finish(desk.command("sweep s.toml --out r").env_remove("JDK25_HOME"), 2), parts);
        assert!(!desk.path("r").exists());
    }
}

#[test]
fn a_study_far_past_the_limit_is_refused_without_being_expanded() {
    let axes = ["ops", "seed", "nodes", "stride"].map(|key| format!("{key} = {:?}\n", Vec::from_iter(1..=1000)));
    let desk = Desk::with(&format!("workload = 'list'\npolicy = 'serial'\n[keys]\n{}", axes.concat()));
    assert_says(&desk.gclab(2, "sweep s.toml"), &["5000000000000 runs"]);
}

#[test]
fn a_file_saved_on_windows_gives_the_same_plan() {
    let windows = Desk::with(&format!("\u{feff}{}", TINY.replace('\n', "\r\n").replace("list ", "list \t ")));
    assert_eq!(windows.gclab(0, "sweep s.toml --dry-run"), Desk::with(TINY).gclab(0, "sweep s.toml --dry-run"));
}

#[test]
fn each_round_has_every_point_once_in_a_seeded_order() {
    let rounds = |seed| {
        let study = format!("{TINY}seed = {seed}\nheap = ['2x', '16m*cpus']\n[options]\nParallelGCThreads = [1, 2, 3]");
        let plan = Desk::with(&study).gclab(0, "sweep s.toml --dry-run");
        ["round 1: ", "round 2: "]
            .map(|round| Vec::from_iter(plan.lines().filter_map(|line| line.strip_prefix(round)).map(String::from)))
    };
    assert_eq!(rounds(1), rounds(1));
    assert_ne!(rounds(1), rounds(2));
    let [mut first, mut second] = rounds(1);
    assert_ne!(first, second);
    first.sort();
    second.sort();
    assert_eq!(first, second);
    // Serial has no such option, so it does not run once for each value.
    assert_eq!((first.len(), first.iter().filter(|point| point.contains("serial")).count()), (8, 2));
}

#[test]
fn the_built_in_study_and_the_examples_are_valid() {
    let desk = Desk::with("");
    assert_says(
        &desk.gclab(0, "sweep --dry-run"),
        &["serial, cpus=1", "parallel, cpus=1", "cms, cpus=1", "g1, cpus=1"],
    );
    let folders = ["", "claims"].map(|folder| format!("{}/../studies/{folder}", env!("CARGO_MANIFEST_DIR")));
    let files = folders.iter().flat_map(|folder| std::fs::read_dir(folder).unwrap()).map(|file| file.unwrap().path());
    for file in files.filter(|path| path.is_file()) {
        let study = std::fs::read_to_string(file).unwrap();
        if !study.contains("\"hotspot") && !study.contains(".hprof") {
            Desk::with(&study).gclab(0, "sweep s.toml --dry-run");
        }
    }
}
