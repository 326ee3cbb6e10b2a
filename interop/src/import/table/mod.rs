//! CSV, with a row for each request or for each step of time.

mod columns;
mod sheet;

use std::io::Read;

use anyhow::{Context, Result, ensure};
use csv::StringRecord;

use self::columns::{Arrivals, Layout, Series};
use self::sheet::Sheet;
use super::access::is_an_id;
use super::numbers;
use super::options::Options;
use super::timeline::{Record, Skipped, Timeline};
use super::times::Micros;

/// A series is kept whole, to be put in order.
const MOST_POINTS: usize = 2_000_000;

pub(super) fn read(
    name: &str,
    head: &str,
    whole: impl Read,
    options: &Options,
    timeline: &mut Timeline,
) -> Result<()> {
    let sheet = Sheet::of(head, options)?;
    let layout = Layout::of(&sheet, options)?;
    let (mut points, mut skipped) = (Vec::new(), Skipped::default());
    for row in sheet::rows(whole, sheet.delimiter).skip(sheet.first_row) {
        let (line, row) = row?;
        let Some(at) = sheet.time_in(&row) else {
            skipped.add(line);
            continue;
        };
        match &layout {
            Layout::Arrivals(columns) => timeline.add(&record(&row, at, columns)),
            Layout::Series(columns) => {
                points.extend(point(&row, at, columns).with_context(|| format!("line {line}"))?);
                ensure!(
                    points.len() <= MOST_POINTS,
                    "the limit for a series is {MOST_POINTS} rows"
                );
            }
        }
    }
    timeline.notes.extend(skipped.note(name, "holds no time"));
    match layout {
        Layout::Arrivals(_) => Ok(()),
        Layout::Series(columns) => timeline.add_series(points, columns.values),
    }
}

fn record<'a>(row: &'a StringRecord, at: Micros, columns: &Arrivals) -> Record<'a> {
    let cell = |column: Option<usize>| row.get(column?);
    let took = |(column, usual): (usize, f64)| {
        let (number, unit) = numbers::parse(row.get(column)?, columns.decimal)?;
        Some(number * columns::seconds_in(unit).unwrap_or(usual)).filter(|&secs| secs < 1e7)
    };
    let status = cell(columns.status).and_then(|it| it.get(..3).unwrap_or(it).parse().ok());
    let took = columns.latency.and_then(took);
    Record {
        at,
        status: status.or(took.map(|_| 200)),
        took,
        id: cell(columns.id)
            .filter(|id| is_an_id(id))
            .map(|id| [id, cell(columns.path).unwrap_or(""), ""]),
        ..Record::default()
    }
}

/// `None` for a row that has no value.
fn point(
    row: &StringRecord,
    at: Micros,
    columns: &Series,
) -> Result<Option<(Micros, f64, Option<f64>)>> {
    let number = |column: usize| match row.get(column).filter(|cell| !sheet::is_blank(cell)) {
        None => Ok(None),
        Some(cell) => numbers::parse(cell, columns.decimal)
            .map(Some)
            .with_context(|| format!("`{cell}` is no number from 0")),
    };
    let mut load = None;
    for &column in &columns.load {
        load = number(column)?
            .map(|(value, _)| value + load.unwrap_or(0.0))
            .or(load);
    }
    let Some(load) = load else {
        return Ok(None);
    };
    let failing = match columns.errors {
        None => None,
        Some((column, is_percent)) => Some(match number(column)?.unwrap_or_default() {
            (percent, unit) if is_percent || unit == "%" => percent / 100.0,
            (errors, _) => errors / load.max(f64::MIN_POSITIVE),
        }),
    };
    Ok(Some((at, load, failing.map(|share| share.min(1.0)))))
}
