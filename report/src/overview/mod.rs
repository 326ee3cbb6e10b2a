//! Several comparisons at a glance: a grid of modes against scenarios, and what to use.

mod advice;
mod index;
mod paste;

use std::fmt;

use stormbreak::Mode;
use stormbreak_measure::summary::{ModeSummary, Summary};
use stormbreak_scenario::{NamedMode, Scenario};

use crate::table::{Table, or_dash};
use crate::terminal::paragraph;
use crate::text::{percent, printable, times};
use advice::Advice;

const GRID_KEY: &str = "Each cell has the share of calls that succeeded, and the requests sent for \
    each call. DOWN: it never recovered after the fault had gone.";

/// The scenarios of one command, each with its figures.
#[derive(Debug, Default)]
pub struct Overview(Vec<(Scenario, Summary)>);

impl Overview {
    /// Adds a column.
    pub fn add(&mut self, scenario: &Scenario, summary: &Summary) {
        self.0.push((scenario.clone(), summary.clone()));
    }

    fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.0.iter().map(|(_, summary)| summary)
    }

    /// The name of each mode that ran, once.
    fn modes(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for mode in self.summaries().flat_map(|summary| &summary.modes) {
            names.extend((!names.contains(&&*mode.name)).then_some(&*mode.name));
        }
        names
    }

    fn grid(&self) -> Table {
        let scenarios = self.summaries().map(|summary| &*summary.scenario);
        let mut table = Table::new(["mode"].into_iter().chain(scenarios));
        for name in self.modes() {
            let cells = self
                .summaries()
                .map(|it| or_dash(it.mode(name).and_then(cell)));
            table.row([name.to_owned()].into_iter().chain(cells));
        }
        table
    }

    fn glossary(&self) -> Table {
        let mut table = Table::new(["mode", "what it does"]).name_columns(2);
        for name in self.modes() {
            let about = match self.named(name) {
                Some(mode) if mode == NamedMode::Library(Mode::default()) => {
                    format!("{} (the library's default)", mode.about())
                }
                Some(mode) => mode.about().to_owned(),
                None => "settings of your own, which the report lists".to_owned(),
            };
            table.row([name, &about]);
        }
        table
    }

    /// The registry's mode that ran as `name`, unless a scenario gives that name to another.
    fn named(&self, name: &str) -> Option<NamedMode> {
        let named: NamedMode = name.parse().ok()?;
        let mut ran = self
            .summaries()
            .filter_map(|it| it.mode(name)?.policy.as_ref());
        match named {
            NamedMode::Library(mode) if ran.any(|policy| policy["mode"] != mode.as_str()) => None,
            _ => Some(named),
        }
    }
}

/// Requests for each call, at the service where there were most.
fn load(mode: &ModeSummary) -> Option<f64> {
    mode.worst_amplification.or(mode.amplification)
}

fn cell(mode: &ModeSummary) -> Option<String> {
    if !mode.soundness.sound {
        return Some("unsound".to_owned());
    }
    let down = if mode.recovered == Some(false) {
        "DOWN "
    } else {
        ""
    };
    let (success, load) = (percent(mode.success_rate?), times(load(mode)?));
    Some(format!("{down}{success} at {load}"))
}

/// As a terminal shows it.
impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n{}\n{}",
            self.glossary(),
            self.grid(),
            paragraph(GRID_KEY)
        )?;
        let Advice { text, paste } = Advice::of(self);
        write!(f, "\n{}", paragraph(&text))?;
        if let Some(paste) = paste {
            writeln!(f, "\n{}", paragraph(&paste.lead))?;
            (paste.lines.iter()).try_for_each(|line| writeln!(f, "    {}", printable(line)))?;
        }
        Ok(())
    }
}
