//! `gclab report`: tables and charts from a folder's stored runs.

use crate::Error;
use gclab_study::analysis::Results;
use gclab_study::folder::Folder;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The results folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn report(arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    publish(&Folder(arguments.folder.clone()), out).map(drop)
}

/// Writes the report, and prints how it begins.
pub fn publish(folder: &Folder, out: &mut dyn Write) -> Result<Results, Error> {
    let results = Results::load(folder)?;
    let report = gclab_report::write(&results)?;
    writeln!(out, "{}", results.study.title)?;
    report.warnings.iter().try_for_each(|warning| writeln!(out, "! {warning}"))?;
    report.findings.iter().try_for_each(|finding| writeln!(out, "- {finding}"))?;
    writeln!(out, "Report: {}", report.page.display())?;
    Ok(results)
}
