//! A workload's keys, and their values in one run.
//!
//! Invariant: a [`Params`] has a value for every key of its workload, within the key's range.

use crate::{Description, FILE_KEY, Fingerprint, Input, SLICES};
use gclab_engine::{ConfigError, nearest};
use std::any::Any;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The largest value of most keys, which the Java twins hold in an `int`.
pub(crate) const INT: u64 = i32::MAX as u64;

/// The keys that every workload has, besides `size`.
pub const COMMON_KEYS: &[Key] = &[
    Key::new("threads", 1, 1, 1..=1024, "Mutator threads"),
    Key::new("seed", 1, 1, 0..=i64::MAX as u64, "Seeds the generator that seeds each thread's generator"),
    Key::new("warmup", 0, 0, 0..=INT, "Iterations with a quarter of ops before the measured one"),
    Key::new("fullgcs", 0, 0, 0..=SLICES as u64, "Timed full collections afterwards, each after dropping a slice"),
];

/// The declaration of one `key=value` setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// The word before `=`.
    pub name: &'static str,
    /// Its value with `size=default`.
    pub default: u64,
    /// Its value with `size=small`.
    pub small: u64,
    /// The values that it takes.
    pub range: RangeInclusive<u64>,
    /// Whether the threads divide it among them. The least value of the range then holds for each share.
    pub is_divided: bool,
    /// One line of help.
    pub help: &'static str,
}

impl Key {
    /// Declares a key.
    pub const fn new(
        name: &'static str,
        default: u64,
        small: u64,
        range: RangeInclusive<u64>,
        help: &'static str,
    ) -> Self {
        Self { name, default, small, range, is_divided: false, help }
    }

    /// Makes it a total, of which each thread has a [share](Params::share).
    pub const fn divided(mut self) -> Self {
        self.is_divided = true;
        self
    }

    fn parse(&self, text: &str) -> Result<u64, ConfigError> {
        let (name, least, most) = (self.name, self.range.start(), self.range.end());
        let value = text.parse().ok().filter(|value| self.range.contains(value));
        value.ok_or_else(|| ConfigError(format!("{name}={text}: must be a whole number from {least} to {most}")))
    }
}

/// The value of each key in one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Params {
    values: BTreeMap<String, u64>,
    is_small: bool,
    /// The file as it was named, and as it was read.
    pub(crate) file: Option<String>,
    pub(crate) input: Option<Input>,
}

impl Params {
    /// Starts from the preset that `size` names, wherever it stands. Of two values for one key, the later holds.
    pub(crate) fn parse(workload: &Description, words: &[impl AsRef<str>]) -> Result<Self, ConfigError> {
        let (reads_file, own_keys, workload) = (workload.input.is_some(), workload.keys, workload.name);
        let keys = || COMMON_KEYS.iter().chain(own_keys);
        let (mut values, mut is_small, mut file) = (BTreeMap::new(), false, None);
        for word in words.iter().map(AsRef::as_ref) {
            let (name, text) = word.split_once('=').ok_or_else(|| ConfigError(format!("`{word}` is not key=value")))?;
            if name == "size" && matches!(text, "small" | "default") {
                is_small = text == "small";
            } else if name == "size" {
                return Err(ConfigError(format!("{word}: must be small or default")));
            } else if name == FILE_KEY && reads_file {
                file = Some(text.to_owned());
            } else if let Some(key) = keys().find(|key| key.name == name) {
                values.insert(name.to_owned(), key.parse(text)?);
            } else {
                let names: Vec<_> =
                    keys().map(|key| key.name).chain(["size"]).chain(reads_file.then_some(FILE_KEY)).collect();
                let (nearest, all) = (nearest(name, names.iter().copied()).unwrap_or_default(), names.join(", "));
                return Err(ConfigError(format!(
                    "{workload} has no key `{name}`; the nearest is {nearest} (of {all})"
                )));
            }
        }
        for key in keys() {
            values.entry(key.name.to_owned()).or_insert(if is_small { key.small } else { key.default });
        }
        let params = Self { values, is_small, file, input: None };
        keys().filter(|key| key.is_divided).try_for_each(|key| params.require_share(key.name, *key.range.start()))?;
        Ok(params)
    }

    /// Refuses a total that leaves each thread less than `least`.
    pub fn require_share(&self, key: &str, least: u64) -> Result<(), ConfigError> {
        let (total, threads) = (self.get(key), self.threads());
        if self.share(key) as u64 >= least {
            return Ok(());
        }
        let needed = least * threads as u64;
        Err(ConfigError(format!(
            "{key}={total}: must be at least {least} per thread, so {needed} with threads={threads}"
        )))
    }

    /// The value of `key`.
    ///
    /// # Panics
    /// If the workload does not declare it.
    pub fn get(&self, key: &str) -> usize {
        *self.values.get(key).unwrap_or_else(|| panic!("the workload declares no key `{key}`")) as usize
    }

    /// One thread's share of `key`, rounded down.
    pub fn share(&self, key: &str) -> usize {
        self.get(key) / self.threads()
    }

    /// How many mutators run.
    pub fn threads(&self) -> usize {
        self.get("threads")
    }

    /// Whether the preset is `size=small`.
    pub fn is_small(&self) -> bool {
        self.is_small
    }

    /// Every key with its value.
    pub fn values(&self) -> &BTreeMap<String, u64> {
        &self.values
    }

    /// The path of the workload's file as it was given, and what results may say of that file.
    pub fn file(&self) -> Option<(&str, &Fingerprint)> {
        Some((self.file.as_ref()?, &self.input.as_ref()?.fingerprint))
    }

    /// What the workload made of its file.
    ///
    /// # Panics
    /// If its [`INPUT`](crate::Workload::INPUT) does not make a `T`.
    pub fn content<T: Any + Send + Sync>(&self) -> Arc<T> {
        let content = self.input.as_ref().and_then(|input| Arc::clone(&input.content).downcast().ok());
        content.expect("the workload reads no file into this type")
    }

    /// The usual heap in bytes: `mib` MiB, or 16 MiB with `size=small`.
    pub fn heap_for_preset(&self, mib: u64) -> u64 {
        (if self.is_small { 16 } else { mib }) << 20
    }

    /// The same live set with a quarter of the operations.
    pub(crate) fn for_warm_up(&self) -> Self {
        let mut shortened = self.clone();
        shortened.values.entry("ops".into()).and_modify(|ops| *ops = ops.div_ceil(4));
        shortened
    }
}
