//! The scaling model, on the command line and in a study.

use crate::Desk;
use serde_json::Value;

const LIST: &str = "list size=small nodes=20000 ops=40000";

#[test]
fn a_study_stores_its_models_and_their_costs_repeat_them() {
    let study = format!("runs = 1\nworkload = \"{LIST}\"\npolicy = [\"parallel\", \"g1\"]\ncpus = 1\n");
    let desk = Desk::with(&study);
    assert!(!desk.gclab(0, "sweep s.toml --out out").contains("Model"));
    desk.write("s.toml", &format!("{study}model = [8]\n"));
    let printed = desk.gclab(0, "sweep s.toml --out out");
    assert!(
        printed.contains("parallel on 8 CPUs, not measured") && printed.contains("background threads"),
        "{printed}"
    );
    let page = desk.read("out/report.html");
    assert!(page.contains("Modelled speed-up of total pause") && page.contains("memory bandwidth"));
    desk.gclab(0, "report out");
    assert_eq!(desk.read("out/report.html"), page);

    let stored = serde_json::from_str::<Value>(&desk.read("out/models.json")).unwrap()[0]["outcome"]["Ok"].take();
    desk.write("model.json", &stored.to_string());
    let again = desk.command(&format!("model {LIST} --workers 1,8 --costs model.json --json")).output().unwrap();
    let again: Value = serde_json::from_slice(&again.stdout).unwrap();
    let predictions = |model: &Value| model["parts"][0]["predictions"].as_array().unwrap().clone();
    assert_eq!((predictions(&again), &again["costs_ns"]), (predictions(&stored), &stored["costs_ns"]));
    let text = desk.gclab(0, &format!("model {LIST} --workers 32 --costs model.json --runs 1"));
    assert!(text.contains("A model, not a measurement") && text.contains("Throughput lost, by CPUs"), "{text}");
}

#[test]
fn bad_requests_for_a_model_name_their_cause() {
    let desk = Desk::with(&format!("workload = \"{LIST}\"\npolicy = \"parallel\"\nmodel = [2, 300]\n"));
    for (command, named) in [
        ("sweep s.toml", "line 3, `model`"),
        ("model list --workers 0", "1 to 256"),
        ("model list --policy cms", "background threads"),
        ("model list --costs s.toml", "cannot take costs from s.toml"),
    ] {
        let said = desk.gclab(2, command);
        assert!(said.contains(named), "{said}");
    }
}
