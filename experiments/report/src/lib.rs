//! `report.html`, `summary.csv` and `figures/*.svg`.
//!
//! Invariant: they derive from a folder's study, manifest, runs and models alone, and the same files always give the
//! same bytes. Whatever a user wrote stays text.

mod chart;
mod figures;
mod findings;
mod page;
mod summary;
mod svg;

use gclab_study::analysis::Results;
use gclab_study::folder::Folder;
use gclab_study::{Error, Result};
use std::fs;
use std::path::PathBuf;

const PAGE: &str = "report.html";
const SUMMARY: &str = "summary.csv";
const FIGURES: &str = "figures";
/// Figures are named so, and anything else in their folder is the user's.
const FIGURE_PREFIX: &str = "fig-";

/// What a report says first, and where the rest is.
pub struct Report {
    /// Reasons to read the findings with care.
    pub warnings: Vec<String>,
    /// The findings, a sentence each.
    pub findings: Vec<String>,
    /// The path of `report.html`.
    pub page: PathBuf,
}

/// Writes the report into the folder that `results` came from.
pub fn write(results: &Results) -> Result<Report> {
    let folder = &results.folder;
    let (sections, rows) = rayon::join(|| figures::sections(results), || summary::rows(results));
    let sections = sections?;
    write_figures(folder, &sections)?;
    folder.replace(SUMMARY, summary::csv(results, &rows, &sections))?;
    let (warnings, findings) = (findings::warnings(results), findings::findings(results));
    let report = Report { warnings, findings, page: folder.0.join(PAGE) };
    folder.replace(PAGE, page::render(results, &report, &rows, &sections))?;
    Ok(report)
}

fn write_figures(folder: &Folder, sections: &[figures::Section]) -> Result<()> {
    let directory = folder.0.join(FIGURES);
    let write = || {
        fs::create_dir_all(&directory)?;
        for entry in fs::read_dir(&directory)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(FIGURE_PREFIX) && name.ends_with(".svg") {
                fs::remove_file(path)?;
            }
        }
        let mut figures = sections.iter().flat_map(|section| &section.figures);
        figures.try_for_each(|figure| fs::write(folder.0.join(figure.path()), &figure.svg))
    };
    write().map_err(Error::writing(&directory))
}
