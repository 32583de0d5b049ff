//! Runs workloads on registered policies and records the results.
//!
//! A [`Registry`] turns a [`RunRequest`] into a checked [`Run`], and executing that gives a
//! [`RunRecord`](record::RunRecord).

#![forbid(unsafe_code)]

mod census;
pub mod conformance;
mod cpus;
mod flags;
mod measure;
pub mod record;
mod registry;
mod run;
mod selection;
pub mod torture;

pub use cpus::Cpus;
pub use registry::{Policies, RegisteredPolicy, Registry, RegistryBuilder, Workloads};
pub use run::{Journal, Run, RunRequest};
pub use selection::PolicySpec;
