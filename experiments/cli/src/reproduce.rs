//! `gclab reproduce`: from someone's results to a verdict on them.

use crate::{Error, sweep};
use gclab_harness::Registry;
use gclab_study::analysis::{Results, Verdict};
use gclab_study::folder::Folder;
use gclab_study::reproduce::{self, Check};
use gclab_study::{DEFAULT_TOLERANCE, Filter};
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// The results folder to check; it is only read
    #[arg(value_name = "DIR")]
    original: PathBuf,
    /// The folder for the new runs [default: gclab-results/NAME-reproduced]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What the study's paths of heap dumps are relative to [default: the results folder]
    #[arg(long, value_name = "DIR")]
    inputs: Option<PathBuf>,
    /// Run each point at most three times
    #[arg(long)]
    quick: bool,
    /// Run only some points, such as workload=splay,policy=serial,policy=g1
    #[arg(long, value_name = "FILTER")]
    only: Option<Filter>,
    /// By what fraction a ratio may differ from the original
    #[arg(long, value_name = "FRACTION", default_value_t = DEFAULT_TOLERANCE, value_parser = fraction)]
    tolerance: f64,
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.001..=1.0).contains(value)).ok_or("must be from 0.001 to 1, as in 0.1 for 10%")
}

pub fn reproduce(registry: &Registry, arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    let original = Results::load(&Folder(arguments.original.clone()))?;
    let source = arguments.original.canonicalize()?;
    let name = format!("{}-reproduced", source.file_name().unwrap_or_default().display());
    let folder = Folder(arguments.out.clone().unwrap_or_else(|| Path::new(sweep::RESULTS).join(name)));
    if folder.0.canonicalize().is_ok_and(|path| path == source) {
        return Err(Error::Input("--out must not be the folder that is being checked".to_owned()));
    }
    let (lab, study) = (sweep::lab(registry)?, reproduce::study(&original, arguments.quick)?);
    let study = study.with_inputs_in(arguments.inputs.as_deref());
    let (mut plan, unfit) = reproduce::plan(&lab, &study, &original, &arguments.only.clone().unwrap_or_default())?;
    let unfit = unfit.into_iter().map(|(point, evidence)| Check {
        verdict: Verdict::NotRun,
        subject: point.to_string(),
        evidence,
    });
    let mut checks = Vec::from_iter(unfit);
    if plan.points.is_empty() {
        let reason = checks.first().map_or("--only picks none".to_owned(), |check| check.evidence.clone());
        return Err(Error::Input(format!("no point of the study can run here: {reason}")));
    }
    plan.sweep(&folder)?;
    let rerun = Results::load(&folder)?;
    let page = gclab_report::write(&rerun)?.page;
    checks.extend(reproduce::compare(&original, &rerun, arguments.tolerance));

    let mut text = Vec::new();
    let skipped = original.outcomes.len() - rerun.outcomes.len();
    writeln!(text, "{}", study.title)?;
    let differences = original.manifest.differences(&rerun.manifest);
    writeln!(text, "Differences in build and machine: {}", differences.len())?;
    differences.iter().try_for_each(|difference| writeln!(text, "  {difference}"))?;
    checks
        .iter()
        .try_for_each(|check| writeln!(text, "{:<9}  {}: {}", check.verdict, check.subject, check.evidence))?;
    let count = |verdict| checks.iter().filter(|check| check.verdict == verdict).count();
    let [agree, differ, noisy, not_run] =
        [Verdict::Agrees, Verdict::Differs, Verdict::TooNoisy, Verdict::NotRun].map(count);
    let conclusion = match (differ, noisy, not_run + skipped) {
        (1.., ..) => "NOT REPRODUCED",
        (0, 1.., _) => "INCONCLUSIVE",
        (0, 0, 1..) => "REPRODUCED IN PART",
        (0, 0, 0) => "REPRODUCED",
    };
    writeln!(
        text,
        "{conclusion}: {agree} agree, {differ} differ, {noisy} too noisy to tell; points not run: {skipped}"
    )?;
    folder.replace("verdict.txt", &text)?;
    out.write_all(&text)?;
    writeln!(out, "Report: {}", page.display())?;
    if differ > 0 { Err(Error::Other("the results disagree".to_owned())) } else { Ok(()) }
}
