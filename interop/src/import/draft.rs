//! The scenario's file: what was measured, and what had to be guessed.

use std::fmt::Display;
use std::time::Duration;

use stormbreak::unstable::duration;
use stormbreak_scenario::Limits;
use stormbreak_scenario::bounds::NAME_CHARS;

use super::bin::{Bin, Moments};
use super::incident::{self, Incident};
use super::options::Options;
use super::timeline::Observed;
use super::{curve, queueing, times};

const GUESSED_SERVICE_TIME_S: f64 = 0.05;
const GUESSED_UTILISATION: f64 = 2.0 / 3.0;
const GUESSED_QUEUE_S: f64 = 5.0;
const GUESSED_ATTEMPTS: u32 = 3;
/// As a multiple of the mean service time.
const GUESSED_TIMEOUT: f64 = 20.0;
const GUESSED_SLOWDOWN: f64 = 4.0;
/// How long a fault is taken to last where the trouble goes on to the end of the files.
const GUESSED_FAULT_S: f64 = 10.0;
/// With no ids, requests that rise by this factor once failures have begun are taken for retries.
const RETRY_SURGE: f64 = 1.25;
/// An incident is an overload if this share of its failures are timeouts.
const TIMING_OUT: f64 = 0.1;

/// Seconds to the millisecond, or to the microsecond if they are few.
fn time(secs: f64) -> String {
    let unit = if secs < 0.01 { 1e3 } else { 1e6 };
    duration::format(Duration::from_nanos(
        ((secs * 1e9 / unit).round() * unit) as u64,
    ))
}

/// Four significant digits.
fn number(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

/// Text stays text in quotes, whatever it holds.
fn quoted(text: &str) -> String {
    let is_plain = |it: &char| it.is_alphanumeric() || it.is_ascii_graphic() || *it == ' ';
    let kept: String = text.chars().filter(is_plain).take(NAME_CHARS).collect();
    serde_json::Value::from(
        Some(kept.trim())
            .filter(|it| !it.is_empty())
            .unwrap_or("imported"),
    )
    .to_string()
}

#[derive(Default)]
struct Text(String);

impl Text {
    fn line(&mut self, line: impl Display) {
        self.0 += &format!("{line}\n");
    }

    /// `why` says what a guess rests on.
    fn guess(&mut self, line: impl Display, why: Option<&str>) {
        self.line(why.map_or(line.to_string(), |why| format!("{line} # guessed: {why}")));
    }
}

pub(super) fn yaml(
    name: &str,
    observed: &Observed,
    options: &Options,
    notes: &mut Vec<String>,
) -> String {
    let (incidents, calm) = incident::find(observed);
    let (width, mut text) = (observed.width.as_secs_f64(), Text::default());
    let mut calls: Vec<f64> = observed.bins.iter().map(|bin| bin.calls).collect();
    let mut held = None;
    if !observed.tells_retries && !observed.logs_whole_calls {
        held = incidents
            .iter()
            .filter(|it| hold_rate(&mut calls, it, observed))
            .count()
            .checked_sub(1);
    }
    // Counts that are not whole, or that stand for minutes, come from a series and hold no chance.
    let is_exact = !observed.has_outcomes() && width > 1.0
        || calls.iter().any(|it| it.fract() != 0.0) && held.is_none();
    let mut stretches = curve::stretches(&calls, is_exact);
    stretches.dedup_by(|next, kept| number(next.1) == number(kept.1));
    let rates = stretches
        .iter()
        .map(|&(bin, count)| (bin as f64 * width, count / width));
    let mut sorted = Vec::new();
    for (&(from, count), to) in stretches
        .iter()
        .zip(stretches.iter().skip(1).map(|it| it.0).chain([calls.len()]))
    {
        sorted.extend(std::iter::repeat_n(count / width, to - from));
    }
    sorted.sort_by(f64::total_cmp);
    let usual_rate = sorted[sorted.len() / 2];
    // With a fault to explain the trouble, the service is sized for its usual load, and else for its peak.
    let sized_for = match incidents.is_empty() {
        true => sorted[sorted.len() - 1],
        false => usual_rate,
    };

    text.line("version: 1");
    text.line(format_args!("name: {}", quoted(name)));
    let since = times::show(observed.start)
        .map(|at| format!(", from {at}"))
        .unwrap_or_default();
    text.line(format_args!(
        "about: \"Imported from a record of {:.0} requests{since}.\"",
        Bin::sum(&observed.bins).requests
    ));
    text.line(format_args!(
        "duration: {}",
        time(calls.len() as f64 * width)
    ));
    let service_s = match options.workers {
        Some(workers) => queueing::service_time(calm.answer_times, usual_rate, workers),
        None => calm.answer_times.mean(),
    };
    let service_s = service_s.unwrap_or(GUESSED_SERVICE_TIME_S);
    notes.extend(doubts(&calm, observed).map(str::to_owned));
    backend(&mut text, &calm, sized_for, service_s, options);
    if !incidents.is_empty() {
        text.line("faults:");
        incidents
            .iter()
            .for_each(|it| fault(&mut text, it, &calm, observed, options));
    }
    text.line("clients:\n  - name: callers");
    text.guess(
        "    instances: 1",
        Some("each process or sidecar has a budget of its own"),
    );
    let why = held.map(|_| "while requests fail, calls are held at the rate before, and the rest taken for retries");
    notes.extend(why.map(|why| format!("It is guessed that, {why}.")));
    match &stretches[..] {
        [(_, count)] => text.guess(format_args!("    rate: {}", number(count / width)), why),
        _ => {
            text.guess("    curve:", why);
            rates.for_each(|(at, rate)| {
                text.line(format_args!(
                    "      - {{at: {}, rate: {}}}",
                    time(at),
                    number(rate)
                ))
            });
        }
    }
    text.line("policy:");
    match options.deployed {
        Some(deployed) => (Limits::written(&deployed).iter())
            .for_each(|(key, value)| text.line(format_args!("  {key}: {value}"))),
        None => guess_policy(&mut text, observed, service_s),
    }
    text.guess(
        "modes: [full-jitter, none, token-bucket, adaptive]",
        Some("the first stands for what ran; --policy takes the real file"),
    );
    text.0
}

/// What the healthy time shows to be amiss.
fn doubts(calm: &Bin, observed: &Observed) -> impl Iterator<Item = &'static str> {
    let all = Bin::sum(&observed.bins);
    let unprovoked = calm.requests - calm.calls - calm.failed;
    let doubts = [
        (
            calm.failure_rate() > 0.5,
            "Most requests fail throughout; to judge recovery, import some healthy time before the fault.",
        ),
        (
            calm.judged() > 0.0 && unprovoked > 0.1 * calm.calls,
            "Request ids repeat where nothing failed. If those are no retries, the rate is too low.",
        ),
        (
            all.limited > 0.5 * all.failed,
            "Most failures are 429s, and are written as errors. A policy may retry those differently; see `rate_limit`.",
        ),
    ];
    doubts.into_iter().filter(|it| it.0).map(|it| it.1)
}

/// Writes the share of attempts that failed. A call whose attempts ran out failed that many times.
fn failure_rate(text: &mut Text, indent: &str, seen: &Bin, options: &Options) {
    let each = seen.attempts_in_a_failure(
        options
            .deployed
            .map_or(GUESSED_ATTEMPTS, |it| it.max_attempts),
    );
    let why = match seen.judged() > 0.0 {
        true => {
            (each > 1.0).then_some("of attempts, from the share of calls whose attempts all failed")
        }
        false => Some("the files do not say how requests ended"),
    };
    let share = number(seen.failure_rate().powf(each.recip()));
    text.guess(format_args!("{indent}failure_rate: {share}"), why);
}

/// Holds `calls` at their earlier rate through an incident that they seem to follow and not to cause.
fn hold_rate(calls: &mut [f64], incident: &Incident, observed: &Observed) -> bool {
    let mean = |counts: &[f64]| counts.iter().sum::<f64>() / counts.len() as f64;
    let bins = incident.bins.clone();
    // The first bin of a log may be only part of one.
    let before = &calls[bins.start.saturating_sub(10).max(1).min(bins.start)..bins.start];
    let (usual, last) = (mean(before), before.last().copied().unwrap_or(0.0));
    let rose_first = last > RETRY_SURGE * usual + 2.0 * usual.sqrt();
    let surged = mean(&calls[bins.clone()]) > RETRY_SURGE * usual && !rose_first;
    // Timeouts put off the lines of a log that stamps ends, which is no change in the calls.
    let is_held = surged
        || (observed.is_stamped_at_end
            && usual > 0.0
            && incident.during.timed_out > 0.0
            && !rose_first);
    if is_held {
        calls[bins].fill(usual);
    }
    is_held
}

fn backend(text: &mut Text, calm: &Bin, rate: f64, service_s: f64, options: &Options) {
    text.line("backend:");
    let workers = options
        .workers
        .unwrap_or(((rate * service_s / GUESSED_UTILISATION).round() as u32).max(1));
    text.guess(
        format_args!("  workers: {workers}"),
        options
            .workers
            .is_none()
            .then_some("two thirds of them busy; see --workers"),
    );
    let queue = options
        .queue
        .unwrap_or(((rate * GUESSED_QUEUE_S).round() as u32).max(1));
    text.guess(
        format_args!("  queue: {queue}"),
        options
            .queue
            .is_none()
            .then_some("5 s of calls; see --queue"),
    );
    let unseen = calm
        .answer_times
        .mean()
        .is_none()
        .then_some("the files hold no times of healthy answers");
    text.guess(
        format_args!(
            "  service_time: {}",
            service_time(calm.answer_times, service_s)
        ),
        unseen,
    );
    failure_rate(text, "  ", calm, options);
}

/// The distribution with that mean and spread.
fn service_time(seen: Moments, mean: f64) -> String {
    match seen.mean().map_or(1.0, |_| seen.variation()) {
        ..queueing::CONSTANT => format!("{{kind: constant, value: {}}}", time(mean)),
        0.85..1.15 => format!("{{kind: exponential, mean: {}}}", time(mean)),
        variation => {
            let squared = variation.mul_add(variation, 1.0);
            format!(
                "{{kind: lognormal, median: {}, sigma: {:.2}}}",
                time(mean / squared.sqrt()),
                squared.ln().sqrt()
            )
        }
    }
}

/// Errors show a fault for as long as it lasts. An overload outlives its cause, and hides its end.
fn fault(
    text: &mut Text,
    Incident {
        bins,
        during,
        onset,
    }: &Incident,
    calm: &Bin,
    observed: &Observed,
    options: &Options,
) {
    let width = observed.width.as_secs_f64();
    let (from, length) = (bins.start as f64 * width, bins.len() as f64 * width);
    let slower = |of: &Bin| Some(of.answer_times.mean()? / calm.answer_times.mean()?.max(1e-3));
    let is_overload = during.timed_out > TIMING_OUT * during.failed;
    let fails = during.failure_rate() > calm.failure_rate() + 0.05;
    let (length, why) = match (is_overload, bins.end + 2 >= observed.bins.len()) {
        (false, _) => (length, None),
        (true, false) => (
            length / 2.0,
            Some("half of the time for which calls failed, since a backlog outlives its cause"),
        ),
        (true, true) => (
            length.min(GUESSED_FAULT_S.max(width)),
            Some("calls fail to the end, so the files do not show when the cause went"),
        ),
    };
    text.line(format_args!("  - from: {}", time(from)));
    text.guess(format_args!("    to: {}", time(from + length)), why);
    if is_overload {
        let factor = slower(onset).unwrap_or(0.0).clamp(GUESSED_SLOWDOWN, 1e3);
        text.guess(
            format_args!("    slowdown: {factor:.1}"),
            Some("requests timed out, which hides how slow the service was"),
        );
        return;
    }
    if fails {
        failure_rate(text, "    ", during, options);
    }
    if let Some(factor) = slower(during).filter(|&it| it >= 1.5 || !fails) {
        text.line(format_args!("    slowdown: {:.1}", factor.clamp(1.1, 1e3)));
    } else if !fails {
        failure_rate(text, "    ", onset, options);
    }
}

fn guess_policy(text: &mut Text, observed: &Observed, service_s: f64) {
    const UNSEEN: Option<&str> = Some("the files do not show it");
    let all = Bin::sum(&observed.bins);
    let attempts = if observed.tells_retries {
        all.most_attempts.min(100)
    } else {
        GUESSED_ATTEMPTS
    };
    text.guess(
        format_args!("  max_attempts: {attempts}"),
        UNSEEN.filter(|_| !observed.tells_retries),
    );
    text.guess("  base: 100ms", UNSEEN);
    text.guess("  cap: 1s", UNSEEN);
    // A line whose attempts ran out took as long as all of them.
    let each = all.attempts_in_a_failure(attempts);
    let (timeout, why) = match all.timeouts.mean() {
        Some(secs) => (
            secs / each,
            Some("from how long the requests that timed out took"),
        ),
        None => (GUESSED_TIMEOUT * service_s, UNSEEN),
    };
    let timeout = timeout.max(0.01);
    text.guess(format_args!("  attempt_timeout: {}", time(timeout)), why);
    text.guess(
        format_args!("  deadline: {}", time(timeout * f64::from(attempts) + 2.0)),
        UNSEEN,
    );
}
