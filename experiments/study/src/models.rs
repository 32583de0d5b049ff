//! The scaling models that a study asks for: one for each set of points that differ only in their CPUs.
//!
//! Invariant: all models of a folder use the same costs, and are stored, so that a report needs no run.

use crate::folder::Folder;
use crate::point::axis;
use crate::{Error, Plan, Point, Result, group_by, job};
use gclab_engine::options::PARALLEL_GC_THREADS;
use gclab_harness::{Cpus, RunRequest};
use gclab_model::{Experiment, MAX_WORKERS, Model};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::io::ErrorKind;

const MODELS: &str = "models.json";

/// An entry of `models.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredModel {
    /// The point whose heap was modelled: the one of its set with the fewest CPUs.
    pub point: Point,
    /// The study's counts, and those that it measures.
    pub workers: Vec<usize>,
    /// The model, or why there is none.
    pub outcome: std::result::Result<Model, String>,
}

impl Folder {
    /// The models that have been made so far.
    pub fn models(&self) -> Result<Vec<StoredModel>> {
        let path = self.0.join(MODELS);
        match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            read => serde_json::from_slice(&read.map_err(Error::reading(&path))?).map_err(Error::reading(&path)),
        }
    }

    /// Stores the models.
    pub fn write_models(&self, models: &[StoredModel]) -> Result<()> {
        self.replace(MODELS, serde_json::to_string(models).expect("its keys are text") + "\n")
    }
}

impl Plan<'_> {
    /// Makes the models that `folder` lacks.
    pub(crate) fn make_models(&self, folder: &Folder) -> Result<()> {
        let Some(wanted) = &self.study.model else { return Ok(()) };
        let mut models = folder.models()?;
        let ours = self.points.iter().filter(|point| point.jdk().is_none());
        for (_, set) in group_by(ours, |point| point.only(|name| name != axis::CPUS)) {
            let measured = set.iter().map(|point| point.cpus()).filter(|cpus| *cpus <= MAX_WORKERS);
            let workers = Vec::from_iter(BTreeSet::from_iter(measured.chain(wanted.workers.iter().copied())));
            let point = *set.iter().min_by_key(|point| point.cpus()).expect("no set is empty");
            if !models.iter().any(|old| old.point == *point && old.workers == workers && old.outcome.is_ok()) {
                eprintln!("Modelling {point}");
                let earlier = models.iter().find_map(|old| old.outcome.as_ref().ok());
                let outcome = match self.model_request(point, &workers) {
                    Ok(request) => self.lab.model(&request, &workers, earlier, self.study.method.timeout)?,
                    Err(why) => Err(why),
                };
                models.retain(|old| old.point != *point);
                models.push(StoredModel { point: point.clone(), workers, outcome });
                folder.write_models(&models)?;
            }
        }
        Ok(())
    }

    fn model_request(&self, point: &Point, workers: &[usize]) -> std::result::Result<RunRequest, String> {
        let mut request = RunRequest { cpus: Cpus::All, ..self.request(point)? };
        let (threads, usual) = (PARALLEL_GC_THREADS.0.name, point.get(axis::GC_THREADS).unwrap_or(axis::CPUS));
        if usual != axis::CPUS || point.0.iter().any(|(name, value)| name.contains(threads) || value.contains(threads))
        {
            return Err("the study sets its number of workers".to_owned());
        } else if self.study.is_weak_scaling.unwrap_or_else(|| point.work_follows_cpus()) {
            return Err("its work grows with the CPUs, and a model has one heap".to_owned());
        }
        request.flags.retain(|flag| job::subject(flag) != threads);
        Experiment::new(self.lab.registry, &request, workers).map_err(|error| error.0)?;
        Ok(request)
    }
}
