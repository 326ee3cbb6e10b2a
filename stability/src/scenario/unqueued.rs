//! Where no queue can form, a gate can still keep calls from services that are well.

use std::time::Duration;

use stormbreak::unstable::{GateRule, resolve};
use stormbreak_scenario::Fault;
use stormbreak_sim::SimError;

use super::experiment::HORIZON_S;
use super::health::HEALTHY;
use super::search::Verdict;
use super::subject::Subject;

const OUTAGE_FROM: Duration = Duration::from_secs(60);
const OUTAGE_TO: Duration = Duration::from_secs(90);

/// A run of more requests than this is not made.
const MOST_REQUESTS: f64 = 2e7;

/// How the subject stands at its load, before and after an outage of every service.
pub(super) fn verdict(subject: &Subject, seed: u64) -> Result<Verdict, SimError> {
    let mut has_gate = false;
    for hop in subject.used_hops() {
        has_gate |= resolve(&subject.lane.hops[hop].settings)?.gate != GateRule::None {};
    }
    if !has_gate || subject.demand.load == 0.0 {
        return Ok(Verdict::Stable);
    }
    let mut lane = subject.lane.clone();
    lane.topology.loads = subject.clients_at(subject.demand.load);
    let whole = OUTAGE_TO + Duration::from_secs(HORIZON_S.into());
    let requests = subject.demand.load * subject.requests_per_call.iter().sum::<f64>();
    if requests * whole.as_secs_f64() > MOST_REQUESTS {
        return Ok(Verdict::Undecided);
    }

    lane.topology.duration = OUTAGE_FROM;
    let calm = stormbreak_sim::run(&lane, seed)?.summary.success_rate;
    let clients = subject.demand.shares.iter().zip(&subject.hop_success);
    let without_gate: f64 = clients.map(|(share, success)| share * success).sum();
    if calm.is_some_and(|success| success < HEALTHY * without_gate) {
        return Ok(Verdict::Overloaded);
    }

    lane.topology.duration = whole;
    for service in &mut lane.topology.services {
        service.faults = vec![Fault::failing(OUTAGE_FROM, OUTAGE_TO, 1.0)];
    }
    Ok(match stormbreak_sim::run(&lane, seed)?.summary.recovered {
        Some(false) => Verdict::Vulnerable,
        _ => Verdict::Stable,
    })
}
