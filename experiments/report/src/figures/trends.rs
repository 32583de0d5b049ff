//! Charts of a metric against an axis of the study, with one series per collector.

use super::{Section, View, chart};
use crate::chart::{Axis, Chart, Scale, Series, Shape};
use gclab_engine::options::parse_size;
use gclab_study::analysis::{Outcome, metrics};
use gclab_study::point::axis;
use gclab_study::stats::Estimate;
use gclab_study::{Point, group_by};
use std::collections::{BTreeSet, HashMap};

const MIB: f64 = (1 << 20) as f64;
const SPEEDUPS: [(&str, &str); 3] =
    [("pause_total_ms", "total pause"), ("fullgc_ms", "full collections"), ("wall_ms", "wall time")];
const PAUSES: [&str; 3] = ["pause_total_ms", "pause_max_ms", "fullgc_ms"];
const COSTS: [&str; 3] = ["wall_ms", "pause_total_ms", "pause_max_ms"];

pub fn sections(view: &View) -> Vec<Section> {
    let mut sections = Vec::new();
    let is_drawn_across = |name: &&str| ![axis::WORKLOAD, axis::POLICY].contains(name);
    for name in view.varied.iter().copied().filter(is_drawn_across) {
        let trend = Trend::new(view, name);
        match name {
            axis::CPUS => drop(sections.splice(0..0, trend.scaling())),
            axis::HEAP => sections.extend(trend.heap()),
            _ => sections.push(view.section(&format!("Effect of {}", axis::short(name)), MEANS, trend.means(&COSTS))),
        }
    }
    let collectors = Trend::new(view, axis::WORKLOAD);
    if view.finished().any(|outcome| outcome.point.is_inert()) {
        sections.push(collectors.barriers());
    } else if sections.is_empty() {
        sections.push(view.section("Collectors compared", MEANS, collectors.means(&COSTS)));
    }
    let names = view.finished().flat_map(|outcome| outcome.samples.keys().map(String::as_str));
    let own = Vec::from_iter(BTreeSet::from_iter(names.filter(|name| name.starts_with(metrics::OWN))));
    sections.push(view.section("Own metrics", MEANS, collectors.means(&own)));
    if view.results.study.method.census {
        let guide = "From each point's one untimed run, which traces true reachability.";
        sections.push(view.section(
            "Promptness",
            guide,
            collectors.means(&["reclaim_delay_mb", "floating_garbage_mb"]),
        ));
    }
    sections
}

const MEANS: &str = "Means over the finished runs, with 95% intervals.";

/// The finished points, arranged along one axis.
struct Trend<'a> {
    view: &'a View<'a>,
    axis: &'a str,
    panels: Vec<(Point, Vec<&'a Outcome>)>,
}

impl<'a> Trend<'a> {
    fn new(view: &'a View, name: &'a str) -> Self {
        let is_placed = |outcome: &&Outcome| {
            let counts_threads = [axis::CPUS, axis::GC_THREADS, axis::THREADS].contains(&name);
            outcome.point.get(name).is_some() && !(counts_threads && outcome.is_oversubscribed)
        };
        let panel = |outcome: &&Outcome| outcome.point.only(|other| other != name && !axis::is_of_collector(other));
        Self { view, axis: name, panels: group_by(view.finished().filter(is_placed), panel) }
    }

    fn scaling(&self) -> [Section; 2] {
        let (view, curves) = (self.view, self.view.results.curves());
        let curve_of: HashMap<_, _> =
            curves.iter().flat_map(|curve| curve.outcomes.iter().map(move |outcome| (&outcome.point, curve))).collect();
        let curve_of = &curve_of;
        let speedups = self.panels.iter().flat_map(|panel| {
            SPEEDUPS.map(|(metric, what)| {
                let speedup = |outcome: &Outcome| curve_of.get(&outcome.point)?.speedup(view.results, outcome, metric);
                let is_weak = curve_of.get(&panel.1[0].point).is_some_and(|curve| curve.is_weak);
                let kind = if is_weak { "Scaled speed-up" } else { "Speed-up" };
                let mut chart = self.chart(panel, format!("{kind} of {what}"), &format!("{kind} (×)"), speedup);
                let cpus = Vec::from_iter(panel.1.iter().map(|outcome| outcome.point.cpus() as f64));
                let (fewest, most) =
                    (cpus.iter().fold(f64::MAX, |a, b| a.min(*b)), cpus.iter().fold(1.0, |a, b| b.max(a)));
                let ideal = (0..=16).map(|step| (most / fewest).powf(f64::from(step) / 16.0));
                chart.guides.push(Series::exact("ideal", 0, ideal.map(|growth| (fewest * growth, growth))));
                chart
            })
        });
        let guide = "Each collector against itself on the fewest CPUs, with 95% intervals. Where the work grows with \
                     the CPUs, the speed-up is scaled by that growth.";
        [view.section("Speed-up", guide, speedups), view.section("Pause times", MEANS, self.means(&PAUSES))]
    }

    fn heap(&self) -> [Section; 2] {
        let bounds = self.view.results.lower_bounds().into_iter();
        let bounds: HashMap<_, _> =
            bounds.map(|bound| ((&bound.pair.of.point, bound.metric), bound.estimate)).collect();
        let overheads = self.panels.iter().flat_map(|panel| {
            [("wall_ms", "wall"), ("cpu_ms", "CPU")].map(|(metric, what)| {
                let bound = |outcome: &Outcome| bounds.get(&(&outcome.point, metric)).copied();
                self.chart(panel, format!("Lower-bound overhead on {what} time"), "Total over baseline (×)", bound)
            })
        });
        let guide = "Total time over the least time that any point spent outside its collector. The excess over 1 is \
                     the least that collection can have cost.";
        let costs = self.view.section("Time against heap size", MEANS, self.means(&COSTS));
        [costs, self.view.section("Lower-bound overhead", guide, overheads)]
    }

    fn barriers(&self) -> Section {
        let results = self.view.results;
        let pairs = results.collector_pairs().into_iter();
        let baselines: HashMap<_, _> = pairs.map(|pair| (&pair.of.point, pair.to)).collect();
        let ratio = |of: &Outcome| {
            results.bootstrap.ratio(of.sample("mutator_ms"), baselines.get(&of.point)?.sample("mutator_ms"))
        };
        let ratios = self.panels.iter().map(|panel| {
            let mut chart = self.chart(panel, "Mutator time, relative".to_owned(), "Over the first policy (×)", ratio);
            let workloads = group_by(&panel.1, |outcome| outcome.point.get(self.axis)).len() as f64;
            chart.guides.push(Series::exact("no cost", 0, [(-0.5, 1.0), (workloads - 0.5, 1.0)]));
            chart.y.scale = Scale::Tight;
            chart
        });
        let guide = "Each barrier runs inert over the same collector, so the difference in mutator time is its cost. \
                     Slow paths are counted in an untimed run.";
        self.view.section("Barrier cost", guide, ratios.chain(self.means(&["mutator_ms", "barrier_slow_paths"])))
    }

    fn means(&self, names: &[&str]) -> impl Iterator<Item = Chart> {
        self.panels.iter().flat_map(move |panel| {
            names.iter().map(move |metric| {
                let label = metrics::label(metric);
                let mean = |outcome: &Outcome| self.view.results.bootstrap.mean(outcome.sample(metric));
                self.chart(panel, label.split(" (").next().unwrap_or(label).to_owned(), label, mean)
            })
        })
    }

    fn chart(
        &self,
        (subject, outcomes): &(Point, Vec<&Outcome>),
        title: String,
        label: &str,
        value: impl Fn(&Outcome) -> Option<Estimate>,
    ) -> Chart {
        let (x, places) = self.places(outcomes);
        let collector = |(outcome, _): &(&&Outcome, f64)| {
            outcome.point.only(|name| name != self.axis && axis::is_of_collector(name))
        };
        let series = group_by(outcomes.iter().zip(places), collector).into_iter().map(|(collector, members)| {
            let mut marks = Vec::from_iter(members.into_iter().filter_map(|(outcome, x)| Some((x, value(outcome)?))));
            marks.sort_by(|a, b| a.0.total_cmp(&b.0));
            Series { marks, ..self.view.series(&collector) }
        });
        let shape = if matches!(x.scale, Scale::Names(_)) { Shape::Dots } else { Shape::Curves };
        chart(subject, title, shape, (x, Scale::Linear.labelled(label)), series.collect())
    }

    /// The x axis, and each point's place on it.
    fn places(&self, outcomes: &[&Outcome]) -> (Axis, Vec<f64>) {
        let values = Vec::from_iter(outcomes.iter().map(|outcome| outcome.point.get(self.axis).unwrap_or_default()));
        let numbers =
            |read: fn(&str) -> Option<f64>| values.iter().map(|value| read(value)).collect::<Option<Vec<_>>>();
        let name = axis::short(self.axis);
        if let Some(multiples) = numbers(|value| value.strip_suffix('x')?.parse().ok()) {
            return (Scale::Linear.labelled("Heap (multiples of the minimum)"), multiples);
        }
        let minimum_heaps = &self.view.results.manifest.minimum_heaps;
        let heaps = outcomes.iter().map(|outcome| Some(outcome.point.heap_bytes(minimum_heaps).ok()?? as f64));
        let numbers = match self.axis {
            axis::HEAP => heaps.collect(),
            _ => numbers(|value| Some(parse_size(value).ok()? as f64)),
        };
        let Some(numbers) = numbers else {
            let names = Vec::from_iter(group_by(&values, |value| value.to_string()).into_iter().map(|(name, _)| name));
            let places = values.iter().filter_map(|value| Some(names.iter().position(|name| name == value)? as f64));
            let first_words = group_by(&names, |name| name.split(' ').next().unwrap_or_default().to_owned());
            let short = Vec::from_iter(first_words.into_iter().map(|(word, _)| word));
            let shown = if short.len() == names.len() { short } else { names.clone() };
            return (Scale::Names(shown).labelled(name), places.collect());
        };
        match self.axis {
            axis::CPUS => (Scale::Doubling.labelled("CPUs"), numbers),
            axis::GC_THREADS | axis::THREADS => (Scale::Doubling.labelled(name), numbers),
            axis::HEAP | axis::YOUNG => {
                (Scale::Linear.labelled(format!("{name} (MiB)")), numbers.iter().map(|bytes| bytes / MIB).collect())
            }
            _ => (Scale::Linear.labelled(name), numbers),
        }
    }
}
