//! Every number of the report, one to a row.

use crate::chart::Scale;
use crate::figures::Section;
use gclab_study::Point;
use gclab_study::analysis::{Curve, Outcome, Pair, Results, metrics};
use gclab_study::point::axis;
use gclab_study::stats::{Estimate, Law};
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::BTreeSet;

/// The metrics that are compared between points.
pub const COMPARED: [&str; 6] = ["wall_ms", "cpu_ms", "mutator_ms", "pause_total_ms", "pause_max_ms", "fullgc_ms"];
/// The metrics that get a speed-up, besides each phase.
const SCALED: [&str; 5] = ["wall_ms", "pause_total_ms", "young_mean_ms", "full_mean_ms", "fullgc_ms"];

/// One number.
pub struct Row<'a> {
    pub statistic: &'static str,
    pub point: Cow<'a, Point>,
    pub metric: &'a str,
    pub estimate: Option<Estimate>,
    /// What it is relative to.
    pub versus: String,
    /// How many runs it rests on, and how many failed.
    pub runs: Option<(usize, usize)>,
    pub note: String,
}

impl<'a> Row<'a> {
    fn new(statistic: &'static str, point: Cow<'a, Point>, metric: &'a str, estimate: Option<Estimate>) -> Self {
        Self { statistic, point, metric, estimate, versus: String::new(), runs: None, note: String::new() }
    }

    fn of(statistic: &'static str, outcome: &'a Outcome, metric: &'a str, estimate: Option<Estimate>) -> Self {
        let runs = Some((outcome.sample(metric).len(), outcome.failures.len()));
        let note = if outcome.is_oversubscribed { "oversubscribed" } else { "" }.to_owned();
        Self { runs, note, ..Self::new(statistic, Cow::Borrowed(&outcome.point), metric, estimate) }
    }
}

pub fn rows(results: &Results) -> Vec<Row<'_>> {
    let (bootstrap, pairs) = (results.bootstrap, results.all_pairs());
    let mut rows = Vec::new();
    for claim in &results.study.claims {
        let (estimate, verdict) = results.assess(claim, &results.manifest.points);
        let (versus, note) = (claim.expected.to_string(), format!("{verdict}: {}", claim.text));
        rows.push(Row { versus, note, ..Row::new("claim", Cow::default(), &claim.metric.text, estimate) });
    }
    for outcome in &results.outcomes {
        let note = |(status, cause)| format!("{}: {cause}", gclab_study::status_name(status));
        let notes = outcome.failures.iter().map(|(status, cause)| note((*status, cause)));
        rows.extend(notes.map(|note| Row { note, ..Row::new("failure", Cow::Borrowed(&outcome.point), "", None) }));
    }
    rows.par_extend(results.outcomes.par_iter().flat_map_iter(|outcome| {
        outcome.samples.iter().map(move |(metric, sample)| Row::of("mean", outcome, metric, bootstrap.mean(sample)))
    }));
    rows.par_extend(pairs.par_iter().flat_map_iter(|&pair| {
        COMPARED.into_iter().filter_map(move |metric| {
            let ratio = bootstrap.ratio(pair.of.sample(metric), pair.to.sample(metric))?;
            Some(Row { versus: pair.versus().to_string(), ..Row::of("ratio", pair.of, metric, Some(ratio)) })
        })
    }));
    rows.par_extend(results.geometric_means(&results.collector_pairs()).par_iter().flat_map_iter(|mean| {
        COMPARED.into_iter().filter_map(move |metric| {
            let estimate = bootstrap.product(&Pair::terms(&mean.pairs, metric))?;
            let (versus, note) = (mean.pairs[0].versus().to_string(), format!("{} workloads", mean.pairs.len()));
            Some(Row {
                versus,
                note,
                ..Row::new("geometric_mean", Cow::Owned(mean.of.clone()), metric, Some(estimate))
            })
        })
    }));
    rows.par_extend(results.curves().par_iter().flat_map_iter(|curve| scaling_rows(results, curve)));
    rows.extend(results.lower_bounds().into_iter().map(|bound| {
        let versus = bound.pair.to.point.to_string();
        Row { versus, ..Row::of("lower_bound_overhead", bound.pair.of, bound.metric, Some(bound.estimate)) }
    }));
    rows
}

fn scaling_rows<'a>(results: &Results, curve: &Curve<'a>) -> Vec<Row<'a>> {
    let (first, mut rows) = (curve.outcomes[0], Vec::new());
    let phases = first.samples.keys().map(String::as_str).filter(|name| name.starts_with(metrics::PHASE_MS));
    for metric in SCALED.into_iter().chain(phases) {
        for outcome in &curve.outcomes[1..] {
            let Some(speedup) = curve.speedup(results, outcome, metric) else { continue };
            let efficiency = speedup.times(1.0 / curve.growth(outcome));
            for (statistic, estimate) in [("speedup", speedup), ("efficiency", efficiency)] {
                let (versus, note) =
                    (format!("cpus={}", first.point.cpus()), if curve.is_weak { "scaled" } else { "" });
                rows.push(Row { versus, note: note.to_owned(), ..Row::of(statistic, outcome, metric, Some(estimate)) });
            }
        }
        for law in [Law::Amdahl, Law::Usl] {
            let Some(fit) = curve.fit(results, law, metric) else { continue };
            let parameters = match law {
                Law::Amdahl => vec![("amdahl_sigma", fit.sigma)],
                Law::Usl => vec![("usl_sigma", fit.sigma), ("usl_kappa", fit.kappa)],
            };
            rows.extend(parameters.into_iter().map(|(statistic, estimate)| {
                let note = format!("model; worst residual {:.1}%", 100.0 * fit.worst_residual);
                let point = Cow::Owned(first.point.only(|name| name != axis::CPUS));
                Row { note, ..Row::new(statistic, point, metric, Some(estimate)) }
            }));
        }
    }
    rows
}

pub fn csv(results: &Results, rows: &[Row], sections: &[Section]) -> Vec<u8> {
    let axes: BTreeSet<_> = results.manifest.points.iter().flat_map(|point| point.0.keys()).collect();
    let mut table = csv::Writer::from_writer(Vec::new());
    let others = ["metric", "x", "value", "low", "high", "versus", "runs", "failed", "note"];
    let heading = ["statistic"].into_iter().chain(axes.iter().map(|name| name.as_str())).chain(others);
    table.write_record(heading).expect("memory takes every row");
    let mut write = |row: &Row, x: String| {
        let settings = axes.iter().map(|name| inert(row.point.get(name).unwrap_or_default()));
        let (value, interval) = (row.estimate.map(|it| it.value), row.estimate.and_then(|it| it.interval));
        let numbers = [value, interval.map(|it| it.0), interval.map(|it| it.1)].map(|it| it.map(number));
        let counts = [row.runs.map(|it| it.0), row.runs.map(|it| it.1)].map(|it| it.map(|count| count.to_string()));
        let cells = ([row.statistic.to_owned()].into_iter().chain(settings).chain([inert(row.metric), x]))
            .chain(numbers.map(Option::unwrap_or_default).into_iter().chain([inert(&row.versus)]))
            .chain(counts.map(Option::unwrap_or_default).into_iter().chain([inert(&row.note)]));
        table.write_record(cells).expect("every row has every column");
    };
    write(&Row { note: results.study.title.clone(), ..Row::new("title", Cow::default(), "", None) }, String::new());
    rows.iter().for_each(|row| write(row, String::new()));
    for figure in sections.iter().flat_map(|section| &section.figures) {
        let chart = &figure.chart;
        for series in chart.series.iter().chain(&chart.guides) {
            let mut row = Row::new("figure", Cow::Borrowed(&chart.subject), &chart.y.label, None);
            row.note = format!("{}: {}", figure.name, series.name);
            for &(x, y) in &series.marks {
                row.estimate = Some(y);
                write(
                    &row,
                    match &chart.x.scale {
                        Scale::Names(names) if x.fract() == 0.0 => inert(&names[x as usize]),
                        _ => number(x),
                    },
                );
            }
        }
    }
    table.into_inner().expect("memory takes every row")
}

/// Single precision is finer than any measurement, and spares the reader ten digits of noise.
fn number(value: f64) -> String {
    (value as f32).to_string()
}

/// A spreadsheet would run text that begins like a formula.
fn inert(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.to_owned() }
}
