//! A finished comparison: all that a report is made from.

use crate::summary::Summary;
use crate::{Frame, Series};

/// One scenario's figures and series, from either engine or from logs.
#[derive(Clone, Debug)]
pub struct Results {
    /// The figures.
    pub summary: Summary,
    /// The scenario's description.
    pub about: Option<String>,
    /// The load's duration and disturbances.
    pub frame: Frame,
    /// One for each of the summary's modes, in its order. Of several runs, the first.
    pub series: Vec<Series>,
    /// What a reader should know before trusting the figures, a sentence each.
    pub warnings: Vec<String>,
}
