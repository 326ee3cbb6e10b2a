//! What limits an answer, in words.

use stormbreak_report::text::{counted, list_of_at_most};
use stormbreak_scenario::{BACKEND, Lane, Load};

use super::dimensions::Dimensions;
use super::effort::Effort;
use super::experiment::HOLD_S;
use super::futility::Failing;
use super::reach::Reach;
use super::search::{Finding, Verdict};
use super::subject::Subject;

/// The most services that a sentence names.
const MOST_NAMED: usize = 8;

/// Why there is nothing to find out.
pub(super) fn unlimited(lane: &Lane, verdict: Verdict) -> String {
    let (cause, keys) = match &lane.topology.services[..] {
        [only] => (
            match only.spec.workers {
                None => "The backend has unlimited workers",
                Some(_) => "Service takes no time",
            },
            match &*only.name {
                BACKEND => "`backend.workers` and `backend.service_time`",
                _ => "the service's `workers` and `service_time`",
            },
        ),
        _ => (
            "Each service that the steady load reaches has unlimited workers or takes no time",
            "a service's `workers` and `service_time`",
        ),
    };
    let outcome = match verdict {
        Verdict::Stable => " and no load is unsafe",
        Verdict::Vulnerable => ", but after an outage a gate keeps failing calls",
        Verdict::Overloaded => ", but at this load a gate fails calls that would succeed",
        Verdict::Undecided => {
            ", and it would take too much work to simulate a gate through an outage"
        }
    };
    format!("{cause}, so no queue can form{outcome}. Set {keys} to find a limit.")
}

/// That a client fails with no overload at all.
pub(super) fn on_failing(subject: &Subject, failing: Failing) -> String {
    let client = &subject.lane.topology.hops[failing.client].from;
    let how_many = match failing.success * 100.0 {
        0.0 => format!("no call of `{client}` succeeds"),
        percent => format!("only {percent:.1}% of the calls of `{client}` succeed"),
    };
    let outcome = match failing.is_futile() {
        true => "no load is safe. Look at timeouts and failure rates with `stormbreak sim`",
        false => "healed does not mean healthy",
    };
    format!("Even with every service idle, {how_many}, so {outcome}.")
}

/// That the answer comes from services that the clients can do without.
pub(super) fn on_optional(
    subject: &Subject,
    dimensions: &Dimensions,
    finding: Finding,
    limiting: Option<usize>,
) -> Option<String> {
    let needed = subject.needed();
    let is_over = |&it: &usize| {
        finding.verdict == Verdict::Overloaded
            && subject.demand.load * subject.requests_per_call[it]
                >= dimensions.services[it].capacity
    };
    let over: Vec<usize> = (0..needed.len())
        .filter(|&it| !needed[it])
        .filter(is_over)
        .collect();
    let (what, services) = match over.is_empty() {
        true => (
            "The safe load is set by",
            vec![limiting.filter(|&it| !needed[it])?],
        ),
        false => ("The load is over capacity at", over),
    };
    Some(format!(
        "{what} {}, on which no client's success depends: every path there has an `optional` hop. \
         Calls can succeed all the same, though they wait for that hop.",
        names(subject, &services)
    ))
}

/// How the scenario's clients became a steady load.
pub(super) fn on_load(subject: &Subject) -> Vec<String> {
    let mut notes = Vec::new();
    if subject.demand.load == 0.0 {
        notes.push(
            "There is no steady load, and a burst is a shock that passes. The safe load is for the \
             same clients calling steadily; `stormbreak sim` shows what a burst does."
                .to_owned(),
        );
    }
    let clients = &subject.lane.topology.loads;
    if clients.iter().any(|it| matches!(it, Load::Curve { .. })) {
        notes.push(format!(
            "A curve counts at the highest rate that lasts {HOLD_S} s or to the end, and at no \
             less than its mean."
        ));
    }
    let duration = subject.lane.topology.duration;
    if clients
        .iter()
        .any(|it| it.bursts().is_some() && it.steady_rate(duration) > 0.0)
    {
        notes.push(
            "Bursts that repeat count at their mean rate. Each is a shock, and can fail most of its \
             calls even where the system heals; `stormbreak sim` shows that."
                .to_owned(),
        );
    }
    if subject.loops() {
        notes.push(
            "A loop's load is its workers, and its rate is what they would send if no call waited. \
             They slow down as calls wait, so a safe rate can be above capacity."
                .to_owned(),
        );
    }
    notes
}

/// What is odd about the services.
pub(super) fn on_services(subject: &Subject, reach: Reach) -> Vec<String> {
    let (dimensions, horizon_s) = (reach.dimensions, reach.horizon_s());
    let all = || 0..dimensions.services.len();
    let reached = || all().filter(|&it| subject.requests_per_call[it] > 0.0);
    let at = |services: &[usize]| match subject.is_graph() {
        true => format!(" at {}", names(subject, services)),
        false => String::new(),
    };
    let queueing = reached().filter(|&it| dimensions.services[it].queues());
    let (endless, mut long): (Vec<_>, Vec<_>) =
        queueing.partition(|&it| dimensions.services[it].full_queue.is_none());
    long.retain(|&index| {
        let service = &dimensions.services[index];
        service.full_queue >= Some(service.drain() * f64::from(horizon_s))
    });

    let mut notes = Vec::new();
    if !endless.is_empty() {
        notes.push(format!(
            "The queue{} has no limit, so the backlog of a {:.0} s stall stands in for a full one.",
            at(&endless),
            reach.worst_stall
        ));
    }
    if !long.is_empty() {
        notes.push(format!(
            "A full queue{} holds more than {horizon_s} s of work, even with no load.",
            at(&long)
        ));
    }
    let services = &subject.lane.topology.services;
    if reached().any(|it| services[it].spec.shield.is_on()) {
        notes.push(
            "The queue is filled behind the shield, which would have refused much of that work."
                .to_owned(),
        );
    }
    let apart: Vec<usize> =
        (reached().filter(|&it| !dimensions.services[it].is_involved)).collect();
    if !apart.is_empty() {
        notes.push(format!(
            "Calls to {} meet no limit, so they were not simulated. The loads above include them.",
            names(subject, &apart)
        ));
    }
    let unreached: Vec<usize> =
        (all().filter(|&it| subject.requests_per_call[it] == 0.0)).collect();
    if !unreached.is_empty() {
        notes.push(format!(
            "No steady load reaches {}, so the answer does not hold there.",
            names(subject, &unreached)
        ));
    }
    notes
}

/// How the experiment was fitted to slow calls or long queues, and where it could not be.
pub(super) fn on_reach(reach: Reach) -> Vec<String> {
    let mut notes = Vec::new();
    if reach.stretch > 1 {
        notes.push(format!(
            "Calls or a full queue can take over a minute, so the experiment's times are {} times \
             as long, and it has {} s to heal.",
            reach.stretch,
            reach.horizon_s()
        ));
    }
    if reach.outage < reach.dimensions.to_trip {
        notes.push(format!(
            "A gate that sees so few calls needs an outage of {:.0} s to act, and a bound on the \
             work cut that short at {:.0} s, so no safe load is given.",
            reach.dimensions.to_trip, reach.outage
        ));
    }
    if reach.worst_stall < reach.dimensions.longest_call {
        notes.push(format!(
            "A call can last {:.0} s, and a bound on the work cut the stall short at {:.0} s. A \
             longer one may stick, so no safe load is given.",
            reach.dimensions.longest_call, reach.worst_stall
        ));
    }
    notes
}

/// What was left out to bound the work.
pub(super) fn on_effort(subject: &Subject, effort: &Effort, factor: f64) -> Vec<String> {
    let mut notes = Vec::new();
    if factor > 1.0 {
        notes.push(format!(
            "The simulator ran a copy {factor:.1} times smaller, at the same utilisation."
        ));
    }
    if effort.tried_once > 0 || !effort.untried.is_empty() {
        let suspects = names(subject, &effort.suspects);
        let mut note =
            format!("To find the safe load, only the likeliest services were stalled: {suspects}.");
        if effort.tried_once > 0 {
            let others = counted(effort.tried_once as u64, "other");
            note += &format!(" At the scenario's load it also healed from a stall of {others}.");
        }
        if !effort.untried.is_empty() {
            note += &format!(
                " Not tried, to bound the work: {}.",
                names(subject, &effort.untried)
            );
        }
        notes.push(note);
    }
    if !effort.is_thorough() {
        notes.push(
            "It is large, so there is no map, each step of the search is one run, and only changes \
             to every hop or service are tried, at their safest settings."
                .to_owned(),
        );
    }
    notes
}

fn names(subject: &Subject, services: &[usize]) -> String {
    let quoted = |&service: &usize| format!("`{}`", subject.name_of(service));
    list_of_at_most(MOST_NAMED, &services.iter().map(quoted).collect::<Vec<_>>())
}
