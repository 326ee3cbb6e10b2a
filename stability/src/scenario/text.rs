//! A scenario's assessment, for a terminal.

use std::fmt::{self, Display, Formatter};

use stormbreak_report::table::{Table, or_dash};
use stormbreak_report::text::{grouped, list, number, percent, printable};

use super::assessment::{Assessment, Method, ModeAssessment};
use super::experiment::HORIZON_S;
use super::remedy::{Change, EXTRA_LOAD, WITHIN_S};
use super::search::{Finding, Verdict, figure};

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
                or_dash(mode.second_opinion()),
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
        let unstable = || {
            self.modes
                .iter()
                .filter(|mode| mode.finding.verdict != Verdict::Stable)
        };
        if unstable().next().is_none() {
            return Ok(());
        }
        let header = [
            "mode",
            "load",
            "max_attempts",
            "ratio budget",
            "queue",
            "workers",
            "or switch to",
        ];
        let mut table = Table::new(header).name_columns(header.len());
        unstable().for_each(|mode| table.row(mode.remedy_row()));
        write!(
            f,
            "\nAny one change in a row makes that mode stable:\n\n{table}\n"
        )?;
        writeln!(
            f,
            "Under each setting, a simulated full queue drained within {WITHIN_S} s, at up to {} more load.",
            percent(EXTRA_LOAD)
        )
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
    fn remedy_row(&self) -> [String; 7] {
        let [mut attempts, mut ratio, mut queue, mut workers] = [None, None, None, None];
        let mut switches = Vec::new();
        for remedy in &self.remedies {
            match remedy.change {
                Change::MaxAttempts(most) => attempts = Some(most.to_string()),
                Change::RatioBudgetPercent(share) => ratio = Some(format!("{share}%")),
                Change::Queue(length) => queue = Some(length.to_string()),
                Change::Workers(count) => workers = Some(count.to_string()),
                Change::TokenBucket => switches.push("token-bucket"),
                Change::DropAbandoned => switches.push("abandoned: drop"),
                Change::FreshFirst => switches.push("order: fresh-first"),
            }
        }
        let load = self.finding.safe_rate.filter(|&safe| safe > 0.0).map(rate);
        let switches = (!switches.is_empty()).then(|| switches.join(", "));
        [
            Some(self.name.clone()),
            load,
            attempts,
            ratio,
            queue,
            workers,
            switches,
        ]
        .map(or_dash)
    }

    /// What the method that did not give the answer says.
    fn second_opinion(&self) -> Option<String> {
        let (method, finding) = match self.method {
            Method::MeanField => (Method::Simulator, self.simulator?),
            Method::Simulator | Method::NoQueue => (Method::MeanField, self.mean_field?),
        };
        let mut parts = vec![finding.safe_load()];
        parts.extend(finding.tipping_stall_s.map(|_| finding.tipping_stall()));
        parts
            .extend((finding.verdict != self.finding.verdict).then(|| finding.verdict.to_string()));
        Some(format!("{method}: {}", parts.join(", ")))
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
