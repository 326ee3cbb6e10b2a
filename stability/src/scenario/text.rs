//! A scenario's assessment, for a terminal.

use std::fmt::{self, Display, Formatter};

use stormbreak_report::table::{Table, or_dash};
use stormbreak_report::text::{arrow, counted, grouped, list, number, percent, printable};

use super::assessment::{Assessment, Method, ModeAssessment};
use super::experiment::HORIZON_S;
use super::remedy::{Change, EXTRA_LOAD, Remedy, WITHIN_S};
use super::search::{Finding, Verdict, figure};

/// The place of the column in which a graph names the service that sets its safe load.
const AFTER_SAFE_LOAD: usize = 5;

const ON_SHIELD: &str = "In a real service, the library's Shield skips waiting requests whose caller \
    has gone, and serves first attempts first. Try it with --modes cooperative.";

impl Display for Assessment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let loops = self.modes.first().and_then(|mode| mode.loops);
        let load = with_workers(rate(self.load), loops.map(|loops| loops.workers));
        writeln!(f, "{}: steady load {load}\n", printable(&self.scenario))?;
        // A graph has one method, so its services take those columns.
        let [before, after] = match self.is_graph() {
            true => ["bottleneck", "of service"],
            false => ["method", "other method"],
        };
        let mut header = vec![
            "mode",
            "verdict",
            before,
            "capacity",
            "safe load",
            "tipping stall",
            after,
        ];
        if self.is_graph() {
            header.insert(AFTER_SAFE_LOAD, "set by");
        }
        let mut table = Table::new(&header).name_columns(3);
        for mode in &self.modes {
            let [before, after] = match &mode.graph {
                Some(graph) => [graph.bottleneck.clone(), graph.tipping_service.clone()],
                None => [Some(mode.method.to_string()), mode.second_opinion()],
            };
            let mut row = vec![
                mode.name.clone(),
                mode.finding.verdict.to_string(),
                or_dash(before),
                mode.capacity.map_or("unlimited".into(), rate),
                mode.safe_load(),
                mode.finding.tipping_stall(),
                or_dash(after),
            ];
            if let Some(graph) = &mode.graph {
                row.insert(AFTER_SAFE_LOAD, or_dash(graph.limiting_service.clone()));
            }
            table.row(row);
        }
        writeln!(f, "{table}")?;
        writeln!(
            f,
            "Safe load: the most calls a second at which a full queue drains within {}.",
            self.stretched(HORIZON_S)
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
    pub(super) fn is_graph(&self) -> bool {
        self.modes.iter().any(|mode| mode.graph.is_some())
    }

    /// A time of the experiment, which is not the same for every mode.
    fn stretched(&self, usual_s: u32) -> String {
        let each = || (self.modes.iter()).map(|mode| mode.horizon_s / HORIZON_S * usual_s);
        match each().min().zip(each().max()) {
            Some((least, most)) if least < most => format!("{least} to {most} s, by mode"),
            range => format!("{} s", range.map_or(usual_s, |it| it.0)),
        }
    }

    fn write_remedies(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let unstable = || self.modes.iter().filter(|mode| mode.has_remedy_rows());
        if unstable().next().is_none() {
            return Ok(());
        }
        let mut header = vec![
            "mode",
            "load",
            "max_attempts",
            "ratio budget",
            "queue",
            "workers",
            "or switch to",
        ];
        if self.is_graph() {
            header.insert(1, "where");
        }
        let mut table = Table::new(&header).name_columns(header.len());
        (unstable().flat_map(ModeAssessment::remedy_rows)).for_each(|row| table.row(row));
        write!(
            f,
            "\nAny one change in a row makes that mode stable:\n\n{table}\n"
        )?;
        writeln!(
            f,
            "Under each setting, a simulated full queue drained within {}, at up to {} more load.",
            self.stretched(WITHIN_S),
            percent(EXTRA_LOAD)
        )?;
        let mut remedies = unstable().flat_map(|mode| &mode.remedies);
        if remedies.any(|it| matches!(it.change, Change::DropAbandoned | Change::FreshFirst)) {
            writeln!(f, "{ON_SHIELD}")?;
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
            writeln!(f, "{}", printable(note))?;
        }
        Ok(())
    }
}

impl ModeAssessment {
    pub(super) fn safe_load(&self) -> String {
        let workers = self.loops.and_then(|loops| loops.safe_workers);
        with_workers(self.finding.safe_load(), workers)
    }

    fn has_remedy_rows(&self) -> bool {
        matches!(
            self.finding.verdict,
            Verdict::Vulnerable | Verdict::Overloaded
        ) && (self.finding.safe_rate > Some(0.0) || !self.remedies.is_empty())
    }

    /// A row for changes that are made everywhere, and one for each service or hop.
    fn remedy_rows(&self) -> Vec<Vec<String>> {
        let mut places = vec![None];
        places.extend(self.remedies.iter().map(Remedy::place));
        places.dedup();
        places.into_iter().map(|it| self.remedy_row(it)).collect()
    }

    fn remedy_row(&self, place: Option<String>) -> Vec<String> {
        let [mut attempts, mut ratio, mut queue, mut workers] = [None, None, None, None];
        let mut switches = Vec::new();
        for remedy in self.remedies.iter().filter(|it| it.place() == place) {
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
        let less_load_helps = place.is_none() && self.finding.safe_rate > Some(0.0);
        let load = less_load_helps.then(|| self.safe_load());
        let switches = (!switches.is_empty()).then(|| switches.join(", "));
        let mut row = vec![self.name.clone()];
        if self.graph.is_some() {
            row.push(place.unwrap_or_else(|| "everywhere".to_owned()));
        }
        row.extend([load, attempts, ratio, queue, workers, switches].map(or_dash));
        row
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

impl Remedy {
    fn place(&self) -> Option<String> {
        let hop = self.hop.as_ref();
        (hop.map(|hop| arrow(&hop.from, &hop.to))).or_else(|| self.service.clone())
    }
}

fn with_workers(rate: String, workers: Option<u64>) -> String {
    match workers {
        Some(workers) => format!("{rate} ({})", counted(workers, "looping worker")),
        None => rate,
    }
}

impl Finding {
    fn safe_load(&self) -> String {
        let unlimited = (self.verdict == Verdict::Stable).then(|| "any".to_owned());
        or_dash(self.safe_rate.map(rate).or(unlimited))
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
            Self::Undecided => "undecided",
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
