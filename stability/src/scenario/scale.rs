//! A smaller copy of a busy system, so that simulating it costs no more than a modest one.

use super::demand::looping_workers;
use super::dimensions::Dimensions;
use super::subject::Subject;

/// The copy serves this many calls in a timeout, within [`CAPACITY`].
const SERVED_IN_A_TIMEOUT: f64 = 100.0;

/// Bounds on the copy's calls a second.
const CAPACITY: (f64, f64) = (400.0, 600.0);

/// A large graph's copy is smaller still, towards this many requests a second in all...
const GRAPH_REQUESTS: f64 = 20_000.0;

/// ...while it has room for this many calls a second.
const LEAST_CAPACITY: f64 = 50.0;

/// A copy is at least this many times smaller, or it is not worth having.
const LEAST_FACTOR: f64 = 1.25;

/// Each service of a graph's copy keeps this many of its workers, and of the places in its queue.
const FEWEST: f64 = 10.0;

/// The share by which a faithful copy's capacities and times may be off.
const TOLERANCE: f64 = 0.05;

/// How many times smaller than `subject` its simulated copy is: 1 for a modest system, and for one
/// that has no faithful copy.
pub(super) fn factor(subject: &Subject, dimensions: &Dimensions) -> f64 {
    let target = (SERVED_IN_A_TIMEOUT / dimensions.patience).clamp(CAPACITY.0, CAPACITY.1);
    let share = dimensions.involved_share(subject);
    let affordable = GRAPH_REQUESTS / dimensions.involved_requests(subject) * share;
    let wanted = dimensions.capacity * share / target.min(affordable.max(LEAST_CAPACITY));
    let wanted = wanted.min(most_factor(subject, dimensions));
    let bottleneck = &subject.lane.topology.services[dimensions.bottleneck];
    let workers = f64::from(bottleneck.spec.workers.unwrap_or(1));
    let in_whole_workers = |wanted: f64| match wanted < workers {
        true => workers / (workers / wanted).round(),
        false => wanted,
    };
    std::iter::successors(Some(wanted), |wanted| Some(wanted / LEAST_FACTOR))
        .take_while(|&wanted| wanted >= LEAST_FACTOR)
        .map(in_whole_workers)
        .find(|&factor| is_faithful(subject, dimensions, factor))
        .unwrap_or(1.0)
}

/// The factor past which some service of a graph would be too small to queue as the real one does.
/// The total load says nothing of that, since most of it may go elsewhere.
fn most_factor(subject: &Subject, dimensions: &Dimensions) -> f64 {
    let services = subject.lane.topology.services.iter();
    let limits = (services.zip(&dimensions.services))
        .filter(|(_, it)| subject.is_graph() && it.is_involved && it.capacity.is_finite());
    let most = limits.flat_map(|(service, it)| {
        let counts = [service.spec.workers, service.spec.queue].into_iter();
        let counts = counts.flatten().filter(|&count| count > 0 && it.queues());
        let least_capacity = LEAST_CAPACITY.max(SERVED_IN_A_TIMEOUT / it.patience);
        (counts.map(|count| f64::from(count) / FEWEST))
            .chain([it.capacity / least_capacity.min(CAPACITY.1)])
    });
    most.fold(f64::INFINITY, f64::min)
}

/// Divides workers, queues, rate limits and instances by `factor`, which leaves utilisation and
/// waits as they were.
pub(super) fn shrink(subject: &Subject, factor: f64) -> Subject {
    let divided = |count: u32| (f64::from(count) / factor).round() as u32;
    let mut copy = subject.clone();
    for service in &mut copy.lane.topology.services {
        let spec = &mut service.spec;
        service.instances = divided(service.instances).max(1);
        spec.queue = spec.queue.map(divided);
        if let Some(limit) = &mut spec.rate_limit {
            limit.per_second /= factor;
        }
        if let Some(workers) = &mut spec.workers {
            // Workers come whole, so their speed makes up for the rounding.
            let fewer = divided(*workers).max(1);
            let slower = factor * f64::from(fewer) / f64::from(*workers);
            if (slower - 1.0).abs() > 1e-9 {
                spec.service_time.stretch(slower);
            }
            *workers = fewer;
        }
    }
    for hop in &mut copy.lane.topology.hops {
        hop.instances = divided(hop.instances).max(1);
    }
    copy
}

/// A slower answer is harmless to an open-loop client, but a service that holds a worker for it
/// loses capacity, and a loop loses load.
fn is_faithful(subject: &Subject, dimensions: &Dimensions, factor: f64) -> bool {
    if !subject.is_graph() && !subject.loops() {
        return true;
    }
    let (real, copy) = (&subject.lane.topology, shrink(subject, factor));
    let copy = &copy.lane.topology;
    let near = |copy: f64, real: f64| (copy - real).abs() <= TOLERANCE * real;
    let capacities_hold = (copy.capacities().into_iter().zip(real.capacities()))
        .all(|(copy, real)| (copy.zip(real)).is_none_or(|(copy, real)| near(copy * factor, real)));
    let times = copy.usual_secs().into_iter().zip(real.usual_secs());
    let times_hold = times.zip(&dimensions.services).all(|((copy, real), it)| {
        near(copy, real) || (!subject.loops() && (copy - real).abs() <= TOLERANCE * it.patience)
    });
    let mut loops = real.loads.iter().map(looping_workers).filter(|&it| it > 0);
    capacities_hold && times_hold && loops.all(|it| f64::from(it) / factor >= 1.0 / TOLERANCE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_leaves_a_small_service_enough_workers_however_busy_the_rest() {
        let factor_with = |workers: u32| {
            let text = format!(
                "duration: 10s
services:
  - {{name: db, workers: {workers}, service_time: {{kind: constant, value: 50ms}}}}
  - {{name: cache, workers: 5000, service_time: {{kind: constant, value: 10ms}}}}
clients: [{{name: a, to: db, rate: 60}}, {{name: b, to: cache, rate: 5000}}]"
            );
            let scenario = stormbreak_scenario::parse(&text, "graph.yaml", &[]).unwrap();
            let subject = Subject::new(&scenario.lane("none").unwrap()).unwrap();
            factor(&subject, &Dimensions::of(&subject).unwrap().unwrap())
        };
        assert_eq!([10, 100].map(factor_with), [1.0, 10.0]);
    }
}
