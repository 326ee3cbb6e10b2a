//! CSV, with a row for each request or for each step of time.

mod columns;
mod sheet;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Read;

use anyhow::{Context, Result, ensure};
use csv::StringRecord;

use self::columns::{Arrivals, Layout, Series};
use self::sheet::Sheet;
use super::access::is_an_id;
use super::options::Options;
use super::series::{self, Point};
use super::timeline::{Record, Skipped, Timeline};
use super::times::{self, Micros};
use super::{numbers, status};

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
    let (first, mut last) = (sheet.time_in(&sheet.sample[0]), None);
    for row in sheet::rows(whole, sheet.delimiter).skip(sheet.first_row) {
        let (line, row) = row?;
        let Some(at) = sheet.time_in(&row) else {
            skipped.add(line);
            continue;
        };
        // Each label's rows may start over.
        let starts_over =
            matches!(&layout, Layout::Series(it) if !it.labels.is_empty()) && Some(at) == first;
        let at = last
            .filter(|_| sheet.has_no_dates() && !starts_over)
            .map_or(at, |last| times::on_nearest_day(at, last));
        last = Some(at);
        match &layout {
            Layout::Arrivals(columns) => timeline.add(&record(&row, at, columns)),
            Layout::Series(columns) => {
                add_points(&row, at, columns, &mut points)
                    .with_context(|| format!("line {line}"))?;
                ensure!(
                    points.len() <= MOST_POINTS,
                    "the limit for a series is {MOST_POINTS} values"
                );
            }
        }
    }
    timeline.notes.extend(skipped.note(name, "holds no time"));
    match layout {
        Layout::Arrivals(_) => Ok(()),
        Layout::Series(columns) => {
            timeline.notes.extend(columns.note);
            series::add(points, columns.values, timeline)
        }
    }
}

fn record<'a>(row: &'a StringRecord, at: Micros, columns: &Arrivals) -> Record<'a> {
    let cell = |column: Option<usize>| row.get(column?);
    let took = |(column, usual): (usize, f64)| {
        let (number, unit) = numbers::parse(row.get(column)?, columns.decimal)?;
        Some(number * columns::seconds_in(unit).unwrap_or(usual)).filter(|&secs| secs < 1e7)
    };
    let status = columns.status.and_then(|(it, read)| read(row.get(it)?));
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

/// Adds a point for each column of load that has a value in this row.
fn add_points(
    row: &StringRecord,
    at: Micros,
    columns: &Series,
    points: &mut Vec<Point>,
) -> Result<()> {
    let number = |column: usize| match row.get(column).filter(|cell| !sheet::is_blank(cell)) {
        None => Ok(None),
        Some(cell) => numbers::parse(cell, columns.decimal)
            .map(Some)
            .with_context(|| format!("`{cell}` is no number from 0")),
    };
    let labels: Vec<_> = columns.labels.iter().map(|&it| row.get(it)).collect();
    let status = columns.status.and_then(|(it, read)| read(row.get(it)?));
    let (first, mut load) = (points.len(), 0.0);
    for &(column, own_status) in &columns.load {
        if let Some((value, _)) = number(column)? {
            load += value;
            points.push(Point {
                series: BuildHasherDefault::<DefaultHasher>::new().hash_one((column, &labels)),
                at,
                value: value / columns.seconds,
                failing: own_status.or(status).map(status::is_failure).map(f64::from),
            });
        }
    }
    if let Some((column, is_percent)) = columns.errors {
        let share = match number(column)?.unwrap_or_default() {
            (percent, unit) if is_percent || unit == "%" => percent / 100.0,
            (errors, _) => errors / load.max(f64::MIN_POSITIVE),
        };
        (points[first..].iter_mut()).for_each(|it| it.failing = Some(share.min(1.0)));
    }
    Ok(())
}
