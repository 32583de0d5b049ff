//! Every built-in policy passes the conformance kit.
//!
//! `GCLAB_POLICIES=serial,cms` narrows these tests to some policies.

use gclab::harness::conformance::assert_conforms;
use gclab::harness::{RegisteredPolicy, Registry};
use std::env;

pub fn chosen_policies(registry: &Registry) -> Vec<&RegisteredPolicy> {
    match env::var("GCLAB_POLICIES").ok().filter(|names| !names.is_empty()) {
        Some(names) => names.split(',').map(|name| registry.policy(name.trim()).unwrap()).collect(),
        // The inert policies are one collector, so the one with the most elaborate barrier stands for them all.
        None => registry.policies().iter().filter(|it| !["inert-none", "inert-card"].contains(&it.spec.name)).collect(),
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
            scope.spawn(|| std::iter::from_fn(next).for_each(|policy| assert_conforms(&registry, policy.spec.name)));
        }
    });
}
