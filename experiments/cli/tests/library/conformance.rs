//! Every built-in policy passes the conformance kit.
//!
//! `GCLAB_POLICIES=serial,cms` narrows these tests to some policies, and `GCLAB_CHECKS=splay` to the checks whose name
//! contains a text.

use gclab::harness::conformance::{Coverage, checks};
use gclab::harness::{RegisteredPolicy, Registry};
use std::env;
use std::time::Instant;

pub fn chosen_policies(registry: &Registry) -> Vec<&RegisteredPolicy> {
    match env::var("GCLAB_POLICIES").ok().filter(|names| !names.is_empty()) {
        Some(names) => names.split(',').map(|name| registry.policy(name.trim()).unwrap()).collect(),
        // The inert policies are one collector, so the one with the most elaborate barrier stands for them all.
        None => registry.policies().iter().filter(|it| !["inert-none", "inert-card"].contains(&it.spec.name)).collect(),
    }
}

fn check_policies(coverage: Coverage) {
    let registry = gclab::builtin().build();
    let policies = chosen_policies(&registry);
    let wanted = env::var("GCLAB_CHECKS").unwrap_or_default();
    let mut all: Vec<_> = policies.into_iter().flat_map(|policy| checks(&registry, policy, coverage)).collect();
    all.retain(|check| check.name.contains(&wanted));
    assert!(!all.is_empty(), "no check's name contains `{wanted}`");

    let mut failures = Vec::new();
    for check in &all {
        // Named beforehand, in case it takes the process down.
        eprint!("{} ... ", check.name);
        let (start, result) = (Instant::now(), check.run());
        eprintln!("{} in {:.2?}", if result.is_ok() { "ok" } else { "FAILED" }, start.elapsed());
        failures.extend(result.err().map(|cause| format!("{}\n    {cause}", check.name)));
    }
    assert!(failures.is_empty(), "{} of {} checks failed:\n{}", failures.len(), all.len(), failures.join("\n"));
}

#[test]
fn sample() {
    check_policies(Coverage::Sample);
}

#[test]
#[ignore = "takes minutes for each policy; run it with `just conformance`"]
fn full_matrix() {
    check_policies(Coverage::Full);
}
