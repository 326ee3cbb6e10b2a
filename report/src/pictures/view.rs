//! What the pictures of one run share: the time axis, the shading, the titles and the bins.

use std::collections::BTreeSet;
use std::mem::discriminant;

use stormbreak_measure::results::Results;
use stormbreak_measure::summary::ModeSummary;
use stormbreak_measure::{Absorb, Bins, Disturbance, DisturbanceKind, Series, Slice};
use stormbreak_scenario::{Nanos, SECOND};

use crate::chart::{Axis, Color, Figure, Panel, color};
use crate::text::{milliseconds, sentence};
use crate::words;

pub(super) const REQUESTS: &str = "requests a second";

pub(super) struct View<'a> {
    results: &'a Results,
    /// From the start of the load to the last event in any mode.
    pub(super) span: Nanos,
    shades: Vec<Shade>,
}

/// The disturbances of one kind.
struct Shade {
    label: String,
    color: Color,
    /// In seconds, sorted and disjoint.
    windows: Vec<(f64, f64)>,
}

impl<'a> View<'a> {
    pub(super) fn new(results: &'a Results) -> Self {
        let spans = results.series.iter().map(|series| series.timeline.span());
        let span = spans.max().unwrap_or(0);
        let kinds = [
            (DisturbanceKind::Failures(0.0), color::RED, "requests fail"),
            (
                DisturbanceKind::Slowdown(0.0),
                color::PURPLE,
                "backend slower",
            ),
            (DisturbanceKind::Spike(0.0), color::BLUE, "load spike"),
        ];
        let shades = kinds.map(|(kind, color, in_general)| {
            let alike: Vec<&Disturbance> = (results.frame.disturbances.iter())
                .filter(|window| discriminant(&window.kind) == discriminant(&kind))
                .collect();
            let mut labels: BTreeSet<_> = alike.iter().copied().map(words::disturbance).collect();
            let only_label = labels.pop_first().filter(|_| labels.is_empty());
            Shade {
                label: only_label.unwrap_or_else(|| in_general.to_owned()),
                color,
                windows: joined(&alike, seconds(span) / 1_000.0),
            }
        });
        Self {
            results,
            span,
            shades: shades.into(),
        }
    }

    pub(super) fn modes(&self) -> impl Iterator<Item = (&'a ModeSummary, &'a Series)> + use<'a> {
        self.results.summary.modes.iter().zip(&self.results.series)
    }

    pub(super) fn timelines(&self) -> impl Iterator<Item = &'a Bins<Slice>> + use<'a> {
        self.results.series.iter().map(|series| &series.timeline)
    }

    /// How many bins of `width` lie wholly within the time in which calls start.
    pub(super) fn load_bins(&self, width: u64) -> usize {
        (self.results.frame.duration.as_nanos() / u128::from(width)) as usize
    }

    pub(super) fn about(&self) -> &'a str {
        self.results.about.as_deref().unwrap_or_default()
    }

    /// A figure whose footnote says where its data comes from, and then `remark`.
    pub(super) fn figure(&self, subject: &str, bin: u64, remark: &str) -> Figure {
        let summary = &self.results.summary;
        let source = sentence(&words::source(summary));
        let drawn = if summary.runs > 1 {
            "The first run is drawn. "
        } else {
            ""
        };
        let bin = milliseconds(seconds(bin) * 1e3);
        Figure::new(format!("{}: {subject}", summary.scenario))
            .subtitle(self.about())
            .footnote(format!("{source} {drawn}Bins of {bin}. {remark}"))
    }

    /// A panel over the whole run, with the disturbances shaded.
    pub(super) fn timed(&self, title: &str, y: Axis) -> Panel {
        let x = Axis::new("seconds since the load started").range(0.0..seconds(self.span) * 1.01);
        let mut panel = Panel::new(title, x, y);
        for shade in &self.shades {
            for &(from, to) in &shade.windows {
                panel = panel.window(&shade.label, shade.color, from..to);
            }
        }
        panel
    }
}

/// Joins windows that overlap, or lie closer than `gap`, which bounds how many are drawn.
fn joined(disturbances: &[&Disturbance], gap: f64) -> Vec<(f64, f64)> {
    let mut windows: Vec<(f64, f64)> = (disturbances.iter())
        .map(|window| (window.from.as_secs_f64(), window.to.as_secs_f64()))
        .collect();
    windows.sort_by(|a, b| a.0.total_cmp(&b.0));
    windows.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1 + gap;
        if touches {
            kept.1 = kept.1.max(next.1);
        }
        touches
    });
    windows
}

/// The narrowest round width, of `least` or more, that fits each of `rows` into about `most` bins.
pub(super) fn bin_width<'a, T: Absorb + 'a>(
    rows: impl Iterator<Item = &'a Bins<T>>,
    most: u64,
    least: u64,
) -> u64 {
    let (recorded, span) = rows.fold((1, 0), |(width, span), row| {
        (row.width().max(width), row.span().max(span))
    });
    let least = (span / most).max(least);
    let mut round = (5..10).flat_map(|power| [10, 20, 25, 50].map(|step| step * 10u64.pow(power)));
    (round.find(|width| *width >= least && width % recorded == 0))
        .unwrap_or_else(|| least.next_multiple_of(recorded))
}

/// Each value at the middle of its bin.
pub(super) fn centred(
    width: u64,
    values: impl IntoIterator<Item = f64>,
) -> impl Iterator<Item = (f64, f64)> {
    let point = move |(bin, value)| ((bin as f64 + 0.5) * seconds(width), value);
    values.into_iter().enumerate().map(point)
}

/// Rows get lower as there are more of them, so that a picture still fits a screen or two.
pub(super) fn row_height(rows: usize) -> u32 {
    (520 / rows.max(1) as u32).clamp(80, 240)
}

pub(super) fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / SECOND as f64
}
