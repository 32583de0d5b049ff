//! Expands a study into points, and puts their runs in order.
//!
//! Invariant: every point of a [`Plan`] has passed the checks of `gclab run`, or its JVM's, before anything runs.

use crate::analysis::check_claims;
use crate::error::Checked;
use crate::folder::Slot;
use crate::hotspot::Peers;
use crate::inputs::Hashes;
use crate::point::axis;
use crate::{Error, Lab, MAX_RUNS, Point, Result, Study, Written, job};
use gclab_engine::memory::MAX_HEAP_BYTES;
use gclab_engine::os::allowed_cpus;
use gclab_harness::{Cpus, RunRequest};
use std::collections::BTreeMap;

/// Where the runs will happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// On this machine.
    Here,
    /// On a machine whose CPUs are not known yet.
    Elsewhere,
}

/// A study, ready to run.
pub struct Plan<'a> {
    /// Its points, in the study's order.
    pub points: Vec<Point>,
    /// The study.
    pub study: &'a Study,
    /// The minimum heaps that are known before anything runs.
    pub minimum_heaps: BTreeMap<String, u64>,
    /// The files that the folder's manifest names.
    pub(crate) inputs: Hashes,
    pub(crate) lab: &'a Lab<'a>,
    pub(crate) peers: Peers,
    site: Site,
}

type Axis<'a> = (&'a str, Vec<Written>);
/// A test of whether a collector has an option.
type Declares<'a> = Box<dyn Fn(&str) -> bool + 'a>;

impl<'a> Plan<'a> {
    /// Expands and checks `study`.
    pub fn new(lab: &'a Lab, study: &'a Study, site: Site) -> Result<Self> {
        let mut plan = Self { site, ..Self::empty(lab, study) };
        plan.points = plan.expand()?;
        plan.points.iter().try_for_each(|point| plan.check(point).map_err(|problem| plan.blame(point, problem)))?;
        if let Some(policy) = &study.method.minheap_policy {
            let checked = job::split_policy(&policy.text)
                .and_then(|(name, flags)| lab.registry.configure(Some(name), &flags).map_err(|error| error.0));
            checked.map_err(|problem| study.mistake(policy.line, "minheap_policy", problem))?;
        }
        if let Some(model) = study.model.as_ref().filter(|_| site == Site::Elsewhere) {
            return Err(study.mistake(model.line, "model", "only the local executor makes models"));
        }
        check_claims(study, &plan.points, true)?;
        Ok(plan)
    }

    /// A plan for this machine that has no points yet.
    pub(crate) fn empty(lab: &'a Lab, study: &'a Study) -> Self {
        Self {
            points: Vec::new(),
            study,
            minimum_heaps: BTreeMap::new(),
            inputs: Hashes::new(),
            lab,
            peers: Peers::default(),
            site: Site::Here,
        }
    }

    /// Every run. Each round has each point once, in an order of its own; the untimed runs come last.
    pub fn slots(&self) -> Vec<Slot> {
        let (mut random, mut slots) = (fastrand::Rng::with_seed(self.study.method.seed), Vec::new());
        for repetition in 0..self.study.runs {
            slots.extend(self.points.iter().map(|point| Slot { point: point.clone(), repetition: Some(repetition) }));
            random.shuffle(&mut slots[repetition * self.points.len()..]);
        }
        let is_wanted = |point: &&Point| self.study.method.census || point.is_inert();
        let untimed = self.points.iter().filter(|point| point.jdk().is_none()).filter(is_wanted);
        slots.extend(untimed.map(|point| Slot { point: point.clone(), repetition: None }));
        slots
    }

    /// The run at `point`. Until its minimum heap is known, a multiple stands for the largest heap.
    pub(crate) fn request(&self, point: &Point) -> Checked<RunRequest> {
        let heap = point.heap_bytes(&self.minimum_heaps)?.or(point.get(axis::HEAP).map(|_| MAX_HEAP_BYTES));
        let declared = self.declared(point)?;
        Ok(RunRequest { directory: self.study.directory.clone(), ..job::request(point, heap, declared)? })
    }

    /// Refuses a point that cannot run.
    pub(crate) fn check(&self, point: &Point) -> Checked<()> {
        let mut request = self.request(point)?;
        if self.site == Site::Elsewhere {
            (request.cpus, request.instruments.memory) = (Cpus::All, None);
        }
        match point.jdk() {
            Some(major) => self.peers.jdk(major)?.check(self.lab.registry, &request),
            None => self.lab.registry.resolve(&request).map(drop).map_err(|error| error.0),
        }
    }

    /// Finds the value that makes `point` fail: the first whose addition brings the same problem.
    pub(crate) fn blame(&self, point: &Point, problem: String) -> Error {
        let harmless = self.lab.registry.default_policy().map_or("", |policy| policy.spec.name);
        let mut partial = Point::default().with(axis::POLICY, harmless);
        for (name, values) in self.axes() {
            let Some(value) = values.iter().find(|value| point.get(name) == Some(&value.text)) else { continue };
            partial = partial.with(name, &value.text);
            if self.check(&partial).err().as_ref() == Some(&problem) {
                return self.study.mistake(value.line, name, format!("{problem}\n  at {point}"));
            }
        }
        Error::Input(format!("{}: {problem}\n  at {point}", self.study.origin))
    }

    fn declared(&self, point: &Point) -> Checked<Declares<'_>> {
        let (name, flags) = job::split_policy(point.get(axis::POLICY).unwrap_or_default())?;
        Ok(match point.jdk() {
            Some(major) => {
                let jdk = self.peers.jdk(major)?;
                Box::new(move |option| jdk.declares(option))
            }
            None => {
                let (policy, _) = self.lab.registry.configure(Some(name), &flags).map_err(|error| error.0)?;
                Box::new(|option| policy.declares(option))
            }
        })
    }

    /// From the axis that changes slowest to the one that changes fastest, with the CPU counts spelt out.
    fn axes(&self) -> Vec<Axis<'a>> {
        let available = allowed_cpus().len();
        let counts = |value: &Written| {
            let doublings = (0..).map(|power| 1 << power).take_while(|count| *count < available).chain([available]);
            let all = doublings.map(|count: usize| Written { text: count.to_string(), ..*value });
            if value.text == "all" { all.collect() } else { vec![value.clone()] }
        };
        let mut axes: BTreeMap<_, _> =
            self.study.method.axes.iter().map(|(name, all)| (&name[..], all.clone())).collect();
        let cpus = axes.entry(axis::CPUS).or_insert_with(|| vec![Written { text: available.to_string(), line: 1 }]);
        let distinct = crate::group_by(cpus.iter().flat_map(counts), |count| count.text.clone()).into_iter();
        *cpus = distinct.map(|(_, same)| same[0].clone()).collect();
        let mut axes = Vec::from_iter(axes);
        let first = [axis::WORKLOAD, axis::KEYS, axis::POLICY, axis::CPUS, axis::HEAP];
        axes.sort_by_key(|(name, _)| first.iter().position(|start| name.starts_with(start)).unwrap_or(first.len()));
        axes
    }

    fn expand(&self) -> Result<Vec<Point>> {
        let (study, axes) = (self.study, self.axes());
        let values = |wanted| axes.iter().filter(move |(name, _)| *name == wanted).flat_map(|(_, values)| values);
        let is_count = |text: &str| text.parse().is_ok_and(|count: u16| count > 0 && count.to_string() == text);
        if let Some(value) = values(axis::CPUS).find(|value| !is_count(&value.text)) {
            return Err(study.mistake(value.line, axis::CPUS, "must be a number of CPUs, or \"all\""));
        }
        let mut declared = BTreeMap::new();
        for policy in values(axis::POLICY) {
            let found = self.declared(&Point::default().with(axis::POLICY, &policy.text));
            declared
                .insert(&policy.text[..], found.map_err(|problem| study.mistake(policy.line, axis::POLICY, problem))?);
        }
        for (name, values) in &axes {
            if let Some(option) = job::option_of(name).filter(|option| !declared.values().any(|has| has(option))) {
                return Err(study.mistake(values[0].line, name, self.undeclared(option)));
            }
        }
        let applies = |name: &str, policy: &str| name.strip_prefix(axis::OPTIONS).is_none_or(&declared[policy]);
        let size = |policy: &&str| {
            let others = axes.iter().filter(|(name, _)| *name != axis::POLICY && applies(name, policy));
            others.map(|(_, values)| values.len() as f64).product::<f64>()
        };
        let runs = declared.keys().map(size).sum::<f64>() * study.runs as f64;
        if runs > MAX_RUNS as f64 {
            return Err(Error::Input(format!("{}: it has {runs} runs, and the limit is {MAX_RUNS}", study.origin)));
        }
        Ok(axes.iter().fold(vec![Point::default()], |points, (name, values)| {
            let branch = |point: Point| match point.get(axis::POLICY) {
                Some(policy) if !applies(name, policy) => vec![point],
                _ => values.iter().map(|value| point.with(name, &value.text)).collect(),
            };
            points.into_iter().flat_map(branch).collect()
        }))
    }

    fn undeclared(&self, option: &str) -> String {
        let policies = self.lab.registry.policies();
        let owners = policies.iter().filter(|policy| policy.declares(option)).map(|policy| policy.spec.name);
        let known = policies.iter().flat_map(|policy| policy.declared()).map(|declaration| declaration.name);
        let hint = match Vec::from_iter(owners).join(", ") {
            owners if owners.is_empty() => {
                format!("the nearest is {}", gclab_engine::nearest(option, known).unwrap_or(""))
            }
            owners => format!("it is an option of {owners}"),
        };
        format!("no policy of this study has the option {option}; {hint}")
    }
}
