//! The results folder.
//!
//! Invariant: a folder holds runs of one method, one build and one kind of machine, and one sweep writes to it at a
//! time. A file is replaced whole or not at all.

mod log;
mod manifest;

pub(crate) use log::{Heading, for_each_batch};
pub use log::{Log, Slot, StoredRun};
pub use manifest::{Build, Difference, FORMAT, Manifest};

use crate::{Error, Result, Study};
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

const STUDY: &str = "study.toml";
const MANIFEST: &str = "manifest.json";
const RUNS: &str = "runs.jsonl";
const LOCK: &str = ".lock";

/// A folder of results.
#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// The file of run records.
    pub fn runs_path(&self) -> PathBuf {
        self.0.join(RUNS)
    }

    /// The study as it was swept.
    pub fn study(&self) -> Result<Study> {
        Study::read(&self.0.join(STUDY))
    }

    /// Whether a sweep has begun here.
    pub(crate) fn has_manifest(&self) -> bool {
        self.0.join(MANIFEST).exists()
    }

    /// The manifest.
    pub fn manifest(&self) -> Result<Manifest> {
        let path = self.0.join(MANIFEST);
        Manifest::parse(&fs::read(&path).map_err(Error::reading(&path))?).map_err(Error::reading(&path))
    }

    /// Stores the manifest.
    pub fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.replace(MANIFEST, serde_json::to_string_pretty(manifest).expect("its keys are text") + "\n")
    }

    /// Makes the folder if need be, and keeps other sweeps out until the result is dropped. Refuses a folder that
    /// holds anything but `study`'s results, and otherwise stores the study in it.
    pub fn claim(&self, study: &Study) -> Result<File> {
        fs::create_dir_all(&self.0).map_err(Error::writing(&self.0))?;
        let path = self.0.join(LOCK);
        let is_ours = path.exists() || self.has_manifest();
        let mut entries = fs::read_dir(&self.0).map_err(Error::reading(&self.0))?.flatten();
        let is_the_study = |path: PathBuf| fs::read(path).is_ok_and(|bytes| bytes == study.source.as_bytes());
        if !is_ours && !entries.all(|entry| is_the_study(entry.path())) {
            return Err(self.refuse("other files than results"));
        }
        let lock = File::create(&path).map_err(Error::writing(&path))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(self.refuse("a sweep that is still running")),
            // Some cluster file systems have no locks.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        if self.has_manifest() {
            self.check_same_study(study)?;
        } else if self.runs_path().exists() {
            return Err(self.refuse("runs without their manifest"));
        }
        self.replace(STUDY, &study.source)?;
        Ok(lock)
    }

    /// The title and claims may change, and the runs may grow.
    pub(crate) fn check_same_study(&self, study: &Study) -> Result<()> {
        let stored = self.study()?;
        let (old, new) = (&stored.method, &study.method);
        let axis = old.axes.keys().chain(new.axes.keys()).find(|axis| old.axes.get(*axis) != new.axes.get(*axis));
        match axis {
            Some(axis) => Err(self.refuse(&format!("a study with another `{axis}`"))),
            None if old != new => Err(self.refuse("a study with other settings (see its study.toml)")),
            None if stored.runs > study.runs => Err(self.refuse(&format!("a study with {} runs", stored.runs))),
            None => Ok(()),
        }
    }

    /// The error for a folder that holds `what` and so cannot take these results.
    pub(crate) fn refuse(&self, what: &str) -> Error {
        Error::Input(format!("{} holds {what}\nNothing was changed. Name another folder with --out.", self.0.display()))
    }

    /// Writes the file `name`, so that a reader sees either the old content or the new.
    pub fn replace(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.0.join(name);
        let partial = path.with_added_extension("partial");
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(content.as_ref())?;
            file.sync_data()?;
            fs::rename(&partial, &path)
        };
        write().map_err(Error::writing(&path))
    }
}
