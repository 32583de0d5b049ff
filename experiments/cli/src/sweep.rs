//! `gclab sweep`: from a study file to a folder of results.

use crate::{Error, report};
use gclab_harness::Registry;
use gclab_study::folder::{Build, Folder};
use gclab_study::slurm::{self, State};
use gclab_study::{Lab, Plan, Site, Study};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where results go unless `--out` says otherwise.
pub const RESULTS: &str = "gclab-results";
const QUEUE_POLL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// The study file [default: the built-in scaling study]
    study: Option<PathBuf>,
    /// The results folder; a sweep into one that has runs resumes it [default: gclab-results/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What the study's paths of heap dumps are relative to [default: the study file's folder]
    #[arg(long, value_name = "DIR")]
    inputs: Option<PathBuf>,
    /// Check the study and print its plan
    #[arg(long)]
    dry_run: bool,
    /// Where the runs happen
    #[arg(long, value_enum, default_value = "local")]
    executor: Executor,
    /// With Slurm: an option for sbatch, such as --sbatch=--partition=big
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// With Slurm: wait for the jobs, and then collect
    #[arg(long)]
    wait: bool,
    /// What the job script calls
    #[arg(long, hide = true, requires = "out")]
    slurm_task: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Executor {
    /// On this machine, one at a time
    Local,
    /// As a job array on exclusive nodes; the same command later collects it, and resubmits what is missing
    Slurm,
}

/// This executable.
pub fn lab(registry: &Registry) -> Result<Lab<'_>, Error> {
    let executable = std::env::current_exe()?;
    let program = executable.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let build = Build {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        commit: option_env!("GCLAB_COMMIT").map(str::to_owned),
        dirty: option_env!("GCLAB_DIRTY").filter(|_| program == "gclab").map(|dirty| dirty == "true"),
        compiler: env!("GCLAB_COMPILER").to_owned(),
        flags: env!("GCLAB_FLAGS").to_owned(),
        debug_assertions: cfg!(debug_assertions),
        binary_sha1: String::new(),
        program,
    };
    Ok(Lab::new(registry, executable, build))
}

pub fn sweep(registry: &Registry, arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    let is_local = arguments.executor == Executor::Local;
    if is_local && (arguments.wait || !arguments.sbatch.is_empty()) {
        return Err(Error::Input("--sbatch and --wait need --executor slurm".to_owned()));
    }
    let lab = lab(registry)?;
    let name = arguments.study.as_deref().and_then(Path::file_stem).unwrap_or("scaling".as_ref());
    let folder = Folder(arguments.out.clone().unwrap_or_else(|| Path::new(RESULTS).join(name)));
    if let Some(task) = &arguments.slurm_task {
        return Ok(slurm::perform_task(&lab, &folder, arguments.inputs.as_deref(), task)?);
    }
    let study = arguments.study.as_deref().map_or_else(|| Study::built_in(registry), Study::read)?;
    let study = study.with_inputs_in(arguments.inputs.as_deref());
    let mut plan = Plan::new(&lab, &study, if is_local { Site::Here } else { Site::Elsewhere })?;
    if arguments.dry_run {
        return print_plan(&plan, &folder, is_local, out);
    }
    if is_local {
        plan.sweep(&folder)?;
    } else if !through_slurm(&mut plan, &folder, arguments, out)? {
        return Ok(());
    }
    match report::publish(&folder, out)?.failed_runs() {
        0 => Ok(()),
        failed => Err(Error::Other(format!("{failed} of the runs failed; the report gives the causes"))),
    }
}

fn print_plan(plan: &Plan, folder: &Folder, is_local: bool, out: &mut dyn Write) -> Result<(), Error> {
    let slots = plan.slots();
    writeln!(out, "{}", plan.study.title)?;
    writeln!(out, "{} runs of {} points into {}, in this order:", slots.len(), plan.points.len(), folder.0.display())?;
    for slot in slots {
        let round = slot.repetition.map_or("untimed".to_owned(), |repetition| format!("round {}", repetition + 1));
        writeln!(out, "{round}: {}", slot.point)?;
    }
    if !is_local {
        writeln!(out, "CPU counts that the study leaves open are this machine's; a compute node will use its own.")?;
    }
    Ok(())
}

/// Whether every run is in.
fn through_slurm(plan: &mut Plan, folder: &Folder, arguments: &Arguments, out: &mut dyn Write) -> Result<bool, Error> {
    let mut state = slurm::advance(plan, folder, Some(&arguments.sbatch))?;
    match &state {
        State::Submitted(jobs, tasks) => writeln!(out, "Submitted {tasks} tasks as jobs {}.", jobs.join(", "))?,
        State::Queued(jobs) => writeln!(out, "Still in the queue: jobs {}.", jobs.join(", "))?,
        State::Complete | State::Incomplete(_) => {}
    }
    while let State::Submitted(..) | State::Queued(_) = state {
        if !arguments.wait {
            writeln!(out, "Run the same command later to collect the results.")?;
            return Ok(false);
        }
        std::thread::sleep(QUEUE_POLL);
        state = slurm::advance(plan, folder, None)?;
    }
    let State::Incomplete(tasks) = state else { return Ok(true) };
    let logs = folder.0.join("slurm");
    Err(Error::Other(format!("{tasks} tasks did not finish; see {}. The same command resubmits them", logs.display())))
}
