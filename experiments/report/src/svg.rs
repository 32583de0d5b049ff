//! Draws a chart. Series differ in marker and dashes as well as in Okabe and Ito's colours, so that a figure
//! survives colour blindness and a monochrome printer.

use crate::chart::{Axis, Chart, Scale, Series, Shape};
use kuva::prelude::*;
use std::sync::Arc;

const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222"];
const DASHES: [&str; 5] = ["none", "9 3", "3 3", "10 3 2 3", "15 4"];
const MARKERS: [MarkerShape; 4] =
    [MarkerShape::Circle, MarkerShape::Square, MarkerShape::Triangle, MarkerShape::Diamond];
const GUIDE_COLOUR: &str = "#8a8a8a";
/// How many series a chart can tell apart by colour.
pub const MAX_SERIES: usize = COLOURS.len();
const WIDTH: f64 = 500.0;
const LEFT_MARGIN: f64 = 76.0;
const PLOT_HEIGHT: f64 = 230.0;
const SUBJECT_WRAP: usize = 70;
const LEGEND_WRAP: usize = 70;
const LEGEND_LINE_HEIGHT: f64 = 18.0;

/// `id` must be unique on the page.
pub fn render(chart: &Chart, subject: &str, id: &str) -> String {
    let plots = if chart.shape == Shape::Stacks { vec![stacks(chart)] } else { curves(chart) };
    // kuva's own placement lets a legend below the plot run into the axis, so the margins are set here.
    let names = chart.series.iter().chain(&chart.guides).map(|series| series.name.len().div_ceil(LEGEND_WRAP - 10));
    let legend = LEGEND_LINE_HEIGHT * names.sum::<usize>() as f64 + 8.0;
    let (top, axis) = (44.0 + 13.0 * subject.len().div_ceil(SUBJECT_WRAP) as f64, 52.0 + tick_depth(&chart.x));
    let mut layout = Layout::auto_from_plots(&plots)
        .with_width(WIDTH)
        .with_height(top + PLOT_HEIGHT + axis + legend)
        .with_force_margins(LEFT_MARGIN.max(1.8 * tick_depth(&chart.x)), 28.0)
        .with_force_margins_y(top, axis + legend)
        .with_font_family("Helvetica, Arial, sans-serif")
        .with_title(literal(&chart.title))
        .with_title_size(15)
        .with_subtitle(literal(subject))
        .with_subtitle_wrap(SUBJECT_WRAP)
        .with_label_size(13)
        .with_x_label(literal(&chart.x.label))
        .with_x_label_offset(0.0, -legend)
        .with_y_label(literal(&chart.y.label))
        .with_legend_box(false)
        .with_legend_wrap(LEGEND_WRAP)
        .with_legend_at(LEFT_MARGIN, top + PLOT_HEIGHT + axis + 6.0);
    if chart.shape != Shape::Stacks {
        layout = scale_y(scale_x(layout, chart), chart);
    }
    // kuva numbers its clip paths through the process, which would make the bytes depend on what was drawn before.
    let svg = kuva::render_to_svg(plots, layout);
    let clip = svg.split_once("<clipPath id=\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or(id);
    svg.replace(&format!("id=\"{clip}\""), &format!("id=\"{id}\"")).replace(&format!("(#{clip})"), &format!("(#{id})"))
}

/// kuva reads text between dollars as mathematics.
fn literal(text: &str) -> String {
    text.replace('$', "\\$")
}

/// The extra room that names need when they are too long to stand side by side, and so are tilted.
fn tick_depth(axis: &Axis) -> f64 {
    let Scale::Names(names) = &axis.scale else { return 0.0 };
    let longest = names.iter().map(String::len).max().unwrap_or(0);
    if longest * names.len() > 60 { 2.8 * longest as f64 } else { 0.0 }
}

fn position(axis: &Axis, value: f64) -> f64 {
    if axis.scale == Scale::Doubling { value.log2() } else { value }
}

fn curves(chart: &Chart) -> Vec<Plot> {
    let places = |series: &Series, shift: f64| {
        Vec::from_iter(series.marks.iter().map(|(x, y)| (position(&chart.x, *x) + shift, position(&chart.y, y.value))))
    };
    let mut plots = Vec::new();
    for guide in &chart.guides {
        let line = LinePlot::new().with_data(places(guide, 0.0)).with_color(GUIDE_COLOUR).with_stroke_width(1.0);
        plots.push(line.with_dashed().with_legend(literal(&guide.name)).into());
    }
    for (number, series) in chart.series.iter().enumerate() {
        // Side by side, so that intervals at one name do not hide each other.
        let is_named = matches!(chart.x.scale, Scale::Names(_));
        let shift = if is_named { 0.6 * ((number as f64 + 0.5) / chart.series.len() as f64 - 0.5) } else { 0.0 };
        let (colour, name) = (COLOURS[series.style % COLOURS.len()], literal(&series.name));
        if chart.shape != Shape::Dots {
            let dashes = LineStyle::Custom(DASHES[series.style % DASHES.len()].to_owned());
            let line = LinePlot::new().with_data(places(series, shift)).with_color(colour).with_line_style(dashes);
            let line = line.with_stroke_width(1.6);
            plots.push(if chart.shape == Shape::Lines { line.with_legend(&name) } else { line }.into());
        }
        if chart.shape != Shape::Lines {
            let mut dots = ScatterPlot::new().with_data(places(series, shift)).with_color(colour).with_size(3.5);
            for (dot, (_, y)) in dots.data.iter_mut().zip(&series.marks) {
                dot.y_err = y.interval.map(|(low, high)| (y.value - low, high - y.value));
            }
            plots.push(dots.with_marker(MARKERS[series.style % MARKERS.len()]).with_legend(name).into());
        }
    }
    plots
}

fn stacks(chart: &Chart) -> Plot {
    let Scale::Names(names) = &chart.x.scale else { unreachable!("bars stand on names") };
    let part = |series: &Series, bar: usize| (series.marks[bar].1.value, COLOURS[series.style % COLOURS.len()]);
    let bars = names.iter().enumerate().fold(BarPlot::new(), |bars, (bar, name)| {
        bars.with_group(literal(name), chart.series.iter().map(|series| part(series, bar)))
    });
    let legend = Vec::from_iter(chart.series.iter().map(|series| literal(&series.name)));
    bars.with_stacked().with_width(0.55).with_legend(legend.iter().map(String::as_str).collect()).into()
}

fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

fn decades(low: f64, high: f64) -> (f64, f64) {
    let (low, high) = (low.log10().floor(), high.log10().ceil());
    (10f64.powf(low), 10f64.powf(high.max(low + 1.0)))
}

fn decimals() -> TickFormat {
    TickFormat::Custom(Arc::new(|value| (value as f32).to_string()))
}

fn marks(chart: &Chart) -> impl Iterator<Item = &(f64, gclab_study::stats::Estimate)> {
    chart.series.iter().chain(&chart.guides).flat_map(|series| &series.marks)
}

fn scale_x(layout: Layout, chart: &Chart) -> Layout {
    let (low, high) = extent(marks(chart).map(|(x, _)| position(&chart.x, *x)));
    let ticked = |layout: Layout, (low, high): (f64, f64), name: Arc<dyn Fn(f64) -> String + Send + Sync>| {
        layout
            .with_x_axis_min(low)
            .with_x_axis_max(high)
            .with_x_tick_step(1.0)
            .with_x_tick_format(TickFormat::Custom(name))
    };
    match chart.x.scale.clone() {
        Scale::Linear => layout.with_x_axis_min(0.0),
        Scale::Tight => layout,
        Scale::Share => layout.with_x_axis_min(0.0).with_x_axis_max(1.0),
        Scale::Log => layout
            .with_log_x()
            .with_x_tick_format(decimals())
            .with_x_axis_min(decades(low, high).0)
            .with_x_axis_max(decades(low, high).1),
        Scale::Doubling => {
            let (low, high) = (low.floor(), high.ceil());
            let margin = 0.06 * (high - low).max(1.0);
            ticked(layout, (low - margin, high + margin), Arc::new(|x| x.round().exp2().to_string()))
        }
        Scale::Names(names) => {
            let (range, is_crowded) = ((-0.5, names.len() as f64 - 0.5), tick_depth(&chart.x) > 0.0);
            let name = move |x: f64| names.get(x.round() as usize).map(|name| literal(name)).unwrap_or_default();
            let layout = ticked(layout, range, Arc::new(name));
            if is_crowded { layout.with_x_tick_rotate(-25.0) } else { layout }
        }
    }
}

fn scale_y(layout: Layout, chart: &Chart) -> Layout {
    let (low, high) = extent(marks(chart).map(|(_, y)| y.value));
    match chart.y.scale {
        Scale::Log => layout
            .with_log_y()
            .with_y_tick_format(decimals())
            .with_y_axis_min(decades(low, high).0)
            .with_y_axis_max(decades(low, 1.5 * high).1),
        Scale::Tight => {
            let (low, high) =
                extent(marks(chart).flat_map(|(_, y)| <[f64; 2]>::from(y.interval.unwrap_or((y.value, y.value)))));
            layout.with_y_axis_min(0.98 * low).with_y_axis_max(1.02 * high)
        }
        Scale::Share => layout.with_y_axis_min(0.0).with_y_axis_max(1.02),
        _ => {
            // One wild interval runs off the top rather than flatten every curve.
            let (_, top) = extent(marks(chart).map(|(_, y)| y.interval.map_or(y.value, |(_, high)| high)));
            layout.with_y_axis_min(0.0).with_y_axis_max(if high > 0.0 { 1.08 * top.min(1.5 * high) } else { 1.0 })
        }
    }
}
