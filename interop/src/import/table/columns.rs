//! What a table's columns mean, as far as their names, their units and the rows' times say.

use anyhow::{Context, Result, bail};

use super::sheet::{Sheet, has_word, is_blank, words};
use crate::import::options::{Decimal, Options, Values};
use crate::import::times::SECOND;
use crate::import::{numbers, series, status};

/// Rows are steps of a series if this share of the gaps between them are alike.
const REGULAR: f64 = 0.7;
const ERRORS: [&str; 6] = ["error", "errors", "5xx", "failed", "failures", "failure"];
const LATENCY: [&str; 7] = ["latency", "duration", "took", "rt", "p50", "p95", "p99"];
const LOAD: [&str; 12] = [
    "requests",
    "request",
    "req",
    "reqs",
    "calls",
    "hits",
    "rps",
    "qps",
    "rpm",
    "rate",
    "count",
    "throughput",
];

pub(super) enum Layout {
    Arrivals(Arrivals),
    Series(Series),
}

/// A column of statuses, and how to read its cells.
pub(super) type Statuses = (usize, fn(&str) -> Option<u16>);

pub(super) struct Arrivals {
    pub(super) status: Option<Statuses>,
    pub(super) id: Option<usize>,
    pub(super) path: Option<usize>,
    /// With the seconds in its unit.
    pub(super) latency: Option<(usize, f64)>,
    pub(super) decimal: Decimal,
}

pub(super) struct Series {
    /// Each with the status of its requests, if its name gives that.
    pub(super) load: Vec<(usize, Option<u16>)>,
    /// The columns that tell one series from another, where each has rows of its own.
    pub(super) labels: Vec<usize>,
    pub(super) status: Option<Statuses>,
    /// What a value is divided by: the seconds in an hour, if it is so many an hour.
    pub(super) seconds: f64,
    pub(super) note: Option<String>,
    /// With whether it is in percent.
    pub(super) errors: Option<(usize, bool)>,
    pub(super) values: Values,
    pub(super) decimal: Decimal,
}

pub(super) fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "s" | "sec" | "secs" | "seconds" => 1.0,
        "ms" | "millis" | "milliseconds" => 1e-3,
        "us" | "µs" | "micros" => 1e-6,
        _ => return None,
    })
}

/// What a column's name or a cell's unit says that its values are, once divided by that number.
fn values_in(text: &str) -> Option<(Values, f64)> {
    let words = words(&text.replace('/', " per "));
    let per = |units: &[&str]| {
        words
            .windows(2)
            .any(|it| it[0] == "per" && units.contains(&&*it[1]))
    };
    if per(&["h", "hr", "hour"]) {
        Some((Values::Rates, 3600.0))
    } else if per(&["d", "day"]) {
        Some((Values::Rates, 86_400.0))
    } else if per(&["m", "min", "minute"]) || has_word(text, &["rpm", "qpm", "opm"]) {
        Some((Values::PerMinute, 1.0))
    } else if per(&["s", "sec", "second"])
        || has_word(
            text,
            &["rps", "qps", "tps", "reqps", "ops", "rate", "irate"],
        )
    {
        Some((Values::Rates, 1.0))
    } else {
        has_word(text, &["count", "increase"]).then_some((Values::Counts, 1.0))
    }
}

struct Columns<'a> {
    sheet: &'a Sheet,
    options: &'a Options,
}

impl Layout {
    pub(super) fn of(sheet: &Sheet, options: &Options) -> Result<Self> {
        let columns = Columns { sheet, options };
        let step = columns.step();
        let loads = columns.loads();
        let is_named = loads
            .iter()
            .any(|&it| has_word(columns.name(it), &LOAD) || columns.says(it).is_some());
        let is_series = match options.values {
            Some(values) => values != Values::Arrivals,
            None => {
                // Requests may be stamped to the second, and are seldom stamped more coarsely.
                let is_plainly_steps = match step {
                    Some(SECOND) => !loads.is_empty() && !columns.repeats_a_time(),
                    step => {
                        step > Some(SECOND) && columns.all().any(|it| columns.unit(it).is_some())
                    }
                };
                let has_values = loads
                    .iter()
                    .any(|&it| has_word(columns.name(it), &["value"]));
                let is_a_log = columns.status().or(columns.id()).is_some();
                !options.column.is_empty()
                    || is_named
                    || (is_plainly_steps && !is_a_log)
                    || (has_values && step.is_some() && columns.id().is_none())
            }
        };
        match is_series {
            true => columns.series(loads, step).map(Self::Series),
            false => columns.arrivals().map(Self::Arrivals),
        }
    }
}

impl<'a> Columns<'a> {
    fn name(&self, column: usize) -> &'a str {
        self.sheet.header.get(column).unwrap_or("")
    }

    fn all(&self) -> impl Iterator<Item = usize> + use<'a> {
        let (sheet, width) = (
            self.sheet,
            self.sheet.sample[0].len().max(self.sheet.header.len()),
        );
        (0..width).filter(move |&it| !sheet.holds_time(it))
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &'a str> + use<'a> {
        self.sheet
            .sample
            .iter()
            .filter_map(move |row| row.get(column))
            .filter(|it| !is_blank(it))
    }

    /// The unit of its values. `None` if they are no numbers. One bad cell is named when it is read.
    fn unit(&self, column: usize) -> Option<&'a str> {
        let marks = [Decimal::Point, Decimal::Comma];
        let unit = |cell| {
            marks
                .into_iter()
                .find_map(|it| Some(numbers::parse(cell, it)?.1))
        };
        self.cells(column).take(2).find_map(unit)
    }

    fn says(&self, column: usize) -> Option<(Values, f64)> {
        (self.unit(column).and_then(values_in)).or(values_in(self.name(column)))
    }

    fn is_percent(&self, column: usize) -> bool {
        let name = self.name(column);
        name.contains('%') || has_word(name, &["percent", "pct"]) || self.unit(column) == Some("%")
    }

    /// Whether its numbers are requests. An "error rate" with no unit may be a share.
    fn counts_requests(&self, column: usize) -> bool {
        let is_bare = self.unit(column).is_none_or(str::is_empty);
        let may_be_a_share = is_bare && has_word(self.name(column), &["rate", "ratio", "share"]);
        !(may_be_a_share || self.is_percent(column))
    }

    /// The status of its requests, if it is named as `2xx` or `Success rps` is.
    fn status_in_name(&self, column: usize) -> Option<u16> {
        let words = words(self.name(column));
        words
            .iter()
            .filter_map(|it| status::of_text(it))
            .find(|it| (100..600).contains(it))
    }

    /// Whether they are the requests that succeeded and those that did not.
    fn splits_by_status(&self, columns: &[usize]) -> bool {
        let statuses: Option<Vec<u16>> =
            columns.iter().map(|&it| self.status_in_name(it)).collect();
        statuses.is_some_and(|all| all.len() > 1 && all.iter().any(|&it| !status::is_failure(it)))
    }

    fn named(&self, wanted: &[&str]) -> Option<usize> {
        self.all().find(|&it| has_word(self.name(it), wanted))
    }

    fn status(&self) -> Option<usize> {
        self.named(&["status", "code"])
    }

    fn statuses(&self) -> Option<Statuses> {
        self.status().map(|it| (it, status::reader(self.cells(it))))
    }

    fn id(&self) -> Option<usize> {
        let ends = [
            &["request", "id"][..],
            &["requestid"],
            &["req", "id"],
            &["call", "id"],
        ];
        self.all().find(|&it| {
            let words = words(self.name(it));
            ends.iter()
                .any(|end| words.iter().rev().take(end.len()).eq(end.iter().rev()))
        })
    }

    fn is_latency(&self, column: usize) -> bool {
        let name = self.name(column);
        has_word(name, &LATENCY) && values_in(name).is_none()
            || has_word(name, &["time", "ms"])
            || self.unit(column).and_then(seconds_in).is_some()
    }

    /// The columns of numbers that may be the load.
    fn loads(&self) -> Vec<usize> {
        let is_other = |it| {
            has_word(self.name(it), &ERRORS)
                || has_word(
                    self.name(it),
                    &["id", "bytes", "size", "tokens", "retry", "attempt"],
                )
                || self.is_latency(it)
                || [self.status(), self.id()].contains(&Some(it))
        };
        self.all()
            .filter(|&it| self.unit(it).is_some() && !is_other(it))
            .collect()
    }

    fn gaps(&self) -> Vec<i64> {
        let mut times: Vec<_> = self
            .sheet
            .sample
            .iter()
            .filter_map(|row| self.sheet.time_in(row))
            .collect();
        times.sort_unstable();
        times.windows(2).map(|it| it[1] - it[0]).collect()
    }

    fn repeats_a_time(&self) -> bool {
        self.gaps().contains(&0)
    }

    /// The time from row to row, if that is regular.
    fn step(&self) -> Option<i64> {
        let mut gaps = self.gaps();
        gaps.retain(|&gap| gap > 0);
        let usual = series::usual_gap(gaps.clone())?;
        let alike = gaps
            .iter()
            .filter(|&&gap| (gap - usual).abs() <= usual / 50)
            .count();
        (alike as f64 >= REGULAR * gaps.len() as f64).then_some(usual)
    }

    fn decimal(&self, columns: impl Iterator<Item = usize>) -> Result<Decimal> {
        // A file with commas between its cells comes from where the point is the decimal mark.
        let usual = (self.sheet.delimiter == b',').then_some(Decimal::Point);
        let cells = columns.flat_map(|it| self.cells(it));
        self.options
            .decimal
            .map_or_else(|| numbers::decimal_of(cells, usual), Ok)
    }

    fn arrivals(&self) -> Result<Arrivals> {
        // A latency whose unit is not given is left out.
        let latency = self.all().filter(|&it| self.is_latency(it)).find_map(|it| {
            let in_name = words(self.name(it))
                .iter()
                .find_map(|word| seconds_in(word));
            Some((it, seconds_in(self.unit(it)?).or(in_name)?))
        });
        Ok(Arrivals {
            status: self.statuses(),
            id: self.id(),
            path: self.named(&["path", "url", "uri", "route"]),
            latency,
            decimal: self.decimal(latency.iter().map(|it| it.0))?,
        })
    }

    fn chosen(&self, mut loads: Vec<usize>) -> Result<Vec<usize>> {
        let names = |columns: &[usize]| {
            columns
                .iter()
                .map(|&it| format!("`{}`", self.name(it)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        if !self.options.column.is_empty() {
            let find = |name: &String| {
                let found = self
                    .all()
                    .find(|&it| self.name(it).eq_ignore_ascii_case(name.trim()));
                found.with_context(|| {
                    format!(
                        "no column is named `{name}`; there are {}",
                        names(&self.all().collect::<Vec<_>>())
                    )
                })
            };
            return self.options.column.iter().map(find).collect();
        }
        // Each is then one part of the load.
        if !loads.is_empty() && loads.iter().all(|&it| self.status_in_name(it).is_some()) {
            let is_part = |&it: &usize| {
                self.status_in_name(it).is_some()
                    && self.counts_requests(it)
                    && !self.is_latency(it)
            };
            let parts: Vec<usize> = self.all().filter(is_part).collect();
            if self.splits_by_status(&parts) {
                return Ok(parts);
            }
        }
        if loads.iter().any(|&it| has_word(self.name(it), &LOAD)) {
            loads.retain(|&it| has_word(self.name(it), &LOAD) || self.says(it).is_some());
        }
        match loads.len() {
            0 => {
                bail!("no column holds the load; name it with --column, or pass --values arrivals")
            }
            1 => Ok(loads),
            _ => bail!(
                "{} could each be the load; name one with --column, or several to add them up",
                names(&loads)
            ),
        }
    }

    fn series(&self, loads: Vec<usize>, step: Option<i64>) -> Result<Series> {
        let load = self.chosen(loads)?;
        let said = (self.options.values.map(|it| (it, 1.0))).or(self.says(load[0]));
        // A count for each second is a rate.
        let Some((values, seconds)) =
            said.or((step == Some(SECOND)).then_some((Values::Rates, 1.0)))
        else {
            bail!(
                "the values of `{}` could be counts for each row or rates; say which with --values \
                 counts or --values rates (requests a second)",
                self.name(load[0])
            );
        };
        let errors = self
            .named(&ERRORS)
            .filter(|it| !load.contains(it) && values != Values::Counter);
        let decimal = self.decimal(load.iter().copied().chain(errors))?;
        let is_plain = |&it: &usize| self.is_percent(it) || self.counts_requests(it);
        let note = errors.filter(|it| !is_plain(it)).map(|it| {
            format!(
                "`{}` is left out, since it could be a share or so many a second; name it `errors` or `errors %`.",
                self.name(it)
            )
        });
        let is_label = |&it: &usize| {
            self.unit(it).is_none()
                || has_word(
                    self.name(it),
                    &["id", "status", "code", "pod", "shard", "instance", "host"],
                )
        };
        let is_split = self.splits_by_status(&load);
        Ok(Series {
            labels: self
                .all()
                .filter(|it| !load.contains(it) && is_label(it))
                .collect(),
            load: (load
                .iter()
                .map(|&it| (it, self.status_in_name(it).filter(|_| is_split))))
            .collect(),
            status: self.statuses(),
            seconds,
            note,
            errors: errors.filter(is_plain).map(|it| (it, self.is_percent(it))),
            values,
            decimal,
        })
    }
}
