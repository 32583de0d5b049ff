//! Runs a study as a Slurm job array on exclusive nodes.
//!
//! A first job resolves `all` and `3x` on a compute node and writes the manifest. Each task of the array then runs
//! one repetition of one workload's curves, so that everything compared with each other shares a node.
//!
//! Invariant: a task writes only its own file. Only [`advance`] touches `runs.jsonl`, and it submits nothing while
//! an earlier job of the folder is in the queue.

use crate::folder::{Folder, Log, Manifest, Slot};
use crate::point::axis;
use crate::{Error, Lab, Plan, Result, Site, group_by, process};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const SCRIPT: &str = "slurm/job.sh";
/// A copy of the executable, so that a rebuild cannot change a queued study.
const PROGRAM: &str = "slurm/gclab";
const JOBS: &str = "slurm/jobs";
/// Slurm's default limit on an array is 1,001.
const MAX_ARRAY: usize = 1000;
/// The name of the job that goes before the array.
const PREPARE: &str = "prepare";

/// Where a study stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// Every run is in `runs.jsonl`.
    Complete,
    /// These jobs are still in the queue.
    Queued(Vec<String>),
    /// These jobs were just submitted, for so many tasks.
    Submitted(Vec<String>, usize),
    /// So many tasks ended without all their runs, and were not submitted again.
    Incomplete(usize),
}

/// Collects what the tasks have finished. Then, if none is queued and there are `sbatch_options`, submits the rest.
pub fn advance(plan: &mut Plan, folder: &Folder, sbatch_options: Option<&[String]>) -> Result<State> {
    let folder = &Folder(std::path::absolute(&folder.0).map_err(Error::writing(&folder.0))?);
    // Queued jobs read the study from the folder, whether or not they have written a manifest yet.
    if !folder.has_manifest() && !queued_jobs(folder)?.is_empty() {
        folder.check_same_study(plan.study)?;
    }
    let _lock = folder.claim(plan.study)?;
    let queued = queued_jobs(folder)?;
    let stored = folder.has_manifest().then(|| folder.manifest()).transpose()?;
    if let Some(manifest) = &stored {
        plan.require_inputs(&manifest.inputs)?;
        plan.points = manifest.points.clone();
    }
    let tasks = tasks(plan);
    let mut pending = Vec::from_iter(0..tasks.len());
    if let Some(manifest) = stored.clone() {
        let mut log = Log::open(&folder.runs_path())?;
        pending.iter().try_for_each(|task| log.absorb(&task_log(folder, *task)))?;
        pending.retain(|task| !tasks[*task].iter().all(|slot| log.has(slot)));
        if queued.is_empty() {
            folder.write_manifest(&Manifest { steal_ms: log.steal_ms(), ..manifest })?;
        }
    }
    match sbatch_options {
        _ if !queued.is_empty() => Ok(State::Queued(queued)),
        _ if pending.is_empty() => Ok(State::Complete),
        None => Ok(State::Incomplete(pending.len())),
        Some(options) => {
            // A later build may collect and resubmit, since the runs are made by the copy.
            if stored.is_none() || !folder.0.join(PROGRAM).exists() {
                fs::create_dir_all(folder.0.join("slurm")).map_err(Error::writing(&folder.0))?;
                fs::copy(plan.lab.program()?, folder.0.join(PROGRAM))
                    .map_err(Error::writing(&folder.0.join(PROGRAM)))?;
            }
            let inputs = (!plan.hash_inputs()?.is_empty()).then(|| Path::new(".").join(&plan.study.directory));
            let inputs = inputs.map(|path| std::path::absolute(&path).map_err(Error::reading(&path))).transpose()?;
            folder.replace(SCRIPT, script(&plan.study.title, &folder.0, inputs.as_deref())?)?;
            Ok(State::Submitted(submit(folder, options, &pending)?, pending.len()))
        }
    }
}

/// Performs the task `name` of the study in `folder`. The job script calls this on a compute node.
pub fn perform_task(lab: &Lab, folder: &Folder, inputs: Option<&Path>, name: &str) -> Result<()> {
    let study = folder.study()?.with_inputs_in(inputs);
    let mut plan = Plan::new(lab, &study, Site::Here)?;
    if name == PREPARE {
        return plan.prepare(folder, false).map(drop);
    }
    plan.adopt(folder, false)?;
    let tasks = tasks(&plan);
    let number = name.parse().ok().filter(|number| *number < tasks.len());
    let number: usize = number.ok_or_else(|| Error::Input(format!("the study has no task `{name}`")))?;
    plan.perform(&tasks[number], &mut Log::open(&task_log(folder, number))?)
}

/// The runs of each task. The numbering depends neither on the machine nor on how many repetitions there are.
fn tasks(plan: &Plan) -> Vec<Vec<Slot>> {
    let work = |point: &crate::Point| point.only(|name| name == axis::WORKLOAD || name.starts_with(axis::KEYS));
    let works = group_by(&plan.points, |point| work(point)).into_iter().map(|(work, _)| work);
    let numbers: std::collections::HashMap<_, _> = works.zip(0..).collect();
    let mut tasks = vec![Vec::new(); numbers.len() * plan.study.runs];
    for slot in plan.slots() {
        tasks[slot.repetition.unwrap_or(0) * numbers.len() + numbers[&work(&slot.point)]].push(slot);
    }
    tasks
}

fn task_log(folder: &Folder, task: usize) -> PathBuf {
    folder.0.join(format!("slurm/task-{task}.jsonl"))
}

/// Its arguments are task names, of which the array index picks one.
fn script(title: &str, folder: &Path, inputs: Option<&Path>) -> Result<String> {
    let quote = |path: &Path| {
        let quoted = path.to_str().and_then(|path| shlex::try_quote(path).ok()).map(String::from);
        quoted.ok_or_else(|| Error::Input(format!("{} is not a UTF-8 path", path.display())))
    };
    let (folder, inputs) = (quote(folder)?, inputs.map(quote).transpose()?);
    let inputs = inputs.map_or(String::new(), |path| format!(" --inputs {path}"));
    // A title is one line, and the words before it keep it from being a directive.
    Ok(format!(
        "#!/bin/sh\n# The gclab study: {title}\nset -eu\nshift \"${{SLURM_ARRAY_TASK_ID:-0}}\"\ncd {folder}\n\
         exec {PROGRAM} sweep --out .{inputs} --slurm-task \"$1\"\n"
    ))
}

fn submit(folder: &Folder, options: &[String], tasks: &[usize]) -> Result<Vec<String>> {
    let mut jobs = Vec::new();
    let mut sbatch = |own: &[String], names: &[String]| {
        let mut command = Command::new("sbatch");
        command.args(["--parsable", "--exclusive", "--nodes=1", "--job-name=gclab", "--output=slurm/job-%j.log"]);
        command.args(options).args(own).arg(SCRIPT).args(names).current_dir(&folder.0);
        // The reply is `id` or `id;cluster`.
        let job = ask(&mut command)?.trim().split(';').next().unwrap_or_default().to_owned();
        jobs.push(job.clone());
        folder.replace(JOBS, jobs.join("\n")).map(|()| job)
    };
    let first = sbatch(&[], &[PREPARE.to_owned()])?;
    for tasks in tasks.chunks(MAX_ARRAY) {
        let array = format!("--array=0-{}", tasks.len() - 1);
        let own = [array, format!("--dependency=afterok:{first}"), "--kill-on-invalid-dep=yes".to_owned()];
        sbatch(&own, &Vec::from_iter(tasks.iter().map(usize::to_string)))?;
    }
    Ok(jobs)
}

fn queued_jobs(folder: &Folder) -> Result<Vec<String>> {
    let path = folder.0.join(JOBS);
    if !path.exists() {
        return Ok(Vec::new());
    }
    // Asking for the jobs by id would be an error once Slurm has forgotten them.
    let queue = ask(Command::new("squeue").args(["--me", "--noheader", "--format=%F"]))?;
    let jobs = fs::read_to_string(&path).map_err(Error::reading(&path))?;
    Ok(jobs.lines().filter(|job| queue.lines().any(|queued| queued.trim() == *job)).map(str::to_owned).collect())
}

fn ask(command: &mut Command) -> Result<String> {
    let ended = process::run(command, Duration::from_secs(120))?;
    match ended.succeeded() {
        true => Ok(ended.stdout),
        false => Err(Error::Failed(format!("{} failed with {}", command.get_program().display(), ended.failure().1))),
    }
}
