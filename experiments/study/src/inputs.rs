//! The files that a study's workloads read.
//!
//! Invariant: all the runs of a folder, and of its reproduction, read the same bytes under one name. That name is the
//! study's own word, never a path of the machine.

use crate::{Error, Plan, Result, group_by};
use gclab_harness::RunRequest;
use gclab_harness::record::RunRecord;
use std::collections::BTreeMap;

/// The SHA-256 of each file, by its name in the study.
pub(crate) type Hashes = BTreeMap<String, String>;

impl Plan<'_> {
    /// The files of the plan's points, as they are now.
    pub(crate) fn hash_inputs(&self) -> Result<Hashes> {
        let mut hashes = Hashes::new();
        for (_, points) in group_by(&self.points, |point| point.workload_words()) {
            let request = self.request(points[0]).map_err(Error::Input)?;
            let (workload, keys) = self.lab.registry.workload_of(&request)?;
            let params = workload.params_in(&request.directory, &keys)?;
            hashes.extend(params.file().map(|(name, file)| (name.to_owned(), file.sha256.clone())));
        }
        Ok(hashes)
    }

    /// Refuses a file that is not the one that `recorded` has under its name.
    pub(crate) fn require_inputs(&self, recorded: &Hashes) -> Result<()> {
        self.hash_inputs()?.iter().try_for_each(|(name, sha256)| require(recorded, name, sha256))
    }

    /// Refuses the record of a run whose file has changed since the sweep began.
    pub(crate) fn require_same_input(&self, request: &RunRequest, record: &RunRecord) -> Result<()> {
        let (_, keys) = self.lab.registry.workload_of(request)?;
        let mut names = keys.iter().filter_map(|word| word.split_once('='));
        match names.rfind(|(key, _)| *key == gclab_workloads::FILE_KEY).zip(record.input.as_ref()) {
            Some(((_, name), file)) => require(&self.inputs, name, &file.sha256),
            None => Ok(()),
        }
    }
}

fn require(recorded: &Hashes, name: &str, sha256: &str) -> Result<()> {
    match recorded.get(name) {
        Some(then) if then != sha256 => Err(Error::Input(format!(
            "{name} is not the file that the results were made from: its SHA-256 was {then}, and is {sha256}\n\
             Restore it, or sweep the study into another folder."
        ))),
        _ => Ok(()),
    }
}
