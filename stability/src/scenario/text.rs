//! A scenario's assessment, for a terminal.

use std::fmt::{self, Display, Formatter};

use stormbreak_report::table::Table;
use stormbreak_report::text::{grouped, list, printable};

use super::assessment::{Assessment, Method, ModeAssessment};
use super::experiment::HORIZON_S;
use super::remedy::Change;
use super::search::{Finding, Verdict, figure};
use crate::words::number;

impl Display for Assessment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{}: steady load {}\n",
            printable(&self.scenario),
            rate(self.load)
        )?;
        let header = [
            "mode",
            "verdict",
            "method",
            "capacity",
            "safe load",
            "tipping stall",
            "other method",
        ];
        let mut table = Table::new(header).name_columns(3);
        for mode in &self.modes {
            table.row([
                mode.name.clone(),
                mode.finding.verdict.to_string(),
                mode.method.to_string(),
                mode.capacity.map_or("unlimited".into(), rate),
                mode.finding.safe_load(),
                mode.finding.tipping_stall(),
                mode.second_opinion(),
            ]);
        }
        writeln!(f, "{table}")?;
        writeln!(
            f,
            "Safe load: the most calls a second at which a full queue drains within {HORIZON_S} s."
        )?;
        writeln!(
            f,
            "Tipping stall: the shortest pause in service from which it does not recover in that time."
        )?;
        self.write_remedies(f)?;
        self.write_notes(f)
    }
}

impl Assessment {
    fn write_remedies(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for mode in self
            .modes
            .iter()
            .filter(|mode| mode.finding.verdict != Verdict::Stable)
        {
            let name = printable(&mode.name);
            let lower_load = mode.finding.safe_rate.filter(|&safe| safe > 0.0);
            if mode.remedies.is_empty() && lower_load.is_none() {
                writeln!(f, "\nNo single change that was tried makes {name} stable.")?;
                continue;
            }
            writeln!(f, "\nAny one of these makes {name} stable:")?;
            for remedy in &mode.remedies {
                let (change, secs) = (remedy.change.to_string(), remedy.recovery_s.max(1.0));
                writeln!(f, "  {change:<34}a full queue drains in {secs:.0} s")?;
            }
            lower_load
                .iter()
                .try_for_each(|&safe| writeln!(f, "  a load under {}", rate(safe)))?;
        }
        Ok(())
    }

    /// Each note once, with the modes that it concerns unless that is all of them.
    fn write_notes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut written: Vec<&String> = Vec::new();
        for note in self.modes.iter().flat_map(|mode| &mode.notes) {
            if written.contains(&note) {
                continue;
            }
            if written.is_empty() {
                writeln!(f)?;
            }
            written.push(note);
            let concerned = self.modes.iter().filter(|mode| mode.notes.contains(note));
            let names: Vec<String> = concerned.map(|mode| printable(&mode.name)).collect();
            if names.len() < self.modes.len() {
                write!(f, "{}: ", list(&names))?;
            }
            writeln!(f, "{note}")?;
        }
        Ok(())
    }
}

impl ModeAssessment {
    /// What the method that did not give the answer says.
    fn second_opinion(&self) -> String {
        let (method, finding) = match self.method {
            Method::MeanField => (Method::Simulator, self.simulator),
            Method::Simulator | Method::NoQueue => (Method::MeanField, self.mean_field),
        };
        let Some(finding) = finding else {
            return "-".to_owned();
        };
        let mut parts = vec![finding.safe_load()];
        parts.extend(finding.tipping_stall_s.map(|_| finding.tipping_stall()));
        parts
            .extend((finding.verdict != self.finding.verdict).then(|| finding.verdict.to_string()));
        format!("{method}: {}", parts.join(", "))
    }
}

impl Finding {
    pub(super) fn safe_load(&self) -> String {
        self.safe_rate.map_or("any".into(), rate)
    }

    fn tipping_stall(&self) -> String {
        self.tipping_stall_s
            .map_or("none".into(), |secs| format!("{} s", number(secs)))
    }
}

pub(super) fn rate(per_second: f64) -> String {
    match per_second {
        100.0.. => format!("{}/s", grouped(per_second)),
        _ => format!("{}/s", number(figure(per_second + 1e-9))),
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Stable => "stable",
            Self::Vulnerable => "vulnerable",
            Self::Overloaded => "overloaded",
        })
    }
}

impl Display for Method {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MeanField => "mean-field",
            Self::Simulator => "simulator",
            Self::NoQueue => "no queue",
        })
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::MaxAttempts(most) => write!(f, "max_attempts: {most}"),
            Self::TokenBucket => write!(f, "a token-bucket budget"),
            Self::RatioBudgetPercent(percent) => write!(f, "a ratio budget of {percent}%"),
            Self::Queue(length) => write!(f, "backend.queue: {length}"),
            Self::Workers(count) => write!(f, "backend.workers: {count}"),
            Self::DropAbandoned => write!(f, "backend.abandoned: drop"),
            Self::FreshFirst => write!(f, "backend.order: fresh-first"),
        }
    }
}
