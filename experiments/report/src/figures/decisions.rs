//! Charts of one run from the inside: how full the heap was, and what the heuristics decided.

use super::{MAX_CHARTS, Section, View, chart, thinned};
use crate::chart::{Chart, Scale, Series, Shape};
use gclab_engine::events::{Collection, Kind, Usage};
use gclab_harness::record::Measurements;
use gclab_study::{Point, Result, group_by};

const MIB: f64 = (1 << 20) as f64;
const MAX_MARKS: usize = 600;
/// How many points' records are searched for something to draw.
const MAX_RECORDS: usize = 200;

pub fn sections(view: &View) -> Result<Vec<Section>> {
    let mut charts: [Vec<Chart>; 3] = Default::default();
    for outcome in view.widest().take(MAX_RECORDS) {
        let Some(run) = view.results.first_run(outcome)? else { continue };
        for (charts, draw) in charts.iter_mut().zip([occupancy, predictions, densities]) {
            if charts.len() <= MAX_CHARTS {
                charts.extend(draw(&outcome.point, &run));
            }
        }
    }
    let [occupancy, predictions, densities] = charts;
    Ok(vec![
        view.section(
            "Heap occupancy",
            "Each space before and after every collection of a point's first run.",
            occupancy,
        ),
        view.section(
            "Pause prediction",
            "Each pause of a point's first run. One above the diagonal took longer than predicted.",
            predictions,
        ),
        view.section(
            "Dense prefix",
            "The longest dense prefix of a point's first run. Regions left of the cutoff stay where they are, dead \
             objects included.",
            densities,
        ),
    ])
}

fn occupancy(subject: &Point, run: &Measurements) -> Option<Chart> {
    let mut moments: Vec<(f64, &[Usage])> = Vec::new();
    for it in &run.collections {
        moments.extend([(it.start_ms, &it.before[..]), (it.start_ms + it.ms, &it.after[..])]);
    }
    moments.sort_by(|a, b| a.0.total_cmp(&b.0));
    let usages = moments.iter().flat_map(|(ms, spaces)| spaces.iter().map(move |usage| (ms - run.start_ms, usage)));
    let spaces = group_by(usages, |(_, usage)| &usage.space).into_iter().enumerate().map(|(style, (space, usages))| {
        let marks = usages.into_iter().map(|(ms, usage)| (ms, usage.used_bytes as f64 / MIB));
        Series::exact(space.as_ref(), style, thinned(marks.collect(), MAX_MARKS))
    });
    let (series, axes) =
        (Vec::from_iter(spaces), (Scale::Linear.labelled("Time (ms)"), Scale::Linear.labelled("Used (MiB)")));
    (!series.is_empty()).then(|| chart(subject, "Heap occupancy over time", Shape::Lines, axes, series))
}

fn predictions(subject: &Point, run: &Measurements) -> Option<Chart> {
    let number = |collection: &Collection, name: &str| collection.decisions.get("prediction")?[name].as_f64();
    let series = [(0, "young", Kind::Young), (1, "mixed", Kind::Mixed)].map(|(style, name, kind)| {
        let pauses = run.collections.iter().filter(|collection| collection.kind == kind);
        let marks = pauses.filter_map(|pause| number(pause, "predicted_ms").zip(number(pause, "actual_ms")));
        Series::exact(name, style, thinned(marks.collect(), MAX_MARKS))
    });
    let most = series.iter().flat_map(|series| &series.marks).map(|(x, y)| x.max(y.value)).reduce(f64::max)?;
    let goal = run.collections.iter().find_map(|pause| number(pause, "goal_ms"))?;
    let axes = (Scale::Linear.labelled("Predicted pause (ms)"), Scale::Linear.labelled("Actual pause (ms)"));
    let mut chart =
        chart(subject, format!("Predicted and actual pauses, goal {goal} ms"), Shape::Dots, axes, series.into());
    chart.guides.push(Series::exact("as predicted", 0, [(0.0, 0.0), (most, most)]));
    Some(chart)
}

fn densities(subject: &Point, run: &Measurements) -> Option<Chart> {
    let all = run.collections.iter().chain(&run.fullgc_collections);
    let decision =
        all.filter_map(|it| it.decisions.get("dense_prefix")).max_by_key(|it| it["cutoff_region"].as_u64())?;
    let region_mib = decision["region_bytes"].as_f64()? / MIB;
    let densities = decision["densities"].as_array()?.iter().filter_map(serde_json::Value::as_f64);
    let marks = densities.zip(0..).map(|(density, region)| ((f64::from(region) + 0.5) * region_mib, density));
    let series = Series::exact("live share of each region", 0, thinned(marks.collect(), MAX_MARKS));
    let axes = (Scale::Linear.labelled("Position in the old generation (MiB)"), Scale::Share.labelled("Density"));
    let mut chart = chart(subject, "Region density and the dense prefix", Shape::Lines, axes, vec![series]);
    let cutoff = decision["cutoff_region"].as_f64()? * region_mib;
    let name = format!("cutoff at {cutoff:.1} MiB ({})", decision["rule"].as_str()?);
    chart.guides.push(Series::exact(name, 0, [(cutoff, 0.0), (cutoff, 1.0)]));
    Some(chart)
}
