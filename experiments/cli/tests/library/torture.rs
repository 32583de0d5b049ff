//! Random programs on every built-in policy. The conformance kit runs a few seeds; this runs as many as there is time
//! for.
//!
//! `GCLAB_MINUTES` says how long, `GCLAB_SEED` where to start, and `GCLAB_POLICIES` narrows it to some policies.

use crate::conformance::chosen_policies;
use gclab::harness::torture::{Tally, Trial};
use gclab_engine::events::Incident;
use std::time::{Duration, Instant, SystemTime};

#[test]
fn trials_reach_the_failure_paths() {
    let registry = gclab::builtin().build();
    for (name, incident) in [("parallel", Incident::PromotionFailure), ("g1", Incident::EvacuationFailure)] {
        let reaches = |seed| {
            let trial = Trial::new(registry.policy(name).unwrap(), seed);
            trial.run().unwrap_or_else(|cause| panic!("{trial}\n    {cause}")).incidents(incident) > 0
        };
        assert!((100..130).any(reaches), "no trial of {name} has a {incident:?}");
    }
}

#[test]
#[ignore = "runs for minutes; use `just torture MINUTES`"]
fn with_random_yields() {
    let setting = |name| std::env::var(name).ok().filter(|text| !text.is_empty());
    let minutes: f64 = setting("GCLAB_MINUTES").map_or(1.0, |text| text.parse().expect("GCLAB_MINUTES is a number"));
    let fresh = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let first = setting("GCLAB_SEED").map_or(fresh, |text| text.parse().expect("GCLAB_SEED is a whole number"));
    #[cfg(debug_assertions)]
    gclab_engine::sync::yield_at_random();

    let (registry, start) = (gclab::builtin().build(), Instant::now());
    let mut tallies: Vec<_> = chosen_policies(&registry).into_iter().map(|policy| (policy, Tally::default())).collect();
    for seed in first.. {
        for (policy, tally) in &mut tallies {
            let trial = Trial::new(policy, seed);
            // Named beforehand, in case it hangs or takes the process down.
            eprintln!("{trial}");
            tally.merge(&trial.run().unwrap_or_else(|cause| panic!("{trial}\n    {cause}")));
        }
        if start.elapsed() >= Duration::from_secs_f64(60.0 * minutes) {
            println!("seeds {first} to {seed} passed in {:.0?}", start.elapsed());
            break;
        }
    }
    tallies.iter().for_each(|(policy, tally)| println!("{}: {:?}", policy.spec.name, tally.0));
}
