//! Workers, queues and limits that give each service room for its load.

use stormbreak_scenario::{Abandoned, Load, Order, RateLimit, Scenario, ServiceSpec, Waiting};

use super::Scale;
use super::draw::{Draw, seconds};

pub(super) fn draw(draw: &mut Draw, scenario: &mut Scenario, scale: Scale) {
    let topology = scenario.topology();
    let calls = topology.calls_by_hop(|load| match load {
        Load::Bursts(_) => load.expected_calls(topology.duration) / scale.length,
        _ => load.peak_rate(),
    });
    let (usual, count) = (topology.usual_secs(), topology.services.len() as f64);
    let all_drop = draw.chance(0.15);
    for (index, service) in scenario.services.iter_mut().enumerate() {
        let into = topology
            .hops
            .iter()
            .zip(&calls)
            .filter(|(hop, _)| hop.to == index);
        let rate: f64 = into.map(|(_, calls)| calls).sum();
        let own = &topology.services[index];
        let held = match own.waiting {
            Waiting::Hold => usual[index],
            Waiting::Release => own.spec.service_time.mean_secs(),
        };
        // Rarer among many, or few calls would get through them all.
        if draw.chance(0.2 / count) {
            service.failure_rate = Some(draw.between(0.0, 0.9));
        }
        if draw.chance(0.12 / count.sqrt()) {
            service.rate_limit = Some(Some(RateLimit {
                per_second: rate * draw.scaled(0.6, 3.0),
                retry_after: (draw.chance(0.6))
                    .then(|| seconds(scale.timeout * draw.scaled(0.1, 3.0))),
            }));
        }
        if all_drop || draw.chance(0.12) {
            service.abandoned = Some(Abandoned::Drop);
        }
        if draw.chance(if own.hops.is_empty() { 0.75 } else { 0.5 }) {
            limit_workers(draw, service, rate * held, scale.timeout / held);
        }
    }
}

/// `busy` workers are in use on average, and each serves `per_timeout` requests in one timeout.
fn limit_workers(draw: &mut Draw, service: &mut ServiceSpec, busy: f64, per_timeout: f64) {
    let workers = (busy / draw.between(0.2, 0.9)).ceil().max(1.0);
    service.workers = Some(Some(workers as u32));
    service.queue = match draw.count(0..=3) {
        0 => None,
        1 => Some(Some((workers * draw.between(0.0, 3.0)) as u32)),
        _ => Some(Some((workers * per_timeout * draw.scaled(0.5, 6.0)) as u32)),
    };
    service.order = match draw.count(0..=9) {
        0 => Some(Order::Lifo),
        1 => Some(Order::FreshFirst),
        _ => None,
    };
}
