//! The one way that results reach the user: a table or JSON, then files, then the requirements.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde_json::Value;
use stormbreak_measure::require::Requirement;
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::ModeSummary;
use stormbreak_measure::{Frame, Recorder};
use stormbreak_report::chart::Figure;
use stormbreak_report::folder::{Folder, file_name};
use stormbreak_report::text::counted;

use crate::args::Plan;
use crate::console;
use crate::exit::bad_input;

/// Checks that results can be written to `path`. Call it before any long work.
pub(crate) fn open_folder(path: &Path) -> anyhow::Result<Folder> {
    Folder::open(path).map_err(bad_input)
}

/// What an analysis found, in each form that it is published in.
pub(crate) struct Answer<'a> {
    pub(crate) text: &'a dyn Display,
    pub(crate) json: &'a Value,
    /// The name of the file that keeps the JSON.
    pub(crate) file: &'a str,
    /// Each with the name of its file.
    pub(crate) pictures: Vec<(String, Figure)>,
}

/// Publishes each scenario's results as they come, and remembers whether a requirement failed.
#[derive(Debug)]
pub(crate) struct Publisher<'a> {
    json: bool,
    requirements: &'a [Requirement],
    unmet: u64,
}

impl<'a> Publisher<'a> {
    pub(crate) fn new(json: bool, requirements: &'a [Requirement]) -> Self {
        Self {
            json,
            requirements,
            unmet: 0,
        }
    }

    /// Finds what would spoil a comparison before any starts. See [`Self::prepare_with`].
    pub(crate) fn prepare(&self, plans: &[Plan], under: &Path) -> anyhow::Result<Vec<Folder>> {
        self.prepare_with(plans, under, |Plan { lanes, .. }| {
            let modes = lanes.iter().map(|lane| ModeSummary {
                policy: serde_json::to_value(&lane.settings).ok(),
                ..Recorder::new(&Frame::of_lane(lane))
                    .finish(&lane.name)
                    .summary
            });
            Ok(serde_json::json!({ "modes": modes.collect::<Vec<_>>() }))
        })
    }

    /// Fails if a requirement names a mode or field that a plan's `blank` result lacks, or if a
    /// folder cannot be written. Gives each plan's folder, `under/NAME`.
    pub(crate) fn prepare_with(
        &self,
        plans: &[Plan],
        under: &Path,
        blank: impl Fn(&Plan) -> anyhow::Result<Value>,
    ) -> anyhow::Result<Vec<Folder>> {
        let prepare = |plan: &Plan| {
            self.check(&plan.scenario.name, &blank(plan)?)?;
            open_folder(&under.join(file_name(&plan.scenario.name)))
        };
        plans.iter().map(prepare).collect()
    }

    /// Shows a comparison, writes its report beside whatever is staged in `folder`, and judges it.
    pub(crate) fn publish(&mut self, results: &Results, mut folder: Folder) -> anyhow::Result<()> {
        let summary = results.summary.to_json();
        self.check(&results.summary.scenario, &summary)?;
        self.show(&summary, &(stormbreak_report::terminal(results) + "\n"))?;
        for warning in &results.warnings {
            console::note(format_args!("warning: {warning}"));
        }
        stormbreak_report::write(results, &mut folder)?;
        let report = folder.commit()?.join("report.html");
        self.note(format!("Report and pictures: {}\n\n", report.display()));
        self.judge(&results.summary.scenario, &summary)
    }

    /// Shows an answer, writes it into `folder`, and gives its path.
    pub(crate) fn answer(&self, answer: Answer, mut folder: Folder) -> anyhow::Result<PathBuf> {
        self.show(answer.json, answer.text)?;
        folder.write(answer.file, format!("{:#}\n", answer.json))?;
        for (file, figure) in answer.pictures {
            folder.write(&file, figure.png()?)?;
        }
        Ok(folder.commit()?)
    }

    /// Comes before any file is written, so that a full disk does not lose a long run's outcome.
    fn show(&self, json: &Value, text: &dyn Display) -> anyhow::Result<()> {
        console::print(if self.json { json } else { text })
    }

    /// Makes a remark that goes with the text, and not with JSON.
    pub(crate) fn note(&self, remark: impl Display) {
        if !self.json {
            console::note(remark);
        }
    }

    /// Judges the requirements on any result that has `modes[]`, and says how each fared.
    pub(crate) fn judge(&mut self, scenario: &str, result: &Value) -> anyhow::Result<()> {
        for requirement in self.requirements {
            let judgement = requirement.judge(result).context(scenario.to_owned())?;
            self.unmet += u64::from(!judgement.met);
            let verdict = if judgement.met { "met" } else { "NOT MET" };
            let found = judgement.found;
            console::note(format_args!(
                "{verdict}: {requirement} on {scenario} (found {found})"
            ));
        }
        Ok(())
    }

    /// Fails if a requirement names a mode or a field that `result` does not have.
    fn check(&self, scenario: &str, result: &Value) -> anyhow::Result<()> {
        for requirement in self.requirements {
            requirement.judge(result).context(scenario.to_owned())?;
        }
        Ok(())
    }

    /// Fails if any requirement did.
    pub(crate) fn finish(self) -> anyhow::Result<()> {
        if self.unmet > 0 {
            bail!("{} not met", counted(self.unmet, "requirement"));
        }
        Ok(())
    }
}
