//! Charts of how pauses and latencies are distributed, and of what the pauses consist of.

use super::{MAX_CHARTS, Section, View, chart};
use crate::chart::{Chart, Scale, Series, Shape};
use crate::svg::MAX_SERIES;
use gclab_study::analysis::{Outcome, metrics};
use gclab_study::point::axis;
use gclab_study::stats::{Estimate, Timeline, mean};
use gclab_study::{Point, Result, group_by};

const MAX_BARS: usize = 10;
const LATENCIES: [&str; 4] = ["p50", "p99", "p99.9", "max"];

pub fn sections(view: &View) -> Result<Vec<Section>> {
    let scenes = group_by(view.widest(), |outcome| outcome.point.only(|name| !axis::is_of_collector(name)));
    let series = |outcome: &Outcome, marks| Series { marks, ..view.series(&outcome.point.only(axis::is_of_collector)) };

    let distributions = scenes.iter().map(|(subject, outcomes)| {
        let axes = (Scale::Log.labelled("Pause (ms)"), Scale::Share.labelled("Share of pauses no longer"));
        let all = outcomes.iter().map(|outcome| series(outcome, distribution(&outcome.pauses_ms)));
        chart(subject, "Distribution of pauses", Shape::Lines, axes, all.collect())
    });
    let latencies = scenes.iter().map(|(subject, outcomes)| {
        let marks = |outcome: &Outcome| {
            let mean = |name| view.results.bootstrap.mean(outcome.sample(&format!("latency_{name}_ms")));
            let marks = (0..).zip(LATENCIES).filter_map(|(x, name)| Some((f64::from(x), mean(name)?)));
            marks.filter(|(_, y)| y.value > 0.0).collect()
        };
        let x = Scale::Names(LATENCIES.map(String::from).into()).labelled("Percentile");
        let all = outcomes.iter().map(|outcome| series(outcome, marks(outcome)));
        chart(subject, "Request latency", Shape::Curves, (x, Scale::Log.labelled("Latency (ms)")), all.collect())
    });
    let mut utilizations = Vec::new();
    for (subject, outcomes) in scenes.iter().take(MAX_CHARTS / 2 + 1) {
        let (mut minimum, mut bounded) = (Vec::new(), Vec::new());
        for outcome in outcomes {
            let Some(run) = view.results.first_run(outcome)? else { continue };
            minimum.push(series(outcome, utilization(&metrics::timeline(&run), Timeline::mmu)));
            bounded.push(series(outcome, utilization(&metrics::timeline(&run), Timeline::bmu)));
        }
        utilizations.extend([("Minimum", minimum), ("Bounded", bounded)].map(|(kind, all)| {
            let axes = (Scale::Log.labelled("Window (ms)"), Scale::Share.labelled("Mutators' share of the window"));
            chart(subject, format!("{kind} mutator utilization"), Shape::Lines, axes, all)
        }));
    }
    let across = view.varied.iter().find(|name| !axis::is_of_collector(name) && **name != axis::WORKLOAD);
    let across = across.copied().unwrap_or(axis::CPUS);
    let curves = group_by(view.finished(), |outcome| outcome.point.only(|name| name != across));
    Ok(vec![
        view.section(
            "Pause distribution",
            "Every pause of every finished run, time to safepoint included.",
            distributions,
        ),
        view.section(
            "Request latency",
            "Each run's percentile, as a mean over runs with its 95% interval. Only a workload with a fixed rate \
             counts the requests that a pause held up.",
            latencies,
        ),
        view.section(
            "Mutator utilization",
            "The mutators' share of the worst window of each length (MMU), or of at least that length (BMU), in each \
             point's first run. Only pauses count against it, not concurrent work.",
            utilizations,
        ),
        view.section(
            "Phases",
            "Mean time per run in each phase of the pauses. Concurrent phases and requested collections are in \
             summary.csv, with each phase's speed-up.",
            curves.iter().map(|(subject, outcomes)| phases(subject, across, outcomes)),
        ),
    ])
}

/// A staircase of at most 100 steps.
fn distribution(pauses: &[f64]) -> Vec<(f64, Estimate)> {
    let mut sorted = Vec::from_iter(pauses.iter().copied().filter(|ms| *ms > 0.0));
    sorted.sort_by(f64::total_cmp);
    let (count, steps) = (sorted.len(), sorted.len().min(100));
    let rank = |step: usize| (step * count).div_ceil(steps);
    let riser =
        |step| [step - 1, step].map(|edge| (sorted[rank(step) - 1], Estimate::bare(rank(edge) as f64 / count as f64)));
    (1..=steps).flat_map(riser).collect()
}

fn utilization(run: &Timeline, at: fn(&Timeline, f64) -> Option<f64>) -> Vec<(f64, Estimate)> {
    let windows = (0..).map(|step| 10f64.powf(f64::from(step) / 20.0));
    windows.map_while(|window| Some((window, Estimate::bare(at(run, window)?)))).collect()
}

/// One bar per value of the axis `across`. The shortest phases share a colour.
fn phases(subject: &Point, across: &str, outcomes: &[&Outcome]) -> Chart {
    let outcomes = Vec::from_iter(outcomes.iter().step_by(outcomes.len().div_ceil(MAX_BARS)));
    let is_paused = |phase: &&str| !phase.starts_with("concurrent ") && !phase.starts_with("requested ");
    let names = outcomes.iter().flat_map(|outcome| outcome.samples.keys());
    let names = names.filter_map(|name| name.strip_prefix(metrics::PHASE_MS)).filter(is_paused);
    let times = |phase: &str| {
        let samples = outcomes.iter().map(|outcome| outcome.sample(&format!("{}{phase}", metrics::PHASE_MS)));
        Vec::from_iter(samples.map(|sample| if sample.is_empty() { 0.0 } else { mean(sample) }))
    };
    let mut phases = Vec::from_iter(group_by(names, |name| *name).into_iter().map(|(name, _)| (name, times(name))));
    phases.sort_by(|a, b| mean(&b.1).total_cmp(&mean(&a.1)));
    let total: f64 = phases.iter().map(|(_, ms)| mean(ms)).sum();
    let named = phases.iter().take(MAX_SERIES - 1).take_while(|(_, ms)| mean(ms) > total / 100.0).count();
    if named + 1 < phases.len() {
        let rest = phases.split_off(named);
        phases.push(("other", (0..outcomes.len()).map(|bar| rest.iter().map(|(_, ms)| ms[bar]).sum()).collect()));
    }
    let series = phases
        .into_iter()
        .enumerate()
        .map(|(style, (name, ms))| Series::exact(name, style, (0..).map(f64::from).zip(ms)));
    let x =
        Scale::Names(outcomes.iter().map(|outcome| outcome.point.get(across).unwrap_or_default().to_owned()).collect())
            .labelled(if across == axis::CPUS { "CPUs" } else { axis::short(across) });
    chart(
        subject,
        "Pause time by phase",
        Shape::Stacks,
        (x, Scale::Linear.labelled("Time per run (ms)")),
        series.collect(),
    )
}
