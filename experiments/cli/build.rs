//! Tells the program how it was built, for the manifest of its results.

use std::env::var;
use std::path::Path;
use std::process::Command;

const ROOT: &str = "../..";
/// What the program is made from.
const SOURCES: [&str; 5] = ["engine", "policies", "experiments", "Cargo.toml", "Cargo.lock"];

fn output(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn git(words: &[&str]) -> Option<String> {
    // A copy of this package inside some other repository must not report that one's commit.
    let is_checkout = Path::new(ROOT).join(".git").exists() && Path::new(ROOT).join("experiments/cli").exists();
    is_checkout.then(|| output(Command::new("git").args(["--no-optional-locks", "-C", ROOT]).args(words)))?
}

fn main() {
    let history = git(&["rev-parse", "--path-format=absolute", "--git-path", "logs/HEAD"]);
    let watched = SOURCES.into_iter().chain(history.as_deref()).map(|path| Path::new(ROOT).join(path));
    watched.filter(|path| path.exists()).for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));

    let setting = |name| var(name).unwrap_or_default().replace('\x1f', " ");
    let [target, profile, level, rustflags] =
        ["TARGET", "PROFILE", "OPT_LEVEL", "CARGO_ENCODED_RUSTFLAGS"].map(setting);
    let changes = git(&[&["status", "--porcelain", "--"][..], &SOURCES].concat());
    let facts = [
        // An artifact has no repository, and sets GCLAB_COMMIT in its Cargo configuration.
        ("GCLAB_COMMIT", git(&["rev-parse", "HEAD"])),
        ("GCLAB_DIRTY", changes.map(|changes| (!changes.is_empty()).to_string())),
        ("GCLAB_COMPILER", output(Command::new(setting("RUSTC")).arg("--version"))),
        ("GCLAB_FLAGS", Some(format!("{target} {profile} opt-level={level} {rustflags}").trim().to_owned())),
    ];
    for (name, value) in facts {
        value.inspect(|value| println!("cargo::rustc-env={name}={value}"));
    }
}
