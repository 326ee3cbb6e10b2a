//! The model's analysis, for a terminal.

use std::fmt::{self, Display, Formatter};

use stormbreak_report::text::{fraction, number};

use super::analysis::Analysis;
use super::contract::{RoundCheck, Standing};
use super::remedy::{Remedies, Sweep};
use super::rest::{FixedPoint, RestingLine};

/// Rounds of the trajectory that are printed. The JSON has more.
const ROUNDS_SHOWN: usize = 10;

impl Display for Analysis {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.setting(), self.statement)?;
        for point in &self.rest.fixed_points {
            write!(f, "\n{point}")?;
        }
        for line in &self.rest.resting_lines {
            writeln!(f, "\n{line}")?;
        }
        self.write_contracts(f)?;
        self.write_trajectory(f)?;
        self.remedies
            .iter()
            .try_for_each(|remedies| remedies.fmt(f))
    }
}

impl Analysis {
    /// The parameters, in a sentence.
    pub(super) fn setting(&self) -> String {
        let given = &self.parameters;
        let mut parts = vec![
            format!("Capacity {} a round", number(given.capacity)),
            format!("arrivals {}", number(given.arrivals)),
            format!("timeout {} rounds", number(given.timeout)),
        ];
        parts.extend(
            given
                .retry_budget
                .map(|most| format!("retry budget {}", number(most))),
        );
        parts.extend(given.fresh_first.then(|| "fresh requests first".to_owned()));
        parts.extend(
            given
                .queue_cap
                .map(|most| format!("queue cap {}", number(most))),
        );
        parts.join(", ") + "."
    }

    fn write_contracts(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let quiet = number(self.contracts.no_retries_below);
        writeln!(
            f,
            "\nContracts: the most whole retries a round with L fresh requests queued"
        )?;
        writeln!(
            f,
            "  The single promise is \"no retries while the queue is under {quiet}\"."
        )?;
        let mut rows = ["L", "family λ(L)", "single promise"].map(|label| format!("  {label:<14}"));
        for member in &self.contracts.family {
            let promise = if member.single_promise_applies {
                "0"
            } else {
                "-"
            };
            let cells = [
                number(member.queued),
                number(member.most_retries),
                promise.to_owned(),
            ];
            let width = cells[0].len().max(cells[1].len()).max(2);
            for (row, cell) in rows.iter_mut().zip(cells) {
                row.push_str(&format!(" {cell:>width$}"));
            }
        }
        writeln!(f, "{}", rows.join("\n"))
    }

    fn write_trajectory(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let path = &self.trajectory;
        writeln!(f, "\nA shock to {} {}", path.from, path.fate)?;
        writeln!(
            f,
            "   round      fresh  duplicates    retries   λ(L)  single promise  family"
        )?;
        if let Some(before) = &path.before {
            writeln!(f, "  before{before}")?;
        }
        for (round, check) in path.rounds.iter().enumerate().take(ROUNDS_SHOWN) {
            writeln!(f, "{round:>8}{check}")?;
        }
        let rounds = || path.rounds.iter();
        writeln!(
            f,
            "  Of the first {} rounds, the single promise is silent in {} and the family holds in {}.",
            path.rounds.len(),
            rounds()
                .filter(|round| round.single_promise == Standing::Silent)
                .count(),
            rounds()
                .filter(|round| round.family == Standing::Holds)
                .count(),
        )
    }
}

impl Display for RoundCheck {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let word = |standing| match standing {
            Standing::Holds => "holds",
            Standing::Silent => "silent",
            Standing::Broken => "broken",
        };
        write!(
            f,
            " {:>10.2} {:>11.2} {:>10.2} {:>6}  {:<14}  {}",
            self.state.fresh,
            self.state.duplicates,
            self.retries,
            self.most_retries,
            word(self.single_promise),
            word(self.family),
        )
    }
}

impl FixedPoint {
    pub(super) fn verdict(&self) -> &'static str {
        match (self.stable, self.drained) {
            (true, true) => "stable, drained",
            (true, false) => "stable, stuck",
            _ if self.is_neutral() => "neutral",
            _ => "unstable, a tipping point",
        }
    }

    /// One entry of the Jacobian as the sum of the components' terms.
    fn entry(&self, row: usize, column: usize) -> String {
        let terms = [
            ("retrier", self.terms.retrier),
            ("server", self.terms.server),
            ("cap", self.terms.queue_cap),
        ];
        let parts: Vec<String> = terms
            .iter()
            .map(|(name, slopes)| (name, slopes.0[row][column]))
            .filter(|&(_, slope)| slope != 0.0)
            .map(|(name, slope)| format!("{} ({name})", fraction(slope)))
            .collect();
        let sum = fraction(self.jacobian.0[row][column]);
        match parts.as_slice() {
            [] => sum,
            [only] => only.clone(),
            _ => format!("{sum} = {}", parts.join(" + ").replace("+ -", "- ")),
        }
    }
}

impl Display for FixedPoint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const QUEUES: [&str; 2] = ["fresh", "duplicates"];
        let pair =
            |[a, b]: [f64; 2], spell: fn(f64) -> String| format!("{}, {}", spell(a), spell(b));
        writeln!(f, "Resting point {}: {}", self.state, self.verdict())?;
        let [top, bottom] = self.jacobian.0.map(|row| pair(row, fraction));
        writeln!(f, "  Jacobian      [[{top}], [{bottom}]]")?;
        if self.terms.retrier + self.terms.server != Default::default() {
            for (row, column) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let effect = format!("{} on {}", QUEUES[column], QUEUES[row]);
                writeln!(f, "    {effect:<26}{}", self.entry(row, column))?;
            }
        }
        write!(f, "  eigenvalues   {}", pair(self.eigenvalues, number))?;
        if self.coupling_gain > 0.0 {
            let uncoupled = pair(self.uncoupled_eigenvalues, fraction);
            write!(f, " ({uncoupled} with either coupling cut)")?;
        }
        let says = if self.small_gain_stable {
            "stable"
        } else {
            "unstable"
        };
        writeln!(
            f,
            "\n  small gain    {}, which says {says}",
            fraction(self.coupling_gain)
        )?;
        self.disagreement
            .iter()
            .try_for_each(|why| writeln!(f, "  {why}"))
    }
}

impl Display for RestingLine {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "A line of resting points runs from {} ", self.from)?;
        match self.to {
            Some(to) => write!(f, "to {to}."),
            None => write!(f, "in the direction {}, without end.", self.direction),
        }
    }
}

impl Display for Remedies {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_sweep(f, "a retry budget (swaps the retrier)", &self.retry_budget)?;
        write_sweep(
            f,
            "fresh-first service (swaps the server)",
            &self.fresh_first,
        )?;
        write_sweep(f, "a cap on each queue", &self.queue_cap)
    }
}

fn write_sweep(f: &mut Formatter<'_>, remedy: &str, sweep: &Sweep) -> fmt::Result {
    let finding = match sweep.threshold {
        Some(threshold) => format!("every start drains below {}", number(threshold)),
        None if sweep.sweep.iter().all(|trial| trial.every_start_drains) => {
            "every start drains".into()
        }
        None => "not enough".into(),
    };
    writeln!(f, "\nRemedy, {remedy}: {finding}")?;
    for trial in &sweep.sweep {
        let setting = trial.setting.map(number).unwrap_or_default();
        writeln!(
            f,
            "  {setting:>6}  from {:<12} {}",
            trial.from.to_string(),
            trial.fate
        )?;
    }
    Ok(())
}
