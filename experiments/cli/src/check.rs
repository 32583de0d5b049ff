//! `gclab check`: the conformance kit on one policy.
//!
//! Invariant: unless one check is chosen, each has a process of its own, so a crash or a hang is a failure with a name.

use crate::Error;
use crate::arguments::Flags;
use gclab_harness::Registry;
use gclab_harness::conformance::{Coverage, Subject, checks};
use std::io::Write;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// The policy's name
    policy: String,
    #[command(flatten)]
    flags: Flags,
    /// Every case in every setting, which takes minutes
    #[arg(long)]
    full: bool,
    /// Only the check of this name, in this process so that a debugger can follow it; or those whose names contain it
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// A check that takes longer counts as hung [default: 60, or 900 with --full]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: Option<u64>,
}

pub fn check(registry: &Registry, arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    let (name, only) = (&arguments.policy, arguments.only.as_deref().unwrap_or_default());
    let (coverage, seconds) = if arguments.full { (Coverage::Full, 900) } else { (Coverage::Sample, 60) };
    let mut chosen = checks(Subject::new(registry, name, &arguments.flags.0)?, coverage);
    if let Some(check) = chosen.iter().find(|check| check.name == only) {
        let outcome = check.run();
        writeln!(out, "{}", outcome.as_ref().err().map_or("ok", String::as_str))?;
        return outcome.map_err(|_| Error::Other("the check failed".into()));
    }
    chosen.retain(|check| check.name.contains(only));
    if chosen.is_empty() {
        return Err(Error::Input(format!("no check of {name} has `{only}` in its name")));
    }

    let (lab, limit) = (crate::sweep::lab(registry)?, Duration::from_secs(arguments.timeout.unwrap_or(seconds)));
    let flags = arguments.flags.0.iter().map(String::as_str).chain(arguments.full.then_some("--full"));
    let words: Vec<_> = ["check", name].into_iter().chain(flags).chain(["--only"]).collect();
    for (passed, check) in chosen.iter().enumerate() {
        if let Err(cause) = lab.attempt(&[&words[..], &[&check.name]].concat(), limit)? {
            let program = std::env::args_os().next().unwrap_or_default();
            let again = format!("{} {} '{}'", program.display(), words.join(" "), check.name);
            let hint =
                if cause.starts_with("signal") { "\nA build with debug assertions checks every address." } else { "" };
            writeln!(out, "FAILED {}\n\n{cause}{hint}\n\nRun it again with: {again}", check.name)?;
            return Err(Error::Other(format!("{name} failed after passing {passed} of {} checks", chosen.len())));
        }
        writeln!(out, "ok {}", check.name)?;
    }
    Ok(writeln!(out, "{name} passed all {} checks", chosen.len())?)
}
