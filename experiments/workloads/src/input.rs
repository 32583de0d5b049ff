//! The file that a workload reads, if it reads one.
//!
//! Invariant: a run's record names the file by its hash and shape alone, never by its path or contents.

use gclab_engine::ConfigError;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

/// The key that names the file.
pub const FILE_KEY: &str = "file";

/// The kind of file that a workload needs.
#[derive(Clone, Copy, Debug)]
pub struct InputKind {
    /// One line of help.
    pub help: &'static str,
    /// A path with one of these endings may stand in place of the workload's name.
    pub suffixes: &'static [&'static str],
    /// Reads and checks a file. The caller adds the path to an error.
    pub read: fn(&Path) -> Result<Input, ConfigError>,
}

/// What results may say of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Its SHA-256, in hexadecimal.
    pub sha256: String,
    /// Figures that describe it.
    pub shape: serde_json::Value,
}

/// A file that has been read. Two are equal if their fingerprints are.
#[derive(Clone)]
pub struct Input {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) content: Arc<dyn Any + Send + Sync>,
}

impl Input {
    /// The workload gets `content` back from [`Params::content`](crate::Params::content).
    pub fn new(sha256: String, shape: serde_json::Value, content: impl Any + Send + Sync) -> Self {
        Self { fingerprint: Fingerprint { sha256, shape }, content: Arc::new(content) }
    }
}

impl PartialEq for Input {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}
impl Eq for Input {}

impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.fingerprint.fmt(out)
    }
}

/// A file's size and time of change.
type Stamp = (u64, Option<SystemTime>);

/// The files read so far, as a study checks each of its points.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs(Arc<Mutex<BTreeMap<PathBuf, (Stamp, Input)>>>);

impl Inputs {
    /// Reads `file`, which is relative to `directory`, unless it is unchanged since it was last read.
    pub fn read(&self, kind: InputKind, directory: &Path, file: &str) -> Result<Input, ConfigError> {
        let path = directory.join(file);
        let refuse = |problem: &dyn fmt::Display| ConfigError(format!("cannot read {}: {problem}", path.display()));
        let stamp =
            path.metadata().map(|about| (about.len(), about.modified().ok())).map_err(|error| refuse(&error))?;
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.get(&path).is_none_or(|(then, _)| *then != stamp) {
            known.insert(path.clone(), (stamp, (kind.read)(&path).map_err(|error| refuse(&error))?));
        }
        Ok(known[&path].1.clone())
    }

    pub fn forget(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}
