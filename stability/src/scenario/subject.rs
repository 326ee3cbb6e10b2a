//! One mode of a scenario, with its disturbances taken away: the system whose stability is in question.

use std::time::Duration;

use stormbreak::Settings;
use stormbreak::unstable::resolve;
use stormbreak_measure::statistics::mean;
use stormbreak_scenario::random::Stream;
use stormbreak_scenario::{Abandoned, Driver, Lane, Load, ServiceTime};
use stormbreak_sim::SimError;

/// The stall of the worst shock lasts as long as a call can, within these bounds in seconds.
const WORST_STALL: (f64, f64) = (10.0, 60.0);

/// A backend, its callers and their policies.
#[derive(Clone, Debug)]
pub(super) struct Subject {
    /// It has no faults.
    pub(super) lane: Lane,
    /// Each client's share of the load.
    pub(super) shares: Vec<f64>,
    /// Calls a second.
    pub(super) load: f64,
    pub(super) service: ServiceTimes,
}

impl Subject {
    pub(super) fn new(lane: &Lane) -> Self {
        let mut lane = lane.clone();
        lane.topology.backend_mut().faults.clear();
        let (topology, load) = (&lane.topology, lane.topology.steady_rate());
        let share = |client: &Load| {
            if load > 0.0 {
                client.steady_rate(topology.duration) / load
            } else {
                1.0 / topology.loads.len() as f64
            }
        };
        Self {
            shares: topology.loads.iter().map(share).collect(),
            load,
            service: ServiceTimes::sample(&lane.backend().service_time),
            lane,
        }
    }

    /// Each policy in use, with the share of the load that goes through it.
    pub(super) fn callers(&self) -> Vec<((&Settings, Driver), f64)> {
        let mut callers = Vec::new();
        for (hop, &share) in self.shares.iter().enumerate() {
            let policy = self.lane.policy_of(hop);
            match callers.iter_mut().find(|(known, _)| *known == policy) {
                Some((_, total)) => *total += share,
                None if share > 0.0 => callers.push((policy, share)),
                None => {}
            }
        }
        callers
    }

    /// What the callers' policies and the backend imply together, or `None` if no queue can form.
    pub(super) fn dimensions(&self) -> Result<Option<Dimensions>, SimError> {
        let backend = self.lane.backend();
        let (Some(nominal), Some(workers)) = (backend.capacity(), backend.workers) else {
            return Ok(None);
        };
        let secs =
            |limit: Option<Duration>| limit.map_or(f64::INFINITY, |limit| limit.as_secs_f64());
        let (mut patience, mut lifetime, mut in_time, mut busy) =
            (f64::INFINITY, 0.0_f64, 0.0, 0.0);
        for ((settings, _), share) in self.callers() {
            let policy = resolve(settings)?;
            let (timeout, deadline) = (secs(policy.attempt_timeout), secs(policy.deadline));
            let cutoff = timeout.min(deadline);
            patience = patience.min(cutoff);
            lifetime = lifetime.max(deadline.min(timeout * f64::from(policy.attempt_limit())));
            in_time += share * self.service.share_under(cutoff);
            busy += share * self.service.mean_cut_at(cutoff);
        }
        Ok(Some(Dimensions {
            capacity: match backend.abandoned {
                Abandoned::Drop if busy > 0.0 => nominal.max(f64::from(workers) / busy),
                _ => nominal,
            },
            full_queue: backend.queue.map(f64::from),
            patience,
            idle_success: in_time * (1.0 - backend.failure_rate),
            worst_stall: lifetime.clamp(WORST_STALL.0, WORST_STALL.1),
        }))
    }
}

/// The figures that set the scale of every experiment on a subject.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dimensions {
    /// Attempts a second that the backend can get through. Cutting off abandoned work raises it.
    pub(super) capacity: f64,
    /// The most requests that may wait.
    pub(super) full_queue: Option<f64>,
    /// Seconds for which the least patient caller waits for one attempt.
    pub(super) patience: f64,
    /// The share of attempts that an idle backend answers well and in time.
    pub(super) idle_success: f64,
    /// Seconds of stall after which every retry that a stall can cause is under way.
    pub(super) worst_stall: f64,
}

/// A sorted sample of service times in seconds, which stands in for any distribution.
#[derive(Clone, Debug)]
pub(super) struct ServiceTimes(Vec<f64>);

impl ServiceTimes {
    fn sample(distribution: &ServiceTime) -> Self {
        let mut generator = Stream::Service.generator(0, 0);
        let mut times: Vec<f64> = (0..8192)
            .map(|_| distribution.draw_secs(&mut generator))
            .collect();
        times.sort_by(f64::total_cmp);
        Self(times)
    }

    pub(super) fn share_under(&self, secs: f64) -> f64 {
        self.0.partition_point(|&time| time < secs) as f64 / self.0.len() as f64
    }

    fn mean_cut_at(&self, secs: f64) -> f64 {
        mean(self.0.iter().map(|time| time.min(secs))).unwrap_or(0.0)
    }
}
