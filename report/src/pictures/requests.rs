//! Requests a second, in bins fine enough to show a herd.

use stormbreak_measure::summary::ModeSummary;
use stormbreak_measure::{Bins, Series, Slice};
use stormbreak_scenario::{MILLISECOND, SECOND};

use super::view::{
    BAD_NEWS, GOOD_NEWS, REQUESTS, View, bin_width, centred, layer, outcome_band, rates,
    row_height, seconds,
};
use crate::chart::{Axis, Figure, Panel, color};
use crate::text::{grouped, sentence};
use crate::words;

/// Allows bins of 100 ms for runs of up to 40 s.
const MOST_BINS: u64 = 400;
/// A mode that peaks this many times higher than every other would flatten them all.
const DWARFS: f64 = 2.5;

/// One mode's requests, and under them how those ended.
pub(super) fn one_mode(view: &View, mode: &ModeSummary, series: &Series) -> Figure {
    let bins = series.timeline.regrouped(width(view));
    let top = highest(&bins, Slice::arrivals)
        .1
        .max(highest(&bins, |slice| ended(slice) + slice.cancelled).1);
    let y = Axis::new(REQUESTS).range(0.0..top * 1.05);
    let outcomes = [
        layer("succeeded", color::GREEN, &bins, |slice| slice.successes),
        layer("failed", color::RED, &bins, |slice| slice.failures),
        layer("timed out", color::PURPLE, &bins, |slice| slice.timeouts),
        layer("could not be sent", color::GREY, &bins, |slice| {
            slice.unsent
        }),
        layer("cancelled", color::SAND, &bins, |slice| slice.cancelled),
    ];
    let title = view.either(
        "Requests sent to the backend",
        "Requests sent by the clients",
    );
    let verdict = sentence(&words::verdict(mode));
    view.figure(&mode.name, bins.width(), &remark(view))
        .subtitle(format!("{} {verdict}", view.about()))
        .panel_height(200)
        .panel(sent(view, view.timed(title, y.clone()), &bins))
        .panel(
            view.timed("How they ended", y)
                .stack(seconds(bins.width()), outcomes),
        )
}

/// A row for each mode, all on the same axes.
pub(super) fn all_modes(view: &View) -> Figure {
    let width = width(view);
    let lanes: Vec<_> = (view.modes())
        .map(|(mode, series)| (mode, series.timeline.regrouped(width)))
        .collect();
    let mut peaks: Vec<f64> = (lanes.iter())
        .map(|(_, bins)| highest(bins, Slice::arrivals).1)
        .collect();
    peaks.sort_by(f64::total_cmp);
    let top = match peaks[..] {
        [.., _, next, most] if next > 0.0 && most > DWARFS * next => next * 1.15,
        _ => peaks.last().map_or(1.0, |most| most * 1.05),
    };
    let panels = lanes.iter().map(|(mode, bins)| {
        let mut panel = view.timed(&mode.name, Axis::new(REQUESTS).range(0.0..top));
        panel = sent(view, panel.note(words::verdict(mode)), bins)
            .ribbon(outcome_band(bins, |slice| (slice.successes, ended(slice))));
        if let Some(recovered) = mode.recovered {
            panel = panel.note_color(if recovered { GOOD_NEWS } else { BAD_NEWS });
        }
        match highest(bins, Slice::arrivals) {
            (at, peak) if peak > top => {
                let remark = format!("off the scale: {}", grouped(peak));
                panel.text(&remark, color::INK, (at, top))
            }
            _ => panel,
        }
    });
    // Keys go on the last panel, so that they follow every fill in the legend.
    let mut panels: Vec<Panel> = panels.collect();
    let keyed = panels.pop().map(|last| {
        last.key("band under the axis: requests succeeding", color::GREEN)
            .key("failing", color::RED)
    });
    view.figure(
        view.either(
            "the load that each mode puts on the backend",
            "the load that the clients send under each mode",
        ),
        width,
        &remark(view),
    )
    .panel_height(row_height(lanes.len()))
    .panels(panels.into_iter().chain(keyed))
}

fn width(view: &View) -> u64 {
    let is_brief = view.span <= 4 * SECOND;
    let least = if is_brief { 1 } else { 100 * MILLISECOND };
    bin_width(view.timelines(), MOST_BINS, least)
}

/// Explains the words that the verdicts use.
fn remark(view: &View) -> String {
    let any = |says: fn(&ModeSummary) -> bool| view.modes().any(|(mode, _)| says(mode));
    let load = view.either(
        "Load is requests for each call.",
        "Load is the clients' requests for each call, or a service's over its normal load.",
    );
    let load = any(|mode| mode.amplification.is_some()).then_some(load);
    let recovery = any(|mode| mode.recovery_s.is_some())
        .then_some(" Recovery counts from the end of the shading.");
    load.into_iter().chain(recovery).collect()
}

fn sent(view: &View, panel: Panel, bins: &Bins<Slice>) -> Panel {
    let layers = [
        layer("first attempts", color::SKY, bins, |slice| {
            slice.first_attempts
        }),
        layer(view.retries(), color::ORANGE, bins, |slice| slice.retries),
        layer(
            "requests with no attempt number",
            color::BLUE,
            bins,
            |slice| slice.unnumbered,
        ),
    ];
    panel.stack(seconds(bins.width()), layers)
}

fn ended(slice: &Slice) -> u64 {
    slice.successes + slice.failures + slice.timeouts + slice.unsent
}

/// When the rate of `count` is highest, and how high.
fn highest(bins: &Bins<Slice>, count: fn(&Slice) -> u64) -> (f64, f64) {
    let points = centred(bins.width(), rates(bins, count));
    points
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap_or_default()
}
