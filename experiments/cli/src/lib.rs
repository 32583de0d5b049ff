//! The `gclab` command line as a library, so that a crate with policies or workloads of its own gets every command.
//!
//! ```no_run
//! # use gclab::engine::collector::Policy;
//! # fn example<Mine: Policy, Churn: gclab::workloads::Workload>() -> std::process::ExitCode {
//! let mine = gclab::PolicySpec::new("mine", "My collector");
//! gclab::main(gclab::builtin().policy::<Mine>(mine).workload::<Churn>())
//! # }
//! ```

#![forbid(unsafe_code)]

mod arguments;
mod builtin;
mod check;
mod error;
mod heap;
mod list;
mod minheap;
mod model;
mod report;
mod reproduce;
mod run;
mod sweep;

pub use builtin::builtin;
pub use gclab_harness::{PolicySpec, Registry};
pub use {gclab_engine as engine, gclab_harness as harness, gclab_heaps as heaps, gclab_workloads as workloads};

/// The built-in policies, to vary or to build on.
pub mod policies {
    pub use {gclab_cms as cms, gclab_g1 as g1, gclab_generations as generations, gclab_inert as inert};
    pub use {gclab_parallel as parallel, gclab_serial as serial, gclab_textbook as textbook};
}

use clap::{CommandFactory, Parser};
use error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

/// Runs real garbage collectors on real memory and pinned threads.
#[derive(Parser)]
#[command(name = "gclab", version)]
enum Command {
    /// Run one workload on one policy
    Run(run::Arguments),
    /// Run a study, or resume it, and write its report
    Sweep(sweep::Arguments),
    /// Write a results folder's report again from its stored runs
    Report(report::Arguments),
    /// Rerun a results folder's study, and say whether the results agree
    Reproduce(reproduce::Arguments),
    /// Predict how pauses scale on more CPUs than there are
    Model(model::Arguments),
    /// Find the smallest heap in which a workload finishes
    Minheap(minheap::Arguments),
    /// Check a policy: hard cases, workloads under the verifier and stress, and random programs
    Check(check::Arguments),
    /// Load a Java heap dump, show its shape, and time full collections of it
    Heap(heap::Arguments),
    /// Show the workloads and policies, or the keys or options of one
    List(list::Arguments),
}

/// Runs the command that the process was started with, and returns its exit status.
pub fn main(registry: impl Into<Registry>) -> ExitCode {
    ExitCode::from(execute(&registry.into(), std::env::args_os().skip(1), &mut std::io::stdout()))
}

/// Runs the command that `words` spell, as typed after `gclab`, and returns its exit status. Results go to `out`,
/// and errors to standard error.
pub fn execute(registry: &Registry, words: impl IntoIterator<Item: Into<OsString>>, out: &mut dyn Write) -> u8 {
    let words = arguments::wrap_hotspot_flags(&Command::command(), words.into_iter().map(Into::into).collect());
    let command = match Command::try_parse_from(std::iter::once("gclab".into()).chain(words)) {
        Ok(command) => command,
        Err(message) => {
            // There is nowhere left to report a failure to print.
            let _ = message.print();
            return message.exit_code() as u8;
        }
    };
    let result = match command {
        Command::Run(arguments) => run::run(registry, &arguments, out),
        Command::Sweep(arguments) => sweep::sweep(registry, &arguments, out),
        Command::Report(arguments) => report::report(&arguments, out),
        Command::Reproduce(arguments) => reproduce::reproduce(registry, &arguments, out),
        Command::Model(arguments) => model::model(registry, &arguments, out),
        Command::Minheap(arguments) => minheap::minheap(registry, &arguments, out),
        Command::Check(arguments) => check::check(registry, &arguments, out),
        Command::Heap(arguments) => heap::heap(registry, &arguments, out),
        Command::List(arguments) => list::list(registry, &arguments, out),
    };
    result.map_or_else(Error::report, |()| 0)
}
