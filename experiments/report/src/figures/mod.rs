//! Chooses the charts: whatever the study varied, and whatever its policies recorded.
//!
//! Invariant: a section has at most [`MAX_CHARTS`], so that the page of a large study stays quick to open.

mod decisions;
pub mod model;
mod pauses;
mod trends;

use crate::chart::{Axis, Chart, Series, Shape};
use crate::{FIGURE_PREFIX, FIGURES, svg};
use gclab_study::analysis::{Outcome, Results};
use gclab_study::point::axis;
use gclab_study::{Point, Result, group_by};

pub const MAX_CHARTS: usize = 18;

/// A drawn chart.
pub struct Figure {
    pub name: String,
    pub chart: Chart,
    pub svg: String,
}

impl Figure {
    /// Relative to the results folder.
    pub fn path(&self) -> String {
        format!("{FIGURES}/{}.svg", self.name)
    }
}

/// Figures on one subject.
pub struct Section {
    pub title: String,
    /// How to read them.
    pub guide: String,
    pub figures: Vec<Figure>,
    /// Whether there were more charts than are shown.
    pub is_cut: bool,
}

pub fn sections(results: &Results) -> Result<Vec<Section>> {
    let view = View::new(results);
    let mut sections = trends::sections(&view);
    sections.push(model::section(&view));
    sections.extend(pauses::sections(&view)?);
    sections.extend(decisions::sections(&view)?);
    sections.retain(|section| !section.figures.is_empty());
    Ok(sections)
}

/// The results, with the names and styles that all charts share.
pub struct View<'a> {
    results: &'a Results,
    varied: Vec<&'a str>,
    collectors: Vec<Point>,
}

impl<'a> View<'a> {
    pub fn new(results: &'a Results) -> Self {
        let collectors = group_by(&results.manifest.points, |point| point.only(axis::is_of_collector));
        Self {
            results,
            varied: results.varied_axes(),
            collectors: collectors.into_iter().map(|(key, _)| key).collect(),
        }
    }

    /// The point in words, without the settings that the whole study shares.
    pub fn name(&self, point: &Point) -> String {
        point.only(|name| name == axis::WORKLOAD || name == axis::POLICY || self.varied.contains(&name)).to_string()
    }

    fn finished(&self) -> impl Iterator<Item = &'a Outcome> + use<'a> {
        self.results.outcomes.iter().filter(|outcome| outcome.finished > 0)
    }

    /// The finished points on the most CPUs, where charts of single runs are drawn.
    fn widest(&self) -> impl Iterator<Item = &'a Outcome> + use<'a> {
        let most = self.finished().map(|outcome| outcome.point.cpus()).max();
        self.finished().filter(move |outcome| Some(outcome.point.cpus()) == most)
    }

    /// An empty series for a collector.
    fn series(&self, collector: &Point) -> Series {
        let is_same = |known: &Point| known.only(|name| collector.get(name).is_some()) == *collector;
        Series::exact(self.name(collector), self.collectors.iter().position(is_same).unwrap_or(0), [])
    }

    /// Draws the first charts that have anything to show.
    fn section(&self, title: &str, guide: &str, charts: impl IntoIterator<Item = Chart>) -> Section {
        let mut charts = charts.into_iter().flat_map(legible);
        let stem = title.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        let figure = |(chart, number): (Chart, usize)| {
            let name = format!("{FIGURE_PREFIX}{stem}-{number:02}");
            Figure { svg: svg::render(&chart, &self.name(&chart.subject), &name), name, chart }
        };
        let figures = charts.by_ref().take(MAX_CHARTS).zip(1..).map(figure).collect();
        Section { title: title.to_owned(), guide: guide.to_owned(), figures, is_cut: charts.next().is_some() }
    }
}

fn chart(subject: &Point, title: impl Into<String>, shape: Shape, (x, y): (Axis, Axis), series: Vec<Series>) -> Chart {
    Chart { subject: subject.clone(), title: title.into(), x, y, shape, series, guides: Vec::new() }
}

/// Drops empty series, and splits the rest among as many charts as it takes for each to have a colour of its own.
fn legible(mut chart: Chart) -> Vec<Chart> {
    let mut series = std::mem::take(&mut chart.series);
    series.retain(|series| !series.marks.is_empty());
    if series.iter().any(|series| series.style >= svg::MAX_SERIES) {
        series.iter_mut().zip(0..).for_each(|(series, style)| series.style = style);
    }
    series.chunks(svg::MAX_SERIES).map(|series| Chart { series: series.to_vec(), ..chart.clone() }).collect()
}

/// Keeps at most about `limit` of `marks`: the lowest and highest of each stretch, so that no peak is lost.
fn thinned(marks: Vec<(f64, f64)>, limit: usize) -> Vec<(f64, f64)> {
    if marks.len() <= limit {
        return marks;
    }
    let extremes = |stretch: &[(f64, f64)]| {
        let by_height = |a: &usize, b: &usize| stretch[*a].1.total_cmp(&stretch[*b].1);
        let mut ends = [(0..stretch.len()).min_by(by_height), (0..stretch.len()).max_by(by_height)];
        ends.sort();
        ends.map(|at| stretch[at.unwrap_or(0)])
    };
    marks.chunks(marks.len().div_ceil(limit / 2)).flat_map(extremes).collect()
}
