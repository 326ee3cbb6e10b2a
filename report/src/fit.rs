//! What a system recorded, drawn over what its imported scenario does.

use std::time::Duration;

use stormbreak_measure::Slice;
use stormbreak_measure::results::Results;

use crate::chart::{Axis, Figure, color};
use crate::folder::Folder;
use crate::pictures::View;
use crate::text::html;
use crate::{ReportError, page, words};

/// Lines cross, so they need smoother data than filled shapes do.
const MOST_POINTS: usize = 300;
const CAPTION: &str = "Calls, requests and successes a second, as observed and as simulated";

/// Counts in equal stretches of time, from the start.
#[derive(Debug)]
pub struct Recorded {
    /// The length of each.
    pub width: Duration,
    /// Requests that are not known to be retries.
    pub calls: Vec<f64>,
    /// All requests.
    pub requests: Vec<f64>,
    /// Successes, if outcomes were recorded.
    pub goodput: Option<Vec<f64>>,
}

/// Stages `scenario.yaml`, `fit.png` and `report.html`. `simulated` has one mode.
///
/// # Errors
///
/// If the picture cannot be drawn or a file cannot be written.
pub fn write(
    recorded: &Recorded,
    simulated: &Results,
    yaml: &str,
    notes: &[String],
    folder: &mut Folder,
) -> Result<(), ReportError> {
    let (png, name) = (
        figure(recorded, simulated).png()?,
        &simulated.summary.scenario,
    );
    let lines: Vec<String> = yaml.lines().map(html).collect();
    let body = format!(
        "<h1>{}</h1>\n{}{}<h2>The scenario</h2>\n<pre>{}</pre>\n",
        html(name),
        page::paragraphs("warning", notes),
        page::image(CAPTION, &png),
        lines.join("\n")
    );
    folder.write(
        "report.html",
        page::document(&format!("{name}: the fit"), &body),
    )?;
    folder.write("fit.png", png)?;
    Ok(folder.write("scenario.yaml", yaml)?)
}

/// Rates at the middle of each stretch of about `step` seconds, from counts in bins of `width`.
fn rates(counts: &[f64], width: f64, step: f64) -> Vec<(f64, f64)> {
    let together = ((step / width).round() as usize).max(1);
    let point = |(index, chunk): (usize, &[f64])| {
        let (from, length) = (
            (index * together) as f64 * width,
            chunk.len() as f64 * width,
        );
        (from + length / 2.0, chunk.iter().sum::<f64>() / length)
    };
    counts.chunks(together).enumerate().map(point).collect()
}

fn figure(recorded: &Recorded, simulated: &Results) -> Figure {
    let (view, width) = (View::new(simulated), recorded.width.as_secs_f64());
    let step = width * recorded.calls.len().div_ceil(MOST_POINTS) as f64;
    let panel = |title: &str, note: &str, observed: &[f64], count: fn(&Slice) -> u64| {
        let panel = view.timed(title, Axis::new("a second")).note(note);
        let panel = simulated.series.iter().fold(panel, |panel, series| {
            let counts: Vec<f64> = series
                .timeline
                .as_slice()
                .iter()
                .map(|it| count(it) as f64)
                .collect();
            panel.line(
                "simulated",
                color::ORANGE,
                rates(&counts, series.timeline.width() as f64 / 1e9, step),
            )
        });
        panel.line("observed", color::BLUE, rates(observed, width, step))
    };
    let mut panels = vec![match recorded.calls == recorded.requests {
        true => panel(
            "Calls",
            "what is observed holds any retries that the callers made",
            &recorded.calls,
            |it| it.first_attempts,
        ),
        false => panel("Calls", "first attempts", &recorded.calls, |it| {
            it.first_attempts
        }),
    }];
    if recorded.calls != recorded.requests {
        panels.push(panel(
            "Requests",
            "first attempts and retries",
            &recorded.requests,
            Slice::arrivals,
        ));
    }
    panels.extend((recorded.goodput.iter()).map(|it| {
        panel("Goodput", "calls that succeeded", it, |it| {
            it.calls_succeeded
        })
    }));
    let verdicts = simulated
        .summary
        .modes
        .iter()
        .map(|mode| format!("The mode {}: {}.", mode.name, words::verdict(mode)));
    view.titled("observed and simulated", &verdicts.collect::<String>())
        .panel_height(170)
        .panels(panels)
}
