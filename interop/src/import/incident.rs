//! The stretches in which a service did worse than usual, and what may have caused each.

use std::ops::Range;

use stormbreak_scenario::bounds;

use super::bin::Bin;
use super::timeline::Observed;

/// Bins are judged in groups of at least this many requests, on average.
const ENOUGH: f64 = 10.0;
/// The share of failures, above the usual, from which a group is bad...
const MORE_FAILURES: f64 = 0.1;
/// ...or the factor on its answer time...
const SLOWER: f64 = 2.0;
/// ...where that is this many standard errors from the usual.
const CHANCE: f64 = 4.0;
/// The share of healthy records in which an incident may be found.
const FALSE_ALARMS: f64 = 0.01;
/// A usual failure rate that looks lower than this may do so by chance.
const LEAST_FAILURES: f64 = 0.02;
/// Good groups between bad ones that do not end an incident.
const LULL: usize = 3;
/// A log that stamps ends shows a slowdown first as goodput under this share of the usual.
const SAGGING: f64 = 0.7;
/// The most seconds by which that can come before the first failure.
const LONGEST_SAG_S: f64 = 30.0;

/// A time of trouble.
pub(super) struct Incident {
    pub(super) bins: Range<usize>,
    pub(super) during: Bin,
    /// Its first group, when a backlog has had the least time to form.
    pub(super) onset: Bin,
}

/// The incidents, and the sum of the bins that are clear of them.
pub(super) fn find(observed: &Observed) -> (Vec<Incident>, Bin) {
    let bins = &observed.bins;
    let busy = bins.iter().filter(|bin| bin.judged() > 0.0).count() as f64;
    let size = ((ENOUGH * busy / Bin::sum(bins).judged().max(1.0)).ceil() as usize).max(1);
    let groups: Vec<Bin> = bins.chunks(size).map(Bin::sum).collect();
    let usual = usual(&groups);
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (place, _) in groups
        .iter()
        .enumerate()
        .filter(|(_, group)| is_bad(group, &usual))
    {
        let is_quiet = |from: usize| groups[from..place].iter().all(|it| it.judged() == 0.0);
        match spans.last_mut() {
            Some(last) if place - last.end <= LULL || is_quiet(last.end) => last.end = place + 1,
            _ => spans.push(place..place + 1),
        }
    }
    // A lone slow group is the service's tail, and among many groups some fail by chance.
    spans.retain(|it| {
        let span = Bin::sum(&groups[it.clone()]);
        (it.len() > 1 && is_slow(&span, &usual))
            || surprise(&span, &usual) > (groups.len() as f64 / FALSE_ALARMS).ln()
    });
    spans.truncate(bounds::WINDOWS);
    let (mut incidents, mut calm_from) = (Vec::new(), 0);
    // A queue builds just before an incident and drains just after, which is no part of a service time.
    let mut is_calm = vec![true; bins.len()];
    for mut span in spans {
        let clear_from = bins.len().min((span.end + 1) * size);
        // A group that only the last retries reach into is not part of it.
        let failing = Bin::sum(&groups[span.clone()]).failure_rate() - usual.failure_rate();
        if failing > MORE_FAILURES
            && groups[span.end - 1].failure_rate() - usual.failure_rate() < failing / 4.0
        {
            span.end -= 1;
        }
        let (mut start, end) = (span.start * size, bins.len().min(span.end * size));
        if observed.is_stamped_at_end {
            start = calm_from + sagged_from(&bins[calm_from..start], observed.width.as_secs_f64());
        }
        is_calm[start.saturating_sub(size)..clear_from].fill(false);
        calm_from = end;
        incidents.push(Incident {
            bins: start..end,
            during: Bin::sum(&bins[start..end]),
            onset: groups[span.start],
        });
    }
    let calm = bins.iter().zip(is_calm).filter(|it| it.1).map(|it| *it.0);
    let calm = Bin::sum(&calm.collect::<Vec<_>>());
    (incidents, if calm.judged() > 0.0 { calm } else { usual })
}

/// How the service does when it is well. A storm can fill most of a log, so it is the start that
/// says so, unless the healthiest fifth is clearly better.
fn usual(groups: &[Bin]) -> Bin {
    let mut busy: Vec<Bin> = groups
        .iter()
        .copied()
        .filter(|it| it.judged() > 0.0)
        .collect();
    let first = Bin::sum(&busy[..busy.len().min(3)]);
    let slowness = |it: &Bin| it.answer_times.mean().unwrap_or(f64::INFINITY);
    busy.sort_by(|a, b| a.failure_rate().total_cmp(&b.failure_rate()));
    let best = Bin::sum(&busy[..busy.len().div_ceil(5)]);
    let start = if is_bad(&first, &best) && slowness(&first) >= slowness(&best) {
        best
    } else {
        first
    };
    busy.retain(|it| !is_bad(it, &start));
    if busy.is_empty() {
        start
    } else {
        Bin::sum(&busy)
    }
}

fn is_bad(group: &Bin, usual: &Bin) -> bool {
    let errors = |share: f64| {
        (share.max(LEAST_FAILURES) * (1.0 - share) * (1.0 / group.judged() + 1.0 / usual.judged()))
            .sqrt()
    };
    let fails = group.failure_rate() - usual.failure_rate()
        > MORE_FAILURES.max(CHANCE * errors(usual.failure_rate()));
    fails || is_slow(group, usual)
}

/// The log of how unlikely so many failures are at the usual rate, by Chernoff's bound.
fn surprise(span: &Bin, usual: &Bin) -> f64 {
    let (seen, usual) = (
        span.failure_rate(),
        usual.failure_rate().max(LEAST_FAILURES),
    );
    let part = |count: f64, odds: f64| if count > 0.0 { count * odds.ln() } else { 0.0 };
    match seen > usual {
        true => {
            part(span.failed, seen / usual) + part(span.succeeded, (1.0 - seen) / (1.0 - usual))
        }
        false => 0.0,
    }
}

fn is_slow(group: &Bin, usual: &Bin) -> bool {
    let (times, usual_times) = (group.answer_times, usual.answer_times);
    let chance = 1.0 + CHANCE * usual_times.variation() / times.count.sqrt();
    // Logs count in milliseconds.
    let is_slow = |(now, usual): (f64, f64)| now > usual.max(1e-3) * SLOWER.max(chance);
    times.mean().zip(usual_times.mean()).is_some_and(is_slow)
}

/// Where in `calm`, which failures follow, goodput fell and stayed low.
fn sagged_from(calm: &[Bin], width_s: f64) -> usize {
    let mut goodputs: Vec<f64> = calm.iter().rev().take(120).map(|it| it.goodput).collect();
    goodputs.sort_by(f64::total_cmp);
    let usual = goodputs.get(goodputs.len() * 2 / 3).copied().unwrap_or(0.0);
    let is_low = |it: &&Bin| it.goodput < (SAGGING * usual).min(usual - 2.0 * usual.sqrt());
    calm.len()
        - calm
            .iter()
            .rev()
            .take((LONGEST_SAG_S / width_s) as usize)
            .take_while(is_low)
            .count()
}
