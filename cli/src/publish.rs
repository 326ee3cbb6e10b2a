//! The one way that results reach the user: files, then a table or JSON, then the requirements.

use std::path::Path;

use anyhow::{Context, bail};
use serde_json::Value;
use stormbreak_measure::require::Requirement;
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::ModeSummary;
use stormbreak_measure::{Frame, Recorder};
use stormbreak_report::folder::{Folder, file_name};
use stormbreak_report::text::counted;

use crate::args::{Plan, RequireArgs};
use crate::console;
use crate::exit::bad_input;

/// Checks that results can be written to `path`. Call it before any long work.
pub(crate) fn open_folder(path: &Path) -> anyhow::Result<Folder> {
    Folder::open(path).map_err(bad_input)
}

/// Publishes each scenario's results as they come, and remembers whether a requirement failed.
#[derive(Debug)]
pub(crate) struct Publisher<'a> {
    json: bool,
    requirements: &'a [Requirement],
    unmet: u64,
}

impl<'a> Publisher<'a> {
    pub(crate) fn new(json: bool, require: &'a RequireArgs) -> Self {
        Self {
            json,
            requirements: &require.requirements,
            unmet: 0,
        }
    }

    /// Finds what would spoil a run before any starts: a requirement that names an unknown mode
    /// or field, or a folder that cannot be written. Gives each plan's folder, `under/NAME`.
    pub(crate) fn prepare(&self, plans: &[Plan], under: &Path) -> anyhow::Result<Vec<Folder>> {
        let prepare = |Plan { scenario, lanes }: &Plan| {
            let idle = Recorder::new(&Frame::of(&scenario.topology()))
                .finish("")
                .summary;
            let modes = lanes.iter().map(|lane| ModeSummary {
                name: lane.name.clone(),
                policy: serde_json::to_value(&lane.settings).ok(),
                ..idle.clone()
            });
            let blank = serde_json::json!({ "modes": modes.collect::<Vec<_>>() });
            self.check(&scenario.name, &blank)?;
            open_folder(&under.join(file_name(&scenario.name)))
        };
        plans.iter().map(prepare).collect()
    }

    /// Writes the report into `folder`, beside whatever is staged there, and shows the figures.
    pub(crate) fn publish(&mut self, results: &Results, mut folder: Folder) -> anyhow::Result<()> {
        let summary = results.summary.to_json();
        self.check(&results.summary.scenario, &summary)?;
        // The figures are shown first, so that a full disk does not lose a long run's outcome.
        if self.json {
            console::print(&summary)?;
        } else {
            console::print(stormbreak_report::terminal(results) + "\n")?;
        }
        for warning in &results.warnings {
            console::note(format_args!("warning: {warning}"));
        }
        stormbreak_report::write(results, &mut folder)?;
        let report = folder.commit()?.join("report.html");
        if !self.json {
            console::note(format_args!(
                "Report and pictures: {}\n\n",
                report.display()
            ));
        }
        self.judge(&results.summary.scenario, &summary)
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
    pub(crate) fn check(&self, scenario: &str, result: &Value) -> anyhow::Result<()> {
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
