//! What a reader should know before trusting a lane's figures. Each sentence follows its name.

use super::context::LaneLog;
use super::coverage::Coverage;
use super::graph::Graph;
use crate::line::Run;
use crate::summary::ModeSummary;

/// Two ends' counts of attempts may differ by this share, for those in flight at either end.
const COUNT_TOLERANCE: f64 = 0.05;

/// `reported` is the run whose name the report bears.
pub(super) fn of_run(log: &LaneLog, graph: &Graph, reported: Option<&Run>) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_another = |((first, run), reported): (&(i64, Run), &Run)| {
        log.last_run != Some(*first) || run.scenario != reported.scenario
    };
    if graph.is_mixed || log.run.as_ref().zip(reported).is_some_and(is_another) {
        warnings.push(
            "these logs hold more than one run, and are measured as if they were one.".to_owned(),
        );
    }
    let of_lane = (log.policies.as_ref())
        .and_then(|[(_, first), (changed, last)]| (first != last).then_some(*changed));
    let changed = of_lane.max(log.outline.settings_changed());
    if let (Some(changed), Some((began, _))) = (changed, log.traffic)
        && changed > began
    {
        warnings.push("its settings changed on the way; the last are given.".to_owned());
    }
    warnings.extend(of_local_calls(log, graph));
    warnings
}

pub(super) fn of_local_calls(log: &LaneLog, graph: &Graph) -> Option<String> {
    (log.local_calls > 0).then(|| {
        let count = log.local_calls;
        let calls = if count == 1 { "call" } else { "calls" };
        let caller = if graph.names_hops {
            "an agent"
        } else {
            "agent_a"
        };
        format!(
            "the figures leave out {count} {calls} that {caller} could not see through, being \
             short of sockets or about to stop."
        )
    })
}

pub(super) fn of_traffic(graph: &Graph, coverage: &Coverage, summary: &ModeSummary) -> Vec<String> {
    let (mut warnings, outline) = (Vec::new(), &graph.outline);
    if !graph.names_hops {
        let requests = coverage.of_clients().requests;
        let attempts = summary.attempts.filter(|_| requests > 0);
        return Vec::from_iter(
            attempts.and_then(|it| mismatch("agent_a", it, "agent_b", requests)),
        );
    }
    warnings.extend(
        coverage
            .seen_from_both_ends(graph)
            .find_map(|(place, tally)| {
                let hop = &outline.hops[place];
                let to = &outline.services[hop.to].name;
                mismatch(
                    &hop.from,
                    tally.attempts_of_calls as f64,
                    to,
                    tally.requests,
                )
            }),
    );
    let mut unseen = coverage.unseen_services();
    if let Some(service) = unseen.next() {
        let name = &outline.services[service].name;
        let others = match unseen.count() {
            0 => String::new(),
            1 => " or to 1 other service".to_owned(),
            count => format!(" or to {count} other services"),
        };
        warnings.push(format!(
            "these logs hold no requests to {name}{others}, so some figures are not known."
        ));
    }
    if !graph.is_whole {
        warnings.push(
            "these logs lack `service` and `hop` lines that fit all their traffic, so the worst \
             amplification is not known."
                .to_owned(),
        );
    }
    if let Some(name) = &graph.doubtful {
        warnings.push(format!(
            "these logs do not say whether {name} is a client, so it is shown as a service."
        ));
    }
    warnings
}

fn mismatch(from: &str, attempts: f64, to: &str, requests: u64) -> Option<String> {
    ((attempts - requests as f64).abs() > (attempts * COUNT_TOLERANCE).max(10.0)).then(|| {
        format!(
            "{from}'s calls made {attempts} attempts, but {to} logged {requests} requests. Some \
             did not get through, or a log is incomplete."
        )
    })
}
