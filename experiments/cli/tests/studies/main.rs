//! `gclab sweep`, `report`, `reproduce` and `minheap`, as a user meets them.

mod dumps;
mod failures;
mod files;
mod models;
mod outside;
mod sweeps;

use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// A study whose runs take milliseconds.
const TINY: &str = r#"runs = 2
workload = "list size=small nodes=20000 ops=40000"
policy = ["serial", "parallel"]
cpus = 1
"#;

/// A working folder that holds `s.toml`.
struct Desk(TempDir);

impl Desk {
    fn with(study: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("s.toml", study);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gclab"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Runs gclab, insists on its exit status, and returns all that it printed.
    #[track_caller]
    fn gclab(&self, status: i32, arguments: &str) -> String {
        finish(&mut self.command(arguments), status)
    }

    fn runs(&self, folder: &str) -> Vec<Value> {
        self.read(&format!("{folder}/runs.jsonl")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn manifest(&self, folder: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{folder}/manifest.json"))).unwrap()
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "{name} lacks {from}");
        self.write(name, &self.read(name).replace(from, to));
    }
}

#[track_caller]
fn finish(command: &mut Command, status: i32) -> String {
    let done = command.output().unwrap();
    let said = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    assert_eq!(done.status.code(), Some(status), "{command:?}\n{said}");
    said
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(said.contains(part), "no `{part}` in:\n{said}"));
}
