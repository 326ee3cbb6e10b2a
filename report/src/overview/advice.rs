//! Which mode the figures speak for, and where they do not.

use stormbreak_measure::statistics::mean;
use stormbreak_measure::summary::ModeSummary;

use super::paste::{Paste, paste};
use super::{Overview, load};
use crate::text::{list_of_at_most, milliseconds, percent, times};

/// One run cannot tell success rates apart that are closer than this.
const LEVEL: f64 = 0.01;
/// Nor loads that are within this factor.
const LEVEL_LOAD: f64 = 1.03;
/// A mode that loses more calls than this is not recommended outright.
const POOR: f64 = 0.5;
/// A p99 this many times the quickest rival's is worth a warning.
const SLOWER: f64 = 2.0;
const MOST_NAMED: usize = 4;

pub(super) struct Advice {
    pub(super) text: String,
    pub(super) paste: Option<Paste>,
}

/// A mode that ran in every scenario.
struct Candidate<'a> {
    name: &'a str,
    runs: Vec<&'a ModeSummary>,
    success: f64,
    load: f64,
    /// Scenarios in which it did not recover.
    stayed_down: usize,
    /// Whether it has a budget or a gate, or never retries, and so cannot keep a storm up.
    is_guarded: bool,
}

impl<'a> Candidate<'a> {
    fn of(overview: &'a Overview, name: &'a str) -> Option<Self> {
        let runs: Vec<_> = (overview.summaries().map(|it| it.mode(name))).collect::<Option<_>>()?;
        let mean_of = |figure: fn(&ModeSummary) -> Option<f64>| {
            mean(
                runs.iter()
                    .map(|run| figure(run))
                    .collect::<Option<Vec<_>>>()?,
            )
        };
        Some(Self {
            name,
            success: mean_of(|run| run.success_rate)?,
            load: mean_of(load)?,
            stayed_down: runs.iter().filter(|it| it.recovered == Some(false)).count(),
            is_guarded: runs.iter().flat_map(|run| &run.policy).all(|policy| {
                policy["backoff"]["kind"] == "none"
                    || ["budget", "gate"]
                        .iter()
                        .any(|it| policy[it]["kind"] != "none")
            }),
            runs,
        })
    }
}

impl Advice {
    pub(super) fn of(overview: &Overview) -> Self {
        let none = |why: &str| Self {
            text: format!("There is no advice, because {why}."),
            paste: None,
        };
        let mut all = overview.summaries().flat_map(|summary| &summary.modes);
        if all.any(|mode| !mode.soundness.sound) {
            return none(
                "the machine could not keep up with some modes. Run it again when the machine is \
                 idle, or use `stormbreak sim`",
            );
        }
        if overview.0.iter().any(|(scenario, _)| {
            scenario
                .topology()
                .hops
                .iter()
                .all(|hop| hop.mode.is_some())
        }) {
            return none("every hop of a scenario is pinned to a mode of its own");
        }
        let names = overview.modes().into_iter();
        let candidates: Vec<_> = names.filter_map(|it| Candidate::of(overview, it)).collect();
        let Some(best) = best(&candidates).filter(|_| candidates.len() > 1) else {
            return none("it takes two modes that made calls in every scenario; see --modes");
        };
        let figures = format!(
            "{} of its calls succeeded at {} load{}",
            percent(best.success),
            times(best.load),
            if best.runs.len() > 1 {
                ", as a mean of the scenarios"
            } else {
                ""
            }
        );
        if best.stayed_down > 0 || best.success < POOR {
            return none(&format!(
                "every mode stayed down somewhere or lost most calls. {} did best: {figures}. \
                 `stormbreak tune` and `stormbreak stability` look for settings that do better",
                best.name
            ));
        }
        let mut text = format!("On these figures, use {}: {figures}.", best.name);
        text.extend(caveats(overview, best, &candidates).map(|it| format!(" {it}")));
        Self {
            text,
            paste: paste(overview, best.name),
        }
    }
}

/// Recovery comes first, then success. Of those that are level, one that sends least, and is guarded
/// if it can be.
fn best<'a>(candidates: &'a [Candidate<'a>]) -> Option<&'a Candidate<'a>> {
    let fewest = candidates.iter().map(|it| it.stayed_down).min()?;
    let recovering = || candidates.iter().filter(move |it| it.stayed_down == fewest);
    let most = recovering().map(|it| it.success).reduce(f64::max)?;
    let level = || recovering().filter(move |it| it.success >= most - LEVEL);
    let least = level().map(|it| it.load).reduce(f64::min)?;
    level()
        .filter(|it| it.load <= least * LEVEL_LOAD)
        .min_by_key(|it| !it.is_guarded)
}

fn caveats(
    overview: &Overview,
    best: &Candidate,
    candidates: &[Candidate],
) -> impl Iterator<Item = String> {
    let rivals = || candidates.iter().filter(|it| it.name != best.name);
    let level = rivals().filter(|it| it.stayed_down == 0 && it.success >= best.success - LEVEL);
    let level: Vec<String> = level.map(|it| it.name.to_owned()).collect();
    let [mut beaten, mut slower, mut poor, mut unsettled] = [const { Vec::new() }; 4];
    for (column, (summary, own)) in overview.summaries().zip(&best.runs).enumerate() {
        let (scenario, others) = (&summary.scenario, || rivals().map(|it| it.runs[column]));
        let success = |run: &ModeSummary| run.success_rate.unwrap_or(0.0);
        poor.extend((success(own) < POOR).then(|| scenario.clone()));
        let is_unsettled = own.recovered.is_none() && others().any(|it| it.recovered.is_some());
        unsettled.extend(is_unsettled.then(|| scenario.clone()));
        let top = others().max_by(|a, b| success(a).total_cmp(&success(b)));
        beaten.extend(
            top.filter(|top| success(top) > success(own) + LEVEL)
                .map(|top| {
                    let (theirs, ours) = (percent(success(top)), percent(success(own)));
                    format!("{} on {scenario} ({theirs} against {ours})", top.name)
                }),
        );
        let retrying = others().filter(|it| it.most_attempts > Some(1.0));
        let quickest = retrying.filter_map(|it| it.latency_ms.p99).reduce(f64::min);
        let p99 = (own.latency_ms.p99.zip(quickest)).filter(|&(own, other)| own > SLOWER * other);
        slower.extend(p99.map(|(own, _)| format!("{} on {scenario}", milliseconds(own))));
    }
    let say = |before: &str, items: &[String], after: &str| {
        (!items.is_empty())
            .then(|| format!("{before}{}{after}", list_of_at_most(MOST_NAMED, items)))
    };
    [
        say("About as many succeeded under ", &level, "."),
        say("It was beaten by ", &beaten, "."),
        say("It lost most calls on ", &poor, "."),
        say(
            "Whether it recovers could not be told on ",
            &unsettled,
            "; try a longer run.",
        ),
        (!best.is_guarded)
            .then(|| "It has no budget and no gate, so try it in an overload first.".to_owned()),
        say("Its price is time: its p99 was ", &slower, "."),
    ]
    .into_iter()
    .flatten()
}
