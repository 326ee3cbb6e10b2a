//! Where no queue can form, a gate can still keep calls from services that are well.

use std::ops::Range;
use std::time::Duration;

use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::{Fault, Nanos, nanos};
use stormbreak_sim::{SimError, Simulation};

use super::experiment::HORIZON_S;
use super::health::{CHANCE, Calls};
use super::search::Verdict;
use super::subject::Subject;

/// The time before the outage, and that at the end, in which calls are judged.
const JUDGED: Duration = Duration::from_secs(60);
const SHORTEST_OUTAGE_S: f64 = 30.0;

/// A run of more requests than this is not made, nor one of more seconds.
const MOST_REQUESTS: f64 = 2e7;
const MOST_SECS: f64 = 1e6;

/// The calls on each hop that start in each of two spans.
struct Spans([(Range<Nanos>, Vec<Calls>); 2]);

impl Sink for Spans {
    fn record(&mut self, event: Event) {
        if let Event::CallEnded {
            start,
            hop,
            succeeded,
            ..
        } = event
        {
            for (_, hops) in self.0.iter_mut().filter(|(span, _)| span.contains(&start)) {
                hops[hop as usize].count(succeeded);
            }
        }
    }
}

/// How the subject stands at its load, before and after an outage of every service.
pub(super) fn verdict(subject: &Subject, seed: u64) -> Result<Verdict, SimError> {
    let Some(to_trip) = subject.secs_to_trip()? else {
        return Ok(Verdict::Stable);
    };
    let outage_s = to_trip.max(SHORTEST_OUTAGE_S);
    let whole_s = 2.0 * JUDGED.as_secs_f64() + outage_s + f64::from(HORIZON_S);
    let requests = subject.demand.load * subject.requests_per_call.iter().sum::<f64>();
    if requests * whole_s > MOST_REQUESTS || whole_s > MOST_SECS {
        return Ok(Verdict::Undecided);
    }
    let (mut lane, whole) = (subject.lane.clone(), Duration::from_secs_f64(whole_s));
    lane.topology.loads = subject.clients_at(subject.demand.load);
    lane.topology.duration = whole;
    for service in &mut lane.topology.services {
        service.faults = vec![Fault::failing(
            JUDGED,
            JUDGED + Duration::from_secs_f64(outage_s),
            1.0,
        )];
    }
    // Calls that start just before the outage meet it.
    let spans = [0..nanos(JUDGED / 2), nanos(whole - JUDGED)..nanos(whole)];
    let spans = Spans(spans.map(|span| (span, vec![Calls::default(); lane.hops.len()])));
    let mut simulation = Simulation::new(&lane, seed, spans)?;
    simulation.run_to_end()?;
    let is_healthy = |(_, hops): (_, Vec<Calls>)| {
        (hops.iter().zip(&subject.hop_success))
            .all(|(calls, &idle)| calls.are_healthy(idle, CHANCE))
    };
    Ok(match simulation.into_sink().0.map(is_healthy) {
        [false, _] => Verdict::Overloaded,
        [true, false] => Verdict::Vulnerable,
        [true, true] => Verdict::Stable,
    })
}
