//! `report.html`: one file with no script and no outside resource. The template escapes all but the charts.

use crate::Report;
use crate::figures::{MAX_CHARTS, Section, View};
use crate::summary::{COMPARED, Row};
use gclab_study::analysis::{Results, metrics};
use gclab_study::group_by;
use maud::{DOCTYPE, Markup, PreEscaped, html};

const MAX_TABLE_ROWS: usize = 120;
const PAUSES: [&str; 6] =
    ["pause_p50_ms", "pause_p99_ms", "to_safepoint_max_ms", "pauses_per_s", "gc_overhead_percent", "mmu_100ms"];
const MEMORY: [&str; 7] = [
    "peak_rss_mb",
    "footprint_mb",
    "metadata_mb",
    "promoted_mb",
    "buffer_waste_mb",
    "fragmentation_percent",
    "concurrent_cpu_ms",
];
const CENSUS: [&str; 5] =
    ["reclaim_delay_mb", "floating_garbage_mb", "reachable_mb", "barrier_stores", "barrier_slow_paths"];
const COUNTERS: [&str; 7] = [
    "cycles",
    "instructions",
    "cache_misses",
    "tlb_misses",
    "task_clock_ns",
    "page_faults",
    "counter_coverage_percent",
];
/// The title, statistic and columns of each table.
const TABLES: [(&str, &str, &[&str]); 12] = [
    ("Ratios, as geometric means over workloads", "geometric_mean", &COMPARED),
    ("Times", "mean", &COMPARED),
    ("Pauses", "mean", &PAUSES),
    ("Memory and concurrent work", "mean", &MEMORY),
    ("Counters of the collector's phases", "mean", &COUNTERS),
    ("Untimed runs", "mean", &CENSUS),
    ("Speed-up", "speedup", &["wall_ms", "pause_total_ms", "young_mean_ms", "full_mean_ms", "fullgc_ms"]),
    ("Serial fraction by Amdahl's law (a model)", "amdahl_sigma", &["wall_ms", "pause_total_ms", "fullgc_ms"]),
    ("Contention σ by the Universal Scalability Law (a model)", "usl_sigma", &["pause_total_ms", "fullgc_ms"]),
    ("Crosstalk κ by the Universal Scalability Law (a model)", "usl_kappa", &["pause_total_ms", "fullgc_ms"]),
    ("Lower-bound overhead", "lower_bound_overhead", &["wall_ms", "cpu_ms"]),
    ("Ratios", "ratio", &COMPARED),
];

pub fn render(results: &Results, report: &Report, rows: &[Row], sections: &[Section]) -> String {
    let (study, machine, view) = (&results.study, &results.manifest.machine, View::new(results));
    let finished: usize = results.outcomes.iter().map(|outcome| outcome.finished).sum();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (study.title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (study.title) }
                p.quiet {
                    (finished) " finished runs of " (results.outcomes.len()) " points on "
                    (machine.cpu_model.as_ref().unwrap_or(&machine.platform)) ". Brackets hold 95% intervals."
                }
                @for warning in &report.warnings { p.warning { (warning) } }
                h2 { "Findings" }
                ul { @for finding in &report.findings { li { (finding) } } }
                @if report.findings.is_empty() { p { "There are no two finished points to compare." } }
                (failures(&view, rows))
                @for section in sections { (figures(section)) }
                h2 { "Tables" }
                p.quiet { "A dash is a figure that was not measured. " a href="summary.csv" { "summary.csv" } " has every number." }
                @for (title, statistic, columns) in TABLES { (table(&view, rows, title, statistic, columns)) }
                (circumstances(results))
            }
        }
    };
    page.into_string()
}

fn figures(section: &Section) -> Markup {
    html! {
        h2 { (section.title) }
        p.quiet { (section.guide) @if section.is_cut { " Only the first " (MAX_CHARTS) " charts are drawn." } }
        div.figures {
            @for figure in &section.figures {
                figure aria-label=(figure.chart.title) {
                    (PreEscaped(&figure.svg))
                    figcaption { a href=(figure.path()) { (figure.name) ".svg" } }
                }
            }
        }
    }
}

fn failures(view: &View, rows: &[Row]) -> Markup {
    let failures = group_by(rows.iter().filter(|row| row.statistic == "failure"), |row| (&row.point, &row.note));
    html! {
        @if !failures.is_empty() {
            h2 { "Failed runs" }
            table {
                tr { th { "Point" } th { "Runs" } th.words { "Cause" } }
                @for ((point, cause), runs) in failures.iter().take(MAX_TABLE_ROWS) {
                    tr { th { (view.name(point)) } td { (runs.len()) } td.words { (cause) } }
                }
            }
            (remainder(failures.len()))
        }
    }
}

fn table(view: &View, rows: &[Row], title: &str, statistic: &str, columns: &[&str]) -> Markup {
    let shown = Vec::from_iter(rows.iter().filter(|row| row.statistic == statistic && columns.contains(&row.metric)));
    let columns = Vec::from_iter(columns.iter().filter(|metric| shown.iter().any(|row| row.metric == **metric)));
    let lines = group_by(shown, |row| (&row.point, &row.versus));
    let is_relative = statistic != "mean";
    let heading = |metric| metrics::label(metric).split(if is_relative { " (" } else { "\n" }).next();
    html! {
        @if !lines.is_empty() {
            details open[statistic == "geometric_mean" || title == "Times"] {
                summary { (title) }
                table {
                    tr { th { "Point" } @for metric in &columns { th { (heading(metric).unwrap_or_default()) } } }
                    @for ((point, versus), cells) in lines.iter().take(MAX_TABLE_ROWS) {
                        tr {
                            th { (view.name(point)) @if !versus.is_empty() { span.quiet { " against " (versus) } } }
                            @for metric in &columns { (cell(cells.iter().find(|row| row.metric == **metric).copied())) }
                        }
                    }
                }
                (remainder(lines.len()))
            }
        }
    }
}

fn cell(row: Option<&Row>) -> Markup {
    let Some((row, estimate)) = row.and_then(|row| Some((row, row.estimate?))) else { return html! { td { "–" } } };
    let failed = row.runs.map_or(0, |(_, failed)| failed);
    html! {
        td {
            (estimate)
            @if failed > 0 { br; small { (failed) " failed" } }
            @if row.point.get("workload").is_some() && !row.note.is_empty() { br; small { (row.note) } }
        }
    }
}

fn remainder(lines: usize) -> Markup {
    html! { @if lines > MAX_TABLE_ROWS { p.quiet { (lines - MAX_TABLE_ROWS) " more rows are in summary.csv." } } }
}

fn circumstances(results: &Results) -> Markup {
    let manifest = &results.manifest;
    let nodes: std::collections::BTreeSet<_> = results.outcomes.iter().flat_map(|it| &it.nodes).cloned().collect();
    html! {
        h2 { "How it was measured" }
        details {
            summary { "Build and machine" }
            table {
                @for (name, value) in manifest.facts() { tr { th { (name) } td.words { (value) } } }
                tr { th { "nodes" } td.words { (Vec::from_iter(nodes).join(", ")) } }
                tr { th { "steal time" } td.words { @match manifest.steal_ms { Some(ms) => { (ms) " ms" } None => "unavailable" } } }
                @for (workload, bytes) in manifest.minimum_heaps.iter().take(MAX_TABLE_ROWS) {
                    tr { th { "minimum heap of " (workload) } td.words { (bytes >> 20) " MiB" } }
                }
            }
        }
        details { summary { "study.toml" } pre { (results.study.source) } }
        p.quiet { "To check these results on another machine, run " code { "gclab reproduce" } " on this folder." }
    }
}
