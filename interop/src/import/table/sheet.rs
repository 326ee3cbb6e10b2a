//! How a table is written: its delimiter, where its rows start, and its column of times.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use anyhow::{Context, Result};
use csv::{ReaderBuilder, StringRecord, Trim};

use crate::import::numbers;
use crate::import::options::{Decimal, Options};
use crate::import::times::{self, DateOrder, Micros};

/// Rows of titles and notes that may stand above the data.
const MOST_TITLE_ROWS: usize = 50;
/// Rows that are looked at to tell how the rest are written.
const SAMPLE_ROWS: usize = 50_000;

/// The most bytes in a row, give or take the reader's buffer.
const ROW_BYTES: usize = 1 << 20;

/// Fails once its allowance is spent, since a quote that never closes makes one row of a whole file.
struct Rationed<R>(R, Rc<Cell<usize>>);

impl<R: Read> Read for Rationed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(count);
        self.1.set(
            left.ok_or_else(|| io::Error::other("a row is over 1 MiB; is a quote left open?"))?,
        );
        Ok(count)
    }
}

/// The rows that are not blank, each with its line's number.
pub(super) fn rows(
    source: impl Read,
    delimiter: u8,
) -> impl Iterator<Item = Result<(u64, StringRecord)>> {
    let allowance = Rc::new(Cell::new(ROW_BYTES));
    let source = Rationed(source, allowance.clone());
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(source);
    let rows = reader
        .into_byte_records()
        .inspect(move |_| allowance.set(ROW_BYTES));
    let rows = rows.filter(|row| !row.as_ref().is_ok_and(|it| it.as_slice().is_empty()));
    rows.map(|row| {
        let row = row?;
        let line = row.position().map_or(0, csv::Position::line);
        Ok((line, StringRecord::from_byte_record_lossy(row)))
    })
}

pub(super) fn is_blank(cell: &str) -> bool {
    [
        "",
        "-",
        "null",
        "nan",
        "n/a",
        "#n/a",
        "undefined",
        "no data",
    ]
    .iter()
    .any(|it| cell.eq_ignore_ascii_case(it))
}

/// The words of a column's name, in lower case. `requestCount` has two.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (letter, before) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        spaced.extend((letter.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
    }
    spaced
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(str::to_owned)
        .collect()
}

pub(super) fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&&**word))
}

/// How a row says when it is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Clock {
    Written,
    /// A date, and the time of day in the next column.
    InTwo,
    Epoch,
    SerialDay,
    /// So many of this many microseconds since some start.
    Elapsed(f64),
}

pub(super) struct Sheet {
    pub(super) delimiter: u8,
    /// How many rows stand above the data.
    pub(super) first_row: usize,
    /// Empty if there is none.
    pub(super) header: StringRecord,
    /// The first rows of data.
    pub(super) sample: Vec<StringRecord>,
    column: usize,
    clock: Clock,
    order: DateOrder,
}

impl Sheet {
    pub(super) fn of(head: &str, options: &Options) -> Result<Self> {
        let found = [b';', b'\t', b',', b'|'].map(|delimiter| Self::with(head, delimiter));
        // Any delimiter gives one column, and a decimal comma can give too many.
        let mut found: Vec<Self> = found.into_iter().flatten().collect();
        found.sort_by_key(|it| {
            (
                it.sample[0].len() == 1,
                it.header.len() != it.sample[0].len(),
            )
        });
        let lone =
            Self::with(head, 0).filter(|it| !it.header.as_slice().contains([',', ';', '\t', '|']));
        let mut sheet = lone.into_iter().chain(found).next().context(
            "this is no Envoy or nginx access log, no answer to a Prometheus range query, and no CSV \
             with a column of times",
        )?;
        let last = rows(head.as_bytes(), sheet.delimiter)
            .skip(sheet.first_row)
            .take(SAMPLE_ROWS);
        sheet.sample = last.map_while(Result::ok).map(|(_, row)| row).collect();
        let dates = sheet.sample.iter().filter_map(|row| row.get(sheet.column));
        sheet.order = options.dates.map_or_else(|| times::order_of(dates), Ok)?;
        sheet.sample = std::mem::take(&mut sheet.sample)
            .into_iter()
            .filter(|row| sheet.time_in(row).is_some())
            .collect();
        anyhow::ensure!(
            !sheet.sample.is_empty(),
            "no date in it can be read as --dates says"
        );
        Ok(sheet)
    }

    /// The data starts at the first row with a time, if the next has one in the same place.
    fn with(head: &str, delimiter: u8) -> Option<Self> {
        let top = rows(head.as_bytes(), delimiter)
            .take(MOST_TITLE_ROWS)
            .map_while(Result::ok);
        let top: Vec<StringRecord> = top.map(|(_, row)| row).collect();
        (0..top.len()).find_map(|first_row| {
            let header = header_of(&top[..first_row]);
            let clock_in = |row: &StringRecord, column| {
                Clock::of(row, column, header.get(column).unwrap_or(""))
            };
            let clocks = (0..top[first_row].len())
                .filter_map(|column| Some((column, clock_in(&top[first_row], column)?)));
            let mut lasting = clocks.filter(|&(column, clock)| {
                top.get(first_row + 1)
                    .is_none_or(|next| clock_in(next, column) == Some(clock))
            });
            let is_dated = |it: &(usize, Clock)| matches!(it.1, Clock::Written | Clock::InTwo);
            let (column, clock) = lasting.clone().find(is_dated).or_else(|| lasting.next())?;
            let (sample, order) = (vec![top[first_row].clone()], DateOrder::DayFirst);
            Some(Self {
                delimiter,
                first_row,
                header: header.clone(),
                sample,
                column,
                clock,
                order,
            })
        })
    }

    /// Whether its times are only times of day.
    pub(super) fn has_no_dates(&self) -> bool {
        let first = self.sample[0].get(self.column).unwrap_or_default();
        self.clock == Clock::Written && first.find(':').is_some_and(|colon| colon <= 2)
    }

    pub(super) fn holds_time(&self, column: usize) -> bool {
        column == self.column || (self.clock == Clock::InTwo && column == self.column + 1)
    }

    pub(super) fn time_in(&self, row: &StringRecord) -> Option<Micros> {
        let cell = row.get(self.column)?;
        match self.clock {
            Clock::Written => times::written(cell, self.order),
            Clock::InTwo => {
                times::written(&format!("{cell} {}", row.get(self.column + 1)?), self.order)
            }
            Clock::Epoch => times::epoch(instant(cell)?),
            Clock::SerialDay => times::serial_day(instant(cell)?),
            Clock::Elapsed(unit) => Some(instant(cell)? * unit)
                .filter(|&it| it < 1e15)
                .map(|it| it.round() as Micros),
        }
    }
}

/// The last of the rows above the data, or the last two where the lower holds only units.
fn header_of(above: &[StringRecord]) -> StringRecord {
    let is_no_name = |cell: &str| is_blank(cell) || cell.starts_with(['(', '[']);
    match above {
        [.., names, units]
            if names.len() == units.len()
                && !names.iter().any(is_no_name)
                && units.iter().any(is_no_name) =>
        {
            let joined = |(name, unit): (&str, &str)| match is_blank(unit) {
                true => name.to_owned(),
                false => format!("{name} {unit}"),
            };
            names.iter().zip(units).map(joined).collect()
        }
        _ => above.last().cloned().unwrap_or_default(),
    }
}

/// A time as a number, which nobody writes with its thousands set apart unless it is long.
fn instant(cell: &str) -> Option<f64> {
    let plain = cell
        .trim_end_matches('s')
        .replacen(',', ".", 1)
        .parse()
        .ok()
        .filter(|&it: &f64| it >= 0.0);
    let grouped = || {
        [Decimal::Point, Decimal::Comma]
            .into_iter()
            .find_map(|it| numbers::parse(cell, it))
    };
    plain.or_else(|| {
        grouped()
            .filter(|it| it.1.is_empty() && it.0 >= 1e8)
            .map(|it| it.0)
    })
}

impl Clock {
    fn of(row: &StringRecord, column: usize, name: &str) -> Option<Self> {
        let is_time = |text: &str| {
            [DateOrder::DayFirst, DateOrder::MonthFirst]
                .iter()
                .any(|&it| times::written(text, it).is_some())
        };
        let cell = row.get(column)?;
        if is_time(cell) {
            let next = row.get(column + 1).filter(|next| next.contains(':'));
            let is_split = next.is_some_and(|next| is_time(&format!("{cell} {next}")));
            return Some(if is_split { Self::InTwo } else { Self::Written });
        }
        let number = instant(cell)?;
        const NAMES: [&str; 13] = [
            "time",
            "timestamp",
            "date",
            "datetime",
            "t",
            "ts",
            "at",
            "arrival",
            "elapsed",
            "offset",
            "second",
            "seconds",
            "minute",
        ];
        let is_named = has_word(name, &NAMES) && !has_word(name, &["response", "service", "per"]);
        match (times::epoch(number), times::serial_day(number)) {
            (Some(_), _) if is_named || column == 0 => Some(Self::Epoch),
            _ if !is_named => None,
            (_, Some(_)) => Some(Self::SerialDay),
            _ if has_word(name, &["ms", "millis"]) => Some(Self::Elapsed(1e3)),
            _ if has_word(name, &["min", "minute", "minutes"]) => Some(Self::Elapsed(60e6)),
            _ => Some(Self::Elapsed(1e6)),
        }
    }
}
