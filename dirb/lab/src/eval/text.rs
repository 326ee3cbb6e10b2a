//! An evaluation as tables.

use std::fmt;

use stormbreak_measure::summary::ModeSummary;
use stormbreak_report::table::{Table, or_dash};
use stormbreak_report::text::printable;

use super::{Evaluation, MODEL, ScenarioResult, SuiteResult};

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = (self.seed, self.seed + self.runs - 1);
        writeln!(
            f,
            "Simulated on seeds {first} to {last}. Figures are means ± one standard deviation."
        )?;
        for suite in &self.suites {
            for result in suite.scenarios.iter().filter(|_| suite.itemised) {
                write!(f, "\n{}\n{}", printable(&result.scenario), figures(result))?;
            }
            let count = suite.scenarios.len();
            write!(
                f,
                "\nSuite {}: mean of {count} scenario{}",
                suite.name,
                if count == 1 { "" } else { "s" }
            )?;
            if let Some(best) = suite.static_settings.first() {
                write!(f, ", where best-static is {}", best.budget)?;
            }
            write!(f, "\n{}", overall(suite))?;
        }
        Ok(())
    }
}

fn figures(result: &ScenarioResult) -> Table {
    let mut table = Table::new([
        "",
        "success",
        "in fault",
        "amplification",
        "efficiency",
        "fairness gap",
        "recovery s",
        "p50 ms",
        "p99 ms",
    ]);
    for mode in &result.modes {
        let cell = |path: &str, value: Option<f64>, digits: usize| {
            or_dash(value.map(|value| match mode.spread.get(path) {
                Some(spread) => format!("{value:.digits$}±{:.digits$}", spread.sd),
                None => format!("{value:.digits$}"),
            }))
        };
        table.row([
            mode.name.clone(),
            cell("success_rate", mode.success_rate, 3),
            cell("fault_success_rate", mode.fault_success_rate, 3),
            cell("amplification", mode.amplification, 2),
            cell("retry_efficiency", mode.retry_efficiency, 2),
            cell("fairness_gap", mode.fairness_gap, 2),
            not_recovered(mode).unwrap_or_else(|| cell("recovery_s", mode.recovery_s, 1)),
            cell("latency_ms.p50", mode.latency_ms.p50, 0),
            cell("latency_ms.p99", mode.latency_ms.p99, 0),
        ]);
    }
    table
}

fn not_recovered(mode: &ModeSummary) -> Option<String> {
    (mode.recovered == Some(false)).then(|| match mode.recovered_share {
        Some(share) if share > 0.0 => format!("{:.0}% of runs", share * 100.0),
        _ => "never".to_owned(),
    })
}

fn overall(suite: &SuiteResult) -> Table {
    let mut table = Table::new(["", "success", "model's lead", "standard error"]);
    for row in &suite.overall {
        let mut cells = vec![row.name.to_owned(), format!("{:.4}", row.success_rate)];
        if row.name != MODEL {
            let error = row.standard_error.map(|error| format!("{error:.4}"));
            cells.extend([format!("{:+.4}", row.model_lead), or_dash(error)]);
        }
        table.row(cells);
    }
    table
}
