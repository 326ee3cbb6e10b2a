//! Goodput, offered load, queue depth and latency, with a line for each mode.

use stormbreak_measure::{Bins, Slice};
use stormbreak_scenario::MILLISECOND;

use super::view::{REQUESTS, View, bin_width, centred, seconds};
use crate::chart::{Axis, Figure, Panel, color};
use crate::words::label;

/// Lines cross, so they need smoother data than filled shapes do.
const MOST_BINS: u64 = 100;

pub(super) fn figure(view: &View) -> Figure {
    let bin = bin_width(view.timelines(), MOST_BINS, 100 * MILLISECOND);
    let per_second = |count: u64| count as f64 / seconds(bin);
    let any = |seen: fn(&Slice) -> bool| view.timelines().flat_map(Bins::as_slice).any(seen);
    let has_calls = any(|slice| slice.calls() > 0);
    let panel = |title, note: &str, unit: &str, value: &dyn Fn(&Slice) -> f64| {
        lines(
            view,
            view.timed(title, Axis::new(unit)).note(note),
            bin,
            value,
        )
    };

    let goodput = has_calls.then(|| {
        let succeeded = |slice: &Slice| per_second(slice.calls_succeeded);
        panel(
            "Goodput",
            "calls that succeeded",
            "calls a second",
            &succeeded,
        )
    });
    let arrived = |slice: &Slice| per_second(slice.arrivals());
    let load = panel(
        "Offered load",
        view.either(
            "first attempts and retries",
            "the clients' first attempts and retries",
        ),
        REQUESTS,
        &arrived,
    );
    let queue = any(|slice| slice.queue_depth > 0).then(|| {
        let note = view.either(
            "the longest queue that a request found",
            "the longest queue that a client's request found; those further down are not drawn",
        );
        // With no request to find it, the queue's length is unknown rather than 0.
        let depth = |slice: &Slice| match slice.arrivals() {
            0 => f64::NAN,
            _ => slice.queue_depth.into(),
        };
        panel("Queue depth", note, "requests waiting", &depth)
    });
    let latency = has_calls.then(|| {
        let note = "the mean of the calls that ended, failed ones too";
        let mean = |slice: &Slice| slice.total_latency / slice.calls() as f64 / MILLISECOND as f64;
        panel("Latency", note, "milliseconds", &mean)
    });
    let several = view.modes().nth(1).is_some();
    let remark = if several {
        "Where lines coincide, their colours alternate."
    } else {
        ""
    };
    let subject = view.either(
        "how each mode fares over time",
        "how the clients fare under each mode",
    );
    view.figure(subject, bin, remark)
        .panel_height(170)
        .panels([goodput, Some(load), queue, latency].into_iter().flatten())
}

fn lines(view: &View, mut panel: Panel, bin: u64, value: &dyn Fn(&Slice) -> f64) -> Panel {
    let idle = value(&Slice::default());
    let mut drawn = Vec::new();
    for (index, (mode, series)) in view.modes().enumerate() {
        let bins = series.timeline.regrouped(bin);
        let values = bins.as_slice().iter().map(value).chain([idle]);
        let points: Vec<_> = centred(bin, values)
            .take(view.span.div_ceil(bin) as usize)
            .collect();
        panel = panel.line(&label(mode), color::nth(index), points.iter().copied());
        drawn.push(points);
    }
    // Modes often behave alike, and the last line would hide the others. Each takes a turn on top.
    for (index, points) in drawn.iter().enumerate() {
        let turns = points.windows(2).skip(index).step_by(drawn.len());
        let turns = turns.filter(|pair| pair.iter().all(|(_, y)| !y.is_nan()));
        let gapped = turns.flat_map(|pair| [pair[0], pair[1], (f64::NAN, f64::NAN)]);
        panel = panel.line("", color::nth(index), gapped);
    }
    panel
}
