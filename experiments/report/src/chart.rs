//! A chart as numbers and names. Both its SVG and its rows of `summary.csv` come from this, so they cannot disagree.

use gclab_study::Point;
use gclab_study::stats::Estimate;

/// How values lie along an axis.
#[derive(Clone, Debug, PartialEq)]
pub enum Scale {
    /// From zero.
    Linear,
    /// Just around the values.
    Tight,
    /// From 0 to 1.
    Share,
    /// Powers of ten.
    Log,
    /// Powers of two.
    Doubling,
    /// Value `n` stands for name number `n`.
    Names(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Axis {
    /// With the unit.
    pub label: String,
    pub scale: Scale,
}

impl Scale {
    pub fn labelled(self, label: impl Into<String>) -> Axis {
        Axis { label: label.into(), scale: self }
    }
}

/// How the series are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Markers with their intervals, joined.
    Curves,
    /// Lines alone.
    Lines,
    /// Markers with their intervals.
    Dots,
    /// One bar per name, with the series on top of each other.
    Stacks,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    /// Picks the colour, marker and dashes. A collector has the same ones in every chart.
    pub style: usize,
    /// From left to right.
    pub marks: Vec<(f64, Estimate)>,
}

impl Series {
    pub fn exact(name: impl Into<String>, style: usize, marks: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { name: name.into(), style, marks: marks.into_iter().map(|(x, y)| (x, Estimate::bare(y))).collect() }
    }
}

#[derive(Clone, Debug)]
pub struct Chart {
    /// What all its series have in common.
    pub subject: Point,
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub shape: Shape,
    pub series: Vec<Series>,
    /// Grey lines to read the series against, such as ideal speed-up.
    pub guides: Vec<Series>,
}
