//! HotSpot's selection flags choose among pairings. Only names matter here, so one type plays every part.

use gclab::{PolicySpec, Registry};
use gclab_serial::Serial;

const PARALLEL: &str = "-XX:+UseParallelGC";
const CMS: &str = "-XX:+UseConcMarkSweepGC";
const PAR_NEW: &str = "-XX:+UseParNewGC";

fn choose(policy: Option<&str>, flags: &[&str]) -> Result<&'static str, String> {
    let spec = |name, flags| PolicySpec::new(name, "").selected_by(flags);
    let registry = Registry::builder()
        .policy::<Serial>(spec("serial", &["-XX:+UseSerialGC"]))
        .policy::<Serial>(spec("parallel", &[PARALLEL]).implying(&["-XX:+UseParallelOldGC"]))
        .policy::<Serial>(spec("ps-serial", &[PARALLEL, "-XX:-UseParallelOldGC"]))
        .policy::<Serial>(spec("parnew", &[PAR_NEW]))
        .policy::<Serial>(spec("cms", &[CMS]).implying(&[PAR_NEW]))
        .policy::<Serial>(spec("icms", &[CMS, "-XX:+CMSIncrementalMode"]).implying(&[PAR_NEW]))
        .policy::<Serial>(spec("defnew-cms", &[CMS, "-XX:-UseParNewGC"]))
        .policy::<Serial>(spec("textbook", &[]))
        .default_policy("parallel")
        .forbid(&[PARALLEL, CMS], "they keep different books")
        .build();
    registry.configure(policy, flags).map(|(policy, _)| policy.spec.name).map_err(|error| error.0)
}

#[test]
fn flags_choose_a_policy_and_refine_a_name() {
    let cases: [(Option<&str>, &[&str], &str); 13] = [
        (None, &[], "parallel"),
        (None, &["-XX:+UseParallelOldGC"], "parallel"),
        (None, &[PARALLEL, "-XX:+UseParallelOldGC", "-XX:-UseSerialGC"], "parallel"),
        (None, &["-XX:-UseParallelOldGC"], "ps-serial"),
        (None, &[PAR_NEW], "parnew"),
        (None, &[CMS], "cms"),
        (None, &[PAR_NEW, CMS], "cms"),
        (None, &[CMS, PAR_NEW, "-XX:+CMSIncrementalMode"], "icms"),
        (None, &[CMS, PAR_NEW, "-XX:-UseParNewGC"], "defnew-cms"),
        (None, &[CMS, "-XX:-UseConcMarkSweepGC", "-XX:+UseSerialGC"], "serial"),
        (Some("cms"), &["-XX:+CMSIncrementalMode"], "icms"),
        (Some("icms"), &[CMS], "icms"),
        (Some("textbook"), &["-XX:-UseSerialGC"], "textbook"),
    ];
    for (policy, flags, chosen) in cases {
        assert_eq!(choose(policy, flags), Ok(chosen), "{policy:?} {flags:?}");
    }
}

#[test]
fn contradictions_are_refused_with_their_reason() {
    let cases: [(Option<&str>, &[&str], &str); 7] = [
        (None, &[PARALLEL, CMS], "they keep different books"),
        (Some("cms"), &[PARALLEL], "they keep different books"),
        (None, &["-XX:+UseSerialGC", PAR_NEW], "no policy is chosen by -XX:+UseParNewGC with -XX:+UseSerialGC"),
        (None, &["-XX:+CMSIncrementalMode"], "-XX:+CMSIncrementalMode -XX:+UseConcMarkSweepGC (icms)"),
        (Some("icms"), &["-XX:-CMSIncrementalMode"], "no policy is chosen by --policy icms"),
        (Some("textbook"), &["-XX:+UseSerialGC"], "no policy is chosen by --policy textbook"),
        (None, &["-XX:UseSerialGC=true"], "write -XX:+UseSerialGC"),
    ];
    for (policy, flags, reason) in cases {
        let message = choose(policy, flags).unwrap_err();
        assert!(message.contains(reason), "{policy:?} {flags:?}: {message}");
    }
}
