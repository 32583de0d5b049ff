//! The checksums that the Java twins print on HotSpot.

use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The keys that do not affect `checksum`.
const NEUTRAL_KEYS: [&str; 3] = ["warmup", "fullgcs", "rate"];

/// One run of a Java twin.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Case {
    /// The workload's name.
    pub workload: String,
    /// The preset, `small` or `default`, which sets the recommended heap.
    pub size: String,
    /// Every key that affects a checksum.
    pub params: BTreeMap<String, u64>,
    /// The checksum, as 16 hexadecimal digits.
    pub checksum: String,
    /// How many timed full collections followed.
    #[serde(default)]
    pub fullgcs: u64,
    /// The checksum after them, if there were any.
    pub fullgc_checksum: Option<String>,
}

impl Case {
    /// The `key=value` words that run this case.
    pub fn words(&self) -> Vec<String> {
        let own = self.params.iter().map(|(key, value)| format!("{key}={value}"));
        own.chain([format!("size={}", self.size), format!("fullgcs={}", self.fullgcs)]).collect()
    }
}

/// Every case.
pub fn cases() -> &'static [Case] {
    static CASES: LazyLock<Vec<Case>> =
        LazyLock::new(|| serde_json::from_str(include_str!("../expected.json")).expect("the file is a list of cases"));
    &CASES
}

/// What `checksum` must be with these values of all keys, if that is known.
pub fn checksum(workload: &str, params: &BTreeMap<String, u64>) -> Option<&'static str> {
    Some(&matching(workload, params).next()?.checksum)
}

/// What `fullgc_checksum` must be with these values of all keys, if that is known.
pub fn fullgc_checksum(workload: &str, params: &BTreeMap<String, u64>) -> Option<&'static str> {
    matching(workload, params).find(|case| params.get("fullgcs") == Some(&case.fullgcs))?.fullgc_checksum.as_deref()
}

fn matching(workload: &str, params: &BTreeMap<String, u64>) -> impl Iterator<Item = &'static Case> {
    let matters = |(key, _): &(&String, &u64)| !NEUTRAL_KEYS.contains(&key.as_str());
    let is_match = move |case: &&Case| case.params.iter().filter(matters).eq(params.iter().filter(matters));
    cases().iter().filter(move |case| case.workload == workload).filter(is_match)
}
