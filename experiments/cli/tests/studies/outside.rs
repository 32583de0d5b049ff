//! Tests that need other programs. `.ci/studies` installs those and runs these.

use crate::{Desk, TINY, assert_says, finish};
use std::process::Command;

const TITLE: &str = r#"=1+1 <img src=x onerror="document.body.remove()"> $(touch pwned) `touch pwned` $b$"#;

#[test]
#[ignore = "needs JDK8_HOME and JDK25_HOME"]
fn hotspot_runs_the_same_workload_in_the_same_sizes() {
    let peers = ["25:serial", "25:parallel", "25:g1", "8:serial", "8:cms", "8:g1"].map(|peer| format!("hotspot{peer}"));
    let study =
        format!("runs = 1\nworkload = 'splay size=small nodes=12000 warmup=1'\npolicy = {peers:?}\nyoung = '4m'\n");
    let desk = Desk::with(&(study.replace("[\"", "['serial', \"") + "heap = ['32m', '6m']"));
    assert_says(&desk.gclab(1, "sweep s.toml --out r"), &["7 of the runs failed"]);
    let (runs, small): (Vec<_>, Vec<_>) =
        desk.runs("r").into_iter().partition(|run| run["slot"]["point"]["heap"] == "32m");
    assert!(small.iter().all(|run| run["status"] == "out_of_memory"), "{small:?}");
    let pauses =
        |policy: &str| runs.iter().find(|run| run["policy"] == policy).unwrap()["pause_count"].as_f64().unwrap();
    assert!((pauses("hotspot25:serial") / pauses("serial") - 1.0).abs() < 0.25);
    for run in &runs {
        let [paused, wall] = ["pause_total_ms", "wall_ms"].map(|key| run[key].as_f64().unwrap());
        assert!(
            run["checksum"] == runs[0]["checksum"] && run["young_count"] != 0 && 0.0 < paused && paused < wall,
            "{run}"
        );
    }
    assert_says(&desk.manifest("r")["jdks"].to_string(), &["1.8.0", "build 25"]);

    desk.edit("s.toml", "hotspot25:g1", "hotspot25:g1 -XX:+NoSuchFlag");
    assert_says(&desk.gclab(2, "sweep s.toml --dry-run"), &["line 3, `policy`", "NoSuchFlag"]);
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn slurm_runs_a_study_and_resubmits_what_is_missing() {
    let desk = Desk::with(&format!("title = '{TITLE}'\n{}heap = '3x'", TINY.replace("cpus = 1", "cpus = 'all'")));
    let folder = "it's $HOME";
    let sweep = |status, more: &str| {
        finish(desk.command(&format!("sweep s.toml --executor slurm {more}")).args(["--out", folder]), status)
    };
    assert_says(&sweep(1, "--sbatch --partition=none"), &["sbatch failed", "partition"]);
    assert_says(&sweep(0, "--sbatch --hold"), &["Submitted 2 tasks"]);
    assert_says(&sweep(0, ""), &["Still in the queue"]);

    // The array's second task is lost, and the rest goes ahead.
    let jobs = desk.read(&format!("{folder}/slurm/jobs"));
    finish(Command::new("scancel").arg(format!("{}_1", jobs.lines().last().unwrap())), 0);
    finish(Command::new("scontrol").args(["release", &jobs.replace('\n', ",")]), 0);
    assert_says(&sweep(1, "--wait"), &["1 tasks did not finish"]);
    let half = desk.runs(folder);
    assert_says(&sweep(0, "--wait"), &["Submitted 1 tasks", "Report: "]);

    let (runs, manifest) = (desk.runs(folder), desk.manifest(folder));
    assert_eq!((&runs[..half.len()], runs.len()), (&half[..], 2 * manifest["points"].as_array().unwrap().len()));
    assert!(runs.iter().all(|run| run["status"] == "ok" && run["node"] == manifest["machine"]["host"]));
    assert_eq!(manifest["minimum_heaps"].as_object().unwrap().len(), 1);
    assert!(desk.read(&format!("{folder}/slurm/job.sh")).contains(TITLE) && !desk.path(folder).join("pwned").exists());
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_draws_every_chart_with_its_text_in_view() {
    let study = "runs = 2\nworkload = 'cache size=small fullgcs=1'\npolicy = ['parallel', 'cms', 'g1']\ncpus = 'all'";
    let desk = Desk::with(&format!("title = '{TITLE}'\n{study}\nheap = ['16m', '32m']\ncensus = true"));
    desk.gclab(0, "sweep s.toml --out r");
    let probe = r"<script>
        const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
        const cut = [...document.querySelectorAll('svg text')].filter(text => text.textContent
            && !inside(text.getBoundingClientRect(), text.closest('svg').getBoundingClientRect()));
        const drawn = [...document.querySelectorAll('figure > svg')].filter(svg => !/NaN|inf/.test(svg.outerHTML));
        const outside = document.querySelectorAll('[src], link').length;
        document.body.textContent = `drawn ${drawn.length}, cut [${cut.map(it => it.textContent)}], outside ${outside}; `
            + [...document.querySelectorAll('h2')].map(it => it.textContent);
    </script>";
    desk.write("probe.html", &(desk.read("r/report.html") + probe));
    let mut browser = Command::new("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]);
    let is_root = std::os::unix::fs::MetadataExt::uid(&desk.path("s.toml").metadata().unwrap()) == 0;
    browser.args(is_root.then_some("--no-sandbox")).arg(format!("--user-data-dir={}", desk.path("profile").display()));
    let seen = finish(browser.arg("--dump-dom").arg(desk.path("probe.html")), 0);
    let figures = std::fs::read_dir(desk.path("r/figures")).unwrap().count();
    let sections =
        ["Time against heap size", "Request latency", "Phases", "Pause prediction", "Dense prefix", "Promptness"];
    assert_says(&seen, &[&format!("drawn {figures}, cut [], outside 0;")]);
    assert_says(&seen, &sections);
}
