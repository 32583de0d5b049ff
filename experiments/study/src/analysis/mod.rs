//! From stored runs to samples, ratios and verdicts.
//!
//! Invariant: everything here derives from the study, the manifest, the runs and the models, whatever the order of the lines. A
//! failed run adds to no sample.

mod claims;
mod compare;
pub mod metrics;

pub(crate) use claims::check_claims;
pub use claims::{Verdict, judge};
pub use compare::{Curve, GeometricMean, LowerBound, Pair};

use crate::folder::{Folder, Heading, Manifest, for_each_batch};
use crate::stats::Bootstrap;
use crate::{Error, Point, Result, StoredModel, Study};
use gclab_harness::record::{Measurements, Status};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Seek, SeekFrom};

/// A folder, read.
pub struct Results {
    /// Where it is.
    pub folder: Folder,
    /// Its study.
    pub study: Study,
    /// Its manifest.
    pub manifest: Manifest,
    /// What became of each point, in the study's order.
    pub outcomes: Vec<Outcome>,
    /// The scaling models, if its study asks for them.
    pub models: Vec<StoredModel>,
    /// How its intervals are drawn.
    pub bootstrap: Bootstrap,
    index: HashMap<Point, usize>,
}

/// The runs of one point.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The point.
    pub point: Point,
    /// How many timed runs finished.
    pub finished: usize,
    /// The status and cause of each run that failed.
    pub failures: Vec<(Status, String)>,
    /// For each metric, its value in each finished run that has one.
    pub samples: BTreeMap<String, Vec<f64>>,
    /// The pauses of all finished runs.
    pub pauses_ms: Vec<f64>,
    /// What the finished runs computed.
    pub checksum: Option<String>,
    /// Whether more threads had to run at once than there were CPUs.
    pub is_oversubscribed: bool,
    /// The hosts that ran it.
    pub nodes: BTreeSet<String>,
    /// The perf-event counters that were asked for and could not be had.
    pub unavailable_counters: BTreeSet<String>,
    first_run_offset: Option<u64>,
}

impl Outcome {
    /// The values of `metric`; none if no finished run has it.
    pub fn sample(&self, metric: &str) -> &[f64] {
        self.samples.get(metric).map_or(&[], Vec::as_slice)
    }

    /// Whether it has finished runs and no failed one.
    pub fn is_sound(&self) -> bool {
        self.finished > 0 && self.failures.is_empty()
    }

    fn add(&mut self, run: Digest) {
        self.nodes.extend(run.heading.node);
        if run.heading.status != Status::Ok {
            return self.failures.push((run.heading.status, run.heading.error.unwrap_or_default()));
        }
        run.figures.into_iter().for_each(|(name, value)| self.samples.entry(name).or_default().push(value));
        if run.heading.slot.repetition.is_some() {
            self.finished += 1;
            self.unavailable_counters.extend(run.unavailable_counters);
            self.pauses_ms.extend(run.pauses_ms);
            self.checksum = Some(run.checksum);
            self.is_oversubscribed |= run.heading.oversubscribed;
            self.first_run_offset.get_or_insert(run.offset);
        }
    }
}

/// What is kept of a line. The events, which are most of it, are not.
struct Digest {
    heading: Heading,
    offset: u64,
    checksum: String,
    figures: Vec<(String, f64)>,
    pauses_ms: Vec<f64>,
    unavailable_counters: Vec<String>,
}

impl Digest {
    fn new(heading: Heading, offset: u64, measured: Option<Measurements>) -> Self {
        let figures = measured.as_ref().map(|run| metrics::figures(run, heading.params.get("ops").copied()));
        let Measurements { checksum, fullgc_checksum, pauses_ms, unavailable_counters, .. } =
            measured.unwrap_or_default();
        let checksum = fullgc_checksum.map_or(checksum.clone(), |second| format!("{checksum}/{second}"));
        let (figures, unavailable_counters) = (figures.unwrap_or_default(), unavailable_counters.unwrap_or_default());
        Self { heading, offset, checksum, figures, pauses_ms, unavailable_counters }
    }
}

impl Results {
    /// Reads `folder`.
    pub fn load(folder: &Folder) -> Result<Self> {
        let (manifest, study) = (folder.manifest()?, folder.study()?);
        check_claims(&study, &manifest.points, false)?;
        let index: HashMap<_, _> = manifest.points.iter().cloned().zip(0..).collect();
        let mut runs = BTreeMap::new();
        for_each_batch(&folder.runs_path(), |lines| {
            let digests = lines.par_iter().map(|line| {
                // Two passes are faster than serde's `flatten`, which also hides errors.
                let heading: Heading = line.parse()?;
                let measured = (heading.status == Status::Ok).then(|| line.parse()).transpose()?;
                Ok(Digest::new(heading, line.offset, measured))
            });
            for (line, digest) in lines.iter().zip(digests.collect::<Vec<Result<_>>>()) {
                let digest = digest?;
                let slot = &digest.heading.slot;
                let point = *index.get(&slot.point).ok_or_else(|| line.damaged("it is a run of another study"))?;
                if runs.insert((point, slot.repetition), digest).is_some() {
                    return Err(line.damaged("it repeats an earlier run"));
                }
            }
            Ok(())
        })?;
        fail_dissenting_checksums(runs.values_mut());

        let bootstrap = Bootstrap::for_runs(runs.len());
        let outcome = |point: &Point| Outcome { point: point.clone(), ..Outcome::default() };
        let mut outcomes: Vec<_> = manifest.points.iter().map(outcome).collect();
        runs.into_iter().for_each(|((point, _), run)| outcomes[point].add(run));
        for outcome in &mut outcomes {
            // A run in which a phase never came up spent no time in it.
            let is_total =
                |name: &str| [metrics::PHASE_MS, metrics::COLLECTION_MS].iter().any(|it| name.starts_with(it));
            let phases = outcome.samples.iter_mut().filter(|(name, _)| is_total(name));
            phases.for_each(|(_, sample)| sample.resize(outcome.finished, 0.0));
        }
        let mut models = if study.model.is_some() { folder.models()? } else { Vec::new() };
        models.sort_by_key(|model| index.get(&model.point).copied());
        Ok(Self { folder: folder.clone(), study, manifest, outcomes, models, bootstrap, index })
    }

    /// What became of `point`.
    pub fn at(&self, point: &Point) -> Option<&Outcome> {
        Some(&self.outcomes[*self.index.get(point)?])
    }

    /// The whole record of the first finished run of a point.
    pub fn first_run(&self, outcome: &Outcome) -> Result<Option<Measurements>> {
        let path = self.folder.runs_path();
        let read = |offset| -> std::io::Result<_> {
            let (mut file, mut line) = (BufReader::new(std::fs::File::open(&path)?), Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.read_until(b'\n', &mut line)?;
            Ok(serde_json::from_slice(&line)?)
        };
        outcome.first_run_offset.map(read).transpose().map_err(Error::reading(&path))
    }

    /// How many timed runs of the plan have no line yet.
    pub fn missing_runs(&self) -> usize {
        let missing = |outcome: &Outcome| self.study.runs.saturating_sub(outcome.finished + outcome.failures.len());
        self.outcomes.iter().map(missing).sum()
    }

    /// How many runs failed.
    pub fn failed_runs(&self) -> usize {
        self.outcomes.iter().map(|outcome| outcome.failures.len()).sum()
    }
}

/// Runs of one workload with the same keys must agree. Those outside a strict majority have failed.
fn fail_dissenting_checksums<'a>(runs: impl Iterator<Item = &'a mut Digest>) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for run in runs.filter(|run| run.heading.status == Status::Ok) {
        let mut params = run.heading.params.clone();
        params.remove("warmup");
        groups.entry((run.heading.workload.clone(), params)).or_default().push(run);
    }
    for group in groups.into_values() {
        let (mut votes, voters) = (HashMap::<_, usize>::new(), group.len());
        group.iter().for_each(|run| *votes.entry(run.checksum.clone()).or_default() += 1);
        for run in group.into_iter().filter(|run| 2 * votes[&run.checksum] <= voters) {
            run.heading.status = Status::WrongChecksum;
            let (checksum, votes) = (&run.checksum, votes[&run.checksum]);
            run.heading.error = Some(format!("only {votes} of {voters} runs of this workload computed {checksum}"));
        }
    }
}
