//! The JSON of a Prometheus range query. Its series are added up.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::options::{Options, Values};
use super::series::{self, Point};
use super::status;
use super::timeline::Timeline;
use super::times::{self, Micros};

/// It is read whole. Prometheus itself stops at 11,000 points for each series.
const MOST_BYTES: u64 = 32 << 20;

#[derive(Deserialize)]
struct Answer<'a> {
    #[serde(borrow)]
    data: Option<Data<'a>>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    result: Vec<Series<'a>>,
}

#[derive(Deserialize)]
struct Series<'a> {
    metric: BTreeMap<String, String>,
    #[serde(borrow)]
    values: Option<Vec<(f64, &'a str)>>,
}

impl Series<'_> {
    fn label(&self, name: &str) -> Option<&str> {
        self.metric.get(name).map(String::as_str)
    }

    /// The labels that say how its requests ended.
    fn statuses(&self) -> impl Iterator<Item = (&str, &str)> {
        let labels = self.metric.iter().map(|(name, value)| (&**name, &**value));
        labels.filter(|it| {
            ["code", "status", "code_class"]
                .iter()
                .any(|end| it.0.ends_with(end))
        })
    }
}

pub(super) fn knows(head: &str) -> bool {
    head.trim_start().starts_with('{')
        && ["\"resultType\"", "\"errorType\""]
            .iter()
            .any(|key| head.contains(key))
}

pub(super) fn read(source: impl Read, options: &Options, timeline: &mut Timeline) -> Result<()> {
    let mut bytes = Vec::new();
    source.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "the limit is {} MiB; put sum() around the query",
        MOST_BYTES >> 20
    );
    let answer: Answer<'_> =
        serde_json::from_slice(&bytes).context("this is not the answer to a range query")?;
    let Some(Data { mut result }) = answer.data else {
        bail!("the query failed: {}", answer.error.unwrap_or_default());
    };
    ensure!(!result.is_empty(), "the query matched no series");
    // Each bucket of a histogram counts the lesser ones, and both ends of a hop may report it.
    for (label, kept) in [("le", "+Inf"), ("reporter", "source")] {
        let is_kept = |it: &Series<'_>| it.label(label).is_none_or(|value| value == kept);
        if result.iter().any(|it| it.label(label) == Some(kept)) && !result.iter().all(is_kept) {
            result.retain(is_kept);
            timeline.note(format!(
                "Only the series with {label}=\"{kept}\" are counted."
            ));
        }
    }
    let mut statuses: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, value) in result.iter().flat_map(Series::statuses) {
        statuses.entry(name).or_default().push(value);
    }
    let readers: BTreeMap<_, _> = (statuses.into_iter())
        .map(|(name, all)| (name, status::reader(all.into_iter())))
        .collect();
    let fails = |(name, value): (&str, &str)| match name.ends_with("class") {
        true => value.starts_with('5'),
        false => readers[name](value).is_some_and(status::is_failure),
    };
    let mut points = Vec::new();
    for (own, number) in result.iter().zip(0..) {
        let values =
            (own.values.as_ref()).context("this is an instant query; use /api/v1/query_range")?;
        let failing = own.statuses().map(fails).max().map(f64::from);
        let point = |&(secs, value): &(f64, &str)| {
            let elapsed = (0.0..1e8).contains(&secs).then_some((secs * 1e6) as Micros);
            Some(Point {
                series: number,
                at: times::epoch(secs).or(elapsed)?,
                value: value
                    .parse()
                    .ok()
                    .filter(|it| (0.0..f64::INFINITY).contains(it))?,
                failing,
            })
        };
        points.extend(values.iter().filter_map(point));
    }
    // A function such as rate() takes the name away, and a recording rule's has a colon.
    let name = result[0].label("__name__").filter(|it| !it.contains(':'));
    let is_counter = |name: &str| {
        ["_total", "_count", "_bucket", "_rq", "_rq_xx"]
            .iter()
            .any(|it| name.ends_with(it))
    };
    let values = options
        .values
        .or(name.is_some_and(is_counter).then_some(Values::Counter));
    if values.is_none() {
        let note = "The query's values are taken for requests a second; for increase(), pass --values \
            counts, and for a running total --values counter.";
        timeline.note(note.to_owned());
    }
    series::add(points, values.unwrap_or(Values::Rates), timeline)
}
