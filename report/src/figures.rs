//! A summary's figures as tables.

use stormbreak_measure::summary::{ModeSummary, Summary};

use crate::graph::{Focus, Lane};
use crate::table::{Table, or_dash};
use crate::text::{arrow, grouped, milliseconds, percent, seconds, times};
use crate::words::label;

/// A header, and how to fill the cell under it.
type Column = (&'static str, fn(&ModeSummary) -> Option<String>);

const FAR_TAIL: &str = "p99.9";

const MAIN: [Column; 12] = [
    ("calls", |mode| mode.calls.map(grouped)),
    ("attempts", |mode| mode.attempts.map(grouped)),
    ("success", |mode| {
        let spread = deviation(mode, "success_rate", |sd| format!("{:.1}", sd * 100.0));
        Some(percent(mode.success_rate?) + &spread)
    }),
    ("load", |mode| {
        let spread = deviation(mode, "amplification", |sd| format!("{sd:.2}"));
        Some(times(mode.amplification?) + &spread)
    }),
    ("worst load", |mode| {
        let worst = mode
            .worst_amplification
            .filter(|_| mode.services.len() > 1)?;
        Some(times(worst) + &deviation(mode, "worst_amplification", |sd| format!("{sd:.2}")))
    }),
    ("peak/s", |mode| mode.peak_rps.map(grouped)),
    ("retries/100ms", |mode| mode.peak_retries_100ms.map(grouped)),
    ("p50", |mode| mode.latency_ms.p50.map(milliseconds)),
    ("p99", |mode| mode.latency_ms.p99.map(milliseconds)),
    (FAR_TAIL, |mode| mode.latency_ms.p999.map(milliseconds)),
    ("recovery", |mode| {
        match (mode.recovered?, mode.recovered_share?) {
            (true, _) => mode.recovery_s.map(seconds),
            (false, 0.0) => Some("never".to_owned()),
            (false, share) => Some(format!("{} of runs", percent(share))),
        }
    }),
    ("shield", |mode| {
        match (
            mode.services.iter().filter(|it| it.shield).count(),
            mode.services.len(),
        ) {
            (0, _) => None,
            (_, 1) => Some("yes".to_owned()),
            (some, all) => Some(format!("{some} of {all}")),
        }
    }),
];

const FURTHER: [Column; 6] = [
    ("most in a call", |mode| mode.most_attempts.map(grouped)),
    ("success in a fault", |mode| {
        mode.fault_success_rate.map(percent)
    }),
    ("retries that worked", |mode| {
        mode.retry_efficiency.map(percent)
    }),
    ("longest queue", |mode| mode.peak_queue_depth.map(grouped)),
    ("p99 to fail", |mode| {
        mode.failure_latency_ms.p99.map(milliseconds)
    }),
    ("fairness gap", |mode| {
        mode.fairness_gap.map(|gap| format!("{gap:.2}"))
    }),
];

/// The figures that most comparisons turn on, and the far tail where hedging is there to cut it.
pub(crate) fn main(summary: &Summary) -> Table {
    let mut columns = MAIN.to_vec();
    columns
        .retain(|&(header, _)| header != FAR_TAIL || summary.modes.iter().any(ModeSummary::hedges));
    by_mode(summary, &columns)
}

/// The rest.
pub(crate) fn further(summary: &Summary) -> Table {
    by_mode(summary, &FURTHER)
}

/// Each client's figures, if there is more than one client.
pub(crate) fn clients(summary: &Summary) -> Option<Table> {
    let mut table = Table::new(["mode", "client", "calls", "success", "load"]).name_columns(2);
    for mode in &summary.modes {
        for client in &mode.clients {
            table.row([
                label(mode),
                client.name.clone(),
                or_dash(client.calls.map(grouped)),
                or_dash(client.success_rate.map(percent)),
                or_dash(client.amplification.map(times)),
            ]);
        }
    }
    (summary.modes.iter().any(|mode| mode.clients.len() > 1)).then_some(table)
}

/// The figures of the services in `focus`, with the modes together under each.
pub(crate) fn services(lanes: &[Lane], focus: &Focus) -> Table {
    let header = [
        "service",
        "mode",
        "requests",
        "load",
        "longest queue",
        "wasted",
    ];
    let mut table = Table::new(header).name_columns(2);
    for name in focus.services() {
        for (lane, service) in lanes.iter().filter_map(|it| Some((it, it.service(name)?))) {
            table.row([
                service.name.clone(),
                label(lane.mode),
                or_dash(service.requests.map(grouped)),
                or_dash(service.amplification.map(times)),
                or_dash(service.peak_queue_depth.map(grouped)),
                or_dash(service.wasted_share.map(percent)),
            ]);
        }
    }
    table
}

/// Likewise for its hops.
pub(crate) fn hops(lanes: &[Lane], focus: &Focus) -> Table {
    let header = ["hop", "mode", "calls", "attempts", "success", "load"];
    let mut table = Table::new(header).name_columns(2);
    for (from, to) in focus.hops() {
        for (lane, hop) in lanes.iter().filter_map(|it| Some((it, it.hop(from, to)?))) {
            table.row([
                arrow(from, to),
                label(lane.mode),
                or_dash(hop.calls.map(grouped)),
                or_dash(hop.attempts.map(grouped)),
                or_dash(hop.success_rate.map(percent)),
                or_dash(hop.amplification.map(times)),
            ]);
        }
    }
    table
}

/// A column that no mode has a figure for is left out.
fn by_mode(summary: &Summary, columns: &[Column]) -> Table {
    let is_known = |(_, cell): &&Column| summary.modes.iter().any(|mode| cell(mode).is_some());
    let columns: Vec<Column> = columns.iter().filter(is_known).copied().collect();
    let headers = columns.iter().map(|&(header, _)| header);
    let mut table = Table::new(["mode"].into_iter().chain(headers));
    for mode in &summary.modes {
        let cells = columns.iter().map(|(_, cell)| or_dash(cell(mode)));
        table.row([label(mode)].into_iter().chain(cells));
    }
    table
}

fn deviation(mode: &ModeSummary, figure: &str, spell: fn(f64) -> String) -> String {
    (mode.spread.get(figure)).map_or_else(String::new, |spread| format!(" ±{}", spell(spread.sd)))
}
