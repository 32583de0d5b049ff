//! A point: one value on each axis of a study.
//!
//! Invariant: values stay as the study wrote them (`3x`, `512m*cpus`), so that points on different machines or CPU
//! counts can be matched.

use gclab_engine::nearest;
use gclab_engine::options::parse_size;
use gclab_workloads::FILE_KEY;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// The names of the axes, which are their keys in a study file.
pub mod axis {
    /// The workload, perhaps with keys.
    pub const WORKLOAD: &str = "workload";
    /// The policy, perhaps with flags.
    pub const POLICY: &str = "policy";
    /// How many CPUs.
    pub const CPUS: &str = "cpus";
    /// The heap's size.
    pub const HEAP: &str = "heap";
    /// The young generation's size.
    pub const YOUNG: &str = "young";
    /// Workers in a pause.
    pub const GC_THREADS: &str = "gc_threads";
    /// How the CPUs lie over the NUMA nodes.
    pub const PLACEMENT: &str = "placement";
    /// Where the memory lies.
    pub const MEMORY: &str = "memory";
    /// Mutator threads.
    pub const THREADS: &str = "keys.threads";
    /// The prefix of a workload's key.
    pub const KEYS: &str = "keys.";
    /// The prefix of a policy's option.
    pub const OPTIONS: &str = "options.";

    /// The name without its table.
    pub fn short(name: &str) -> &str {
        name.split_once('.').map_or(name, |(_, short)| short)
    }

    /// Whether the axis is part of the collector under test, rather than of the conditions that it runs in.
    pub fn is_of_collector(name: &str) -> bool {
        name == POLICY || name.starts_with(OPTIONS)
    }
}

/// Axis names with their values. An option that the policy does not declare is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Point(pub BTreeMap<String, String>);

impl Point {
    /// The value on `axis`.
    pub fn get(&self, axis: &str) -> Option<&str> {
        self.0.get(axis).map(String::as_str)
    }

    /// How many CPUs it runs on.
    pub fn cpus(&self) -> usize {
        self.get(axis::CPUS).and_then(|count| count.parse().ok()).unwrap_or(1)
    }

    /// The major version of the JDK, if the policy is one of HotSpot's, as in `hotspot25:g1`.
    pub fn jdk(&self) -> Option<&str> {
        Some(self.get(axis::POLICY)?.strip_prefix("hotspot")?.split_once(':')?.0)
    }

    /// Whether its policy runs a barrier inert, as those named `inert-...` do.
    pub fn is_inert(&self) -> bool {
        self.get(axis::POLICY).is_some_and(|policy| policy.starts_with("inert-"))
    }

    /// Whether a workload key other than `threads` follows the CPU count.
    pub(crate) fn work_follows_cpus(&self) -> bool {
        self.keys().any(|(key, value)| key != "threads" && key != FILE_KEY && value.contains(axis::CPUS))
    }

    /// The workload's keys, from its own words and from their axes.
    pub fn keys(&self) -> impl Iterator<Item = (&str, &str)> {
        let words = self.get(axis::WORKLOAD).unwrap_or_default().split(' ').skip(1);
        words.map(|word| word.split_once('=').unwrap_or((word, ""))).chain(self.table(axis::KEYS))
    }

    /// The workload's name and `key=value` words, on this point's CPUs.
    pub(crate) fn workload_words(&self) -> Result<Vec<String>, String> {
        let name = self.get(axis::WORKLOAD).and_then(|words| words.split(' ').next()).unwrap_or_default();
        let keys = self.keys().map(|(key, value)| match key {
            FILE_KEY => Ok(format!("{key}={value}")),
            _ => Ok(format!("{key}={}", on_cpus(value, self.cpus())?)),
        });
        std::iter::once(Ok(name.to_owned())).chain(keys).collect()
    }

    /// What its heap is a multiple of the minimum by, if it is written so.
    pub(crate) fn heap_multiple(&self) -> Result<Option<f64>, String> {
        let Some(digits) = self.get(axis::HEAP).and_then(|heap| heap.strip_suffix('x')) else { return Ok(None) };
        let multiple = digits.parse().ok().filter(|multiple| (0.1..=1000.0).contains(multiple));
        multiple.map(Some).ok_or_else(|| format!("`{digits}x` is not a multiple from 0.1x to 1000x, such as 1.5x"))
    }

    /// The size of its heap, if the study sets one and any minimum that it rests on is among `minimum_heaps`.
    pub fn heap_bytes(&self, minimum_heaps: &BTreeMap<String, u64>) -> Result<Option<u64>, String> {
        let Some(multiple) = self.heap_multiple()? else {
            return self.get(axis::HEAP).map(|heap| follow_cpus(heap, self.cpus())).transpose();
        };
        let minimum = minimum_heaps.get(&self.workload_words()?.join(" "));
        Ok(minimum.map(|bytes| (((bytes >> 20) as f64 * multiple - 1e-9).ceil() as u64) << 20))
    }

    /// The same point with another value on `axis`.
    pub fn with(&self, axis: &str, value: &str) -> Self {
        let mut moved = self.clone();
        moved.0.insert(axis.to_owned(), value.to_owned());
        moved
    }

    /// The part of the point on the axes that `keep` accepts.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(axis, _)| keep(axis)).map(|(axis, value)| (axis.clone(), value.clone())).collect())
    }

    /// The names and values of the axes in a table, such as [`axis::OPTIONS`].
    pub fn table<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(axis, value)| Some((axis.strip_prefix(prefix)?, value.as_str())))
    }
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let named = [axis::WORKLOAD, axis::POLICY];
        let others = self.0.iter().filter(|(name, _)| !named.contains(&name.as_str()));
        let words = named.iter().filter_map(|name| self.get(name).map(str::to_owned));
        let words: Vec<_> = words.chain(others.map(|(name, value)| format!("{}={value}", axis::short(name)))).collect();
        out.write_str(&words.join(", "))
    }
}

/// Picks points, written as `policy=g1,cpus=2`. Of several values for one axis, any will do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter(BTreeMap<String, BTreeSet<String>>);

impl std::str::FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut filter = Self::default();
        for term in text.split(',') {
            let (name, value) =
                term.split_once('=').ok_or_else(|| format!("`{term}` is not of the form axis=value"))?;
            filter.0.entry(name.trim().to_owned()).or_default().insert(single_spaced(value));
        }
        Ok(filter)
    }
}

impl Filter {
    /// Whether `point` has a wanted value on every named axis. A bare workload name stands for it with any keys.
    pub fn accepts(&self, point: &Point) -> bool {
        self.0.iter().all(|(name, values)| values.iter().any(|value| has(point, name, value)))
    }

    /// Refuses a term that matches none of `points`, which is most likely a slip.
    pub fn check(&self, points: &[Point]) -> Result<(), String> {
        let mut terms = self.0.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value)));
        let Some((name, value)) = terms.find(|(name, value)| !points.iter().any(|point| has(point, name, value)))
        else {
            return Ok(());
        };
        let terms = points.iter().flat_map(|point| &point.0);
        let terms: BTreeSet<_> = terms.map(|(name, value)| format!("{}={value}", axis::short(name))).collect();
        let nearest = nearest(&format!("{name}={value}"), terms.iter().map(String::as_str)).unwrap_or_default();
        Err(format!("the study has no point with {name}={value}; the nearest is {nearest}"))
    }

    /// Whether the two filters ask different things of `axis`.
    pub(crate) fn differs_on(&self, other: &Self, axis: &str) -> bool {
        self.0.get(axis::short(axis)) != other.0.get(axis::short(axis))
    }
}

fn has(point: &Point, name: &str, wanted: &str) -> bool {
    let is_workload = |value: &str| name == axis::WORKLOAD && value.split(' ').next() == Some(wanted);
    point.0.iter().any(|(axis, value)| axis::short(axis) == name && (value == wanted || is_workload(value)))
}

/// Reads a number that may follow the CPU count: `64m`, `cpus` or `64m*cpus`.
pub(crate) fn follow_cpus(text: &str, cpus: usize) -> Result<u64, String> {
    let factor = |text: &str| match text.trim() {
        axis::CPUS => Ok(cpus as u64),
        number => parse_size(number).map_err(|error| error.0),
    };
    let (first, second) = text.split_once('*').unwrap_or((text, "1"));
    factor(first)?.checked_mul(factor(second)?).ok_or_else(|| format!("`{text}` overflows 64 bits"))
}

/// `text` as it is, or as a number if it follows the CPU count.
pub(crate) fn on_cpus(text: &str, cpus: usize) -> Result<String, String> {
    if text.contains(axis::CPUS) { Ok(follow_cpus(text, cpus)?.to_string()) } else { Ok(text.to_owned()) }
}

/// `text` with one space between words and none around them.
pub(crate) fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
