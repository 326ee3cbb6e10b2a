//! Values at points in time, as the requests in each stretch.

use anyhow::{Result, ensure};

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

pub(super) fn add(mut points: Vec<Point>, values: Values, timeline: &mut Timeline) -> Result<()> {
    let mut times: Vec<Micros> = points.iter().map(|it| it.at).collect();
    times.sort_unstable();
    times.dedup();
    let mut gaps: Vec<Micros> = times.windows(2).map(|it| it[1] - it[0]).collect();
    ensure!(
        !gaps.is_empty(),
        "a series takes at least two points in time"
    );
    gaps.sort_unstable();
    let (step, longest) = (gaps[(gaps.len() - 1) / 2], gaps[gaps.len() - 1]);
    timeline.align(times[0], step);
    points.sort_by_key(|it| (it.series, it.at));
    // A series that has no point where the others have is at zero there.
    let end = |at| *(times.get(times.partition_point(|&it| it <= at))).unwrap_or(&(at + step));
    let per = match values {
        Values::Rates => SECOND,
        Values::PerMinute => 60 * SECOND,
        Values::Counts | Values::Arrivals => {
            for it in points {
                timeline.spread(it.at..end(it.at).min(it.at + step), it.value, it.failing);
            }
            return Ok(());
        }
        Values::Counter => return add_counters(&points, timeline),
    };
    if longest > 2 * step {
        let secs = longest / SECOND;
        timeline.note(format!(
            "A rate is taken to hold until the next, across gaps of up to {secs}s."
        ));
    }
    for alike in points.chunk_by(|a, b| (a.series, a.at) == (b.series, b.at)) {
        if alike.len() > 1 {
            timeline.note("Rates with the same time and labels are averaged.".to_owned());
        }
        for it in alike {
            let count = it.value * (end(it.at) - it.at) as f64 / per as f64;
            timeline.spread(it.at..end(it.at), count / alike.len() as f64, it.failing);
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
