//! Values at points in time, as the requests in each stretch.

use anyhow::{Context, Result, ensure};

use super::options::Values;
use super::timeline::Timeline;
use super::times::{Micros, SECOND};

/// One value of one of the series that are to be added up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) series: u64,
    pub(super) at: Micros,
    pub(super) value: f64,
    /// The share that failed, if that is known.
    pub(super) failing: Option<f64>,
}

/// The median of the gaps between times that differ.
pub(super) fn usual_gap(mut gaps: Vec<Micros>) -> Option<Micros> {
    gaps.retain(|&it| it > 0);
    gaps.sort_unstable();
    gaps.get(gaps.len().checked_sub(1)? / 2).copied()
}

pub(super) fn add(mut points: Vec<Point>, values: Values, timeline: &mut Timeline) -> Result<()> {
    points.sort_by_key(|it| it.at);
    let times: Vec<Micros> = points.iter().map(|it| it.at).collect();
    let gaps: Vec<Micros> = times.windows(2).map(|it| it[1] - it[0]).collect();
    let longest = gaps.iter().copied().max().unwrap_or(0);
    let rises = |pair: &[Point]| pair[0].at < pair[1].at && pair[0].value <= pair[1].value;
    // It is then one counter, whatever text stands beside it.
    if values == Values::Counter && points.windows(2).all(rises) {
        points.iter_mut().for_each(|it| it.series = 0);
    }
    points.sort_by_key(|it| it.series);
    let own = points.windows(2).filter(|it| it[0].series == it[1].series);
    let step = usual_gap(own.map(|it| it[1].at - it[0].at).collect()).or(usual_gap(gaps));
    let step = step.context("a series takes at least two points in time")?;
    timeline.align(times[0], step);
    let per = match values {
        Values::Rates => Some(SECOND),
        Values::PerMinute => Some(60 * SECOND),
        Values::Counts | Values::Arrivals => None,
        Values::Counter => return add_counters(&points, timeline),
    };
    if per.is_some() && longest > 2 * step {
        let secs = longest / SECOND;
        timeline.note(format!(
            "A rate is taken to hold until the next, across gaps of up to {secs}s."
        ));
    }
    let mut instants = points
        .chunk_by(|a, b| (a.series, a.at) == (b.series, b.at))
        .peekable();
    while let Some(alike) = instants.next() {
        let Point { series, at, .. } = alike[0];
        let next = instants
            .peek()
            .map(|it| it[0])
            .filter(|it| it.series == series);
        let own_end =
            (next.map(|it| it.at).filter(|it| it - at <= step * 3 / 2)).unwrap_or(at + step);
        let Some(per) = per else {
            (alike.iter()).for_each(|it| timeline.spread(at..own_end, it.value, it.failing));
            continue;
        };
        if alike.len() > 1 {
            timeline.note("Rates with the same time and labels are averaged.".to_owned());
        }
        // A rate holds across a gap, unless other series go on without this one.
        let any_next = times.get(times.partition_point(|&it| it <= at));
        let end = any_next.map_or(own_end, |&it| it.max(own_end));
        for it in alike {
            let count = it.value * (end - at) as f64 / per as f64;
            timeline.spread(at..end, count / alike.len() as f64, it.failing);
        }
    }
    Ok(())
}

fn add_counters(points: &[Point], timeline: &mut Timeline) -> Result<()> {
    for pair in points.windows(2).filter(|it| it[0].series == it[1].series) {
        let (now, next) = (pair[0], pair[1]);
        ensure!(
            now.at < next.at,
            "a counter has two values at one time; give each counter a column, or a label that is no number"
        );
        // One that fell has started again.
        let count = next.value
            - if next.value < now.value {
                0.0
            } else {
                now.value
            };
        timeline.spread(now.at..next.at, count, now.failing);
    }
    Ok(())
}
