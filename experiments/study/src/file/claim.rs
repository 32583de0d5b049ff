//! A `[[claim]]` of a study file.
//!
//! Invariant: a claim has one thing to be compared with at most, and exactly one expectation.

use super::{Entry, Written};
use crate::Result;
use crate::point::Filter;
use std::collections::BTreeMap;
use std::fmt;

/// How far a ratio may stray unless a tolerance is given.
pub const DEFAULT_TOLERANCE: f64 = 0.1;
const KEYS: [&str; 9] = ["text", "metric", "of", "to", "to_metric", "ratio", "tolerance", "below", "above"];

/// A ratio, or a value, that the study's author asserts.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// The claim in words.
    pub text: String,
    /// What is measured.
    pub metric: Written,
    /// The points above the line.
    pub of: Filter,
    /// The points below it, if they are others.
    pub to: Option<Filter>,
    /// The metric below the line, if it is another one of the same points.
    pub to_metric: Option<Written>,
    /// What is claimed.
    pub expected: Expected,
    /// The line of its `[[claim]]`.
    pub line: usize,
}

/// The values that agree with a claim.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    /// Those that differ from the first number by at most the fraction that is the second.
    Near(f64, f64),
    /// Those up to this.
    Below(f64),
    /// Those from this up.
    Above(f64),
}

impl Expected {
    /// The least and the greatest.
    pub fn bounds(self) -> (f64, f64) {
        match self {
            Self::Near(value, tolerance) => (value / (1.0 + tolerance), value * (1.0 + tolerance)),
            Self::Below(most) => (0.0, most),
            Self::Above(least) => (least, f64::INFINITY),
        }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Near(value, tolerance) => write!(out, "{value} within {}%", (tolerance * 1e3).round() / 10.0),
            Self::Below(most) => write!(out, "below {most}"),
            Self::Above(least) => write!(out, "above {least}"),
        }
    }
}

pub(super) fn claim(entry: Entry) -> Result<Claim> {
    let fields: BTreeMap<_, _> = entry.table()?.map(|field| (field.key, field)).collect();
    if let Some(field) = fields.values().find(|field| !KEYS.contains(&field.key)) {
        field.refuse_if_misplaced("[claim]")?;
        return Err(field.unknown(KEYS));
    }
    let optional = |key| fields.get(key).copied();
    let field = |key| optional(key).ok_or_else(|| entry.refuse(format!("the key `{key}` is required")));
    let filter = |field: Entry| field.words()?.parse::<Filter>().map_err(|problem| field.refuse(problem));
    if let Some((_, second)) = optional("to").zip(optional("to_metric")) {
        return Err(second.refuse("a claim compares either two points (`to`) or two metrics"));
    }
    let number = |field: Entry| field.number(1e-6..=1e12);
    let expected = match ["ratio", "tolerance", "below", "above"].map(optional) {
        [Some(ratio), tolerance, None, None] => {
            Expected::Near(number(ratio)?, tolerance.map_or(Ok(DEFAULT_TOLERANCE), |it| it.number(0.001..=1.0))?)
        }
        [None, None, Some(most), None] => Expected::Below(number(most)?),
        [None, None, None, Some(least)] => Expected::Above(number(least)?),
        _ => return Err(entry.refuse("give one of `ratio` (perhaps with `tolerance`), `below` and `above`")),
    };
    Ok(Claim {
        text: field("text")?.words()?,
        metric: field("metric")?.written()?,
        of: filter(field("of")?)?,
        to: optional("to").map(filter).transpose()?,
        to_metric: optional("to_metric").map(Entry::written).transpose()?,
        expected,
        line: entry.line(),
    })
}
