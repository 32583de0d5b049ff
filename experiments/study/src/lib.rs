//! From a study file to a folder of results, and from results to verdicts.
//!
//! A [`Study`] is a parsed file. A [`Lab`] expands it into a [`Plan`] of [`Point`]s, which runs each one in a fresh
//! process, here or through [`slurm`], and appends the records to a [`Folder`](folder::Folder).
//! [`Results`](analysis::Results) reads them back, and [`reproduce`] compares two folders.

#![forbid(unsafe_code)]

pub mod analysis;
mod error;
mod file;
pub mod folder;
mod hotspot;
mod inputs;
mod job;
mod lab;
mod models;
mod plan;
pub mod point;
mod process;
pub mod reproduce;
pub mod slurm;
pub mod stats;
mod sweep;

pub use error::{Error, Result};
pub use file::{Claim, DEFAULT_TOLERANCE, Expected, MAX_RUNS, Method, ModelSetting, Study, Written};
pub use lab::Lab;
pub use models::StoredModel;
pub use plan::{Plan, Site};
pub use point::{Filter, Point};

use gclab_harness::record::Status;
use std::collections::HashMap;
use std::hash::Hash;

/// Groups `items` by key. Groups and their members keep the order in which they came.
pub fn group_by<T, K: Clone + Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert_with_key(|key: &K| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(item);
    }
    groups
}

/// A status as `runs.jsonl` spells it.
pub fn status_name(status: Status) -> String {
    serde_json::json!(status).as_str().unwrap_or_default().to_owned()
}
