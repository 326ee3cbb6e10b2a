//! The JSON of a Prometheus range query. Its series are added up.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::options::{Options, Values};
use super::timeline::Timeline;
use super::times::{self, Micros};

/// It is read whole. Prometheus itself stops at 11,000 points for each series.
const MOST_BYTES: u64 = 32 << 20;
const STATUS_LABELS: [&str; 6] = [
    "code",
    "status",
    "status_code",
    "response_code",
    "envoy_response_code",
    "envoy_response_code_class",
];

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
    let Some(Data { result }) = answer.data else {
        bail!("the query failed: {}", answer.error.unwrap_or_default());
    };
    ensure!(!result.is_empty(), "the query matched no series");
    for series in &result {
        let values = series
            .values
            .as_ref()
            .context("this is an instant query; use /api/v1/query_range")?;
        let status = STATUS_LABELS
            .iter()
            .find_map(|label| series.metric.get(*label));
        let failing = status.map(|it| f64::from(it.starts_with(['5', '0']) || it == "429"));
        let point = |&(secs, value): &(f64, &str)| {
            let value = value
                .parse()
                .ok()
                .filter(|it| (0.0..f64::INFINITY).contains(it))?;
            let at = times::epoch(secs)
                .or((0.0..1e8).contains(&secs).then_some((secs * 1e6) as Micros))?;
            Some((at, value, failing))
        };
        let points: Vec<_> = values.iter().filter_map(point).collect();
        // A function such as rate() takes the name away.
        let is_counter = series.metric.get("__name__").is_some_and(|name| {
            !name.contains(':') && (name.ends_with("_total") || name.ends_with("_count"))
        });
        let usual = if is_counter {
            Values::Counter
        } else {
            Values::Rates
        };
        if options.values.is_none() && !is_counter {
            let note = "The query's values are taken for requests a second; for increase(), pass --values counts.";
            timeline
                .notes
                .extend((!timeline.notes.iter().any(|it| it == note)).then(|| note.to_owned()));
        }
        // A series that came and went between two scrapes shows no rate.
        if points.len() > 1 {
            timeline.add_series(points, options.values.unwrap_or(usual))?;
        }
    }
    Ok(())
}
