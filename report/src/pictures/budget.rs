//! A budget moving, under the success and load that moved it.

use stormbreak_measure::{Knobs, Series, Slice};
use stormbreak_scenario::SECOND;

use super::view::{REQUESTS, View, bin_width, centred, seconds};
use crate::chart::{Axis, Color, Figure, color};

/// One for each mode drawn. More lines than these could not be followed.
const COLORS: [Color; 4] = [color::BLUE, color::ORANGE, color::GREY, color::GREEN];
const ISTIO_KNOBS: &[(&str, &str)] = &[
    ("percent", "% of attempts in flight"),
    ("minimum", "retries at once"),
];
const BUCKET_KNOBS: &[(&str, &str)] = &[
    ("refill rate", "retries a second"),
    ("capacity", "retries"),
    ("earned by a success", "retries"),
];

/// `None` unless some mode's budget is known. Modes whose budget moved most come first.
pub(super) fn figure(view: &View) -> Option<Figure> {
    let mut modes: Vec<_> = view.modes().collect();
    modes.sort_by_key(|(_, series)| std::cmp::Reverse(series.budgets.len()));
    let is_bucket = |knobs: &Knobs| matches!(knobs, Knobs::Bucket { .. });
    let buckets = is_bucket(&modes.first()?.1.budgets.last()?.1);
    let lines =
        || (modes.iter().zip(COLORS)).map(|((mode, series), color)| (&*mode.name, color, *series));

    let width = bin_width(view.timelines(), 200, SECOND);
    // The bins in which the last calls drain would show a drop in load that is not the budget's.
    let whole_bins = view.load_bins(width).max(1);
    let over_time = |title: &str, y: Axis, value: &dyn Fn(&Slice) -> f64| {
        lines().fold(view.timed(title, y), |panel, (name, color, series)| {
            let bins = series.timeline.regrouped(width);
            panel.line(
                name,
                color,
                centred(width, bins.as_slice().iter().take(whole_bins).map(value)),
            )
        })
    };
    let share = Axis::new("of calls that ended").percent().range(0.0..1.0);
    let success = over_time("Success", share, &|slice| {
        slice.calls_succeeded as f64 / slice.calls() as f64
    });
    let title = view.either("Load on the backend", "Load from the clients");
    let load = over_time(title, Axis::new(REQUESTS), &|slice| {
        slice.arrivals() as f64 / seconds(width)
    });

    let knobs = if buckets { BUCKET_KNOBS } else { ISTIO_KNOBS };
    let knob_panels = knobs.iter().enumerate().map(|(knob, (title, unit))| {
        let held = |series: &Series| -> Vec<(f64, f64)> {
            let end = series
                .budgets
                .last()
                .map(|&(at, budget)| (at.max(view.span), budget));
            let value = |budget: Knobs| {
                if is_bucket(&budget) == buckets {
                    budget.values()[knob]
                } else {
                    f64::NAN
                }
            };
            (series.budgets.iter().copied().chain(end))
                .map(|(at, budget)| (seconds(at), value(budget)))
                .collect()
        };
        let panel = view.timed(&format!("Budget: {title}"), Axis::new(*unit));
        lines().fold(panel, |panel, (name, color, series)| {
            panel.steps(name, color, held(series))
        })
    });
    let remark = if buckets {
        ""
    } else {
        "The retries allowed at once are the larger of the percent and the minimum."
    };
    let figure = view.figure("the retry budget over time", width, remark);
    Some(
        figure
            .panel_height(130)
            .panels([success, load])
            .panels(knob_panels),
    )
}
