//! `runs.jsonl`: one line per finished run.
//!
//! Invariant: lines are only appended, and a line counts once its newline is there. What a kill leaves after the
//! last newline is ignored by readers and cut off by the next writer.

use crate::{Error, Point, Result};
use gclab_harness::record::{RunRecord, Status};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// A run's place in its study.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot {
    /// Its value on each axis.
    pub point: Point,
    /// Counts from 0. Absent for the untimed run of a point.
    pub repetition: Option<usize>,
}

/// One line.
#[derive(Clone, Debug, Serialize)]
pub struct StoredRun {
    /// Which run it is.
    pub slot: Slot,
    /// The host that ran it.
    pub node: Option<String>,
    /// The time that a hypervisor took from the allowed CPUs meanwhile.
    pub steal_ms: Option<u64>,
    /// What `gclab run --json` printed.
    #[serde(flatten)]
    pub record: RunRecord,
}

/// What is read of every line, whether or not it has measurements.
#[derive(Deserialize)]
pub(crate) struct Heading {
    pub slot: Slot,
    pub node: Option<String>,
    pub steal_ms: Option<u64>,
    pub status: Status,
    pub error: Option<String>,
    pub workload: String,
    pub params: std::collections::BTreeMap<String, u64>,
    #[serde(default)]
    pub oversubscribed: bool,
}

/// A whole line of a log.
pub(crate) struct Line<'a> {
    path: &'a Path,
    number: usize,
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Line<'_> {
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.bytes).map_err(|cause| self.damaged(cause))
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::reading(self.path)(format!("line {} is damaged ({cause}); delete it and sweep again", self.number))
    }
}

/// Hands over the whole lines of `path` a few megabytes at a time, and returns where the last one ends.
/// A file that does not exist has none.
pub(crate) fn for_each_batch(path: &Path, mut take: impl FnMut(&[Line]) -> Result<()>) -> Result<u64> {
    const BATCH_LINES: usize = 256;
    let mut reader = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        file => BufReader::with_capacity(1 << 20, file.map_err(Error::reading(path))?),
    };
    let (mut batch, mut offset) = (Vec::new(), 0);
    for number in 1.. {
        let mut bytes = Vec::new();
        let length = reader.read_until(b'\n', &mut bytes).map_err(Error::reading(path))?;
        if !bytes.ends_with(b"\n") {
            break;
        }
        if !bytes.trim_ascii().is_empty() {
            batch.push(Line { path, number, offset, bytes });
        }
        if batch.len() == BATCH_LINES {
            take(&std::mem::take(&mut batch))?;
        }
        offset += length as u64;
    }
    take(&batch).map(|()| offset)
}

/// A log open for appending.
pub struct Log {
    path: PathBuf,
    file: File,
    filled: HashSet<Slot>,
    steal_ms: Option<u64>,
}

impl Log {
    /// Opens or makes the log, and cuts off a half-written last line.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path).map_err(Error::writing(path))?;
        let mut log = Self { path: path.to_owned(), file, filled: HashSet::new(), steal_ms: None };
        let end = for_each_batch(path, |lines| {
            lines.iter().try_for_each(|line| line.parse().map(|run: Heading| log.note(run.slot, run.steal_ms)))
        })?;
        log.file.set_len(end).map_err(Error::writing(path))?;
        Ok(log)
    }

    /// Whether the log has a run for `slot`, failed or not.
    pub fn has(&self, slot: &Slot) -> bool {
        self.filled.contains(slot)
    }

    /// The steal time of all its runs.
    pub fn steal_ms(&self) -> Option<u64> {
        self.steal_ms
    }

    /// Adds a run, and returns once it is on disk.
    pub fn append(&mut self, run: &StoredRun) -> Result<()> {
        let line = serde_json::to_string(run).expect("its keys are text") + "\n";
        self.file
            .write_all(line.as_bytes())
            .and_then(|()| self.file.sync_data())
            .map_err(Error::writing(&self.path))?;
        self.note(run.slot.clone(), run.steal_ms);
        Ok(())
    }

    /// Adds the runs of the log at `other` that this one lacks.
    pub fn absorb(&mut self, other: &Path) -> Result<()> {
        for_each_batch(other, |lines| {
            for line in lines {
                let run: Heading = line.parse()?;
                if !self.has(&run.slot) {
                    self.file.write_all(&line.bytes).map_err(Error::writing(&self.path))?;
                    self.note(run.slot, run.steal_ms);
                }
            }
            Ok(())
        })?;
        self.file.sync_data().map_err(Error::writing(&self.path))
    }

    fn note(&mut self, slot: Slot, steal_ms: Option<u64>) {
        self.filled.insert(slot);
        self.steal_ms = self.steal_ms.into_iter().chain(steal_ms).reduce(|a, b| a + b);
    }
}
