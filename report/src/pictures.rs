//! The pictures of a comparison.

use std::collections::HashSet;

use stormbreak_scenario::measure::{Absorb, Bins, Series, Slice, WAIT_GROUPS};
use stormbreak_scenario::results::Results;
use stormbreak_scenario::summary::ModeSummary;

use crate::chart::{Axis, Color, Figure, Layer, Panel, color};
use crate::folder::file_name;
use crate::text::{grouped, milliseconds};
use crate::words;

const SECOND: f64 = 1e9;
const REQUESTS: &str = "requests a second";
/// Bins of 100 ms, which show a herd, for runs of up to 40 s.
const FINE_BINS: u64 = 400;
/// Lines cross, so they need smoother data than filled shapes do.
const LINE_BINS: u64 = 100;
const WAIT_BINS: u64 = 130;
/// A mode that peaks this many times higher than every other would flatten them all.
const DWARFS: f64 = 2.5;

pub(crate) struct Picture {
    pub(crate) file: String,
    /// What it shows, for a reader who cannot see it.
    pub(crate) caption: String,
    pub(crate) figure: Figure,
}

/// The pictures that compare modes, then one for each mode.
pub(crate) fn pictures(results: &Results) -> Vec<Picture> {
    let view = View::new(results);
    let mut taken = HashSet::new();
    let mut pictures = Vec::new();
    let mut add = |name: &str, caption: String, figure: Figure| {
        let mut stem = file_name(name);
        // Some file systems ignore case, and a mode may have the name of another picture.
        while !taken.insert(stem.to_lowercase()) {
            stem.push('_');
        }
        let file = format!("{stem}.png");
        pictures.push(Picture {
            file,
            caption,
            figure,
        });
    };
    let caption = "Requests a second under each mode, on common axes";
    add("all-modes", caption.to_owned(), view.all_modes());
    let caption = "Goodput, offered load, queue depth and latency over time";
    add("over-time", caption.to_owned(), view.over_time());
    if let Some(figure) = view.waits() {
        add("waits", "The waits between attempts".to_owned(), figure);
    }
    for (mode, series) in view.modes() {
        let caption = format!("Requests and their outcomes under {}", mode.name);
        add(&mode.name, caption, view.one_mode(mode, series));
    }
    pictures
}

/// What the pictures of one run share.
struct View<'a> {
    results: &'a Results,
    /// Nanoseconds from the start of the load to the last event in any mode.
    span: u64,
    /// The width of the finest bins drawn, in nanoseconds.
    bin: u64,
}

impl<'a> View<'a> {
    fn new(results: &'a Results) -> Self {
        let timelines = || results.series.iter().map(|series| &series.timeline);
        let span = timelines().map(Bins::span).max().unwrap_or(0);
        Self {
            results,
            span,
            bin: bin_width(
                timelines(),
                FINE_BINS,
                if span > 4_000_000_000 { 100 } else { 1 },
            ),
        }
    }

    fn modes(&self) -> impl Iterator<Item = (&'a ModeSummary, &'a Series)> + use<'a> {
        self.results.summary.modes.iter().zip(&self.results.series)
    }

    fn one_mode(&self, mode: &ModeSummary, series: &Series) -> Figure {
        let bins = series.timeline.regrouped(self.bin);
        let ended =
            |slice: &Slice| slice.successes + slice.failures + slice.timeouts + slice.unsent;
        let top = highest(&bins, Slice::arrivals)
            .1
            .max(highest(&bins, ended).1);
        let y = Axis::new(REQUESTS).range(0.0..top * 1.05);
        let sent = self.timed("Requests sent to the backend", y.clone());
        let outcomes = [
            layer("succeeded", color::GREEN, &bins, |slice| slice.successes),
            layer("failed", color::RED, &bins, |slice| slice.failures),
            layer("timed out", color::PURPLE, &bins, |slice| slice.timeouts),
            layer("could not be sent", color::GREY, &bins, |slice| {
                slice.unsent
            }),
        ];
        self.figure(&mode.name, self.bin)
            .subtitle(sentence(&words::verdict(mode)))
            .panel_height(200)
            .panel(requests(sent, &bins))
            .panel(
                self.timed("How they ended", y)
                    .stack(seconds(self.bin), outcomes),
            )
    }

    fn all_modes(&self) -> Figure {
        let lanes: Vec<_> = (self.modes())
            .map(|(mode, series)| (mode, series.timeline.regrouped(self.bin)))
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
            let panel = self.timed(&mode.name, Axis::new(REQUESTS).range(0.0..top));
            let mut panel = requests(panel.note(words::verdict(mode)), bins);
            let successes = rates(bins, |slice| slice.successes);
            if successes.iter().any(|&rate| rate > 0.0) {
                let points = centred(bins.width(), successes);
                panel = panel.line("requests that succeeded", color::INK, points);
            }
            match highest(bins, Slice::arrivals) {
                (at, peak) if peak > top => {
                    let remark = format!("off the scale: {}", grouped(peak));
                    panel.text(&remark, color::INK, (at, top))
                }
                _ => panel,
            }
        });
        self.figure("the load that each mode puts on the backend", self.bin)
            .subtitle(self.results.about.clone().unwrap_or_default())
            .panel_height(row_height(lanes.len()))
            .panels(panels)
    }

    fn over_time(&self) -> Figure {
        let timelines = || self.results.series.iter().map(|series| &series.timeline);
        let bin = bin_width(timelines(), LINE_BINS, 100);
        let per_second = |count: u64| count as f64 / seconds(bin);
        let lines = |panel: Panel, idle: f64, value: &dyn Fn(&Slice) -> f64| {
            (self.modes().enumerate()).fold(panel, |panel, (index, (mode, series))| {
                let bins = series.timeline.regrouped(bin);
                let values = bins.as_slice().iter().map(value).chain([idle]);
                let points = centred(bin, values).take(self.span.div_ceil(bin) as usize);
                panel.line(&mode.name, color::nth(index), points)
            })
        };
        let any = |seen: fn(&Slice) -> bool| timelines().flat_map(Bins::as_slice).any(seen);
        let has_calls = any(|slice| slice.calls() > 0);

        let mut panels = Vec::new();
        if has_calls {
            let panel = self.timed("Goodput", Axis::new("calls a second"));
            let goodput = |slice: &Slice| per_second(slice.calls_succeeded);
            panels.push(lines(panel.note("calls that succeeded"), 0.0, &goodput));
        }
        let panel = self.timed("Offered load", Axis::new(REQUESTS));
        let load = |slice: &Slice| per_second(slice.arrivals());
        panels.push(lines(panel.note("first attempts and retries"), 0.0, &load));
        if any(|slice| slice.queue_depth > 0) {
            let panel = self.timed("Queue depth", Axis::new("requests waiting"));
            let depth = |slice: &Slice| slice.queue_depth.into();
            panels.push(lines(panel.note("the most in each bin"), 0.0, &depth));
        }
        if has_calls {
            let panel = self.timed("Latency", Axis::new("milliseconds"));
            let panel = panel.note("the mean of the calls that ended, failed ones too");
            let mean = |slice: &Slice| slice.total_latency / slice.calls() as f64 / 1e6;
            panels.push(lines(panel, f64::NAN, &mean));
        }
        self.figure("the modes over time", bin)
            .subtitle(self.results.about.clone().unwrap_or_default())
            .panel_height(170)
            .panels(panels)
    }

    fn waits(&self) -> Option<Figure> {
        let waited = || (self.modes()).filter(|(_, series)| series.waits.span() > 0);
        let span = waited().map(|(_, series)| series.waits.span()).max()?;
        let bin = bin_width(waited().map(|(_, series)| &series.waits), WAIT_BINS, 1);
        let (unit, per_unit) = if span > 2_000_000_000 {
            ("seconds", SECOND)
        } else {
            ("milliseconds", 1e6)
        };
        let end = (span.div_ceil(bin) + 1) as f64 * bin as f64 / per_unit;
        let panels = waited().map(|(mode, series)| {
            let bins = series.waits.regrouped(bin);
            let layers = (0..WAIT_GROUPS).map(|group| Layer {
                label: match group + 1 {
                    WAIT_GROUPS => "before later retries".to_owned(),
                    retry => format!("before retry {retry}"),
                },
                color: [
                    color::BLUE,
                    color::ORANGE,
                    color::GREEN,
                    color::PURPLE,
                    color::GREY,
                ][group],
                values: bins
                    .as_slice()
                    .iter()
                    .map(|counts| counts.0[group] as f64)
                    .collect(),
            });
            let total: u64 = bins.as_slice().iter().flat_map(|counts| counts.0).sum();
            let x = Axis::new(format!("length of the wait, in {unit}")).range(0.0..end);
            Panel::new(&mode.name, x, Axis::new("waits"))
                .note(format!("{} in all", grouped(total as f64)))
                .stack(bin as f64 / per_unit, layers)
        });
        let figure = self.figure("how long calls waited between attempts", bin);
        let figure = figure.subtitle("Each mode has its own vertical scale.");
        Some(
            figure
                .panel_height(row_height(waited().count()))
                .panels(panels),
        )
    }

    fn figure(&self, subject: &str, bin: u64) -> Figure {
        let summary = &self.results.summary;
        let mut footnote = sentence(&words::source(summary));
        if summary.runs > 1 {
            footnote += " The first run is drawn.";
        }
        footnote += &format!(" Bins of {}.", milliseconds(bin as f64 / 1e6));
        Figure::new(format!("{}: {subject}", summary.scenario)).footnote(footnote)
    }

    /// A panel over the whole run, with the disturbances shaded.
    fn timed(&self, title: &str, y: Axis) -> Panel {
        let end = seconds(self.span) * 1.01;
        let x = Axis::new("seconds since the load started").range(0.0..end);
        let windows = &self.results.frame.disturbances;
        let mut kinds: Vec<String> = windows.iter().map(words::disturbance).collect();
        let mut seen = HashSet::new();
        kinds.retain(|kind| seen.insert(kind.clone()));
        let label = kinds.join(" / ");
        windows
            .iter()
            .fold(Panel::new(title, x, y), |panel, window| {
                panel.window(&label, window.from.as_secs_f64()..window.to.as_secs_f64())
            })
    }
}

fn requests(panel: Panel, bins: &Bins<Slice>) -> Panel {
    let layers = [
        layer("first attempts", color::SKY, bins, |slice| {
            slice.first_attempts
        }),
        layer("retries", color::ORANGE, bins, |slice| slice.retries),
        layer(
            "requests without an attempt number",
            color::BLUE,
            bins,
            |slice| slice.unnumbered,
        ),
    ];
    panel.stack(seconds(bins.width()), layers)
}

fn layer(label: &str, color: Color, bins: &Bins<Slice>, count: fn(&Slice) -> u64) -> Layer {
    Layer {
        label: label.to_owned(),
        color,
        values: rates(bins, count),
    }
}

fn rates(bins: &Bins<Slice>, count: fn(&Slice) -> u64) -> Vec<f64> {
    let rate = |slice| count(slice) as f64 / seconds(bins.width());
    bins.as_slice().iter().map(rate).collect()
}

/// When the rate of `count` is highest, and how high.
fn highest(bins: &Bins<Slice>, count: fn(&Slice) -> u64) -> (f64, f64) {
    let points = centred(bins.width(), rates(bins, count));
    points
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap_or_default()
}

/// Each value at the middle of its bin.
fn centred(width: u64, values: impl IntoIterator<Item = f64>) -> impl Iterator<Item = (f64, f64)> {
    let point = move |(bin, value)| ((bin as f64 + 0.5) * seconds(width), value);
    values.into_iter().enumerate().map(point)
}

/// The narrowest round width, of at least `least_ms`, that suits all of `rows` in `most` bins.
fn bin_width<'a, T: Absorb + 'a>(
    rows: impl Iterator<Item = &'a Bins<T>>,
    most: u64,
    least_ms: u64,
) -> u64 {
    let (recorded, span) = rows.fold((1, 0), |(width, span), row| {
        (row.width().max(width), row.span().max(span))
    });
    let least = (span / most).max(least_ms * 1_000_000);
    let round =
        (6..=10).flat_map(|power| [10, 20, 25, 50].map(|step| step * 10u64.pow(power) / 10));
    (round
        .into_iter()
        .find(|width| *width >= least && width % recorded == 0))
    .unwrap_or_else(|| least.next_multiple_of(recorded))
}

/// Rows get lower as there are more of them, so that a picture still fits a screen or two.
fn row_height(rows: usize) -> u32 {
    (560 / rows.max(1) as u32).clamp(84, 240)
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / SECOND
}

fn sentence(phrase: &str) -> String {
    let mut letters = phrase.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain(['.']).collect()
}
