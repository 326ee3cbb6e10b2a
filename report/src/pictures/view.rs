//! What the pictures of one run share: the time axis, the shading, the titles and the bins.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::time::Duration;

use stormbreak_measure::results::Results;
use stormbreak_measure::summary::ModeSummary;
use stormbreak_measure::{Absorb, Bins, Disturbance, DisturbanceKind, Series, Slice};
use stormbreak_scenario::{Nanos, SECOND};

use crate::chart::{Axis, Cell, Color, Figure, Layer, Panel, color};
use crate::text::{list_of_at_most, milliseconds, sentence, shortened};
use crate::words;

pub(super) const REQUESTS: &str = "requests a second";
/// Darker than the fills, to be legible as text.
pub(super) const GOOD_NEWS: Color = Color(0, 118, 85);
pub(super) const BAD_NEWS: Color = Color(190, 50, 20);

/// Each kind of disturbance, its tint, and its name where windows differ: on one backend, and
/// before the names of services.
const KINDS: [(DisturbanceKind, Color, [&str; 2]); 5] = [
    (
        DisturbanceKind::Failures(0.0),
        color::RED,
        ["requests fail", "requests fail at"],
    ),
    (
        DisturbanceKind::Slowdown(0.0),
        color::PURPLE,
        ["backend slower", "slowdown of"],
    ),
    (
        DisturbanceKind::Workers(0),
        color::INK,
        ["workers change", "workers change at"],
    ),
    (
        DisturbanceKind::Delay(Duration::ZERO),
        color::GREEN,
        ["answers late", "late answers from"],
    ),
    (
        DisturbanceKind::Spike(0.0),
        color::BLUE,
        ["load spike", "load spike at"],
    ),
];

pub(crate) struct View<'a> {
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
    pub(crate) fn new(results: &'a Results) -> Self {
        // Services can work on after the last client has gone.
        let spans = results.series.iter().flat_map(|series| {
            (series.services.iter().map(Bins::span)).chain([series.timeline.span()])
        });
        let span = spans.max().unwrap_or(0);
        Self {
            results,
            span,
            shades: shades(&results.frame.disturbances.iter().collect::<Vec<_>>(), span),
        }
    }

    /// The words that are true of one backend, or those that are true of a graph's clients.
    pub(super) fn either(&self, of_backend: &'static str, of_graph: &'static str) -> &'static str {
        let is_graph = self.results.series.iter().any(|it| it.outline.is_graph());
        if is_graph { of_graph } else { of_backend }
    }

    /// What the attempts after a call's first are.
    pub(super) fn retries(&self) -> &'static str {
        match self.results.summary.modes.iter().any(ModeSummary::hedges) {
            true => "retries and hedges",
            false => "retries",
        }
    }

    pub(super) fn runs(&self) -> u32 {
        self.results.summary.runs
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

    /// The scenario's description, after any warning that must travel with a picture.
    pub(super) fn about(&self) -> String {
        let unsound = words::unsound(&self.results.summary);
        let parts: Vec<_> = unsound
            .into_iter()
            .chain(self.results.about.clone())
            .collect();
        parts.join(" ")
    }

    /// A figure whose footnote says where its data comes from, and then `remark`.
    pub(crate) fn titled(&self, subject: &str, remark: &str) -> Figure {
        let summary = &self.results.summary;
        let source = sentence(&words::source(summary));
        Figure::new(format!("{}: {subject}", summary.scenario))
            .subtitle(self.about())
            .footnote(format!("{source} {remark}"))
    }

    /// Likewise, for one that draws series in bins.
    pub(super) fn figure(&self, subject: &str, bin: u64, remark: &str) -> Figure {
        let drawn = if self.runs() > 1 {
            "The first run is drawn. "
        } else {
            ""
        };
        let bin = milliseconds(seconds(bin) * 1e3);
        self.titled(subject, &format!("{drawn}Bins of {bin}. {remark}"))
    }

    /// A panel over the whole run, with the disturbances shaded.
    pub(crate) fn timed(&self, title: &str, y: Axis) -> Panel {
        self.shaded(title, y, &self.shades)
    }

    /// Likewise, but without the faults of services other than `service`.
    pub(super) fn timed_at(&self, service: &str, title: &str, y: Axis) -> Panel {
        let felt: Vec<&Disturbance> = (self.results.frame.disturbances.iter())
            .filter(|window| window.service.as_ref().is_none_or(|it| it == service))
            .collect();
        self.shaded(title, y, &shades(&felt, self.span))
    }

    fn shaded(&self, title: &str, y: Axis, shades: &[Shade]) -> Panel {
        let x = Axis::new("seconds since the load started").range(0.0..seconds(self.span) * 1.01);
        let mut panel = Panel::new(title, x, y);
        for shade in shades {
            for &(from, to) in &shade.windows {
                panel = panel.window(&shade.label, shade.color, from..to);
            }
        }
        panel
    }
}

fn shades(disturbances: &[&Disturbance], span: Nanos) -> Vec<Shade> {
    let shade = |(kind, color, [in_general, before_names]): (_, _, [&str; 2])| {
        let alike: Vec<&Disturbance> = (disturbances.iter().copied())
            .filter(|window| discriminant(&window.kind) == discriminant(&kind))
            .collect();
        let mut labels: BTreeSet<_> = alike.iter().copied().map(words::disturbance).collect();
        let struck: BTreeSet<_> = (alike.iter().filter_map(|it| it.service.as_deref()))
            .map(shortened)
            .collect();
        let struck: Vec<&str> = struck.iter().map(String::as_str).collect();
        let label = match labels.pop_first().filter(|_| labels.is_empty()) {
            Some(only) => only,
            None if struck.is_empty() => in_general.to_owned(),
            None => format!("{before_names} {}", list_of_at_most(3, &struck)),
        };
        Shade {
            label,
            color,
            windows: joined(&alike, seconds(span) / 1_000.0),
        }
    };
    KINDS.map(shade).into()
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

/// A layer of a stack, as high as the rate of `count`.
pub(super) fn layer<T: Absorb>(
    label: &str,
    color: Color,
    bins: &Bins<T>,
    count: fn(&T) -> u64,
) -> Layer {
    Layer {
        label: label.to_owned(),
        color,
        values: rates(bins, count).collect(),
    }
}

pub(super) fn rates<T: Absorb>(bins: &Bins<T>, count: fn(&T) -> u64) -> impl Iterator<Item = f64> {
    let rate = move |slice| count(slice) as f64 / seconds(bins.width());
    bins.as_slice().iter().map(rate)
}

/// A ribbon of the share that succeeded. `outcomes` gives a bin's successes, and all that ended.
pub(super) fn outcome_band<T: Absorb>(
    bins: &Bins<T>,
    outcomes: fn(&T) -> (u64, u64),
) -> impl Iterator<Item = Cell> {
    let edge = |bin: usize| bin as f64 * seconds(bins.width());
    let busy =
        (bins.as_slice().iter().map(outcomes).enumerate()).filter(|(_, (_, ended))| *ended > 0);
    busy.flat_map(move |(bin, (successes, ended))| {
        let share = successes as f64 / ended as f64;
        let cell = |y, color| Cell {
            x: edge(bin)..edge(bin + 1),
            y,
            color,
        };
        [cell(0.0..share, color::GREEN), cell(share..1.0, color::RED)]
    })
    .filter(|cell| !cell.y.is_empty())
}

/// Rows get lower as there are more of them, so that a picture still fits a screen or two.
pub(super) fn row_height(rows: usize) -> u32 {
    (520 / rows.max(1) as u32).clamp(80, 240)
}

pub(super) fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / SECOND as f64
}
