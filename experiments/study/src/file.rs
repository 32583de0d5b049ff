//! The study file.
//!
//! Invariant: every key is understood or refused, and every refusal names its line and key.

mod claim;
mod entry;

pub use claim::{Claim, DEFAULT_TOLERANCE, Expected};

use crate::point::axis;
use crate::{Error, Result};
use claim::claim;
use entry::{Entry, Source, mistake};
use gclab_harness::Registry;
use gclab_model::{DOUBLINGS, MAX_WORKERS};
use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml::de::DeTable;

/// The most runs that a study may have.
pub const MAX_RUNS: usize = 100_000;
const MAX_FILE_BYTES: u64 = 1 << 20;
const BUILT_IN: &str = include_str!("scaling.toml");
const MAIN_POLICIES: [&str; 4] = ["serial", "parallel", "cms", "g1"];

const AXES: [&str; 8] = {
    use axis::*;
    [WORKLOAD, POLICY, CPUS, HEAP, YOUNG, GC_THREADS, PLACEMENT, MEMORY]
};
const OTHER_KEYS: [&str; 13] = [
    "title",
    "runs",
    "seed",
    "timeout_seconds",
    "scaling",
    "minheap_policy",
    "counters",
    "census",
    "model",
    "threads",
    "keys",
    "options",
    "claim",
];

/// A value with the line that it stands on. Where it stands is no part of its identity.
#[derive(Clone, Debug)]
pub struct Written {
    /// The value as text.
    pub text: String,
    /// Counts from 1.
    pub line: usize,
}

impl PartialEq for Written {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// The settings that decide what a run measures. Results under different methods never share a folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Method {
    /// The values of each axis that the file sets.
    pub axes: BTreeMap<String, Vec<Written>>,
    /// Seeds the order of the runs.
    pub seed: u64,
    /// How long one run may take.
    pub timeout: Duration,
    /// The policy whose minimum heap `3x` multiplies, if not the default.
    pub minheap_policy: Option<Written>,
    /// Whether to read perf-event counters.
    pub counters: bool,
    /// Whether each point also gets an untimed run that traces true reachability.
    pub census: bool,
}

/// A study's request for the scaling model. It is no part of the method, so it may be added later.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelSetting {
    /// The numbers of virtual workers.
    pub workers: Vec<usize>,
    /// The line of its key.
    pub line: usize,
}

/// A parsed study file.
#[derive(Clone, Debug)]
pub struct Study {
    /// What to call the file in messages.
    pub origin: String,
    /// What the paths in it are relative to: its own folder, unless the caller says otherwise.
    pub directory: PathBuf,
    /// The file as written.
    pub source: String,
    /// The question that it asks.
    pub title: String,
    /// Repetitions of each point.
    pub runs: usize,
    /// Whether the work grows with the CPUs, if the file says.
    pub is_weak_scaling: Option<bool>,
    /// What it measures.
    pub method: Method,
    /// What it models.
    pub model: Option<ModelSetting>,
    /// What it asserts.
    pub claims: Vec<Claim>,
}

impl Study {
    /// The scaling study that runs when no file is named, on those of its policies that `registry` has.
    pub fn built_in(registry: &Registry) -> Result<Self> {
        let mut names = Vec::from_iter(MAIN_POLICIES.into_iter().filter(|name| registry.policy(name).is_ok()));
        if names.is_empty() {
            names.extend(registry.policies().iter().map(|policy| policy.spec.name));
        }
        Self::parse("the built-in study", &BUILT_IN.replace(&format!("{MAIN_POLICIES:?}"), &format!("{names:?}")))
    }

    /// Reads and parses a file.
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(Error::reading(path))? as u64 > MAX_FILE_BYTES {
            return Err(Error::reading(path)("a study file may have at most 1 MiB"));
        }
        let source =
            String::from_utf8(bytes).map_err(|_| Error::reading(path)("a TOML file must be saved as UTF-8"))?;
        let directory = path.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self { directory, ..Self::parse(&path.display().to_string(), &source)? })
    }

    /// Parses `source`, calling it `origin` in messages.
    pub fn parse(origin: &str, source: &str) -> Result<Self> {
        let table = DeTable::parse(source).map_err(|error| Error::Input(format!("{origin}: {error}")))?;
        let file = Source { origin, line_ends: source.match_indices('\n').map(|(at, _)| at).collect() };
        let mut study = Self {
            origin: origin.to_owned(),
            directory: PathBuf::new(),
            source: source.to_owned(),
            title: "A gclab study".to_owned(),
            runs: 5,
            is_weak_scaling: None,
            method: Method {
                axes: BTreeMap::new(),
                seed: 1,
                timeout: Duration::from_secs(600),
                minheap_policy: None,
                counters: false,
                census: false,
            },
            model: None,
            claims: Vec::new(),
        };
        file.entries(table.get_ref()).try_for_each(|entry| study.set(entry))?;
        match [axis::WORKLOAD, axis::POLICY].into_iter().find(|name| !study.method.axes.contains_key(*name)) {
            Some(name) => Err(Error::Input(format!("{origin}: the key `{name}` is required"))),
            None => Ok(study),
        }
    }

    /// The same file with another number of runs.
    pub(crate) fn with_runs(&self, runs: usize) -> Result<Self> {
        let (table, mut source) = (DeTable::parse(&self.source).expect("it was parsed before"), self.source.clone());
        match table.get_ref().get("runs") {
            Some(value) => source.replace_range(value.span(), &runs.to_string()),
            None => source = format!("runs = {runs}\n{}", source.trim_start_matches('\u{feff}')),
        }
        Ok(Self { directory: self.directory.clone(), ..Self::parse(&self.origin, &source)? })
    }

    /// The same study, with its paths relative to `directory` if there is one.
    pub fn with_inputs_in(self, directory: Option<&Path>) -> Self {
        Self { directory: directory.map_or(self.directory, Path::to_owned), ..self }
    }

    /// An error about `key` on `line` of this file.
    pub fn mistake(&self, line: usize, key: &str, problem: impl std::fmt::Display) -> Error {
        mistake(&self.origin, line, axis::short(key), problem)
    }

    fn set(&mut self, entry: Entry) -> Result<()> {
        match entry.key {
            "title" => self.title = entry.words()?,
            "runs" => self.runs = entry.whole(1..=MAX_RUNS as u64)? as usize,
            "seed" => self.method.seed = entry.whole(0..=i64::MAX as u64)?,
            "timeout_seconds" => self.method.timeout = Duration::from_secs_f64(entry.number(0.001..=1e7)?),
            "minheap_policy" => self.method.minheap_policy = Some(entry.written()?),
            "counters" => self.method.counters = entry.switch()?,
            "census" => self.method.census = entry.switch()?,
            "model" => self.model = model(entry)?,
            "scaling" => match entry.words()?.as_str() {
                kind @ ("strong" | "weak") => self.is_weak_scaling = Some(kind == "weak"),
                _ => return Err(entry.refuse("must be \"strong\" (fixed work) or \"weak\" (work grows with the CPUs)")),
            },
            "threads" => self.add_axis(axis::THREADS.to_owned(), entry)?,
            "keys" | "options" => {
                for inner in entry.table()? {
                    if inner.key != "seed" && inner.key != "threads" {
                        inner.refuse_if_misplaced(entry.key)?;
                    }
                    self.add_axis(format!("{}.{}", entry.key, inner.key), inner)?;
                }
            }
            "claim" => self.claims = entry.items().into_iter().map(claim).collect::<Result<_>>()?,
            name if AXES.contains(&name) => self.add_axis(name.to_owned(), entry)?,
            _ => return Err(entry.unknown(AXES.into_iter().chain(OTHER_KEYS))),
        }
        Ok(())
    }

    fn add_axis(&mut self, name: String, entry: Entry) -> Result<()> {
        let values = entry.items().into_iter().map(Entry::written).collect::<Result<Vec<_>>>()?;
        let mut seen = HashSet::new();
        if let Some(repeat) = values.iter().find(|value| !seen.insert(&value.text)) {
            return Err(self.mistake(repeat.line, &name, format!("`{}` is listed twice", repeat.text)));
        }
        if values.is_empty() {
            return Err(entry.refuse("the list is empty"));
        }
        self.method.axes.insert(name, values).map_or(Ok(()), |_| Err(entry.refuse("this is set twice")))
    }
}

fn model(entry: Entry) -> Result<Option<ModelSetting>> {
    let count = |item: Entry| Ok(item.whole(1..=MAX_WORKERS as u64)? as usize);
    let workers: Vec<_> = match entry.value.get_ref().as_bool() {
        Some(false) => return Ok(None),
        Some(true) => DOUBLINGS.into(),
        None => entry.items().into_iter().map(count).collect::<Result<_>>()?,
    };
    if workers.is_empty() {
        return Err(entry.refuse("the list is empty"));
    }
    Ok(Some(ModelSetting { workers, line: entry.line() }))
}
