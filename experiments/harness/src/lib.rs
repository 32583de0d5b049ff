//! Runs workloads on registered policies and records the results.

pub mod record;
