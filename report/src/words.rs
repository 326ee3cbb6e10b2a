//! A run's figures in plain sentences.

use stormbreak_measure::results::Results;
use stormbreak_measure::summary::{Engine, ModeSummary, Summary};
use stormbreak_measure::{Disturbance, DisturbanceKind};

use crate::text::{grouped, list, milliseconds, percent, seconds};

const JITTERED: [&str; 3] = ["full-jitter", "equal-jitter", "decorrelated-jitter"];
/// A gap in success rate that is worth a remark.
const NOTABLE: f64 = 0.03;

/// What became of a mode, such as `never recovered: 2.6× load, 18% of calls succeeded`.
pub fn verdict(mode: &ModeSummary) -> String {
    let load = match (mode.amplification, mode.attempts) {
        (Some(amplification), _) => format!("{amplification:.1}× load"),
        (None, Some(attempts)) if attempts > 0.0 => format!("{} requests", grouped(attempts)),
        _ => return "made no calls".to_owned(),
    };
    let figures = match (mode.success_rate, mode.peak_rps) {
        (Some(rate), _) => format!("{load}, {} of calls succeeded", percent(rate)),
        (None, Some(peak)) => format!("{load}, at most {} in one second", grouped(peak)),
        (None, None) => load,
    };
    match (mode.recovered, mode.recovered_share, mode.recovery_s) {
        (Some(true), _, Some(0.0)) => format!("recovered at once: {figures}"),
        (Some(true), _, Some(time)) => format!("recovered after {}: {figures}", seconds(time)),
        (Some(false), Some(share), _) if share > 0.0 => {
            format!("recovered in only {} of runs: {figures}", percent(share))
        }
        (Some(false), ..) => format!("never recovered: {figures}"),
        _ => figures,
    }
}

/// Where the figures come from, such as `simulated, means of 20 runs from seed 1`.
pub(crate) fn source(summary: &Summary) -> String {
    let engine = match summary.engine {
        Engine::Live => "live HTTP traffic",
        Engine::Sim => "simulated",
        Engine::Log => "from logs",
    };
    match (summary.seed, summary.runs) {
        (None, _) => engine.to_owned(),
        (Some(seed), 1) => format!("{engine}, seed {seed}"),
        (Some(seed), runs) => format!("{engine}, means of {runs} runs from seed {seed}"),
    }
}

/// What a disturbance does, such as `backend 4× slower`.
pub(crate) fn disturbance(disturbance: &Disturbance) -> String {
    match disturbance.kind {
        DisturbanceKind::Failures(1.0..) => "outage".to_owned(),
        DisturbanceKind::Failures(..=0.0) => "fault".to_owned(),
        DisturbanceKind::Failures(share) => format!("{} of requests fail", percent(share)),
        DisturbanceKind::Slowdown(times) => format!("backend {times}× slower"),
        DisturbanceKind::Workers(left) => format!("{left} workers left"),
        DisturbanceKind::Delay(delay) => format!("answers {delay:?} late"),
        DisturbanceKind::Spike(_) => "load spike".to_owned(),
    }
}

/// Where jitter helped and where it did not, as far as this run's own figures show.
pub fn lessons(results: &Results) -> Vec<String> {
    let summary = &results.summary;
    let mut lessons = Vec::new();
    let jittered = JITTERED.iter().find_map(|name| summary.mode(name));
    if let (Some(plain), Some(jittered)) = (summary.mode("exponential"), jittered) {
        lessons.extend(peaks(plain, jittered).into_iter().flatten());
        lessons.extend(gave_up_sooner(results, plain, jittered));
    }
    lessons.extend(stayed_down(summary));
    lessons
}

fn peaks(plain: &ModeSummary, jittered: &ModeSummary) -> Option<Vec<String>> {
    let (without, with) = (plain.peak_retries_100ms?, jittered.peak_retries_100ms?);
    if without == 0.0 {
        return None;
    }
    let name = &jittered.name;
    let figures = format!(
        "the busiest 100 ms held {} retries under {name} and {} under exponential",
        grouped(with),
        grouped(without)
    );
    // Counts of chance arrivals vary by about their square root.
    if with > without * 2.0 / 3.0 || without - with < 3.0 * without.sqrt() {
        return Some(vec![format!(
            "Jitter made no clear dent in the peak: {figures}. It helps only where many callers \
             are in step."
        )]);
    }
    let mut flattened = format!("Callers were in step, and jitter spread them out: {figures}.");
    if let (Some(with), Some(without)) = (jittered.success_rate, plain.success_rate)
        && with > without + NOTABLE
    {
        let (with, without) = (percent(with), percent(without));
        flattened += &format!(" That saved calls: {with} succeeded, against {without}.");
    }
    let mut lessons = vec![flattened];
    if let (Some(with), Some(without)) = (jittered.peak_rps, plain.peak_rps)
        && with >= without
    {
        lessons.push(format!(
            "The gain shows only at a fine time scale. The busiest whole second held {} requests \
             under {name} and {} under exponential, because jitter brings retries forward.",
            grouped(with),
            grouped(without)
        ));
    }
    Some(lessons)
}

fn gave_up_sooner(
    results: &Results,
    plain: &ModeSummary,
    jittered: &ModeSummary,
) -> Option<String> {
    let (with, without) = (jittered.success_rate?, plain.success_rate?);
    let fails = |window: &Disturbance| matches!(window.kind, DisturbanceKind::Failures(_));
    let lasted = jittered.failure_latency_ms.p50?;
    let outlasted = results.frame.disturbances.iter().any(|window| {
        fails(window) && window.to.saturating_sub(window.from).as_secs_f64() * 1e3 > lasted
    });
    (outlasted && with + NOTABLE < without && jittered.recovered != Some(false)).then(|| {
        format!(
            "Jitter cost calls: {} succeeded under {} and {} under exponential. It shortens the \
             mean wait, so the calls that failed gave up after about {}, before the fault had ended.",
            percent(with),
            jittered.name,
            percent(without),
            milliseconds(lasted)
        )
    })
}

fn stayed_down(summary: &Summary) -> Option<String> {
    let backoffs: Vec<_> = (summary.modes.iter())
        .filter(|mode| mode.name == "exponential" || JITTERED.contains(&&*mode.name))
        .collect();
    if backoffs.is_empty()
        || backoffs
            .iter()
            .any(|mode| mode.recovered_share != Some(0.0))
    {
        return None;
    }
    let down: Vec<_> = backoffs.iter().map(|mode| &mode.name).collect();
    let mut lesson = format!(
        "Backoff did not end the overload: {} stayed down after its cause had gone. Waiting, with \
         or without jitter, delays retries but does not make them fewer.",
        list(&down)
    );
    let back: Vec<_> = (summary.modes.iter())
        .filter(|mode| mode.recovered == Some(true))
        .map(|mode| &mode.name)
        .collect();
    if !back.is_empty() {
        lesson += &format!(" What recovered: {}.", list(&back));
    }
    Some(lesson)
}
