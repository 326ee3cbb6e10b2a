//! The usual spellings of time. One with no zone is taken for UTC.

use anyhow::{Result, bail};
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// Microseconds since the Unix epoch.
pub(super) type Micros = i64;

pub(super) const SECOND: Micros = 1_000_000;
const DAY: f64 = 86_400e6;
/// A spreadsheet counts days from the end of 1899, so this is the Unix epoch there.
const EPOCH_IN_A_SHEET: f64 = 25_569.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum DateOrder {
    /// 31/12/2026
    DayFirst,
    /// 12/31/2026
    MonthFirst,
}

fn in_utc(time: DateTime) -> Option<Micros> {
    Some(Offset::UTC.to_timestamp(time).ok()?.as_microsecond())
}

pub(super) fn iso(text: &str) -> Option<Micros> {
    // Eight digits would pass for a date.
    text.contains('-').then_some(())?;
    let zoned = text.parse().ok().map(Timestamp::as_microsecond);
    zoned.or_else(|| in_utc(text.parse().ok()?))
}

/// `01/Mar/2026:12:00:00 +0000`, as web servers write it.
pub(super) fn common_log(text: &str) -> Option<Micros> {
    Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", text)
        .ok()
        .map(Timestamp::as_microsecond)
}

/// Seconds, milliseconds, microseconds or nanoseconds, whichever gives a year from 1973 to 2286.
pub(super) fn epoch(number: f64) -> Option<Micros> {
    let each = [1e6, 1e3, 1.0, 1e-3].into_iter().map(|unit| number * unit);
    each.into_iter()
        .find(|micros| (1e14..1e16).contains(micros))
        .map(|it| it.round() as Micros)
}

/// A spreadsheet's serial day, from 1995 to 2064, to the millisecond.
pub(super) fn serial_day(number: f64) -> Option<Micros> {
    let millis = ((number - EPOCH_IN_A_SHEET) * DAY / 1e3).round() as Micros;
    (35_000.0..60_000.0)
        .contains(&number)
        .then(|| millis * 1000)
}

/// A date, a time of day, or both.
pub(super) fn written(text: &str, order: DateOrder) -> Option<Micros> {
    iso(text).or_else(|| common_log(text)).or_else(|| {
        let is_digit = |it: char| it.is_ascii_digit();
        let clock = text.find(':').map_or(text.len(), |colon| {
            text[..colon].trim_end_matches(is_digit).len()
        });
        let (day, clock) = text.split_at(clock);
        let day = day.trim_end_matches([' ', ',', '@', 'T', '\u{a0}']);
        let (time, offset) = if clock.is_empty() {
            (Time::midnight(), 0)
        } else {
            time_of_day(clock)?
        };
        let date = if day.is_empty() && !clock.is_empty() {
            Date::constant(1970, 1, 1)
        } else {
            date(day, order)?
        };
        Some(in_utc(date.to_datetime(time))? - offset)
    })
}

/// A time of day, on the day that brings it nearest to `last`, since rows may pass midnight.
pub(super) fn on_nearest_day(at: Micros, last: Micros) -> Micros {
    at + (((last - at) as f64 / DAY).round() * DAY) as Micros
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    let parts = text
        .split(['/', '-', '.', ' ', ','])
        .filter(|it| !it.is_empty());
    let mut parts: Vec<&str> = parts.collect();
    // A fourth part is the day of the week.
    let plain = parts
        .split_off(parts.len().checked_sub(3).filter(|&extra| extra <= 1)?)
        .join(" ");
    let by_numbers = match order {
        DateOrder::MonthFirst if !text.contains('.') => "%m %d",
        _ => "%d %m",
    };
    let day_and_month = [by_numbers, "%d %b", "%b %d", "%d %B", "%B %d"].into_iter();
    let formats = day_and_month.flat_map(|it| [format!("{it} %Y"), format!("{it} %y")]);
    let mut dates = ["%Y %m %d".to_owned()]
        .into_iter()
        .chain(formats)
        .filter_map(|it| Date::strptime(it, &plain).ok());
    dates.find(|date| date.year() >= 1970)
}

/// With its zone's offset.
fn time_of_day(text: &str) -> Option<(Time, Micros)> {
    let text = text.replace(['\u{202f}', '\u{a0}'], " ");
    ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"]
        .into_iter()
        .find_map(|format| {
            let (time, read) = BrokenDownTime::parse_prefix(format, &text).ok()?;
            let zone = text
                .get(read..)?
                .trim()
                .trim_start_matches("UTC")
                .trim_start_matches(['G', 'M', 'T', 'Z']);
            let offset = match zone {
                "" => Offset::UTC,
                _ => ["%z", "%:z"]
                    .into_iter()
                    .find_map(|it| BrokenDownTime::parse(it, zone).ok()?.offset())?,
            };
            Some((
                time.to_time().ok()?,
                SignedDuration::from(offset).as_micros() as Micros,
            ))
        })
}

/// The order under which more of `cells` are dates.
pub(super) fn order_of<'a>(cells: impl Iterator<Item = &'a str>) -> Result<DateOrder> {
    let mut doubtful = None;
    for cell in cells {
        match [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| written(cell, order)) {
            [Some(_), None] => return Ok(DateOrder::DayFirst),
            [None, Some(_)] => return Ok(DateOrder::MonthFirst),
            [one, other] if one != other => doubtful = doubtful.or(Some(cell)),
            _ => {}
        }
    }
    match doubtful {
        Some(cell) => bail!(
            "the date in `{cell}` can be read two ways; say which with --dates day-first or --dates month-first"
        ),
        None => Ok(DateOrder::DayFirst),
    }
}

/// For people, unless the files count from their own start.
pub(super) fn show(at: Micros) -> Option<String> {
    let is_dated = at >= 365 * DAY as Micros;
    Some(
        Timestamp::from_microsecond(at)
            .ok()
            .filter(|_| is_dated)?
            .to_string(),
    )
}
