//! Stormbreak's charts, tables and HTML reports.
//!
//! Internal: this API may change in any release.

pub mod chart;
mod figures;
mod findings;
pub mod fit;
pub mod folder;
mod graph;
mod overview;
mod page;
mod pictures;
pub mod table;
mod terminal;
pub mod text;
pub mod words;

use rayon::prelude::*;
use stormbreak_measure::results::Results;

use chart::ChartError;
pub use findings::Findings;
use folder::{Folder, FolderError};
pub use overview::Overview;
pub use pictures::budget_figure;
pub use terminal::terminal;

/// A report could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    /// A picture could not be drawn.
    #[error(transparent)]
    Chart(#[from] ChartError),
    /// A file could not be written.
    #[error(transparent)]
    Folder(#[from] FolderError),
}

/// Stages `summary.json`, the pictures and `report.html` in `folder`.
///
/// # Errors
///
/// If a picture cannot be drawn or a file cannot be written.
pub fn write(results: &Results, folder: &mut Folder) -> Result<(), ReportError> {
    let lanes = graph::lanes(results);
    let drawn = (pictures::pictures(results, &lanes).into_par_iter())
        .map(|picture| picture.figure.png().map(|png| (picture, png)))
        .collect::<Result<Vec<_>, _>>()?;
    folder.write("summary.json", format!("{:#}\n", results.summary.to_json()))?;
    folder.write("report.html", page::page(results, &lanes, &drawn))?;
    for (picture, png) in &drawn {
        folder.write(&picture.file, png)?;
    }
    Ok(())
}
