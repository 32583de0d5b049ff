//! The scaling model beside the measured points.
//!
//! Invariant: whatever shows a modelled figure says so, and gives the model's error at the measured CPU counts.

use super::{Section, View, chart};
use crate::chart::{Chart, Scale, Series, Shape};
use gclab_model::{FULL, LEAVES_OUT, Model, PAUSES, Part};
use gclab_study::Point;
use gclab_study::analysis::{Curve, Results};
use gclab_study::point::axis;
use gclab_study::stats::Estimate;

/// Each total of a model, with the metric that measures it and its name in a report.
const TOTALS: [(&str, &str, &str); 2] =
    [(PAUSES, "pause_total_ms", "total pause"), (FULL, "fullgc_ms", "full collections")];

/// One total of one model, and what was measured of it. Speed-ups are against the fewest measured CPUs.
struct Comparison<'a> {
    point: &'a Point,
    what: &'static str,
    part: &'a Part,
    base: f64,
    measured: Vec<(usize, Estimate)>,
}

impl Comparison<'_> {
    fn modelled(&self, cpus: usize) -> Option<f64> {
        Some(self.part.on(cpus)?.speedup / self.base)
    }

    fn error(&self) -> String {
        let errors = self.measured.iter().skip(1).filter_map(|(cpus, real)| {
            Some(format!("{:+.0}% on {cpus} CPUs", 100.0 * (self.modelled(*cpus)? / real.value - 1.0)))
        });
        match Vec::from_iter(errors).join(", ") {
            errors if errors.is_empty() => "no speed-up measured to check it".to_owned(),
            errors => format!("error {errors}"),
        }
    }
}

fn models(results: &Results) -> impl Iterator<Item = (&Point, &Model)> {
    results.models.iter().filter_map(|stored| Some((&stored.point, stored.outcome.as_ref().ok()?)))
}

fn comparisons<'a>(
    results: &'a Results,
    (point, model): (&'a Point, &'a Model),
    curves: &[Curve],
) -> Vec<Comparison<'a>> {
    let curve = curves.iter().find(|curve| without_cpus(&curve.outcomes[0].point) == without_cpus(point));
    let compare = |(name, metric, what)| {
        let speedup = |curve: &Curve, outcome| curve.speedup(results, outcome, metric);
        let measured = curve.into_iter().flat_map(|curve| {
            curve.outcomes.iter().filter_map(move |outcome| Some((outcome.point.cpus(), speedup(curve, outcome)?)))
        });
        let (part, measured) = (model.part(name)?, Vec::from_iter(measured));
        let base = measured.first().map_or(Some(1.0), |(fewest, _)| Some(part.on(*fewest)?.speedup))?;
        Some(Comparison { point, what, part, base, measured })
    };
    TOTALS.into_iter().filter_map(compare).collect()
}

fn without_cpus(point: &Point) -> Point {
    point.only(|name| name != axis::CPUS)
}

pub fn section(view: &View) -> Section {
    let curves = view.results.curves();
    let charts = models(view.results).flat_map(|modelled| {
        let compared = comparisons(view.results, modelled, &curves);
        let pauses = compared.iter().find(|comparison| comparison.part.name == PAUSES);
        Vec::from_iter(compared.iter().map(speedup_chart).chain(pauses.map(|pauses| loss_chart(modelled.1, pauses))))
    });
    let guide = format!("Lines are a model, and only markers are measured. {LEAVES_OUT}");
    view.section("Scaling model", &guide, charts)
}

fn speedup_chart(comparison: &Comparison) -> Chart {
    let predictions = comparison.part.predictions.iter();
    let marks = predictions.map(|prediction| (prediction.workers as f64, prediction.speedup / comparison.base));
    let model = Series::exact(format!("model ({})", comparison.error()), 1, marks);
    let marks = Vec::from_iter(comparison.measured.iter().map(|&(cpus, speedup)| (cpus as f64, speedup)));
    let (shape, series, guides) = match marks.is_empty() {
        true => (Shape::Lines, vec![model], Vec::new()),
        false => (Shape::Dots, vec![Series { name: "measured".to_owned(), style: 0, marks }], vec![model]),
    };
    let axes = (Scale::Doubling.labelled("CPUs"), Scale::Log.labelled("Speed-up (×)"));
    let title = format!("Modelled speed-up of {}", comparison.what);
    Chart { guides, ..chart(&without_cpus(comparison.point), title, shape, axes, series) }
}

fn loss_chart(model: &Model, pauses: &Comparison) -> Chart {
    let lost = model.throughput.iter().map(|one| (one.cpus as f64, one.lost));
    let serial = model.throughput.iter().map(|one| (one.cpus as f64, one.lost_if_serial));
    let series = vec![
        Series::exact(format!("model (speed-up: {})", pauses.error()), 1, lost),
        Series::exact("model, were the pauses serial", 2, serial),
    ];
    let axes = (Scale::Doubling.labelled("CPUs"), Scale::Share.labelled("Share of throughput"));
    chart(&without_cpus(pauses.point), "Modelled throughput lost to pauses", Shape::Lines, axes, series)
}

/// A sentence for each model, or for the lack of it.
pub fn sentences(view: &View) -> Vec<String> {
    let curves = view.results.curves();
    let sentence = |stored: &gclab_study::StoredModel| {
        let name = view.name(&without_cpus(&stored.point));
        let model = match &stored.outcome {
            Ok(model) => model,
            Err(why) => return Some(format!("No model of {name}: {why}.")),
        };
        let cpus = model.focus()?;
        let clause = |comparison: &Comparison| {
            let (speedup, limit) = (comparison.modelled(cpus)?, comparison.part.on(cpus)?.limit);
            Some(format!("speed-up of {} {speedup:.1}×, limited by {limit} ({})", comparison.what, comparison.error()))
        };
        let clauses =
            Vec::from_iter(comparisons(view.results, (&stored.point, model), &curves).iter().filter_map(clause));
        Some(format!("Model of {name} on {cpus} CPUs, not measured: {}.", clauses.join("; ")))
    };
    view.results.models.iter().filter_map(sentence).collect()
}
