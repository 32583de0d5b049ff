//! `gclab model`: how a workload's pauses would scale on more CPUs than there are.

use crate::Error;
use crate::arguments::RunArguments;
use gclab_harness::Registry;
use gclab_harness::record::Status;
use gclab_model::{Costs, DOUBLINGS, Experiment, Failure};
use gclab_parallel::Parallel;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use tabwriter::TabWriter;

const MAX_STORED_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// The numbers of virtual workers, up to 256
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_values_t = DOUBLINGS)]
    workers: Vec<usize>,
    /// Take the costs from what --json printed before, and so repeat it [default: measure them]
    #[arg(long, value_name = "FILE")]
    costs: Option<PathBuf>,
    /// Real runs on each number of CPUs at hand, to find the model's error
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    runs: u8,
    /// Print the model as one JSON line
    #[arg(long)]
    json: bool,
}

pub fn model(registry: &Registry, arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    let experiment = Experiment::new(registry, &arguments.run.request(), &arguments.workers)?;
    let costs = match &arguments.costs {
        Some(path) => read_costs(path)?,
        None => {
            eprintln!("Measuring the costs");
            Costs::measure::<Parallel>(experiment.cpus())?
        }
    };
    eprintln!("Running the workload, and rehearsing each collection");
    let mut model = experiment.model(&costs)?;
    experiment.check(&mut model, arguments.runs.into(), |cpus| eprintln!("Measuring with --cpus {cpus}"))?;
    if arguments.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&model).map_err(io::Error::from)?)?);
    }
    let mut table = TabWriter::new(out);
    write!(table, "{model}")?;
    Ok(table.flush()?)
}

fn read_costs(path: &Path) -> Result<Costs, Error> {
    let refuse = |why: String| Error::Input(format!("cannot take costs from {}: {why}", path.display()));
    let mut json = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_STORED_BYTES + 1).read_to_end(&mut json));
    if read.map_err(|error| refuse(error.to_string()))? as u64 > MAX_STORED_BYTES {
        return Err(refuse("it is larger than any model".into()));
    }
    Costs::of_stored_model(&json).map_err(|error| refuse(error.to_string()))
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(why) => Self::Input(why),
            Failure::Run(Status::OutOfMemory, cause) => Self::OutOfMemory(cause),
            Failure::Run(_, cause) => Self::Other(cause),
        }
    }
}
