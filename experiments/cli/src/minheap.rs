//! `gclab minheap`: the smallest heap in which a run finishes.

use crate::arguments::RunArguments;
use crate::{Error, sweep};
use gclab_harness::Registry;
use std::io::Write;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// The time limit of each run
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

pub fn minheap(registry: &Registry, arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    let tried = |mib, is_enough| eprintln!("{mib:>6} MiB: {}", if is_enough { "enough" } else { "too small" });
    let limit = Duration::from_secs(arguments.timeout.into());
    let found = sweep::lab(registry)?.minimum_heap(&arguments.run.request(), limit, tried)?;
    let bytes = found.ok_or_else(|| Error::OutOfMemory("the run does not fit in the largest heap".to_owned()))?;
    Ok(writeln!(out, "{}m", bytes >> 20)?)
}
