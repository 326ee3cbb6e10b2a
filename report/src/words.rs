//! A run's figures in plain sentences.

use stormbreak_measure::results::Results;
use stormbreak_measure::summary::{Engine, ModeSummary, Summary};
use stormbreak_measure::{Disturbance, DisturbanceKind, Series};
use stormbreak_scenario::{BACKEND, nanos};

use crate::graph::{Focus, MULTIPLIED, worst_service};
use crate::text::{
    counted, exactly, grouped, list, list_of_at_most, milliseconds, multiple, percent, seconds,
    shortened,
};

const JITTERED: [&str; 3] = ["full-jitter", "equal-jitter", "decorrelated-jitter"];
/// A gap in success rate that is worth a remark.
const NOTABLE: f64 = 0.03;
/// Fewer retries than this in 100 ms are no herd.
const HERD: f64 = 30.0;

const UNSOUND: &str = "UNSOUND, as the machine did not keep up";

/// A mode's name, with a mark if its figures cannot be trusted.
pub(crate) fn label(mode: &ModeSummary) -> String {
    let mark = if mode.soundness.sound {
        ""
    } else {
        " (unsound)"
    };
    format!("{}{mark}", mode.name)
}

/// Which modes' figures cannot be trusted, if any.
pub(crate) fn unsound(summary: &Summary) -> Option<String> {
    let modes = summary.modes.iter().filter(|mode| !mode.soundness.sound);
    let names: Vec<String> = modes.map(|mode| shortened(&mode.name)).collect();
    let names = (!names.is_empty()).then(|| list_of_at_most(8, &names))?;
    Some(format!(
        "{UNSOUND}: {names}. Draw no conclusion from those figures."
    ))
}

/// What became of a mode, such as `never recovered: 2.6× load, 18% of calls succeeded`.
/// On a graph it also names the service with the most load, if that is more than the clients sent.
pub fn verdict(mode: &ModeSummary) -> String {
    if !mode.soundness.sound {
        return UNSOUND.to_owned();
    }
    let load = match (mode.amplification, mode.attempts) {
        (Some(amplification), _) => match worst_service(mode) {
            Some((service, most)) if most >= MULTIPLIED * amplification.max(1.0) => {
                let (most, service) = (multiple(most), shortened(service));
                format!("{amplification:.1}× load ({most} at {service})")
            }
            _ => format!("{amplification:.1}× load"),
        },
        (None, Some(attempts)) if attempts > 0.0 => format!("{} requests", grouped(attempts)),
        _ => return "made no calls".to_owned(),
    };
    let figures = match (mode.success_rate, mode.peak_rps) {
        (Some(rate), _) => format!("{load}, {} of calls succeeded", percent(rate)),
        (None, Some(peak)) => format!("{load}, at most {} in one second", grouped(peak)),
        (None, None) => load,
    };
    match recovery(mode) {
        Some(recovery) => format!("{recovery}: {figures}"),
        None => figures,
    }
}

/// The parts of a verdict other than the load, for where that is drawn.
pub(crate) fn outcome(mode: &ModeSummary) -> Vec<String> {
    if !mode.soundness.sound {
        return vec![UNSOUND.to_owned()];
    }
    let success = (mode.success_rate).map(|rate| format!("{} of calls succeeded", percent(rate)));
    success.into_iter().chain(recovery(mode)).collect()
}

fn recovery(mode: &ModeSummary) -> Option<String> {
    Some(
        match (mode.recovered?, mode.recovered_share, mode.recovery_s) {
            (true, _, Some(0.0)) => "recovered at once".to_owned(),
            (true, _, time) => format!("recovered after {}", seconds(time?)),
            (false, Some(share), _) if share > 0.0 => {
                format!("recovered in only {} of runs", percent(share))
            }
            (false, ..) => "never recovered".to_owned(),
        },
    )
}

/// What a picture or a table of `focus` leaves out, if anything.
pub(crate) fn left_out(focus: &Focus) -> Option<String> {
    let shown = [focus.clients, focus.services().len(), focus.hops().count()];
    let missing: Vec<String> = (shown
        .iter()
        .zip(focus.totals)
        .zip(["client", "service", "hop"]))
    .filter(|&((&shown, all), _)| shown < all)
    .map(|((shown, all), noun)| {
        format!(
            "{} of {}",
            grouped((all - shown) as f64),
            counted(all as u64, noun)
        )
    })
    .collect();
    (!missing.is_empty()).then(|| {
        format!(
            "Shown are the services that fared worst, and the way to them; left out are {}.",
            list(&missing)
        )
    })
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
    let named = disturbance.service.as_deref().map(shortened);
    let service = named.as_deref().unwrap_or(BACKEND);
    let after =
        |word: &str| (named.as_ref()).map_or_else(String::new, |it| format!(" {word} {it}"));
    match disturbance.kind {
        DisturbanceKind::Failures(1.0..) => format!("outage{}", after("of")),
        DisturbanceKind::Failures(..=0.0) => format!("fault{}", after("at")),
        DisturbanceKind::Failures(share) => {
            format!("{} of requests{} fail", percent(share), after("to"))
        }
        DisturbanceKind::Slowdown(times) => format!("{service} {times}× slower"),
        DisturbanceKind::Workers(left) => {
            format!("{service} has {}", counted(left.into(), "worker"))
        }
        DisturbanceKind::Delay(delay) => format!("{service} answers {} late", exactly(delay)),
        DisturbanceKind::Spike(_) => "load spike".to_owned(),
    }
}

/// Where jitter helped and where it did not, as far as this run's own figures show.
pub fn lessons(results: &Results) -> Vec<String> {
    let summary = &results.summary;
    let mut lessons = Vec::new();
    if unsound(summary).is_some() {
        return lessons;
    }
    let jittered = JITTERED.iter().find_map(|name| summary.mode(name));
    if let (Some(plain), Some(jittered)) = (summary.mode("exponential"), jittered) {
        lessons.extend(peaks(plain, jittered).into_iter().flatten());
        lessons.extend(gave_up_sooner(results, plain, jittered));
    }
    lessons.extend(stayed_down(summary).filter(|_| !load_grew(results)));
    lessons
}

fn peaks(plain: &ModeSummary, jittered: &ModeSummary) -> Option<Vec<String>> {
    let (without, with) = (plain.peak_retries_100ms?, jittered.peak_retries_100ms?);
    // On a graph, a handful of the clients' retries says nothing of those between services.
    let is_graph = plain.services.len() > 1;
    if without == 0.0 || (is_graph && without.max(with) < HERD) {
        return None;
    }
    let name = &jittered.name;
    let whose = if is_graph { " from the clients" } else { "" };
    let figures = format!(
        "the busiest 100 ms held {} retries{whose} under {name} and {} under exponential",
        grouped(with),
        grouped(without)
    );
    // Counts of chance arrivals vary by about their square root.
    if with > without * 2.0 / 3.0 || without - with < 3.0 * without.sqrt() {
        // A server's Retry-After, for one, can keep callers in step whatever their jitter.
        let were_in_step = without >= HERD && plain.peak_rps.is_some_and(|all| without > all / 3.0);
        let reason = match were_in_step {
            true => "",
            false => " It helps only where many callers are in step.",
        };
        return Some(vec![format!(
            "Jitter made no clear dent in the peak: {figures}.{reason}"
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
            "The gain shows only at a fine time scale. The busiest whole second held {} requests{whose} \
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

/// Whether there were clearly more new calls at the end of the load than before the first
/// disturbance, as under a rising curve. An overload then has a cause that never went.
fn load_grew(results: &Results) -> bool {
    let frame = &results.frame;
    let Some(calm) = frame.disturbances.iter().map(|window| window.from).min() else {
        return false;
    };
    let grew = |series: &Series| {
        let slices = |time| (nanos(time) / series.timeline.width()) as usize;
        let first_attempts = |from: usize| -> u64 {
            let stretch = series
                .timeline
                .as_slice()
                .iter()
                .skip(from)
                .take(slices(calm));
            stretch.map(|slice| slice.first_attempts).sum()
        };
        let before = first_attempts(0) as f64;
        let after = first_attempts(slices(frame.duration.saturating_sub(calm))) as f64;
        after > 1.25 * before + 4.0 * before.sqrt()
    };
    // A gate holds new calls back, so not every mode shows it.
    results.series.iter().any(grew)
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
