//! HotSpot's flags do what they say, heaps change size, and what HotSpot forbids is refused.

use crate::{run_json, script};
use std::collections::BTreeSet;

const EFFECTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/library/effects.txt");

/// Options whose effect depends on timing, so that no script shows it every time.
const NOT_SCRIPTED: [&str; 8] = [
    "CMSIncrementalDutyCycleMin",
    "CMSIncrementalOffset",
    "CMSIncrementalPacing",
    "CMSScheduleRemarkEdenPenetration",
    "G1ConfidencePercent",
    "G1Predictor",
    "G1SATBBufferSize",
    "GCPauseIntervalMillis",
];

#[test]
fn each_flag_has_its_effect() {
    let registry = gclab::builtin().build();
    let hotspots = registry.policies().iter().filter(|policy| !policy.spec.selection_flags().is_empty());
    let mut untested: BTreeSet<_> = hotspots.flat_map(|policy| policy.declared()).map(|option| option.name).collect();
    let (mut heading, mut failures) = ("", Vec::new());
    let cases = std::fs::read_to_string(EFFECTS).unwrap();
    for line in cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [flag, further, script, figure, effect] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            heading = line.trim_matches(['[', ']']);
            continue;
        };
        untested.remove(flag["-XX:".len()..].trim_start_matches(['+', '-']).split('=').next().unwrap());
        let run = |flag| script::run(&registry, &format!("{heading} {further} {flag}"), script);
        let has = |outcome: &script::Outcome, text| {
            outcome.read(figure).iter().any(|value| value.to_string().trim_matches('"') == text)
        };
        let with = run(flag);
        let holds = match effect.split_once(' ').unwrap_or((effect, "")) {
            ("more", _) => with.number(figure) > run("").number(figure),
            ("less", _) => with.number(figure) < run("").number(figure),
            ("same", _) => with.number(figure) == run("").number(figure) && with.number(figure) > 0.0,
            ("shows", text) => has(&with, text) && !has(&run(""), text),
            ("hides", text) => !has(&with, text) && has(&run(""), text),
            ("is", number) => with.number(figure) == number.parse::<f64>().unwrap(),
            ("at", least) => with.number(figure) >= least["least ".len()..].parse().unwrap(),
            _ => panic!("there is no effect `{effect}`"),
        };
        failures.extend(
            (!holds).then(|| format!("{line}\n    {:?} against {:?}", with.read(figure), run("").read(figure))),
        );
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(untested, NOT_SCRIPTED.into(), "add a case to effects.txt");
}

#[test]
fn heaps_grow_and_shrink_and_give_memory_back() {
    let registry = gclab::builtin().build();
    let parallel = "-XX:+UseParallelGC -XX:GCTimeRatio=0 -XX:MaxHeapFreeRatio=70";
    for flags in ["-XX:+UseSerialGC", parallel, "-XX:+UseConcMarkSweepGC", "-XX:+UseG1GC"] {
        let scripts = ["keep 1", "keep 10000, full", "keep 10000, full, thin 1, full 4, keep 1000, young 2"];
        let outcomes = scripts.map(|script| script::run(&registry, &format!("{flags} -Xms6m"), script));
        let [first, grown, shrunk] = outcomes.each_ref().map(|outcome| outcome.number("capacity heap") / 1048576.0);
        assert!(
            first == 6.0 && grown > 10.0 && grown <= 24.0 && shrunk < grown - 4.0,
            "{flags}: {first} {grown} {shrunk}"
        );
        assert!(outcomes[2].number("sum released_bytes") > 4e6, "{flags}");
    }
}

#[test]
fn workloads_survive_resizing_under_the_verifier() {
    let registry = gclab::builtin().build();
    for policy in ["serial", "parallel", "cms", "g1"] {
        for workload in ["fragment", "gcbench"] {
            let (status, record) =
                run_json(&registry, &format!("{workload} size=small --policy {policy} -Xms2m --verify"));
            assert_eq!(status, 0, "{workload} on {policy}: {:?}", record.error);
        }
    }
}

#[test]
fn what_hotspot_forbids_or_gclab_lacks_is_refused_with_the_reason() {
    let registry = gclab::builtin().build();
    let cases = [
        ("-XX:+UseParallelGC -XX:+UseConcMarkSweepGC", "cannot promote into CMS's free lists"),
        ("-XX:+UseParNewGC -XX:+UseParallelOldGC", "pairs only with Parallel Scavenge"),
        ("-XX:+UseG1GC -XX:+UseSerialGC", "pairs with nothing"),
        ("-XX:SoftRefLRUPolicyMSPerMB=0 -XX:G1UpdateBufferSize=1 -Xss1m -XX:CMSYield=1", "4 flags cannot be honoured"),
        ("-XX:SoftRefLRUPolicyMSPerMB=0", "there are no soft"),
        ("-XX:MaxMetaspaceSize=1g", "there are no classes"),
        ("-XX:SurviverRatio=4", "the nearest is SurvivorRatio"),
    ];
    for (flags, reason) in cases {
        let message = registry.configure(None, &Vec::from_iter(flags.split(' '))).err().unwrap().0;
        assert!(message.contains(reason), "{flags}: {message}");
    }
}
