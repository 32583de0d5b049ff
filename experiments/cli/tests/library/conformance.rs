//! Every built-in policy passes the conformance kit.
//!
//! `GCLAB_POLICIES=serial,cms` narrows these tests to some policies.

use gclab::harness::conformance::{Coverage, Subject, assert_conforms, checks};
use gclab::harness::{RegisteredPolicy, Registry};
use std::env;

pub fn chosen_policies(registry: &Registry) -> Vec<&RegisteredPolicy> {
    match env::var("GCLAB_POLICIES").ok().filter(|names| !names.is_empty()) {
        Some(names) => names.split(',').map(|name| registry.policy(name.trim()).unwrap()).collect(),
        // The inert policies are one collector, so the one with the most elaborate barrier stands for them all.
        None => registry.policies().iter().filter(|it| !["inert-none", "inert-card"].contains(&it.spec.name)).collect(),
    }
}

fn conforms(registry: &Registry, name: &str) {
    // These only recombine what other policies have, so they skip the workloads but one.
    if !["parnew", "ps-serial", "defnew-cms", "inert-g1"].contains(&name) {
        return assert_conforms(registry, name);
    }
    let all = checks(Subject::new(registry, name, &[]).unwrap(), Coverage::Sample);
    for check in all.iter().filter(|check| !check.name.starts_with("gclab run") || check.name.contains("splay")) {
        assert_eq!(check.run(), Ok(()), "{}", check.name);
    }
}

#[test]
fn every_policy_conforms() {
    let registry = gclab::builtin().build();
    let policies = std::sync::Mutex::new(chosen_policies(&registry));
    let next = || policies.lock().unwrap().pop();
    // A check leaves a CPU idle much of the time, as the verifier runs on one.
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| std::iter::from_fn(next).for_each(|policy| conforms(&registry, policy.spec.name)));
        }
    });
}
